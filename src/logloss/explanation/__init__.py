"""The working of a log loss, and the search for what makes another number differ."""
