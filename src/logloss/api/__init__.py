"""The public functions. Each picks a source and accumulators, and hands them to the driver."""
