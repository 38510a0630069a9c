"""Split a loss into miscalibration, discrimination and uncertainty. docs/calibration.md has the reasons."""

from logloss.stats.calibration.accumulator import calibrating, calibration_of
from logloss.stats.calibration.record import Calibration

__all__ = ["Calibration", "calibrating", "calibration_of"]
