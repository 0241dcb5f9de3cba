//! Round trips, filters and damage, for each encoding.
