import numpy as np
import pytest

from edgecervix.evaluation.statistics import LEAST_CASES, Estimate, estimate
from edgecervix.imaging.overlap import box_iou, box_of, dice, iou_from_dice


def test_dice_and_iou_of_four_pixels():
    a, b = np.array([[1, 1], [1, 0]], bool), np.array([[0, 1], [1, 1]], bool)
    assert dice(a, b) == pytest.approx(4 / 6)
    assert iou_from_dice(dice(a, b)) == pytest.approx(2 / 4)
    assert dice(a, a & False) == 0


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [((0, 0, 2, 2), (1, 1, 3, 3), 1 / 7), ((0, 0, 1, 1), (2, 2, 3, 3), 0), (None, (0, 0, 1, 1), 0)],
)
def test_box_iou(a, b, expected):
    assert box_iou(a, b) == pytest.approx(expected)


def test_a_box_ends_past_its_last_pixel():
    mask = np.zeros((5, 6), bool)
    mask[1:3, 2:5] = True
    assert box_of(mask) == (2, 1, 5, 3)


def test_the_interval_matches_the_standard_error():
    values = np.random.default_rng(0).normal(0, 1, 400)
    found = estimate(values)
    assert found.high - found.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_repeated_shots_of_one_case_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(0, 1, 20)
    once, repeated = estimate(values), estimate(np.repeat(values, 10), [f"{n:02d}" for n in np.repeat(range(20), 10)])
    assert repeated.high - repeated.low == pytest.approx(once.high - once.low)


@pytest.mark.parametrize("cases", range(1, LEAST_CASES + 1))
def test_few_cases_carry_no_interval_however_many_shots_they_have(cases):
    found = estimate(np.linspace(0.1, 0.2, 60), [str(n % cases) for n in range(60)])
    assert (found.n, found.cases, found.mean) == (60, cases, pytest.approx(0.15))
    assert found.above_zero == (found.low is not None) == ("no interval" not in str(found)) == (cases == LEAST_CASES)


def test_few_cases_get_students_wider_interval():
    values = np.random.default_rng(0).normal(0, 1, 10)
    found = estimate(values)
    assert found.high - found.low == pytest.approx(2 * 2.262 * values.std(ddof=1) / 10**0.5, rel=0.08)


def test_a_small_difference_is_not_rounded_to_nothing():
    assert str(Estimate(-0.00021, -0.00034, -0.00008, 30, 30)) == "-0.00021 (-0.00034 to -0.00008)"
    assert str(Estimate(0.96543, 0.9581, 0.9712, 30, 30)) == "0.965 (0.958 to 0.971)"
