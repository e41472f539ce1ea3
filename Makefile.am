# `make` leaves the package, ready to import, in the folder python/ of the build tree.
# To add a file, give it a line in the list of its layer.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir)/runtime -I$(srcdir)/include $(PYTHON_CPPFLAGS)
AM_CFLAGS = -std=c11 -fPIC -pthread -fvisibility=hidden -ffp-contract=off $(warnings) $(SANITIZE_CFLAGS)
warnings = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wundef $(WERROR)
ARFLAGS = cr

# Generated code calls SLEEF by name, so it stays linked even if no C code calls it.
math_libs = -Wl,--no-as-needed -lsleef -lm -Wl,--as-needed

# --- Sources ---

libruntime_a_SOURCES = \
	runtime/attempt.c \
	runtime/buffers.c \
	runtime/copy.c \
	runtime/cpus.c \
	runtime/cuda/cublas.c \
	runtime/cuda/cublas.def \
	runtime/cuda/device.h \
	runtime/cuda/driver.c \
	runtime/cuda/driver.def \
	runtime/cuda/driver.h \
	runtime/cuda/gpu.h \
	runtime/cuda/grid.c \
	runtime/cuda/mirrors.c \
	runtime/exports.c \
	runtime/exports.h \
	runtime/inner.c \
	runtime/integers.c \
	runtime/job.h \
	runtime/launch.c \
	runtime/notes.c \
	runtime/queue.c \
	runtime/random.c \
	runtime/runtime.h \
	runtime/stack.c \
	runtime/strided.c \
	runtime/threads.c \
	runtime/threads.h \
	runtime/tiles.c

# What only the outputs of `anfora build` need.
libloops_a_SOURCES = \
	runtime/fft.c \
	runtime/lapack.c \
	runtime/loops.h \
	runtime/objects/access.c \
	runtime/objects/arrays.c \
	runtime/objects/compare.c \
	runtime/objects/dicts.c \
	runtime/objects/digits.c \
	runtime/objects/errors.c \
	runtime/objects/format.c \
	runtime/objects/heap.c \
	runtime/objects/host.c \
	runtime/objects/image.c \
	runtime/objects/internal.h \
	runtime/objects/lists.c \
	runtime/objects/numbers.c \
	runtime/objects/object.h \
	runtime/objects/operations.def \
	runtime/objects/parse.c \
	runtime/objects/show.c \
	runtime/objects/show_array.c \
	runtime/objects/sort.c \
	runtime/objects/strings.c \
	runtime/objects/system.c \
	runtime/objects/templates.c \
	runtime/objects/writer.c \
	runtime/products.c \
	runtime/program.c \
	runtime/sorts.c \
	runtime/sums.c

libbase_a_SOURCES = \
	src/base/context.c \
	src/base/context.h \
	src/base/map.c \
	src/base/map.h \
	src/base/vector.c \
	src/base/vector.h

libir_a_SOURCES = \
	src/ir/build.c \
	src/ir/build.h \
	src/ir/dump.c \
	src/ir/flow.c \
	src/ir/flow.h \
	src/ir/fold.c \
	src/ir/graph.c \
	src/ir/graph.h \
	src/ir/half.c \
	src/ir/machine.def \
	src/ir/object.def \
	src/ir/prims.c \
	src/ir/prims.h \
	src/ir/print.c \
	src/ir/print.h \
	src/ir/python.def \
	src/ir/read.c \
	src/ir/text.h \
	src/ir/types.h \
	src/ir/verify.c

libfront_a_SOURCES = \
	src/front/attach.c \
	src/front/attach.h \
	src/front/blocks.c \
	src/front/consume.c \
	src/front/decode.c \
	src/front/decoder.h \
	src/front/excerpt.c \
	src/front/excerpt.h \
	src/front/frames.c \
	src/front/front.h \
	src/front/lifetimes.c \
	src/front/locals.c \
	src/front/opcodes.c \
	src/front/program.c \
	src/front/prologue.c \
	src/front/prologue.h \
	src/front/stages.h \
	src/front/translate.c

