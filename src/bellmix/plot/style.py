"""The look that the plots share, set on each artist so that no global setting changes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from bellmix.core import text
from bellmix.core.errors import InputError
from bellmix.data.transforms import Transform
from bellmix.mixture import Mixture

# Okabe and Ito's colours, with Tol's wine and indigo in place of their yellow and black, and then
# four for large mixtures, where the numbers and the marks must help.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#882255"),
    *("#999933", "#aa44dd", "#8c564b", "#115522"),
)
# Seven shapes against twelve colours: no pair comes twice in 84 components.
_MARKERS = "os^DvPX"
INK, GREY, PALE = "#1f2933", "#7b8590", "#d9dee3"
# More than this are drawn finer, and without a legend.
FEW_COMPONENTS = 10
# Text properties under which `$` and `_` mean nothing.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def colour(label: int) -> str:
    return GREY if label < 0 else _COLOURS[label % len(_COLOURS)]


def marker(label: int) -> str:
    return "." if label < 0 else _MARKERS[label % len(_MARKERS)]


def shortened(name: str, length: int = 28) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    name, half = text.printable(name), length // 2
    return name if len(name) <= length else f"{name[:half]}…{name[1 - half :]}"


def labels_of(mixture: Mixture) -> list[int]:
    """In the order of the columns of `predict_proba`."""
    return [*range(mixture.n_groups), *([-1] if mixture.noise else [])]


def name_of(mixture: Mixture, label: int) -> str:
    if label < 0:
        return "noise"
    names = None if mixture.groups else mixture.component_names
    return f"{label} {shortened(names[label], 20)}" if names else str(label)


def axes_grid(ax: Any, shape: tuple[int, int], size: tuple[float, float]) -> Any:
    """The caller's axes as an array of that shape, or those of a new figure of `size` inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(*shape, figsize=size, layout="constrained")[1]
    grid = np.asarray(ax, dtype=object)
    if grid.size != shape[0] * shape[1]:
        raise InputError(f"this plot needs {shape[0]} x {shape[1]} axes in ax, not {grid.size}")
    return grid.reshape(shape)


def one_axes(ax: Axes | None) -> Axes:
    return axes_grid(ax, (1, 1), (6, 4.2))[0, 0]


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize="small")


def scale_axis(ax: Axes, name: str, transform: Transform | None) -> None:
    """Space the "x" or "y" axis by a transform, and keep its numbers in the data's units."""
    if transform is None:
        return
    set_scale = getattr(ax, f"set_{name}scale")
    if transform.kind == "log":
        set_scale("log")
    else:
        set_scale("function", functions=(transform.forward, transform.inverse))
    ticks = {"major_locator": _EvenTicks(transform), "minor_locator": NullLocator()}
    getattr(ax, f"{name}axis").set(**ticks, major_formatter="{x:,g}")


class _EvenTicks(MaxNLocator):
    """Round numbers that lie about evenly along a transformed axis."""

    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self.transform = transform

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = self.transform.forward([vmin, vmax])
        # Matplotlib counts the room in labels of about three digits.
        length = len(f"{vmax:,.0f}") if abs(vmax) >= 1 else len(f"{vmax:.1g}") + 2
        room = self.axis.get_tick_space() * 3 / length  # type: ignore[union-attr]
        count = int(np.clip(room, 2, 5))
        exact = self.transform.inverse(np.linspace(low, high, 2 * count + 1)[1::2])
        units = 10 ** np.floor(np.log10(np.abs(np.gradient(exact)) / 3))
        units = np.minimum(units, 10 ** np.floor(np.log10(np.maximum(np.abs(exact), 1e-300))))
        return np.round(exact / units) * units + 0


def remark(ax: Axes, remarks: Sequence[str]) -> None:
    ax.set_title("\n".join(remarks), loc="right", fontsize="small", color=GREY, **LITERAL)


def badge(ax: Axes, label: int, x: float, y: float, *, small: bool = False) -> None:
    """A component's number, so that no plot relies on colour alone. Hidden if out of view."""
    box = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": colour(label), "alpha": 0.9}
    look: dict[str, Any] = {"fontsize": 6 if small else 8, "color": INK, "bbox": box, "zorder": 5}
    ax.annotate(str(label), (x, y), ha="center", va="center", **look).set_in_layout(False)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], **place: Any) -> None:
    # The names go in afterwards, since Matplotlib may drop one that starts with an underscore.
    box = ax.legend(handles, ["-"] * len(names), fontsize="small", edgecolor="none", **place)
    for entry, name in zip(box.get_texts(), names, strict=True):
        entry.set(text=name, **LITERAL)


def component_legend(ax: Axes, mixture: Mixture, handles: dict[int, Any]) -> None:
    """Explain what the badges cannot: names and noise."""
    named = mixture.component_names and mixture.n_components <= FEW_COMPONENTS
    if shown := [label for label in handles if named or label < 0]:
        legend(ax, [handles[k] for k in shown], [name_of(mixture, k) for k in shown])
