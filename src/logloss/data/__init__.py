"""From whatever users hold to checked batches of numbers, with the class of each column settled."""
