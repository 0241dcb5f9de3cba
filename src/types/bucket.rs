//! The hashes that place rows in buckets: Spark's, and Hive's two.
