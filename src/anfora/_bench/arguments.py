"""Copies of a call's arguments, in which arrays keep their strides and share memory as the originals do."""

import copy
import ctypes
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

Array = np.ndarray[Any, Any]
Call = tuple[tuple[Any, ...], dict[str, Any]]


class Arguments:
    """The arguments as they were when this was made. A TypeError says that they cannot be copied."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.modules = {id(x): x for x in (*args, *kwargs.values()) if isinstance(x, ModuleType)}
        try:
            # A first copy finds the arrays, however deep they lie: deepcopy keeps a list of all that it met.
            memo: dict[int, Any] = dict(self.modules)
            self.kept: Call = copy.deepcopy((args, kwargs), memo)
            met = memo.pop(id(memo), [])
            self.arrays = [x for x in met if type(x) is np.ndarray and x.size and not x.dtype.hasobject]
            if self.arrays:
                del memo
                self.kept = args, kwargs
                self.kept, self.arrays = self.duplicate()
        except Exception as error:
            raise TypeError(f"the arguments cannot be copied: {error}") from error

    def duplicate(self) -> tuple[Call, list[Array]]:
        copies = {id(old): new for group in overlapping(self.arrays) for old, new in copy_together(group)}
        return copy.deepcopy(self.kept, self.modules | copies), list(copies.values())

    def fresh(self) -> Call:
        return self.duplicate()[0]


def overlapping(arrays: list[Array]) -> Iterator[list[Array]]:
    """Group the arrays whose stretches of memory meet, lowest first."""
    group: list[Array] = []
    end = 0
    for a in sorted(arrays, key=byte_bounds):
        low, high = byte_bounds(a)
        if group and low >= end:
            yield group
            group = []
        group.append(a)
        end = max(end, high)
    if group:
        yield group


def copy_together(group: list[Array]) -> Iterator[tuple[Array, Array]]:
    if len(group) == 1 and group[0].flags.forc:
        copies = [group[0].copy("K")]
    else:
        low, high = byte_bounds(group[0])[0], max(byte_bounds(a)[1] for a in group)
        memory = np.array((ctypes.c_uint8 * (high - low)).from_address(low))
        copies = [np.ndarray(a.shape, a.dtype, memory, a.ctypes.data - low, a.strides) for a in group]
    for old, new in zip(group, copies):
        new.flags.writeable = old.flags.writeable
        yield old, new