libinfer_a_SOURCES = \
	src/infer/arrays.c \
	src/infer/builtins.c \
	src/infer/callables.c \
	src/infer/calls.c \
	src/infer/casts.c \
	src/infer/constructors.c \
	src/infer/containers.c \
	src/infer/elements.c \
	src/infer/errors.def \
	src/infer/exits.c \
	src/infer/foreign.c \
	src/infer/forms.c \
	src/infer/frames.c \
	src/infer/gather.c \
	src/infer/generators.c \
	src/infer/guard.c \
	src/infer/handles.c \
	src/infer/heap/boxes.c \
	src/infer/heap/builtins.c \
	src/infer/heap/callees.c \
	src/infer/heap/classes.c \
	src/infer/heap/drains.c \
	src/infer/heap/exceptions.c \
	src/infer/heap/fallback.c \
	src/infer/heap/heap.h \
	src/infer/heap/obstacles.c \
	src/infer/heap/places.c \
	src/infer/heap/rules.c \
	src/infer/heap/services.c \
	src/infer/heap/shapes.c \
	src/infer/heap/unions.c \
	src/infer/held.c \
	src/infer/hints.c \
	src/infer/indexing.c \
	src/infer/infer.h \
	src/infer/inner.c \
	src/infer/inputs.c \
	src/infer/instances.c \
	src/infer/kernels.c \
	src/infer/layout.c \
	src/infer/layout.h \
	src/infer/library.c \
	src/infer/library.def \
	src/infer/loaded.c \
	src/infer/loaded.h \
	src/infer/masks.c \
	src/infer/methods.c \
	src/infer/methods.def \
	src/infer/names.c \
	src/infer/numbers.c \
	src/infer/numpy_api.h \
	src/infer/objects.h \
	src/infer/operations.c \
	src/infer/overloads.c \
	src/infer/primitives.c \
	src/infer/profile.c \
	src/infer/profile.h \
	src/infer/python.c \
	src/infer/pytype.c \
	src/infer/pytype.h \
	src/infer/reductions.c \
	src/infer/reshaping.c \
	src/infer/rounds.c \
	src/infer/rules.h \
	src/infer/sequences.c \
	src/infer/specialise.c \
	src/infer/standalone.c \
	src/infer/state.h \
	src/infer/text.c \
	src/infer/ufuncs.c \
	src/infer/ufuncs.def \
	src/infer/unboxing.c \
	src/infer/values.c \
	src/infer/versions.c \
	src/infer/views.c \
	src/infer/virtual.c \
	src/infer/wide.c

libopt_a_SOURCES = \
	src/opt/contract.c \
	src/opt/dce.c \
	src/opt/extremes.c \
	src/opt/hoist.c \
	src/opt/innermost.c \
	src/opt/innermost.h \
	src/opt/opt.h \
	src/opt/ownership.c \
	src/opt/peel.c \
	src/opt/scalarise.c \
	src/opt/simplify.c \
	src/opt/stress.c \
	src/opt/whiles.c

libloop_a_SOURCES = \
	src/loop/accesses.c \
	src/loop/carry.c \
	src/loop/counted.c \
	src/loop/dependence.c \
	src/loop/expand.c \
	src/loop/fuse.c \
	src/loop/grid.c \
	src/loop/interchange.c \
	src/loop/lanes.c \
	src/loop/loop.h \
	src/loop/lower.c \
	src/loop/maps.c \
	src/loop/maps.h \
	src/loop/nest.c \
	src/loop/nest.h \
	src/loop/ordered.c \
	src/loop/parallelise.c \
	src/loop/pipeline.c \
	src/loop/prove.c \
	src/loop/ranges.c \
	src/loop/reduce.c \
	src/loop/region.c \
	src/loop/region.h \
	src/loop/reloads.c \
	src/loop/repeats.c \
	src/loop/reuse.c \
	src/loop/search.c \
	src/loop/structure.c \
	src/loop/structure.h \
	src/loop/tiles.c \
	src/loop/totals.c \
	src/loop/unmask.c \
	src/loop/unroll.c \
	src/loop/wait.c \
	src/loop/wavefront.c

