"""From whatever users hold to batches of numbers and codes."""
