"""Machinery that turns Python into cached machine code. Nothing here knows about log loss."""