libcodegen_a_CPPFLAGS = $(AM_CPPFLAGS) $(LLVM_CPPFLAGS)
libcodegen_a_SOURCES = \
	src/codegen/announce.c \
	src/codegen/brief.c \
	src/codegen/codegen.h \
	src/codegen/emit.h \
	src/codegen/exits.c \
	src/codegen/exponentials.c \
	src/codegen/functions.c \
	src/codegen/grid.c \
	src/codegen/halves.c \
	src/codegen/heap.c \
	src/codegen/jit.c \
	src/codegen/library.c \
	src/codegen/link.c \
	src/codegen/link.h \
	src/codegen/ll.c \
	src/codegen/loops.c \
	src/codegen/memory.c \
	src/codegen/nodes.c \
	src/codegen/objects.c \
	src/codegen/powers.c \
	src/codegen/ptx.c \
	src/codegen/scalars.c \
	src/codegen/tiles.c \
	src/codegen/tiles.h \
	src/codegen/twofold.h \
	src/codegen/unit.c \
	src/codegen/watches.c

libaot_a_SOURCES = \
	src/aot/aot.h \
	src/aot/binding.c \
	src/aot/binding.h \
	src/aot/callback.c \
	src/aot/calling.c \
	src/aot/describe.c \
	src/aot/guesses.c \
	src/aot/image.c \
	src/aot/load.c \
	src/aot/refusals.c \
	src/aot/statuses.c \
	src/aot/tables.c \
	src/aot/variants.c \
	src/aot/writes.c

# What an extension module from `anfora build --python` needs too.
libextension_a_SOURCES = \
	src/aot/binding.c \
	src/aot/calling.c \
	src/aot/extension.c

# The part of src/exec that needs no LLVM.
libinterpret_a_SOURCES = \
	src/exec/evaluate.c \
	src/exec/evaluate.h \
	src/exec/interpret.c \
	src/exec/interpret.h \
	src/exec/match.c \
	src/exec/raise.c \
	src/exec/stub.c \
	src/exec/stub.h \
	src/exec/sum.c

libexec_a_SOURCES = \
	src/exec/arguments.c \
	src/exec/box.c \
	src/exec/build.c \
	src/exec/build.h \
	src/exec/cache.c \
	src/exec/cache.h \
	src/exec/compile.c \
	src/exec/describe.c \
	src/exec/dispatch.c \
	src/exec/errors.c \
	src/exec/gpu.c \
	src/exec/inspect.c \
	src/exec/jit.c \
	src/exec/jit.h \
	src/exec/journal.c \
	src/exec/journal.h \
	src/exec/live.c \
	src/exec/live.h \
	src/exec/loops.c \
	src/exec/module.c \
	src/exec/native.c \
	src/exec/observe.c \
	src/exec/predict.c \
	src/exec/preload.c \
	src/exec/preload.h \
	src/exec/redirect.c \
	src/exec/run.h \
	src/exec/sampler.c \
	src/exec/services.c \
	src/exec/spots.c \
	src/exec/support.c \
	src/exec/takeover.c \
	src/exec/trial.c \
	src/exec/watch.c \
	src/exec/writeback.c

package_files = \
	src/anfora/__init__.py \
	src/anfora/__main__.py \
	src/anfora/_calls.py \
	src/anfora/_core.pyi \
	src/anfora/_cuda.py \
	src/anfora/_cures.py \
	src/anfora/_explain.py \
	src/anfora/_graph.py \
	src/anfora/_infer.py \
	src/anfora/_jit.py \
	src/anfora/_listing.py \
	src/anfora/_overload.py \
	src/anfora/_pickling.py \
	src/anfora/_report.py \
	src/anfora/py.typed

prelude_files = \
	src/anfora/prelude/__init__.py \
	src/anfora/prelude/arguments.py \
	src/anfora/prelude/calculus.py \
	src/anfora/prelude/creation.py \
	src/anfora/prelude/dtypes.py \
	src/anfora/prelude/einsum.py \
	src/anfora/prelude/elementwise.py \
	src/anfora/prelude/fft.py \
	src/anfora/prelude/grids.py \
	src/anfora/prelude/histograms.py \
	src/anfora/prelude/indexing.py \
	src/anfora/prelude/iteration.py \
	src/anfora/prelude/joining.py \
	src/anfora/prelude/linalg.py \
	src/anfora/prelude/loops.py \
	src/anfora/prelude/matrices.py \
	src/anfora/prelude/nans.py \
	src/anfora/prelude/primitives.py \
	src/anfora/prelude/products.py \
	src/anfora/prelude/reductions.py \
	src/anfora/prelude/sorting.py \
	src/anfora/prelude/statistics.py \
	src/anfora/prelude/ufuncs.py \
	src/anfora/prelude/views.py


