"""Exact log loss at memory speed."""
