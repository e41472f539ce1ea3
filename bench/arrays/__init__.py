"""Programs written with NumPy's array operations, as a scientist would, with nothing arranged for a compiler.

Each module is one kind of program. Its TARGET is the speed-up over NumPy that anfora aims for, as a geometric
mean at the medium size.
"""

from arrays import (
    broadcasts,
    elementwise,
    heavy,
    masks,
    matvec,
    normalisation,
    slices,
    stencils,
    steps,
    sweeps,
    updates,
)

KINDS = (
    stencils,
    sweeps,
    slices,
    elementwise,
    normalisation,
    broadcasts,
    masks,
    updates,
    matvec,
    steps,
    heavy,
)

PROGRAMS = [program for kind in KINDS for program in kind.PROGRAMS]
TARGETS: dict[str, float] = {kind.PROGRAMS[0].kind: kind.TARGET for kind in KINDS}