stand_in_files = \
	src/anfora/prelude/standalone/__init__.py \
	src/anfora/prelude/standalone/arrays.py \
	src/anfora/prelude/standalone/classes.py \
	src/anfora/prelude/standalone/containers.py \
	src/anfora/prelude/standalone/iterables.py \
	src/anfora/prelude/standalone/libraries.py \
	src/anfora/prelude/standalone/operators.py \
	src/anfora/prelude/standalone/primitives.py \
	src/anfora/prelude/standalone/registry.py \
	src/anfora/prelude/standalone/text.py

bench_files = \
	src/anfora/_bench/__init__.py \
	src/anfora/_bench/arguments.py \
	src/anfora/_bench/compare.py \
	src/anfora/_bench/culprit.py \
	src/anfora/_bench/memory.py \
	src/anfora/_bench/report.py \
	src/anfora/_bench/runs.py \
	src/anfora/_bench/timing.py

builder_files = \
	src/anfora/_build/__init__.py \
	src/anfora/_build/callback.py \
	src/anfora/_build/exports.py \
	src/anfora/_build/interface.py \
	src/anfora/_build/link.py \
	src/anfora/_build/load.py \
	src/anfora/_build/manifest.py \
	src/anfora/_build/script.py \
	src/anfora/_build/signature.py

command_files = \
	src/anfora/commands/__init__.py \
	src/anfora/commands/bench.py \
	src/anfora/commands/build.py \
	src/anfora/commands/cache.py \
	src/anfora/commands/executable.py \
	src/anfora/commands/explain.py \
	src/anfora/commands/program.py \
	src/anfora/commands/run.py

libdriver_a_SOURCES = \
	tests/driver/driver.h \
	tests/driver/module.c \
	tests/driver/passes.c \
	tests/driver/programs.c

unit_tests_SOURCES = \
	tests/unit/main.c \
	tests/unit/test_buffers.c \
	tests/unit/test_cpus.c \
	tests/unit/test_integers.c \
	tests/unit/test_strided.c \
	tests/unit/test_threads.c \
	tests/unit/test_tiles.c \
	tests/unit/unit.h

# --- The package, and the module _driver through which tests reach single passes ---

without_llvm = libruntime.a libbase.a libir.a libfront.a libinfer.a libopt.a libloop.a libinterpret.a
noinst_LIBRARIES = $(without_llvm) libcodegen.a libaot.a libexec.a libdriver.a libextension.a libloops.a

core = python/anfora/_core$(PYTHON_EXT_SUFFIX)
driver = python/_driver$(PYTHON_EXT_SUFFIX)

# Exports only PyInit_* and what gdb looks for, so that our LLVM cannot meet another one in the process.
# The build ID is a part of the cache's keys.
link_module = $(MKDIR_P) $(@D) && $(CC) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -shared -o $@ \
	-Wl,--build-id,--gc-sections,--version-script=$(srcdir)/build-aux/exports.map \
	-Wl,--whole-archive $(without_llvm)

$(core): $(without_llvm) libcodegen.a libaot.a libexec.a
	$(AM_V_GEN)$(link_module) libcodegen.a libaot.a libexec.a -Wl,--no-whole-archive $(math_libs) -lffi $(LLVM_LIBS)

$(driver): $(without_llvm) libdriver.a
	$(AM_V_GEN)$(link_module) libdriver.a -Wl,--no-whole-archive $(math_libs)

packagedir = $(pyexecdir)/anfora
package_DATA = $(core)
dist_package_DATA = $(package_files)
preludedir = $(packagedir)/prelude
dist_prelude_DATA = $(prelude_files)
stand_indir = $(preludedir)/standalone
dist_stand_in_DATA = $(stand_in_files)
timerdir = $(packagedir)/_bench
dist_timer_DATA = $(bench_files)
commanddir = $(packagedir)/commands
dist_command_DATA = $(command_files)
builderdir = $(packagedir)/_build
dist_builder_DATA = $(builder_files)
noinst_DATA = $(driver)

# What `anfora build` compiles and links its outputs with.
kitdir = $(packagedir)/kit
kit_DATA = libextension.a libloops.a libruntime.a
dist_kit_DATA = include/anfora.h runtime/exports.h runtime/runtime.h src/aot/extension.h

