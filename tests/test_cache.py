"""The disk cache: it is used by later processes, is never stale, and comes to no harm from its folder."""

import json
import os
import resource
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import anfora

PROGRAM = """
import ctypes, json, random
import numpy as np
import anfora
from helper import scale

cube_root = ctypes.CDLL("libm.so.6").cbrt
cube_root.argtypes, cube_root.restype = [ctypes.c_double], ctypes.c_double

class Point:
    def __init__(self, x):
        self.x = x

@anfora.jit(strict=True)
def scalars(n):
    return sum(i * i for i in range(n)) + 100

@anfora.jit(strict=True)
def arrays(a):
    return np.sort(scale(a)) @ a

@anfora.jit(strict=True)
def objects(points):
    return [(Point(p.x + 1).x, "odd" if p.x % 2 else None) for p in points]

@anfora.jit(strict=True)
def foreign(x):
    return cube_root(x) + random.random()

random.seed(1)
calls = {scalars: 4, arrays: np.array([3.0, 1.0, 2.0]), objects: [Point(1), Point(2)], foreign: 8.0}
results = {f.__name__: f(x) for f, x in calls.items()}
print(json.dumps([results, [f.__name__ for f in calls if f.stats()["compiles"]],
                  sum(f.stats()["cache_hits"] for f in calls)]))
"""
RESULTS = {"scalars": 114, "arrays": 22.0, "objects": [[2, "odd"], [3, None]], "foreign": 2.134364244112401}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "a cache [red]" / "of code"
    monkeypatch.setenv("ANFORA_CACHE_DIR", str(folder))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return folder


@pytest.fixture
def program(tmp_path, cache):
    (tmp_path / "helper.py").write_text("def scale(a):\n    return a * 2\n")
    (tmp_path / "main.py").write_text(PROGRAM)
    return tmp_path / "main.py"


def run(program, **options):
    """Return the results, the functions that were compiled, and the number that were loaded."""
    process = subprocess.run([sys.executable, program], capture_output=True, text=True, **options)
    assert (process.returncode, process.stderr) == (0, "")
    return json.loads(process.stdout)


def entries(cache):
    return sorted(path for path in cache.iterdir() if path.name != "ledger.anfora")


def adder(k):
    return eval(f"lambda x: x + {k}")


def is_loaded(k=1):
    """Call a function afresh in this process, and tell whether its code came from the cache."""
    f = anfora.jit(adder(k), strict=True)
    assert f(1) == 1 + k
    assert f.stats()["compiles"] + f.stats()["cache_hits"] == 1
    return f.stats()["cache_hits"] == 1


def command(*words):
    return subprocess.run([sys.executable, "-m", "anfora", "cache", *words], capture_output=True, text=True)


def test_a_later_process_compiles_only_what_has_changed(program):
    assert run(program) == [RESULTS, list(RESULTS), 0]
    assert run(program) == [RESULTS, [], 4]

    program.write_text("# Every line moves.\n" + PROGRAM.replace("+ 100", "+ 200"))
    assert run(program) == [RESULTS | {"scalars": 214}, ["scalars"], 3]
    program.with_name("helper.py").write_text("def scale(a):\n    return a * 3\n")
    assert run(program) == [RESULTS | {"scalars": 214, "arrays": 33.0}, ["arrays"], 3]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="ANFORA_CPU names processors of x86-64")
def test_another_processor_has_other_entries(program, monkeypatch):
    run(program)
    monkeypatch.setenv("ANFORA_CPU", "x86-64-v2")
    assert run(program) == [RESULTS, list(RESULTS), 0]


def test_racing_processes(program, cache):
    racers = [subprocess.Popen([sys.executable, program], stdout=subprocess.PIPE) for _ in range(4)]
    assert [json.loads(racer.communicate()[0])[0] for racer in racers] == [RESULTS] * 4
    assert [path.suffix for path in entries(cache)] == [".anfora"] * 4
    assert run(program) == [RESULTS, [], 4]


def test_a_full_disk(program, cache):
    limit = resource.RLIMIT_FSIZE, (100, 100)
    assert run(program, preexec_fn=lambda: resource.setrlimit(*limit)) == [RESULTS, list(RESULTS), 0]
    assert entries(cache) == []


def test_one_entry_serves_functions_that_differ_only_in_their_objects(cache):
    functions = [anfora.jit(eval(f"lambda items: items.append({word!r})"), strict=True) for word in "ab"]
    items = []
    for f in functions * 2:
        f(items)
    assert items == list("abab")
    assert [f.stats()["cache_hits"] for f in functions] == [0, 1]


def test_constants_that_compare_equal_are_told_apart(cache):
    zeros = [anfora.jit(eval(f"lambda x: x * {zero}"))(1.0) for zero in ("0.0", "-0.0")]
    assert np.signbit(zeros).tolist() == [False, True]


