"""`anfora build`: C libraries, what `anfora.load` makes of them, and extension modules."""

import copy
import fcntl
import importlib.util
import inspect
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import anfora
from anfora import commands
from anfora._build import manifest
from compare import assert_same
from numpy_cases import LAYOUTS

SOURCES = Path(__file__).with_name("aot")
EXAMPLE = Path(__file__).resolve().parent.parent / "examples/wheel"
IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
SMALL = "import anfora\n@anfora.export('int(int)')\ndef f(n):\n    return n + 1\n"
rng = np.random.default_rng(0)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def imported(path):
    spec = importlib.util.spec_from_file_location(path.name.partition(".")[0], path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def needed(library):
    return set(re.findall(r"^\s*lib(\w+)", run("ldd", library, env=os.environ | {"LD_PRELOAD": ""}), re.M))


kernels, algebra = imported(SOURCES / "kernels.py"), imported(SOURCES / "algebra.py")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Return a function that builds a file of aot/, once for all of pytest's workers."""
    folder = tmp_path_factory.getbasetemp()
    folder = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "aot"
    folder.mkdir(exist_ok=True)

    def build(source, output, *options):
        with open(folder / f"{output}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / output).exists():
                run(
                    sys.executable, "-m", "anfora", "build", SOURCES / source, "-o", folder / output, *options
                )
        return folder / output

    return build


@pytest.fixture(scope="module")
def library(built):
    return anfora.load(built("kernels.py", "libkernels.so"))


@pytest.fixture(scope="module", params=["library", "extension"])
def loops(built, request):
    if request.param == "library":
        return anfora.load(built("algebra.py", "libalgebra.so", "--cpu=native"))
    return imported(built("algebra.py", "algebra.so", "--python", "--cpu=native"))


@pytest.fixture
def build(tmp_path, monkeypatch, capsys):
    """Return a function that builds some text as k.py in an empty folder, and gives the errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def build(text, *options):
        Path("k.py").write_text(text)
        monkeypatch.setattr(sys, "argv", ["anfora", "build", "k.py", *options])
        status, errors = commands.main(), capsys.readouterr().err
        sys.modules.pop("k", None)
        assert status == (2 if errors else 0)
        return errors

    return build


def check(compiled, plain, *arguments):
    __tracebackhide__ = True
    ours = copy.deepcopy(arguments)
    expected = plain(*ours)
    assert_same((expected, ours), (compiled(*arguments), arguments))


# --- From C ---


def test_a_c_program_uses_a_shared_and_a_static_library(built, tmp_path):
    shared = built("kernels.py", "libkernels.so")
    static = built("kernels.py", "libtwin.a", "--cpu=x86-64-v2")
    flags = re.search(r"Link with: (.*) \*/", static.with_name("twin.h").read_text())[1].split()
    strict = "-Wall", "-Wextra", "-Werror", "-pedantic", "-I", shared.parent, SOURCES / "caller.c"
    sanitizers = "-fsanitize=address" + ",undefined" * IS_SANITIZED
    libraries = static, shared, f"-Wl,-rpath,{shared.parent}", *flags
    run("gcc", "-std=c99", sanitizers, *strict, *libraries, "-o", tmp_path / "caller")
    run("g++", "-fsyntax-only", "-xc++", *strict)
    line = kernels.total.__code__.co_firstlineno + 5
    assert run(tmp_path / "caller", env={}) == f"{SOURCES / 'kernels.py'}:{line}: IndexError in total\n"


def test_a_library_needs_only_what_it_uses(built, build):
    assert not build(SMALL)
    assert needed("libk.so") <= {"c", "m"}
    assert not list(Path().glob("*sleef*"))
    with_sleef = built("kernels.py", "libkernels.so")
    assert needed(with_sleef) == {"c", "m", "sleef"}
    assert f"=> {with_sleef.parent}/libsleef" in run("ldd", with_sleef)
    with_blas = needed(built("algebra.py", "libalgebra.so", "--cpu=native"))
    assert "lapack" in with_blas and not re.search("python|LLVM", " ".join(with_blas))
    assert needed(built("algebra.py", "algebra.so", "--python", "--cpu=native")) <= {"c", "m"}
    assert run("nm", "-D", "--defined-only", "--format=just-symbols", "libk.so") == "k_f\n"


def test_the_header_says_what_is_written_and_who_frees(built):
    header = built("kernels.py", "libkernels.so").with_name("kernels.h").read_text()
    assert re.search(r"a +f64\[:\], read and written\n \* +b +f64\[:\], only read", header)
    assert "receives f64[:, :]; free it with anfora_release" in header
    assert "Add up the first n elements." in header


@pytest.mark.parametrize("cpu", ["x86-64-v2", "x86-64-v3"])
def test_older_processors_get_code_of_their_own(library, cpu):
    """SLEEF rounds some sines otherwise without a fused multiply-add."""
    code = "import anfora, numpy as np, sys; x = np.arange(9000.0).reshape(-1, 3)\n"
    code += "print(anfora.load(sys.argv[1]).layer(x)[0].tolist())"
    got = np.array(
        json.loads(run(sys.executable, "-c", code, library.__file__, env=os.environ | {"ANFORA_CPU": cpu}))
    )
    x = np.arange(9000.0).reshape(-1, 3)
    assert_same(kernels.layer(x)[0], got)
    if "fma" in Path("/proc/cpuinfo").read_text().split():
        assert np.array_equal(got, library.layer(x)[0]) == (cpu == "x86-64-v3")


def test_emit(build):
    text = "import anfora\n@anfora.export('None(f32[::1])')\ndef f(a):\n    a *= 3\n"
    assert (
        not build(text, "--emit=asm") + build(text, "--emit=llvm", "--cpu=native") + build(text, "--emit=obj")
    )
    levels = dict(
        re.findall(r"^f0\.f\.0\.(v\d)\.tile\S*:(.*?)\.cfi_endproc", Path("k.s").read_text(), re.M | re.S)
    )
    assert {level: max(re.findall(r"%([xyz])mm", code)) for level, code in levels.items()} == {
        "v2": "x",
        "v3": "y",
        "v4": "z",
    }
    assert set(re.findall(r"^define hidden .*\.(\w+)\(", Path("k.ll").read_text(), re.M)) == {"native"}
    run("gcc", "-c", "k.s", "-o", os.devnull)
    assert run("nm", "-g", "--defined-only", "--format=just-symbols", "k.o") == "k_f\n"


# --- From Python ---


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(library, layout):
    a, b = (LAYOUTS[layout](rng.random((40, 3))) for _ in range(2))
    check(library.layer, kernels.layer, a)
    check(library.layer, kernels.layer, a[:0])
    check(library.blend, kernels.blend, a, b)
    check(library.blend, kernels.blend, a[:, :1], b[:1])
    check(library.blend, kernels.blend, a, np.broadcast_to(b[0], b.shape))
    check(library.smooth, kernels.smooth, a[:, 0], b[:, 1])


@pytest.mark.parametrize("length", [2, 9])
def test_a_wrong_guess_writes_nothing_twice(library, length):
    check(library.smooth, kernels.smooth, rng.random(9), rng.random(length), 3)
    check(library.add_to_triangle, kernels.add_to_triangle, rng.random((length // 2, 9)), rng.random(9))
    check(library.add_to_triangle, kernels.add_to_triangle, rng.random((1, length)), rng.random(1))
    assert library.mix(2**62, length) == kernels.mix(2**62, length)


def test_a_gather_fuses_into_a_product(build):
    source = "import anfora\n@anfora.export('f64(f64[::1], i64[::1])')\ndef f(a, at):\n    return a @ a[at]\n"
    assert not build(source, "--emit=llvm", "--cpu=native")
    fastest = re.search(r"@f0\.f\.0\.native\(.*?^}", Path("k.ll").read_text(), re.M | re.S)[0]
    assert "af_launch" in fastest and "af_buffer_new" not in fastest
    assert not build(source, "--cpu=native")
    f = anfora.load("libk.so").f
    assert f(np.array([2.0, 3.0]), np.array([1, -1])) == 15
    with pytest.raises(IndexError):
        f(np.ones(2), np.array([0, 2]))


def test_indices_in_any_order(build):
    source = (
        "import anfora\n@anfora.export('(f64[::1], u8[:, :])')\ndef f(table, at):\n    return table[at]\n"
    )
    assert not build(source, "--cpu=native")
    table, at = rng.random(9), rng.integers(0, 9, (20, 3), np.uint8).T
    assert anfora.load("libk.so").f(table, at).tolist() == table[at].tolist()


def test_masked_updates_after_a_write(build):
    source = """if True:
        import anfora
        @anfora.export("None(f64[::1], f64[::1])")
        def f(a, b):
            a[0] += 1
            high = a > 2
            a[high] = a[high] * 2 + 1
            if len(b):
                a[high] = b[b > 0]
    """
    assert not build(source, "--cpu=native")
    for b in [], [5.0, -1], [5.0, 6]:
        check(anfora.load("libk.so").f, imported(Path("k.py")).f, np.array([2.0, 1, 4]), np.array(b))


def test_numbers_of_each_kind(library):
    numbers = (
        np.int8(-127),
        np.uint16(65534),
        np.uint64(2**63),
        np.float16(1.5),
        np.float32(3),
        np.complex64(1 + 2j),
    )
    check(library.numbers, kernels.numbers, True, *numbers, (2j, None, -5))
    assert_same(
        library.numbers(0, *(x.item() for x in numbers), (1, None, True))[1:7],
        kernels.numbers(0, *numbers, (1, None, 1))[1:7],
    )
    assert_same(
        (6765, np.int32(55), np.float64(0)),
        (library.fib(20), library.fib32(np.uint8(10)), library.total(np.ones(1), 0)),
    )


def test_globals_are_embedded_bit_for_bit(library):
    for table, got in zip(kernels.TABLES, library.tables(), strict=True):
        native = table.byteswap().view(table.dtype.newbyteorder()) if not table.dtype.isnative else table
        assert (got.dtype, got.shape, got.tobytes()) == (native.dtype, native.shape, native.tobytes())
        assert not got.flags.writeable


def test_results_share_memory_as_in_python(library):
    a = np.asfortranarray(rng.random((5, 2), np.float32))
    same, rest, fresh, transposed, weights = library.views(a)
    assert same is a and np.shares_memory(rest, a) and np.shares_memory(fresh, transposed)
    expected = kernels.views(a.copy())
    del a, same, fresh
    library.views(np.zeros((5, 2), np.float32, "F"))
    assert_same((expected[1], *expected[3:]), (rest, transposed, weights))


def test_results_are_freed(library):
    a = np.ones((1000, 500))

    def pages():
        library.blend(a, a)
        return int(Path("/proc/self/statm").read_text().split()[0])

    sizes = [pages() for _ in range(50)]
    assert (sizes[-1] - sizes[1]) * 4096 < 5 * a.nbytes


def test_threads_call_at_once(library):
    inputs = [rng.random((20000, 3)) for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(map(kernels.layer, inputs)), list(pool.map(library.layer, inputs)))


def test_it_looks_like_the_function(library):
    assert str(inspect.signature(library.smooth)) == "(a, b, /, steps=2, *, pull=0.5)"
    assert (library.total.__doc__, library.__doc__) == (kernels.total.__doc__, kernels.__doc__)
    check(
        lambda *x: library.smooth(*x, pull=3, steps=1),
        lambda *x: kernels.smooth(*x, 1, pull=3),
        np.ones(3),
        np.ones(3),
    )


FAILURES = [(0, 3), (1, 0), (3, 0), (4, 0), (5, -1), (6, 3), (7, 2), (10, 2), (10, 1), (10, 0), (10, -1)]


def last_line(error):
    return traceback.extract_tb(error.tb)[-1][:3]


@pytest.mark.parametrize(("how", "n"), FAILURES)
def test_a_status_becomes_pythons_exception(library, monkeypatch, how, n):
    monkeypatch.setitem(sys.modules, "kernels", kernels)
    ours, theirs = np.ones(3), np.ones(3)
    with pytest.raises(Exception) as expected:
        kernels.fail(ours, np.arange(2), how, n)
    with pytest.raises(Exception) as got:
        library.fail(theirs, np.arange(2), how, n)
    assert (got.type, last_line(got), list(theirs)) == (expected.type, last_line(expected), list(ours))


@pytest.mark.parametrize(
    ("how", "n", "kind", "text"),
    [
        (2, 2**40, OverflowError, "more than 64 bits"),
        (3, 0, Exception, r'^kernels.OutOfStock: no "\{\}" left \*/$'),
        (4, 0, AssertionError, "^not four$"),
        (8, 2**55, MemoryError, None),
        (9, 1, RecursionError, None),
    ],
)
def test_other_failures(library, how, n, kind, text):
    with pytest.raises(kind, match=text):
        library.fail(np.ones(3), np.arange(2), how, n)


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        ("total(np.ones(3, 'f4'), 1)", TypeError, "'a' must be a 1-D float64 array, not a 1-D float32 array"),
        ("total(np.ones((3, 1)), 1)", TypeError, "not a 2-D float64 array"),
        ("total(np.ones(3, '>f8'), 1)", TypeError, "not a 1-D >f8 array"),
        ("total(np.ma.ones(3), 1)", TypeError, "not MaskedArray"),
        ("total([1.0], 1)", TypeError, "not list"),
        ("total(v, 1.5)", TypeError, "'n' must be a number that fits int64, not float"),
        ("total(v, 2**63)", OverflowError, "too (big|large)"),
        ("total(v)", TypeError, "missing required argument 'n'"),
        ("total(v, 1, n=1)", TypeError, "multiple values for argument 'n'"),
        ("smooth(v, b=v)", TypeError, "unexpected keyword argument 'b'"),
        ("smooth(v, v, 1, 1)", TypeError, "takes 3 positional arguments but 4"),
        ("bell('1')", TypeError, "not str"),
        ("bell(np.complex64(1))", TypeError, "not numpy.complex64"),
        ("numbers(1, 128, 0, 0, 0, 0, 0, (0, None, 0))", OverflowError, "out of bounds for int8"),
        ("numbers(1, 0, 0, 0, 0, 0, 0, (0, None))", TypeError, "a tuple of 3, not a tuple of 2"),
        ("smooth(np.broadcast_to(v, 3), v)", ValueError, "'a' is written to, but is read-only"),
        ("total(np.zeros(17, 'u1')[1:].view('f8'), 1)", ValueError, "not aligned"),
        ("views(np.ones((3, 3), 'f4', 'F'))", ValueError, r"the shape of f32\[::1, 2\]"),
        ("views(np.ones((3, 2), 'f4'))", ValueError, "strides that were not compiled for"),
    ],
)
def test_wrong_arguments(library, call, kind, text):
    with pytest.raises(kind, match=text):
        eval(call, vars(library) | {"np": np, "v": np.ones(3)})


def test_jitted_code_calls_it(library):
    fib, blend, smooth = library.fib32, library.blend, library.smooth

    def f(a, n):
        before = a.sum()
        smooth(a[0], a[1] * 2, pull=0.25)
        return before, a.sum(), blend(a.T, a.T)[0] + 1, fib(n) + fib(3), library.bell(n)

    jitted = anfora.jit(f, strict=True)
    for _ in range(3):
        check(jitted, f, rng.random((2, 50_000)), 10)
    exits = jitted.stats()["exits"]
    check(jitted, f, rng.random((2, 9)), 11)
    assert jitted.stats()["exits"] == exits
    with pytest.raises(OverflowError):
        jitted(np.ones((2, 2)), -(2**40))


# --- NumPy's loops, in a library and in an extension module ---


def test_products(loops):
    for layout in LAYOUTS.values():
        check(loops.product, np.matmul, layout(rng.random((30, 20))), layout(rng.random((20, 41)))[:, 1:])
    for rows, depth, columns in (1, 12, 13), (12, 1, 13), (12, 13, 1), (12, 0, 13), (0, 12, 13):
        check(loops.product, np.matmul, rng.random((rows, depth)), rng.random((depth, columns)))
    a = rng.random((12, 24), np.float32).view(np.complex64)
    check(loops.complex_product, np.matmul, a, a)


def test_tall_and_symmetric_products(loops):
    for tall in rng.random((2001, 60)), rng.random((60, 2001)).T:
        check(loops.product, np.matmul, tall, rng.random((60, 50)))
        for a in tall[:70], tall[:70].T, tall[:60]:
            assert_same(a @ a.T, loops.product(a, a.T))
    assert_same(a @ a, loops.product(a, a))


@pytest.mark.parametrize("n", [0, 1, 5, 12])
def test_linear_algebra(loops, n):
    a, v = rng.random((2, n, n)) + 3 * np.eye(n)[::-1], rng.random(n)
    expected, got = algebra.decompose(a, v), loops.decompose(a, v)
    assert_same(expected[:-1], got[:-1])
    assert np.allclose(expected[-1], got[-1])
    if n:
        with pytest.raises(np.linalg.LinAlgError):
            loops.decompose(a * 0, v)


def test_fourier_transforms(loops):
    for n in *range(1, 40), 64, 74, 360, 1001, 1009:
        check(loops.transform, algebra.transform, rng.random((3, 37)), n)


def test_sorts(loops):
    special = rng.choice([np.nan, -np.nan, np.inf, -np.inf, 5e-324, 1e300, -1.0], 500)
    for a in special, rng.normal(size=20_000), 2.0 ** -np.arange(1000), np.ones(99), np.ones(1), np.ones(0):
        check(loops.order, algebra.order, a)
    clusters = rng.choice([-1e300, 1.0, 2.0], 3000) + rng.integers(0, 99, 3000) * rng.choice(
        [1e-15, 1e-9], 3000
    )
    check(loops.order, algebra.order, clusters)
    assert list(loops.order(np.array([0.0, -0.0, 0.0, -1]))[1]) == [3, 0, 1, 2]
    check(loops.order_bytes, algebra.order, rng.integers(-128, 128, 999, np.int8))


def test_the_example_wheel_works_without_anfora(tmp_path):
    project, venv = tmp_path / "project", tmp_path / "venv"
    shutil.copytree(EXAMPLE, project, copy_function=shutil.copyfile)
    for folder in project, project / "ripple":
        folder.chmod(0o755)
    run(sys.executable, "-c", "import setuptools.build_meta as b; b.build_wheel('..')", cwd=project)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    python, bare = venv / "bin/python", os.environ | {"PYTHONPATH": ""}
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        *tmp_path.glob("*.whl"),
        env=bare,
    )
    (site,) = venv.glob("lib/*/site-packages")
    for part in Path(np.__file__).parent.parent.glob("numpy*"):
        (site / part.name).symlink_to(part)
    code = """if True:
        import importlib.util, pickle, sys, ripple
        pond = ripple.drop(16)
        pickle.loads(pickle.dumps(ripple.step))(pond, pond * 0, steps=3)
        maps = open("/proc/self/maps").read()
        print(pickle.dumps((pond, importlib.util.find_spec("anfora"), maps)).hex())
    """
    pond, spec, maps = pickle.loads(bytes.fromhex(run(python, "-c", code, env=bare, cwd=venv)))
    plain = imported(EXAMPLE / "kernels.py")
    plain.step(expected := plain.drop(16), expected * 0, 3)
    assert_same(expected, pond)
    assert spec is None and "LLVM" not in maps
    assert {Path(path).parent for path in re.findall(r"/.*libsleef.*", maps)} == {site / "ripple"}


# --- The format ---


def compile_format(folder, *flags):
    run("gcc", "-shared", "-fPIC", *flags, SOURCES / "format1.c", "-o", folder / "old.so")
    return folder / "old.so"


def test_format_1_stays_loadable(tmp_path):
    old = anfora.load(compile_format(tmp_path))
    a = np.arange(6, dtype=np.float32)[::-2]
    assert_same((np.array([10.0, 6, 2]), None, np.int16(11)), old.scale(a))
    assert not old.scale(a, by=1)[0].flags.writeable
    with pytest.raises(IndexError, match=r"gone\.Empty: nothing there") as error:
        old.scale(a[:0])
    assert last_line(error) == ("old.py", 12, "scale")


def test_the_manifest_is_as_documented_and_survives_strip(build):
    guide = (EXAMPLE.parent.parent / "docs/aot.md").read_text()
    source, documented = (re.search(rf"```{kind}\n(.*?)```", guide, re.S)[1] for kind in ("python", "json"))
    assert not build(source, "-o", "libkernels.so", "--cpu=native")
    run("strip", "libkernels.so")
    with open("libkernels.so", "rb") as file:
        (found,) = manifest.read(file)
    assert found | {"functions": found["functions"][:1]} == json.loads(documented)
    assert f"#define ANFORA_FORMAT {manifest.FORMAT}\n" in Path("kernels.h").read_text()
    Path("main.c").write_text(re.search(r"```c\n(.*?)```", guide, re.S)[1])
    run(
        "gcc",
        *["-fsanitize=address,undefined"] * IS_SANITIZED,
        "main.c",
        "-L.",
        "-lkernels",
        "-Wl,-rpath,$ORIGIN",
    )
    assert run("./a.out") == re.search(r"\./a\.out\n(.*?)```", guide, re.S)[1].replace("kernels.py", "k.py")


def test_other_files_are_told_apart(library, tmp_path):
    good = Path(library.__file__).read_bytes()
    files = {
        b"": "not a shared library",
        b"import anfora\n": "not a shared library",
        b"!<arch>\nrest": "a static library",
        good[:40]: "cut short",
        good[: len(good) // 2]: "cut short",
        good.replace(b'"functions": [', b'"functions": {'): "manifest is damaged",
        good.replace(b'"number": "int"', b'"number": "i99"'): "manifest is damaged",
        good.replace(b'"symbol": "kernels_', b'"symbol": "missing_'): "undefined symbol: missing_",
        Path(np._core._multiarray_umath.__file__).read_bytes(): "not a C library from `anfora build`",
        compile_format(tmp_path, "-DFORMAT=2").read_bytes(): "format 2, and this anfora reads up to 1",
    }
    for i, (content, why) in enumerate(files.items()):
        (tmp_path / str(i)).write_bytes(content)
        with pytest.raises(ImportError, match=why):
            anfora.load(tmp_path / str(i))
    with pytest.raises(FileNotFoundError):
        anfora.load(tmp_path / "absent.so")


def test_a_library_that_is_built_anew_loads_anew(build):
    name = "lib a,b é$x.so.1"
    assert not build(SMALL, "-o", name)
    first = anfora.load(name)
    assert not build(SMALL.replace("+ 1", "+ 2"), "-o", name)
    assert (first.f(0), anfora.load(name).f(0)) == (1, 2)


# --- What is not built ---


def test_each_place_that_needs_python_is_named(build):
    text = (SOURCES / "needy.py").read_text()
    Path("libk.so").write_text("the last good one")
    found = re.findall(r"^k\.py:(\d+): in \w+: (.*)\n.*\n  cure: \w", build(text), re.M)
    wanted = {i: line.partition("  # ")[2] for i, line in enumerate(text.splitlines(), 1) if "  # " in line}
    assert [int(line) for line, _ in found] == list(wanted)
    assert [why for line, why in found if wanted[int(line)] not in why] == []
    assert sorted(os.listdir()) == ["k.py", "libk.so"] and Path("libk.so").read_text() == "the last good one"


@pytest.mark.parametrize(
    ("text", "options", "why"),
    [
        ("x = 1", "", "no function in 'k.py' is marked"),
        ("def f(:", "", "can't compile 'k.py'"),
        ("1 / 0", "", "ZeroDivisionError.*did not run to its end"),
        (SMALL.replace("(int)", "(double)"), "", "bad signature 'int.double.': 'double' is no type"),
        (SMALL.replace("(int)", "(int, int)"), "", "k.py:2: in f: it has 1 parameters, but its signature 2"),
        (SMALL.replace("('int(int)')", ""), "", "the type of 'n': it needs an annotation"),
        (SMALL.replace("'int(int)'", "example=([1],)"), "", "C has no type for 'list'"),
        (SMALL.replace("'int(int)'", "example=(2**64,)"), "", "does not fit 64 bits"),
        (SMALL.replace("'int(int)'", "'int(i8)', example=(300,)"), "", "does not have the types"),
        (SMALL.replace("int(int)", "(f64[:],)").replace("n + 1", "n[(None,) * 8]"), "", "at most 8 axes"),
        (SMALL.replace("(n)", "(*n)"), "", r"no \*args"),
        (SMALL + "anfora.export('float(float)')(f)", "", "two exports named 'f'"),
        (SMALL.replace("return", "yield"), "", "k.py:.*generator"),
        (SMALL, "-o k.py", "must be a folder, or end in .so or .a"),
        (SMALL, "-o absent/k.so", "can't write 'absent/k.so': No such file"),
        (SMALL, "--prefix=a-b", "cannot begin a name in C"),
        (SMALL, "--python -o a-b.so", "cannot be the name of an extension module"),
    ],
)
def test_bad_input(build, text, options, why):
    assert re.search(why, build(text, *options.split()), re.S)
    assert os.listdir() == ["k.py"]


def test_a_failure_to_link_leaves_nothing(build, monkeypatch):
    text = "import anfora\n@anfora.export('(f64[:, ::1],)')\ndef f(a):\n    return a @ a\n"
    assert "libopenblas-dev" in build(text, "--cpu=native", "--blas=-lno_such_blas")
    monkeypatch.setenv("CC", "no-such-compiler")
    assert "can't run no-such-compiler" in build(SMALL)
    assert os.listdir() == ["k.py"]


def test_a_header_of_the_users_is_kept(build):
    Path("k.h").write_text("int mine;")
    assert "'k.h' is in the way" in build(SMALL)
    assert Path("k.h").read_text() == "int mine;"
