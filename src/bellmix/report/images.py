"""Figures as images that a page can hold, made without pyplot."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from bellmix.plot.style import INK

# In inches. At this width, text is as readable on a phone as it is two abreast on a desktop.
SIZE = (4.6, 3.6)
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bellmix",
    "font.size": 10.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.labelsize": 9.5,
    "axes.formatter.limits": (-4, 9),
}


@contextmanager
def house_style() -> Iterator[None]:
    """The same figures whatever the user's Matplotlib settings are."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # The browser draws the text, and has fonts for scripts that Matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_axes(size: tuple[float, float] = SIZE) -> Axes:
    return Figure(size, layout="constrained").subplots()


def address_of(figure: Any) -> str:
    """An SVG in a data URL. As an image it can run no script and fetch nothing."""
    drawing = io.StringIO()
    figure.savefig(drawing, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    svg = re.sub(r'(<image [^>]*?base64,)([^"]*)', _with_palette, drawing.getvalue())
    return "data:image/svg+xml," + quote(" ".join(svg.split()), " /:=;,+()")


def _with_palette(found: re.Match[str]) -> str:
    """A layer of points in 256 colours looks the same at a quarter of the size."""
    packed = io.BytesIO()
    Image.open(io.BytesIO(base64.b64decode(found[2]))).quantize().save(packed, "png")
    return found[1] + base64.b64encode(packed.getvalue()).decode()


def image_of(plot: Callable[..., Axes], *arguments: Any) -> str:
    return address_of(plot(*arguments, ax=new_axes()).figure)
