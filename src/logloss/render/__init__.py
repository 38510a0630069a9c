"""Text, plots and HTML. They show what the layers below have worked out, and compute nothing."""
