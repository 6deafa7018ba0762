"""Keeping to the time, on a made-up clock."""

import pytest

from darknetpy.fitting.pace import Pacer


def paced(total, step_at):
    """The time at which a run of 1,000 seconds ends, and its changes of length."""
    pacer = Pacer(1000, closing=20, cooldown=0.7)
    number = 0
    spent = 10
    changes = []
    while number < total:
        number += 1
        spent += step_at(spent)
        if (wanted := pacer.length(number, total, spent)) != total:
            changes.append((number, total, wanted))
            total = wanted
    return spent + 20, changes, pacer.is_exact


@pytest.mark.parametrize("first_guess", [100, 1900, 50_000])
def test_a_wrong_guess_is_mended_before_the_rate_falls(first_guess):
    end, changes, is_exact = paced(first_guess, lambda _: 0.5)
    assert end == pytest.approx(1000, rel=0.011) and is_exact
    assert changes and all(number <= 0.3 * min(old, new) for number, old, new in changes)


@pytest.mark.parametrize("later", [0.25, 1, 2])
def test_a_late_change_of_speed_still_ends_in_time(later):
    end, _, is_exact = paced(1940, lambda spent: 0.5 if spent < 500 else later)
    assert end == pytest.approx(1000, rel=0.06) and not is_exact


def test_a_short_hiccup_changes_nothing():
    end, changes, _ = paced(1940, lambda spent: 1 if 500 < spent < 520 else 0.5)
    assert end == pytest.approx(1010, abs=2) and not changes
