"""Apache Spark 4, through PySpark."""
