"""What the page draws over an image of some axes, in thousandths of those axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bellmix.core.arrays import Floats
from bellmix.mixture import Mixture
from bellmix.plot.plane import Plane, half_axes
from bellmix.plot.scene import Scene
from bellmix.report.images import address_of


def _scales(ax: Axes) -> tuple[Floats, Floats]:
    """The top left corner in the data's units, and the thousandths to a unit."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    return np.array([left, top]), 1000 / np.array([right - left, bottom - top])


def placed(ax: Axes, points: Floats) -> Floats:
    """Points that are missing or far away land just out of sight."""
    corner, scales = _scales(ax)
    return np.clip(np.nan_to_num((points - corner) * scales, nan=-1e5), -1e5, 1e5)


def _transforms(ax: Axes, centres: Floats, maps: Floats) -> list[list[float]]:
    """Each linear map (K, 2, 2), column by column, and then its centre (K, 2): six numbers."""
    columns = (maps.swapaxes(1, 2) * _scales(ax)[1]).reshape(-1, 4)
    return np.hstack([columns.clip(-2e4, 2e4), placed(ax, centres)]).round(1).tolist()


def ellipses(ax: Axes, plane: Plane, mixture: Mixture, scene: Scene) -> dict[str, Any]:
    means, covariances = plane.gaussians(mixture)
    labels = mixture.predict(scene.sample) % (mixture.n_components + 1)
    return {"shapes": _transforms(ax, means, half_axes(covariances)), "labels": labels.tolist()}


def bells(ax: Axes, mixture: Mixture) -> dict[str, Any]:
    deviations = np.sqrt(mixture.variances[:, 0])
    peaks = mixture.weights / (deviations * np.sqrt(2 * np.pi))
    maps = np.column_stack([deviations, peaks])[:, None] * np.eye(2)
    grid = np.linspace(*ax.get_xlim(), 250)
    total = placed(ax, np.column_stack([grid, mixture.pdf(grid)]))
    return {
        "shapes": _transforms(ax, mixture.means * [1, 0], maps),
        "total": total.round().astype(int).tolist(),
    }


def backdrop(ax: Axes) -> dict[str, Any]:
    """The image, and where its axes lie in it, as percentages from the top left."""
    address = address_of(ax.figure)
    box = ax.get_position()
    place = 100 * np.array([box.x0, 1 - box.y1, box.width, box.height])
    return {"address": address, "place": place.round(2).tolist()}
