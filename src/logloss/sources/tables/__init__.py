"""Files and data frames as a stream of chunks: truth, probabilities, weights and keys.

A `Table` puts parts with the same columns end to end and applies the condition. `choose_layout` says what each column
is for, and `Scan` reads the columns, pairs the tables' rows and accounts for every row that is left out.
"""
