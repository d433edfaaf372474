"""From a template and its fields to a file, with users' text escaped."""

import os
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bellmix.analysis.terms import terms_in
from bellmix.core import text
from bellmix.core.atomic import replacing
from bellmix.plot import style
from bellmix.report.tables import blocks_of
from bellmix.version import __version__


def write_page(path: str | os.PathLike[str], template: str, /, **fields: Any) -> None:
    environment = Environment(
        loader=PackageLoader("bellmix.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(blocks_of=blocks_of, terms_in=terms_in, colour_of=style.colour)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template(template).render(fields, version=__version__)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _printable(value: Any) -> Any:
    """File names can hold control characters, and halves of characters that UTF-8 refuses."""
    plain = isinstance(value, str) and not isinstance(value, Markup)
    return text.printable(value) if plain else value
