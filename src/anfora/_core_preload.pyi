from collections.abc import Callable
from typing import Any

def observe_calls(observer: Callable[[Any, tuple[Any, ...], dict[str, Any]], object] | None, /) -> None: ...
