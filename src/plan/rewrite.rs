//! Walking and rewriting logical plans.
