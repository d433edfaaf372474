"""Write docs/api.md from the numpydoc docstrings of the public names. `make docs` runs this."""

import inspect
import re
from pathlib import Path
from typing import Any

import bellmix
from bellmix import plot

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API

<!-- `make docs` writes this page from the docstrings. Edit those. -->

Everything is imported from `bellmix`, and `help()` shows the same text. There are n rows, d columns
and K components. A parameter that several methods of a class share is described under the first.
The [guide](guide.md) explains the terms."""
# The page begins with these, and the other names follow in alphabetical order.
LEADING = (
    "MixtureClustering",
    "GaussianMixture",
    "MixtureClassifier",
    "BayesianGaussianMixture",
    "KMeans",
    "Mixture",
    "Noise",
)
# The names, the type and the description of one entry of a section.
Entry = tuple[str, str, str]


def public_objects() -> dict[str, Any]:
    names = dict.fromkeys([*LEADING, *sorted(bellmix.__all__, key=str.lower)])
    figures = {f"plot.{name}": getattr(plot, name) for name in plot.__all__}
    return {name: getattr(bellmix, name) for name in names} | figures


def public_members(owner: Any) -> dict[str, Any]:
    """The methods and properties that bellmix gives a class, in the order of their definition."""
    bases = [
        base for base in getattr(owner, "__mro__", ()) if base.__module__.startswith("bellmix")
    ]
    members = {
        name: getattr(owner, name) for base in bases for name in vars(base) if name[0] != "_"
    }
    return {
        name: member
        for name, member in members.items()
        # scikit-learn adds methods such as set_fit_request to each estimator's own class.
        if not (
            inspect.isroutine(member) and getattr(member, "__module__", "").startswith("sklearn")
        )
        and ":meta private:" not in (member.__doc__ or "")
    }


def public_methods(owner: Any) -> dict[str, Any]:
    members = public_members(owner).items()
    return {name: m for name, m in members if inspect.isfunction(m) or inspect.ismethod(m)}


def parameters_of(documented: Any) -> list[inspect.Parameter]:
    if inspect.isclass(documented) and issubclass(documented, Exception):
        return []
    parameters = inspect.signature(documented).parameters.values()
    return [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]


def sections_of(documented: Any) -> dict[str, str]:
    """The text under each heading of a docstring. What comes before them is under ""."""
    parts = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(documented.__doc__ or ""), flags=re.M)
    return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2]), strict=True))


def entries_of(section: str) -> list[Entry]:
    found = re.findall(r"^(\S.*?)(?: : (.*))?((?:\n +.*)+)", section, flags=re.M)
    return [(names, kind, " ".join(words.split())) for names, kind, words in found]


def as_markdown(text: str) -> str:
    """Pages become links, and the signs in formulas are kept from acting as markup."""
    text = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", text)
    return text.replace("|", r"\|")


def table(heading: str, entries: list[Entry]) -> str:
    lines = [f"| {heading} | Type | Meaning |", "|---|---|---|"]
    for names, kind, words in entries:
        listed = ", ".join(f"`{name}`" for name in names.split(", "))
        lines.append(f"| {listed} | {kind} | {as_markdown(words)} |")
    return "\n".join(lines)


def describe(name: str, documented: Any, level: int, shown: set[Entry]) -> list[str]:
    """The paragraphs for one class, function or method, without the entries already `shown`."""
    parts = [f"{'#' * level} {name}"]
    if not (inspect.isclass(documented) and issubclass(documented, Exception)):
        parts.append(f"`{name.rpartition('.')[2]}{inspect.Signature(parameters_of(documented))}`")
    for heading, section in sections_of(documented).items():
        if heading in ("Parameters", "Attributes"):
            if entries := [entry for entry in entries_of(section) if entry not in shown]:
                parts.append(table(heading[:-1], entries))
                shown.update(entries)
        elif heading in ("Returns", "Yields"):
            parts += [
                f"{heading} `{names}`{f' ({kind})' if kind else ''}. {as_markdown(words)}"
                for names, kind, words in entries_of(section)
            ]
        else:
            parts.append(
                f"```pycon\n{section}\n```" if heading == "Examples" else as_markdown(section)
            )
    return parts


def page() -> str:
    objects = public_objects()
    contents = " · ".join(f"[{name}](#{name.lower().replace('.', '')})" for name in objects)
    parts, described = [INTRODUCTION, contents], {}
    for name, documented in objects.items():
        shown: set[Entry] = set()
        parts += describe(name, documented, 2, shown)
        shared: dict[str, list[str]] = {}
        for method_name, method in public_methods(documented).items():
            if (first := described.setdefault(method, name)) == name:
                parts += describe(f"{name}.{method_name}", method, 3, shown)
            else:
                shared.setdefault(first, []).append(f"`{method_name}`")
        parts += [f"{', '.join(names)} are as in `{first}`." for first, names in shared.items()]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
