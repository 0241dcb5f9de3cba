//! All the built-in scalar functions, by family and by name.

use std::sync::LazyLock;

use hashbrown::HashMap;

use super::{
    Builtin, array, attempts, clock, collection, conditional, conversion, date, derived_aggregates,
    encoding, formatting, hashing, interval, json, lambda, list, maps, masking, matching, math,
    numbers, reflect, rounding, series, spark, strftime, string, text, time_parts, union, url,
    xpath,
};

/// Each family, under its heading in the reference page.
pub static FAMILIES: &[(&str, &[Builtin])] = &[
    ("Conditions", conditional::FUNCTIONS),
    ("Conversions", conversion::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("More on numbers", numbers::FUNCTIONS),
    ("Rounding", rounding::FUNCTIONS),
    ("Strings", string::FUNCTIONS),
    ("More on strings", text::FUNCTIONS),
    ("Matching", matching::FUNCTIONS),
    ("Dates and timestamps", date::FUNCTIONS),
    ("Clocks, zones and date patterns", clock::FUNCTIONS),
    ("Making and measuring times", time_parts::FUNCTIONS),
    ("Times with % patterns", strftime::FUNCTIONS),
    ("Intervals", interval::FUNCTIONS),
    ("Arrays, maps and structs", collection::FUNCTIONS),
    ("More on arrays", array::FUNCTIONS),
    ("Picking from arrays and combining them", list::FUNCTIONS),
    ("Series", series::FUNCTIONS),
    ("Making maps", maps::FUNCTIONS),
    ("Lambdas", lambda::FUNCTIONS),
    ("Unions", union::FUNCTIONS),
    ("Formatting", formatting::FUNCTIONS),
    ("JSON", json::FUNCTIONS),
    ("XML", xpath::FUNCTIONS),
    ("URLs", url::FUNCTIONS),
    ("Encodings", encoding::FUNCTIONS),
    ("Hashes", hashing::FUNCTIONS),
    ("Masking", masking::FUNCTIONS),
    ("Calling Java", reflect::FUNCTIONS),
    ("NULL in place of an error", attempts::FUNCTIONS),
    ("Aggregates that are made of others", derived_aggregates::FUNCTIONS),
];

pub fn builtins() -> impl Iterator<Item = &'static Builtin> {
    FAMILIES.iter().flat_map(|(_, builtins)| *builtins)
}

/// The function that has this lower-case name or synonym.
pub fn builtin(name: &str) -> Option<&'static Builtin> {
    static BY_NAME: LazyLock<HashMap<&str, &Builtin>> = LazyLock::new(|| {
        builtins()
            .flat_map(|builtin| builtin.info.names.iter().map(move |&name| (name, builtin)))
            .collect()
    });
    BY_NAME.get(name).copied()
}

/// The function that has this name in Spark, if that is not skep's.
pub fn sparks_own(name: &str) -> Option<&'static Builtin> {
    spark::functions().find(|builtin| builtin.info.names.contains(&name))
}
