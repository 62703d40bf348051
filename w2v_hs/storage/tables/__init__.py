"""The one reader of tables: delimited text, JSON Lines, Parquet and data frames.

The standard library can parse all but Parquet. pyarrow, the `tables` extra, is several times faster, and gets
every stretch of rows that it would read in just the same way. It is given only bytes and open files, never a
name, so it cannot reach the network.
"""
