//! Text as values: numbers, dates and timestamps.
