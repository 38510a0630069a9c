"""Sums that can be merged: the one state behind streaming, groups, clusters, intervals and the engines."""
