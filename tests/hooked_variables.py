"""Top-level loops whose variables are read and set from outside. Each assertion has CPython's answer.

Every outermost loop has to end up compiled, which is why most have a quiet one inside.
"""

import ctypes
import operator
import signal
import sys
import threading
import types

import numpy as np

# A library that the compiler does not look into.
LIBRARY = """
import sys
def get(name): return getattr(sys.modules["__main__"], name)
def get_from_caller(name): return sys._getframe(1).f_globals[name]
def put(name, value): setattr(sys.modules["__main__"], name, value)
def remove(name): delattr(sys.modules["__main__"], name)
"""
library = types.ModuleType("library")
exec(compile(LIBRARY, "/site-packages/library.py", "exec"), vars(library))
N = 40
STEPS = list(range(N))
names, main = globals(), sys.modules[__name__]
step = k = work = total = 0

# --- Reading ---

seen = []
for step in range(N):
    for k in range(10):
        work += k
    seen.append((library.get("step"), library.get_from_caller("work")))
assert seen == [(i, 45 * (i + 1)) for i in STEPS]


def by_global():
    return step


def by_recursion(depth):
    return by_recursion(depth - 1) if depth else step


seen = []
for step in range(N):
    seen.append((by_global(), main.step))
assert seen == [(i, i) for i in STEPS]

seen = []
for step in range(N):
    seen.append(by_recursion(3))
assert seen == STEPS

seen = []
for step in range(N):
    seen.append(names["step"])
assert seen == STEPS

seen = []
for step in range(N):
    seen.append(names.copy()["step"])
assert seen == STEPS

seen, name, value = [], "", None
for step in range(N):
    for name, value in names.items():
        if name == "step":
            seen.append(value)
assert seen == STEPS


class Key:
    def __hash__(self):
        seen.append(library.get("step"))
        return 0


seen, keys, table = [], [Key()], set()
for step in range(N):
    table.update(keys)
assert seen == STEPS

callback = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: library.put("work", 7) or library.get("step"))
c_function = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.cast(callback, ctypes.c_void_p).value)
c_function.argtypes = ()
seen = []
for step in range(N):
    work = 0
    seen.append(c_function() + work)
assert seen == [i + 7 for i in STEPS]

# The module gets the very objects that the loop goes on with.
grid = np.zeros(4)
part, pair, same = grid[1:], (0, 0), 0
for step in range(N):
    for k in range(10):
        work += k
    grid = grid + 1
    part, pair = grid[1:], (step, k)
    same += all(map(operator.is_, map(library.get, ["grid", "part", "pair"]), [grid, part, pair]))
assert same == N and part.base is grid and part.tolist() == [N] * 3


class Box:
    def __init__(self, content):
        self.content = content


box = Box(0)
for step in range(N):
    for k in range(10):
        box = Box(box.content + 1)
    library.get("box").content *= step % 2
assert box.content == 10

# --- Writing ---

total = 0
for step in range(N):
    for k in range(10):
        total += 1
    if step % 8 == 0:
        library.put("total", -1000)
assert total == -1000 + 70

total = 0
for step in range(N):
    total += 1
    if step == 20:
        names["total"] = 0.5
assert total == 19.5


def reset():
    global total
    total = 0


for step in range(N):
    total += 1
    if step == 30:
        reset()
assert total == 9

try:
    for step in range(N):
        for k in range(10):
            total += 1
        if step == 30:
            library.remove("total")
except NameError:
    total = -step
assert total == -31

# --- Signals, threads and finalisers ---


def empty_box(*_):
    main.box.content = -(2**60)


signal.signal(signal.SIGVTALRM, empty_box)
signal.setitimer(signal.ITIMER_VIRTUAL, 0.1, 0.02)
while box.content > 0:
    box = Box(box.content + 1)
signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def on_signal(_, frame):
    seen.append((frame.f_globals["turns"], frame.f_globals["twice"]))
    if len(set(seen)) == 4:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        frame.f_globals["turns"] = -(2**60)


seen, turns, twice = [], 1, (2,)
signal.signal(signal.SIGVTALRM, on_signal)
signal.setitimer(signal.ITIMER_VIRTUAL, 0.1, 0.02)
while turns > 0:
    turns += 1
    twice = (2 * turns,)
assert len(set(seen)) > 1 and all(twice == (2 * turns,) for turns, twice in seen)


def watch():
    while len(set(seen)) < 10:
        seen.append(main.turns)
        threading.Event().wait(0.001)
    main.turns = -(2**62)


seen, turns = [], 1
threading.Thread(target=watch).start()
while turns > 0:
    turns += 1
assert seen == sorted(seen)


class Mortal:
    def __del__(self):
        seen.append(library.get("step"))


seen, mortals = [], [Mortal() for _ in STEPS]
for step in range(N):
    mortals[step] = None
assert seen == STEPS

seen, mortal = [], None
for step in range(N):
    for k in range(10):
        work += k
    mortal = Mortal()
assert seen == STEPS[1:]
mortal = None

# --- An instance whose attributes are the module's variables ---


class Alias:
    pass


alias = Alias()
alias.__dict__ = names
total = mirrored = 0
for step in range(N):
    for k in range(10):
        mirrored = step + k
        total += alias.mirrored
assert total == 10 * sum(STEPS) + 45 * N

total = 0
for step in range(N):
    for k in range(10):
        alias.mirrored = step + k
        total += mirrored
assert total == 10 * sum(STEPS) + 45 * N
