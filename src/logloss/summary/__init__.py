"""From sums to the records that users read."""
