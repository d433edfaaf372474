"""The cut-offs of one column, over its histogram."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from bellmix.core.errors import InputError
from bellmix.mixture import Mixture
from bellmix.mixture.cutoffs import Cutoff, Intervals, cutoffs_of
from bellmix.plot import style

# More labels than this would lie on each other.
_MOST_LABELLED = 16
_BAND = "#f0e442"
_BOX = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": style.GREY, "lw": 0.5}


def intervals_in(given: Any, mixture: Mixture) -> Intervals | None:
    found = getattr(given, "cutoff_intervals", given)
    if found is None or (
        isinstance(found, Intervals) and len(found.lows) == len(cutoffs_of(mixture))
    ):
        return found
    raise InputError(f"intervals must be the result of this model's bootstrap, not {given!r:.60}")


def draw_cutoffs(ax: Axes, cutoffs: Sequence[Cutoff], *, labelled: bool) -> None:
    """A dotted line wherever the label changes. The main cut-offs get a full one and a band."""
    main = _main_cutoffs(cutoffs) if labelled else []
    ends, top = ax.get_xlim(), ax.get_ylim()[1]
    for cutoff in sorted(cutoffs):
        colour, dashes = (style.INK, "-") if cutoff in main else (style.GREY, ":")
        ax.axvline(cutoff.boundary.at, color=colour, lw=0.8, ls=dashes)
        if cutoff in main and cutoff.interval:
            ax.axvspan(*cutoff.interval, color=_BAND, alpha=0.4, lw=0, zorder=0)
    ax.set_xlim(ends)
    if len(main) == 1:
        ax.set_ylim(0, 1.15 * top)
        _label(ax, main[0], f"cut-off {main[0].value}\n{main[0].span}".strip(), size="small")
    elif 0 < len(main) <= _MOST_LABELLED:
        ax.set_ylim(0, (1.9 if main[0].interval else 1.2) * top)
        for cutoff in main:
            words = cutoff.value + (f" ({cutoff.ends})" if cutoff.interval else "")
            _label(ax, cutoff, words, size="x-small", rotation=90, ha="center")


def _main_cutoffs(cutoffs: Sequence[Cutoff]) -> list[Cutoff]:
    """Those in a valley, or without any, all the real ones."""
    return [c for c in cutoffs if c.in_valley] or [c for c in cutoffs if c.is_real]


def _label(ax: Axes, cutoff: Cutoff, words: str, **look: Any) -> None:
    across = (ax.transScale + ax.transLimits).transform((cutoff.boundary.at, 0))[0]
    side = "left" if across < 0.3 else "right" if across > 0.7 else "center"
    look = {"ha": side, "va": "top", "bbox": _BOX, **style.LITERAL} | look
    ax.text(across, 0.98, words, transform=ax.transAxes, **look).set_in_layout(False)
