"""`--checkpoint`: a model file that also says which fit it belongs to."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bellmix.cli.options import note
from bellmix.core.errors import InputError
from bellmix.data.source import Source
from bellmix.data.stream import Stream
from bellmix.fit.findings.examination import about_the_choice
from bellmix.fit.result import Result
from bellmix.fit.settings import Settings, is_choice
from bellmix.mixture import Mixture
from bellmix.mixture.categories import entries_of
from bellmix.search.candidates import Candidate, Selection


class Checkpoint:
    def __init__(self, path: str, source: Source, settings: Settings, seed: int) -> None:
        self.path = path
        options = {name: _described(value) for name, value in vars(settings).items()}
        request = repr([options, seed, source.names, source.categorical]).encode()
        self.owner = [hashlib.sha256(request).hexdigest(), _digest_of_rows(source)]
        self.chooses = is_choice(settings.n_components) or is_choice(settings.covariance_type)
        # The table of candidates, which a run has only once it has ended.
        self.choice: dict[str, Any] | None = None

    def resumed(self, settings: Settings) -> Settings:
        if not Path(self.path).exists():
            return settings
        mixture = Mixture.load(self.path)
        if mixture.details.get("checkpoint") != self.owner:
            raise InputError(
                f"{self.path} is not a checkpoint of this fit: the data or the options differ. "
                "Name another file, or use --start to begin from its parameters"
            )
        note(f"Resuming from {self.path}.")
        self.choice = mixture.details.get("choice")
        return replace(
            settings,
            n_components=mixture.n_components,
            covariance_type=mixture.details["covariance_type"],
            init_params=mixture,
        )

    def with_its_choice(self, result: Result) -> Result:
        """A resumed fit is given its model, but it was chosen all the same."""
        if result.selection:
            self.choice = _written(result.selection)
            return result
        if self.choice is None:
            return replace(result, choice_was_lost=self.chooses)
        selection = _read(self.choice)
        findings = [*result.findings, *about_the_choice(selection)]
        return replace(result, selection=selection, findings=findings)

    def save(self, mixture: Mixture, covariance_type: str) -> None:
        own = {"covariance_type": covariance_type, "checkpoint": self.owner, "choice": self.choice}
        mixture.replace(details=mixture.details | own).save(self.path)


def _written(selection: Selection) -> dict[str, Any]:
    """The candidates go as text, since a model file takes no infinite number."""
    facts = {name: getattr(selection, name) for name in ("criterion", "at_limit", "untried")}
    return facts | {"candidates": json.dumps(selection)}


def _read(choice: dict[str, Any]) -> Selection:
    candidates = (Candidate(*figures) for figures in json.loads(choice["candidates"]))
    return Selection(candidates, choice["criterion"], choice["at_limit"], choice["untried"])


def _described(option: Any) -> Any:
    """A start goes by its parameters, and not by the name of its file."""
    if not isinstance(option, Mixture):
        return option
    arrays = option.weights, option.means, option.matrices.values
    return (
        [array.tolist() for array in arrays],
        option.noise,
        option.component_names,
        entries_of(option.categorical, option.level_shares),
    )


def _digest_of_rows(source: Source) -> str:
    """Of every cell, weight, label and error, however the rows are cut into chunks."""
    digest, classes = hashlib.sha256(), None
    for chunk in source if isinstance(source, Stream) else [source.sample()]:
        classes = chunk.classes
        for rows in map(chunk.take, chunk.slices()):
            labels = np.full(rows.n_rows, -1) if rows.labels is None else rows.labels
            codes = [] if rows.codes is None else [rows.codes]
            errors = [] if rows.errors is None else [rows.errors]
            cells = np.column_stack([rows.values, rows.frequencies(), labels, *codes, *errors])
            digest.update(cells.tobytes())
    digest.update(repr(classes).encode())
    return digest.hexdigest()
