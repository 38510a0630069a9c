"""The plots show the records' own figures."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from oracle import sound

import logloss

TRUTH, PROBA = sound(600)
SUMMARY = logloss.evaluate(TRUTH, PROBA, by=np.arange(600) % 3)


@pytest.mark.parametrize(
    ("plot", "losses"),
    [
        (logloss.plot_loss, [SUMMARY.log_loss]),
        (logloss.plot_by_class, list(SUMMARY.by_class.values())),
        (logloss.plot_by_group, [group.log_loss for group in SUMMARY.groups.values()]),
    ],
)
def test_dots_stand_at_the_losses(plot, losses):
    ax = Figure().add_subplot()
    assert plot(SUMMARY, ax) is ax
    assert list(ax.lines[0].get_xdata()) == losses


def test_the_reliability_curve():
    calibration = logloss.calibration(TRUTH, PROBA)
    line = logloss.plot_reliability(calibration, Figure().add_subplot()).lines[0]
    assert list(line.get_ydata()[::2]) == list(calibration.curve.observed)


def test_groups_must_exist():
    with pytest.raises(logloss.InputError, match="by="):
        logloss.plot_by_group(logloss.evaluate(TRUTH, PROBA), Figure().add_subplot())
