"""Reading chosen columns of CSV, JSON Lines and Parquet files, with pyarrow, which is the `tables` extra.

pyarrow is given only bytes and open files, never a name, so it cannot reach the network.
"""
