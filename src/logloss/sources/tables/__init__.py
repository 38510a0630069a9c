"""Any source of rows as a stream of chunks: truth, probabilities, weights and keys.

`Table` puts sources with the same columns end to end, `choose_layout` says what each column is for, and `Scan`
reads, filters and joins them. `TableSource` hands the result to the driver.
"""
