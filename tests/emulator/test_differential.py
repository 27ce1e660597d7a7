"""Generated programs give the same bits in the emulator, for every target, as on the host."""

import pytest

from tests.emulator import differential
from tests.emulator.support import every_target

SEEDS = (0, 1, 2, 3, 4, 33)


@pytest.fixture(scope="module")
def expected():
    return differential.on_host(SEEDS)


@every_target
@pytest.mark.parametrize("seed", SEEDS)
def test_a_program_agrees_with_the_host(expected, seed, target):
    assert differential.disagreement(seed, target, expected[seed]) is None


@pytest.mark.parametrize("target", ["gfx1030", "gfx1201"])
def test_unoptimised_code_agrees_too(expected, target):
    """It spills everything, calls every helper, and goes through flat pointers."""
    assert differential.disagreement(0, target, expected[0], ["-O0"]) is None


def test_a_difference_is_noticed(expected):
    assert "on the host" in differential.disagreement(0, "gfx1201", expected[1])
