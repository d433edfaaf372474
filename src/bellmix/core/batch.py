"""Batches of models, which may differ in their number of components.

The components of all models lie end to end in one array, so that a pass or an M-step handles a
whole batch at the Python cost of one model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from bellmix.core.arrays import Flags, Floats, Ints


class Layout:
    """Which components belong to which model."""

    def __init__(self, counts: Sequence[int] | Ints) -> None:
        self.counts = np.asarray(counts, dtype=np.int64)
        self.offsets = np.zeros(len(self.counts) + 1, dtype=np.int64)
        self.counts.cumsum(out=self.offsets[1:])
        self.owner = np.arange(len(self.counts)).repeat(self.counts)
        self.largest = int(self.counts.max(initial=0))

    def within(self) -> Ints:
        """Each component's number in its own model."""
        return np.arange(len(self.owner)) - self.offsets[self.owner]

    def sum(self, values: Any) -> Floats:
        """(components, ...) summed to (models, ...)."""
        return np.add.reduceat(values, self.offsets[:-1], dtype=float)

    def max(self, values: Any) -> Any:
        return np.maximum.reduceat(values, self.offsets[:-1])

    def min(self, values: Any) -> Any:
        return np.minimum.reduceat(values, self.offsets[:-1])


@dataclass
class Batch:
    """Arrays with a first axis over components, or over models if named in `per_model`.

    A field may also be another batch with the same layout, or None, which counts as zeros for
    each component beside a batch that has the field. Batches are never changed.
    """

    layout: Layout
    per_model: ClassVar[tuple[str, ...]] = ()

    def __len__(self) -> int:
        return len(self.layout.counts)

    def but(self, **changes: Any) -> Self:
        return type(self)(**(self.__dict__ | changes))

    def take(self, models: Sequence[int] | Ints) -> Self:
        """The given models, in the given order."""
        if len(self) == len(models) == 1:
            return self
        layout = Layout(self.layout.counts[models])
        shifts = self.layout.offsets[models] - layout.offsets[:-1]
        components = np.arange(len(layout.owner)) + shifts[layout.owner]
        return self._combine(
            layout, [self], lambda per_model, x: x.take(models if per_model else components, 0)
        )

    def reordered(self, components: Ints) -> Self:
        """The same models, each with its components in a new order."""
        return self._combine(
            self.layout, [self], lambda per_model, x: x if per_model else x[components]
        )

    def updated(self, models: Ints, others: Self) -> Self:
        """With the given models replaced by `others`."""
        sources = np.arange(len(self))
        sources[models] = len(self) + np.arange(len(others))
        return self.join([self, others]).take(sources)

    def where(self, keep: Flags, other: Self) -> Self:
        """This batch's models where `keep`, and the other's elsewhere."""
        if keep.all():
            return self
        masks = {True: keep, False: keep[self.layout.owner]}
        return self._combine(
            self.layout,
            [self, other],
            lambda per_model, x, y: np.ascontiguousarray(np.where(masks[per_model], x.T, y.T).T),
        )

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        layout = Layout(np.concatenate([batch.layout.counts for batch in batches]))
        return cls._combine(layout, batches, lambda _, *arrays: np.concatenate(arrays))

    @classmethod
    def _combine(cls, layout: Layout, batches: Sequence[Self], operation: Any) -> Self:
        fields: dict[str, Any] = {}
        for name, first in batches[0].__dict__.items():
            values = [batch.__dict__[name] for batch in batches]
            arrays = [value for value in values if value is not None]
            if 0 < len(arrays) < len(values):
                values = [
                    np.zeros((len(batch.layout.owner), *arrays[0].shape[1:]))
                    if value is None
                    else value
                    for batch, value in zip(batches, values, strict=True)
                ]
                first = values[0]
            if isinstance(first, np.ndarray):
                fields[name] = operation(name in cls.per_model, *values)
            elif isinstance(first, Batch):
                fields[name] = first._combine(layout, values, operation)
            else:
                fields[name] = first
        return cls(**(fields | {"layout": layout}))
