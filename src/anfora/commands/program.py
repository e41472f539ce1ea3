"""The user's program, for the commands that take one as `script.py args` or `-m module args`."""

import argparse
import builtins
import importlib.machinery
import os
import runpy
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import _anfora_preload as preload

from . import CommandError

if TYPE_CHECKING:
    from .._core import Jitted

T = TypeVar("T")


class Call(NamedTuple, Generic[T]):
    """The first call of a function. `function` is the one that ran, so it has its versions and its counts."""

    function: "Jitted[..., Any]"
    arguments: T


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    """Whatever follows the name of the script or module is the program's, as it is for python."""
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module's name")
    parser.add_argument(
        "program", nargs=argparse.PARSER, metavar="PROGRAM", help="a script or module, and its arguments"
    )


def users_code(options: argparse.Namespace) -> list[str]:
    """The names for the preload hook: the program's own code, and whatever ANFORA_PRELOAD adds."""
    try:
        preload.seconds_to_hot()
    except ValueError as error:
        raise CommandError(error) from None
    main = options.program[0].partition(".")[0] if options.is_module else "__main__"
    return list(dict.fromkeys([preload.OWN_CODE, main, *preload.names_in_environment()]))


def run_program(
    options: argparse.Namespace, keep: Callable[[tuple[Any, ...], dict[str, Any]], T]
) -> tuple[int, list[Call[T]]]:
    """Run the program in this process. Return its exit status, and a call of each function that matters.

    Those are the functions that it decorates with `jit`, and those of its own that turn out to be hot. Before
    the first call of any function that may prove to be one, `keep(args, kwargs)` is to copy what it needs of
    the arguments, and must not raise. A program that cannot be found or compiled is a CommandError.
    """
    from .._core import Jitted  # `run` shares this module, and does without NumPy
    from .._jit import jit

    start = load_module(options.program) if options.is_module else load_script(options.program)
    seen: list[tuple[Any, T]] = []
    preload.start(users_code(options))
    preload.hook.observe_calls(lambda function, args, kwargs: seen.append((function, keep(args, kwargs))))
    try:
        status = exit_status(start)
    finally:
        preload.hook.observe_calls(None)
        spots = preload.hook.findings()[0]
        hot = {id(code) for code, _, is_hot, _ in spots if is_hot}
        twins = {id(twin.__wrapped__): twin for *_, jitted in spots for twin in jitted}
        preload.hook.stop()

    decorated = {id(function.__wrapped__) for function, _ in seen if isinstance(function, Jitted)}
    calls = []
    for function, arguments in seen:
        if isinstance(function, Jitted):
            calls.append(Call(function, arguments))
        elif id(function.__code__) in hot and id(function) not in decorated:
            calls.append(Call(twins.get(id(function)) or jit(function), arguments))
    return status, calls


def become_main(argv: list[str], folder: str) -> dict[str, Any]:
    """Set up what python would for a program, and return its globals."""
    sys.argv[:] = argv
    if not sys.flags.safe_path:
        sys.path[0] = folder
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    return vars(main)


def compile_script(name: str, loader: importlib.machinery.SourceFileLoader) -> CodeType:
    try:
        return loader.source_to_code(loader.get_data(loader.path), loader.path)
    except OSError as error:
        raise CommandError(f"can't open file {name!r}: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        raise CommandError(f"can't compile {name!r}: {error}") from None


def load_script(argv: list[str]) -> Callable[[], object]:
    path = os.path.abspath(argv[0])
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    code = compile_script(argv[0], loader)
    names = become_main(argv, os.path.dirname(os.path.realpath(path)))
    names.update(__file__=path, __cached__=None, __loader__=loader)
    return lambda: exec(code, names)


def load_module(argv: list[str]) -> Callable[[], object]:
    become_main(["-m", *argv[1:]], os.getcwd())
    return lambda: runpy._run_module_as_main(argv[0])  # type: ignore[attr-defined]  # What `python -m` calls.


def exit_status(start: Callable[[], object]) -> int:
    """Run a program, and report how it ends as python would."""
    try:
        start()
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException as error:
        entry = error.__traceback__
        while entry and entry.tb_frame.f_globals.get("__package__") == __package__:
            entry = entry.tb_next
        sys.excepthook(type(error), error.with_traceback(entry), entry)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0
