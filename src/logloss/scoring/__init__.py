"""Score predictions on a back end, a block of rows at a time."""
