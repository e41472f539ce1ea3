"""Random functions do the same in CPython, as graphs and as native code.

ANFORA_PROGRAMS sets how many are tried. The long mode is ANFORA_PROGRAMS=50000.
"""

import os

import pytest

import random_arrays
import random_programs

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")


def test_random_programs():
    count = int(os.environ.get("ANFORA_PROGRAMS") or 150)
    reports, totals = random_programs.try_seeds(range(count))
    assert not reports, "\n\n".join(reports)
    assert totals["programs"] == count
    assert totals["compiled"] > 0.7 * count
    assert totals["compiles"] > totals["compiled"]


def test_a_difference_is_found_and_a_crash_survived():
    start = random_programs.write_program(0).splitlines()[0]
    bodies = ["return __import__('os').environ['ANFORA_MODE']", "__import__('os')._exit(3)", "return p"]
    faults, totals = random_programs.try_in_child([(f"{start} {body}", i) for i, body in enumerate(bodies)])
    assert (list(faults), totals["programs"]) == ([0, 1], 2)
    assert "graph mode" in faults[0]
    assert "status 3" in faults[1]


@pytest.mark.parametrize("seed", range(int(os.environ.get("ANFORA_PROGRAMS") or 150) // 5))
def test_random_array_statements(seed):
    assert random_arrays.find_fault(random_arrays.write_program(seed), seed) is None
