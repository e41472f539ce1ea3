"""Starts the preload hook. This is no part of the package `anfora`, as importing that loads NumPy.

With ANFORA_PRELOAD set, anfora.pth runs it as Python starts. src/exec/preload.h says how the hook works.
"""

import atexit
import builtins
import importlib.machinery
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OWN_CODE = "."  # among the names: all that is neither in the standard library nor installed
PACKAGE = os.path.join(os.path.dirname(__file__), "anfora", "")
LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
FOREIGN = ("/site-packages/", "/dist-packages/", LIBRARY, PACKAGE, __file__)
FRAMES_TO_IMPORT = 200

hook: "Any" = None  # the extension module


def jit(*args: "Any", **options: "Any") -> "Any":
    """anfora.jit, which under the preload hook needs no import."""
    import anfora

    return anfora.jit(*args, **options)


def load_compiler() -> bool:
    """Import anfora, at whatever depth the program is, and whatever modules its folder hides."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(min(limit + FRAMES_TO_IMPORT, 2**31 - 1))
    sys.path.insert(0, LIBRARY)
    try:
        import anfora  # noqa: F401
    except (ImportError, AttributeError):
        return False
    finally:
        sys.path.remove(LIBRARY)
        sys.setrecursionlimit(limit)
    return True


def load_hook() -> "Any":
    """It lies in the same file as anfora._core."""
    path = f"{PACKAGE}_core{importlib.machinery.EXTENSION_SUFFIXES[0]}"
    loader = importlib.machinery.ExtensionFileLoader("_anfora_hook", path)
    module = loader.create_module(importlib.machinery.ModuleSpec(loader.name, loader, origin=path))
    os.register_at_fork(
        before=module.before_fork,
        after_in_parent=module.after_fork_in_parent,
        after_in_child=module.after_fork_in_child,
    )
    atexit.register(module.stop)
    return module


def seconds_to_hot() -> float:
    text = os.environ.get("ANFORA_HOT", "").strip() or "25"
    if not text.isdecimal():
        raise ValueError(f"ANFORA_HOT must be a whole number of milliseconds, not {text!r}")
    return int(text) / 1000


def start(names: list[str]) -> None:
    """Compile the hot code of these modules and packages from now on, unless ANFORA_MODE says otherwise."""
    global hook
    hook = hook or load_hook()
    vars(builtins).setdefault("jit", jit)
    if os.environ.get("ANFORA_MODE", "").strip().lower() in ("", "native"):
        hook.start(tuple(names), FOREIGN if OWN_CODE in names else None, load_compiler, seconds_to_hot())


def report(process: int) -> None:
    if os.getpid() == process:
        findings = hook.findings()
        hook.stop()
        load_compiler()
        from anfora._report import print_report

        print_report(*findings)


def names_in_environment() -> list[str]:
    return os.environ.get("ANFORA_PRELOAD", "").replace(",", " ").split()


def start_from_environment() -> None:
    """In a virtual environment, Python reads a .pth file twice. Only the first process reports."""
    if hook:
        return
    start(names_in_environment())
    if os.environ.pop("ANFORA_REPORT", ""):
        atexit.register(report, os.getpid())


def main() -> int:
    """The command `anfora`. `run` only starts another Python, so it passes the package's own code by."""
    if sys.argv[1:2] == ["run"]:
        package = sys.modules["anfora"] = type(sys)("anfora")
        package.__path__ = [PACKAGE]
    from anfora.commands import main

    return main()
