"""What PostgreSQL and Spark share: SQL in which each operator has DuckDB's meaning, and none can fail.

An operator that could fail gets NULL for a bad argument, in place of a guard around it, since an optimiser may move
work past a guard. A timestamp is held as its microseconds since 1970, so no time zone or setting can touch it.
"""
