"""Views of an array: slices, new axes and transposes, in a form that can be composed."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from opkiln._jit.errors import refusal

Shape = tuple[int, ...]


class View(NamedTuple):
    # For each axis of the array: the one index or the indices that are taken, or None for all.
    keys: tuple[int | range | None, ...]
    # For each axis of the view: the array's axis that it is, or None for a new one of extent 1.
    axes: tuple[int | None, ...]

    @classmethod
    def of_axes(cls, rank: int, axes: Sequence[int | None]) -> Self:
        """A view that slices nothing. An axis that it leaves out must have extent 1."""
        return cls(tuple(None if axis in axes else 0 for axis in range(rank)), tuple(axes))

    @staticmethod
    @functools.cache
    def whole(rank: int) -> "View":
        return View((None,) * rank, tuple(range(rank)))

    @classmethod
    def of_index(cls, index: tuple[Any, ...], shape: Shape) -> Self:
        """What NumPy's basic indexing takes."""
        n_named = sum(item is not None and item is not ... for item in index)
        if n_named > len(shape):
            raise refusal(f"{n_named} indices are too many for rank {len(shape)}", IndexError)
        dots = next((i for i, item in enumerate(index) if item is ...), len(index))
        keys: list[int | range | None] = []
        axes: list[int | None] = []
        for item in (*index[:dots], *[slice(None)] * (len(shape) - n_named), *index[dots + 1 :]):
            if item is None:
                axes.append(None)
                continue
            indices = range(shape[len(keys)])
            if isinstance(item, slice):
                axes.append(len(keys))
                keys.append(None if indices[item] == indices else indices[item])
            elif -len(indices) <= item < len(indices):
                keys.append(indices[item])
            else:
                where = f"axis {len(keys)}, whose extent is {len(indices)}"
                raise refusal(f"index {item} is outside {where}", IndexError)
        return cls(tuple(keys), tuple(axes))

    @property
    def is_whole(self) -> bool:
        return self == View.whole(len(self.keys))

    def shape(self, shape: Shape) -> Shape:
        def extent(axis: int) -> int:
            key = self.keys[axis]
            return len(key) if isinstance(key, range) else shape[axis]

        return tuple(1 if axis is None else extent(axis) for axis in self.axes)

    def then(self, outer: "View") -> "View":
        """`outer`, taken of this view."""
        keys = list(self.keys)
        for axis, key in zip(self.axes, outer.keys, strict=True):
            if key is None:
                continue
            if axis is None:
                if isinstance(key, range):
                    raise refusal("an empty slice of a new axis cannot be traced")
            elif isinstance(own := keys[axis], range):
                keys[axis] = own[key] if isinstance(key, int) else own[_to_slice(key)]
            else:
                keys[axis] = key
        return View(tuple(keys), tuple(None if i is None else self.axes[i] for i in outer.axes))

    def inverse(self, shape: Shape) -> "View | None":
        """The way back to an array of `shape`, if this view has all its elements."""
        pairs = zip(self.keys, shape, strict=True)
        if any(key is not None and (key, extent) != (0, 1) for key, extent in pairs):
            return None
        places = [self.axes.index(i) if i in self.axes else None for i in range(len(shape))]
        return View.of_axes(len(self.axes), places)

    def for_operand(self, own: Shape, whole: Shape) -> "View":
        """This view of an array of shape `whole`, for an operand that is broadcast to it."""
        skipped = len(whole) - len(own)
        keys = tuple(
            key if own[axis] == whole[skipped + axis] else 0 if isinstance(key, int) else None
            for axis, key in enumerate(self.keys[skipped:])
        )
        axes = [None if axis is None or axis < skipped else axis - skipped for axis in self.axes]
        while skipped and axes and axes[0] is None:
            del axes[0]
        return View(keys, tuple(axes))

    def takers(self) -> tuple[Callable[[Any], Any], ...]:
        """Functions that take this view of a real array, when applied in turn."""
        kept = [axis for axis in self.axes if axis is not None]
        order = tuple(sorted(kept).index(axis) for axis in kept)
        sliced = [slice(None) if key is None else _to_slice(key) for key in self.keys]
        widened = [None if axis is None else slice(None) for axis in self.axes]
        takers: list[Callable[[Any], Any]] = []
        if any(key is not None for key in self.keys):
            takers.append(operator.itemgetter((*sliced, ...)))
        if kept != sorted(kept):
            takers.append(
                lambda x: x.permute(order) if hasattr(x, "permute") else x.transpose(order)
            )
        if None in self.axes:
            takers.append(operator.itemgetter(tuple(widened)))
        return tuple(takers)


def _to_slice(key: int | range) -> Any:
    if isinstance(key, int):
        return key
    return slice(key.start, None if key.stop < 0 else key.stop, key.step) if key else slice(0, 0)


class Reshape(NamedTuple):
    to: Shape

    def shape(self, shape: Shape) -> Shape:
        return self.to

    def takers(self) -> tuple[Callable[[Any], Any], ...]:
        return (operator.methodcaller("reshape", self.to),)