def test_errstate_is_obeyed_by_loaded_code(cache):
    def invert(a):
        return 1 / a

    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="divide by zero"):
            anfora.jit(invert)(np.zeros(1))
        with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
            anfora.jit(invert)(np.zeros(1))


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "longer": lambda data: data + b"\0",
    "one bit": lambda data: data[:90] + bytes([data[90] ^ 1]) + data[91:],
    "zeros": lambda data: bytes(len(data)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_replaced(cache, damage):
    assert [is_loaded(), is_loaded()] == [False, True]
    [entry] = entries(cache)
    entry.write_bytes(DAMAGE[damage](entry.read_bytes()))
    assert [is_loaded(), is_loaded()] == [False, True]


def test_an_entry_under_another_name_is_not_used(cache):
    assert [is_loaded(1), is_loaded(2)] == [False, False]
    first, second = entries(cache)
    data = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(data)
    assert [is_loaded(1), is_loaded(2)] == [False, False]


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink(path, path)])
def test_something_else_in_the_place_of_an_entry(cache, make):
    is_loaded()
    [entry] = entries(cache)
    entry.unlink()
    make(entry)
    assert not is_loaded()
    assert entries(cache) == [entry]


def test_it_is_private_whatever_the_umask(cache):
    umask = os.umask(0)
    try:
        is_loaded()
    finally:
        os.umask(umask)
    assert [path.stat().st_mode & 0o777 for path in (cache, *cache.iterdir())] == [0o700, 0o600, 0o600]


@pytest.mark.parametrize("mode", [0o770, 0o707, 0o1777])
def test_a_folder_that_others_can_write_is_neither_read_nor_written(cache, mode):
    is_loaded(1)
    cache.chmod(mode)
    assert [is_loaded(1), is_loaded(2), len(entries(cache))] == [False, False, 1]


def test_an_entry_that_others_can_write_is_replaced(cache):
    is_loaded()
    entries(cache)[0].chmod(0o666)
    assert [is_loaded(), is_loaded()] == [False, True]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_the_folders_of_another_user_are_left_alone(cache, tmp_path, monkeypatch):
    is_loaded()
    os.chown(cache, 12345, -1)
    assert not is_loaded()
    monkeypatch.delenv("ANFORA_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(cache))
    assert (is_loaded(), (cache / ".cache").exists()) == (False, False)


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({"HOME": "{}"}, ".cache/anfora"),
        ({"HOME": "{}", "XDG_CACHE_HOME": "{}/xdg", "ANFORA_CACHE_DIR": ""}, "xdg/anfora"),
        ({"HOME": "{}", "XDG_CACHE_HOME": "relative"}, ".cache/anfora"),
        ({"HOME": "{}/missing"}, None),
        ({"HOME": "/proc/self"}, None),  # read-only, even to root
        ({"HOME": "{}", "ANFORA_CACHE_SIZE": "0"}, None),
        ({"HOME": "{}", "ANFORA_CACHE_SIZE": "much"}, None),
        ({}, None),
    ],
)
def test_where_it_is(tmp_path, monkeypatch, variables, folder):
    monkeypatch.chdir(tmp_path)
    for name in "HOME", "XDG_CACHE_HOME", "ANFORA_CACHE_DIR":
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(tmp_path))
    assert [is_loaded(), is_loaded()] == [False, folder is not None]
    assert len(entries(tmp_path / folder)) == 1 if folder else not any(tmp_path.iterdir())


def test_the_least_recently_used_make_room(cache, monkeypatch):
    monkeypatch.setenv("ANFORA_CACHE_SIZE", "32K")
    is_loaded(0)
    (cache / "notes.txt").write_text("not anfora's")
    for k in range(1, 20):
        for age, entry in enumerate(sorted(entries(cache), key=lambda path: path.stat().st_atime)):
            os.utime(entry, (age, age))
        assert [is_loaded(0), is_loaded(k)] == [True, False]
        assert len(entries(cache)) <= 1 + 8
    assert [is_loaded(19), is_loaded(1), (cache / "notes.txt").exists()] == [True, False, True]


def test_no_file_stays_open(cache):
    is_loaded()
    before = os.listdir("/proc/self/fd")
    assert [is_loaded(), is_loaded(2)] == [True, False]
    assert os.listdir("/proc/self/fd") == before


def test_the_command_shows_and_clears(cache):
    assert ("Entries  0" in command().stdout, cache.exists()) == (True, False)
    is_loaded(1), is_loaded(2)
    (cache / "notes.txt").write_text("not anfora's")
    shown = f"""\
        Folder   {cache}
        Entries  2
        Size     8 KiB of at most 256.0 MiB"""
    assert command().stdout == textwrap.dedent(shown) + "\n"
    assert command("clear").stdout == f"Removed 2 entries (8 KiB) from {cache}\n"
    assert (os.listdir(cache), is_loaded(1)) == (["notes.txt"], False)

    cache.chmod(0o777)
    assert "Not in use: other users can write to it" in command().stdout
    refused = command("clear")
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
