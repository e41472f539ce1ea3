from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from ._core_preload import *  # noqa: F403
from ._core_seeing import *  # noqa: F403

P = ParamSpec("P")
R = TypeVar("R")

overloads: dict[int, tuple[object, Callable[..., Any]]]

class FallbackError(Exception): ...

class Jitted(Generic[P, R]):
    _mode: int
    _strict: bool
    def __new__(cls, function: Callable[P, R], mode: int, strict: bool) -> Jitted[P, R]: ...
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def __get__(self, instance: object, owner: type | None = ..., /) -> Any: ...
    @property
    def __wrapped__(self) -> Callable[P, R]: ...
    def stats(self) -> dict[str, int]: ...

def memory_usage() -> tuple[int, int]: ...