# The preload hook lies beside the package, because importing that loads NumPy.
dist_pyexec_DATA = src/_anfora_preload.py src/anfora.pth
noinst_SCRIPTS = python/_anfora_preload.py

python/_anfora_preload.py:
	$(AM_V_at)$(MKDIR_P) $(@D) && ln -sfn "$(abs_srcdir)/src/$(@F)" $@

# Links, not copies, so that an edit to the Python source needs no make.
all-local: $(core)
	@for file in $(package_files) src/anfora/_bench src/anfora/_build src/anfora/commands src/anfora/prelude; do ln -sfn "$(abs_srcdir)/$$file" python/$${file#src/}; done
	@$(MKDIR_P) python/anfora/kit
	@for file in $(kit_DATA); do ln -sfn "$(abs_builddir)/$$file" python/anfora/kit; done
	@for file in $(dist_kit_DATA); do ln -sfn "$(abs_srcdir)/$$file" python/anfora/kit; done

clean-local:
	rm -rf python

# --- Tests, benchmarks and the demo ---

python = $(SANITIZE_ENV) PYTHONPATH="$(abs_builddir)/python" PYTHONDONTWRITEBYTECODE=1 "$(PYTHON)"
pytest = cd $(srcdir) && $(python) -m pytest -q $(PYTEST_ARGS)

if HAVE_CHECK
check_PROGRAMS = unit-tests
unit_tests_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
unit_tests_LDADD = libruntime.a $(CHECK_LIBS) -lsleef -lm
endif

check-local: $(check_PROGRAMS)
if !HAVE_CHECK
	@echo "cannot find Check: install the Debian packages check and pkg-config, and configure again" >&2; exit 1
endif
	./unit-tests
	$(pytest) --numprocesses=auto --dist=worksteal

bless: all
	export ANFORA_BLESS=1; $(pytest) -k golden

bench: all
	cd $(srcdir) && $(python) bench/run.py $(BENCH_ARGS)
	test -n "$(BENCH_ARGS)" || $(python) $(srcdir)/bench/calls.py
	test -n "$(BENCH_ARGS)" || $(python) $(srcdir)/bench/executables.py

demo: all
	@$(python) $(srcdir)/examples/demo.py

# --- Formatters and linters, preferably those that pip installed beside $(PYTHON) ---

tools = export PATH="$(PYTHON_SCRIPTS):$$PATH"; cd $(srcdir) &&
find_c = find include runtime src tests -name
tidy = xargs -P "$$(nproc)" -I {} clang-tidy --quiet {} -- \
	-std=c11 -D_GNU_SOURCE -Isrc -Iruntime -Iinclude $(DEFS) $(PYTHON_CPPFLAGS) $(LLVM_CPPFLAGS) $(CHECK_CFLAGS)

# Following paths takes nearly all of clang-tidy's time, and only the check of malloc needs it.
uses_malloc = -E '\b([a-z_]*(malloc|calloc|realloc|memalign|strn?dup)|aligned_alloc|free)\('

format:
	$(tools) $(find_c) '*.[ch]' | xargs clang-format -i
	$(tools) ruff check --quiet --select I --fix && ruff format

lint:
	$(tools) $(find_c) '*.[ch]' | xargs clang-format --dry-run --Werror
	$(tools) ruff check && ruff format --check && mypy
	$(tools) $(find_c) '*.c' ! -path 'tests/aot/*' | xargs grep -l $(uses_malloc) | $(tidy)
	$(tools) $(find_c) '*.c' ! -path 'tests/aot/*' | xargs grep -L $(uses_malloc) | $(tidy) -Xclang -analyzer-config -Xclang max-nodes=1

compdb: clean
	bear --output $(srcdir)/compile_commands.json -- $(MAKE) $(AM_MAKEFLAGS) all $(check_PROGRAMS)

.PHONY: bench bless compdb demo format lint

# --- The release archive ---

# The folder is bench/. because plain bench is the target above.
EXTRA_DIST = .clang-format .clang-tidy README.md bootstrap pyproject.toml \
	build-aux/exports.map build-aux/pip_backend.py bench/. docs examples tests

AM_DISTCHECK_CONFIGURE_FLAGS = CC="$(CC)" PYTHON="$(PYTHON)"

dist-hook:
	find $(distdir) \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \) -prune \
		-exec rm -rf {} +
