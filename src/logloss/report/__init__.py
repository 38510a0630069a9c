"""Plots and the HTML report. They only show what the layers below have worked out."""

from logloss.core.extras import require

require("report")
