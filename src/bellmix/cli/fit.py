"""`bellmix fit`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bellmix.cli import options
from bellmix.cli.options import FileFormat, split_names
from bellmix.cli.wording import with_option_names
from bellmix.core.errors import InputError

if TYPE_CHECKING:
    from bellmix.fit.result import Result
    from bellmix.fit.settings import Settings


@options.reads_file
def fit(
    file: options.File,
    *,
    k: Annotated[
        str | None, Option("-k", metavar="K", help="Components: 3, 1-9 or auto (the default).")
    ] = None,
    covariance: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="full, tied, diag, spherical, factor, EII to VVV, a list, or auto (the default).",
        ),
    ] = None,
    factors: Annotated[
        int | None, Option(min=1, metavar="Q", help="The rank of factor covariances; else chosen.")
    ] = None,
    criterion: Annotated[str, Option(metavar="NAME", help="bic, icl, aic or cv.")] = "bic",
    prior: Annotated[
        str,
        Option(metavar="ROWS", help="Shrinkage of the covariances: auto, none, or its strength."),
    ] = "auto",
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    categorical: options.CategoricalColumns = None,
    transforms: options.Transforms = "none",
    weights: options.Weights = None,
    errors: options.Errors = None,
    labels: Annotated[
        str | None, Option(metavar="COLUMN", help="Known groups; empty if unknown.")
    ] = None,
    noise: Annotated[bool, Option("--noise", help="Add a uniform component for outliers.")] = False,
    start: Annotated[str | None, Option(metavar="FILE", help="A model file to start from.")] = None,
    fixed: options.FixedParts = None,
    bootstrap: Annotated[
        int | None, Option(min=2, metavar="N", help="Standard errors from N refits.")
    ] = None,
    lrt: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Test K against K - 1, on N simulated tables."),
    ] = None,
    describe: options.Describe = None,
    model: options.ModelFile = None,
    output: options.Output = None,
    report: options.Report = None,
    checkpoint: Annotated[
        str | None, Option(metavar="FILE", help="Save as the fit goes, and resume from it.")
    ] = None,
    as_json: options.Json = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="Show each stage and iteration.")
    ] = False,
    file_format: FileFormat,
) -> None:
    """Fit a Gaussian mixture to a file, choosing whichever of -k and --covariance is not given.

    \b
    Example:
      bellmix fit examples/penguins.csv -k 3 --exclude year --output rows.csv --report report.html
    """
    from dataclasses import replace

    import numpy as np

    from bellmix.analysis import describing
    from bellmix.analysis.bootstrap import bootstrap as resample
    from bellmix.analysis.extras import Extras
    from bellmix.analysis.likelihood_ratio import likelihood_ratio_tests, testable_rows
    from bellmix.analysis.summary import summary_of
    from bellmix.cli.checkpoint import Checkpoint
    from bellmix.data.sampling import standard_sample
    from bellmix.fit import driver
    from bellmix.fit.progress import Progress
    from bellmix.grouping.advice import with_advice
    from bellmix.mixture.classification import MOST_CLASSES

    options.require_one_printer(as_json, output)
    settings = _settings(k, covariance, criterion, prior, noise, start, fixed)
    table = file_format.read(file, jobs)
    options.check_destinations(table, start, output, [model, report, checkpoint])
    settings = replace(
        settings,
        transforms=options.parse_transforms(transforms, table),
        n_factors=factors or "auto",
    )
    chosen = split_names(columns, table.names) or list(
        getattr(settings.init_params, "all_columns", None) or ()
    )
    wanted, levels = (
        options.categorical_names(categorical, table),
        getattr(settings.init_params, "categorical", ()),
    )
    described = split_names(describe, table.names)
    measured = options.parse_errors(errors, table)
    source, left_out = options.source_of(
        table, chosen, exclude, weights, labels, jobs, wanted, levels, described, measured
    )
    other = options.other_source(table, described, jobs)
    if lrt:
        testable_rows(source, settings)
    asked = settings
    saved = Checkpoint(checkpoint, source, settings, seed) if checkpoint else None
    if saved:
        settings = saved.resumed(settings)
    random = np.random.RandomState(seed)
    progress = Progress(verbose, 1, saved.save if saved else None)
    result = driver.fit(source, settings, random, progress)
    if saved:
        result = saved.with_its_choice(result)
    result = with_advice(result, source).reworded(with_option_names)
    if saved:
        saved.save(result.mixture, result.covariance_type)
    extras, interruption = Extras(left_out=left_out), None
    try:
        if other or result.mixture.n_components <= MOST_CLASSES:
            # Without other columns, a very large file's sample says as much as one more pass.
            rows = source if other else standard_sample(source.observed())
            extras.description = describing.describe(result.mixture, rows, other)
        if bootstrap:
            extras.bootstrap = resample(result, source, bootstrap, 0.95, random)
            details = result.details() | {"bootstrap": extras.bootstrap.as_json()}
            result = replace(result, mixture=result.mixture.replace(details=details))
        if lrt:
            for test in likelihood_ratio_tests(result, source, asked, _tested(result), lrt, random):
                extras.tests.append(test)
    except (InputError, KeyboardInterrupt) as error:
        # The fit is written and shown first, so that it is not lost.
        interruption = error

    if model:
        result.mixture.save(model)
    if output:
        from bellmix.cli.predict import write_labelled

        write_labelled(output, table, source, result.mixture)
    if report:
        from bellmix.report import write_report

        write_report(
            report,
            result,
            source,
            title=Path(file).name,
            command=options.command(),
            extras=extras,
            seed=seed,
        )
    if as_json:
        options.print_json(result.as_json() | extras.as_json(result.mixture.n_components))
    else:
        print(summary_of(result, extras), file=sys.stderr if output == "-" else sys.stdout)
    options.note_written(model, output, report)
    if interruption:
        raise interruption


def _tested(result: "Result") -> list[int]:
    """The K that was given. After a choice, each K from 2 to one more than the chosen."""
    k, tried = result.mixture.n_components, result.selection.by_k if result.selection else []
    return [c.n_components for c in tried if 1 < c.n_components <= k + 1] or [k]


def _settings(
    k: str | None,
    covariance: str | None,
    criterion: str,
    prior: str,
    noise: bool,
    start: str | None,
    fixed: str | None,
) -> "Settings":
    from bellmix.fit.settings import Settings
    from bellmix.mixture import Mixture

    first = Mixture.load(start) if start else None
    names = split_names(covariance) or ["auto"]
    return Settings(
        first.n_components if first and k is None else _counts(k or "auto"),
        names[0] if len(names) == 1 else names,
        criterion,
        init_params=first or "auto",
        fixed=options.parse_fixed(fixed),
        noise=noise or bool(first and first.noise),
        prior=_prior(prior),
    )


def _counts(k: str) -> Any:
    if (found := re.fullmatch(r"(\d{1,9})-(\d{1,9})", k)) and int(found[1]) <= int(found[2]):
        return range(int(found[1]), int(found[2]) + 1)
    if re.fullmatch(r"\d{1,9}(,\d{1,9})*", k):
        return [int(count) for count in k.split(",")] if "," in k else int(k)
    if k != "auto":
        raise InputError(f"-k takes a number, a rising range such as 1-9, or auto, not {k!r}")
    return k


def _prior(prior: str) -> Any:
    if prior.lower() in ("auto", "none"):
        return None if prior.lower() == "none" else "auto"
    try:
        return float(prior)
    except ValueError:
        raise InputError(f"--prior takes auto, none or a number of rows, not {prior!r}") from None
