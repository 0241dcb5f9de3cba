//! Values as text, spelt as Hive prints them.
