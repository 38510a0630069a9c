"""Plots and the HTML report. They only show what the layers below have worked out."""

from logloss.extras import require

require("report")
