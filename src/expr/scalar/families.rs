//! All the built-in scalar functions, by family and by name.

use std::sync::LazyLock;

use hashbrown::HashMap;

use super::{
    Builtin, array, clock, collection, conditional, conversion, date, encoding, formatting,
    hashing, interval, json, lambda, masking, matching, math, reflect, rounding, string, union,
    url, xpath,
};

/// Each family, under its heading in the reference page.
pub static FAMILIES: &[(&str, &[Builtin])] = &[
    ("Conditions", conditional::FUNCTIONS),
    ("Conversions", conversion::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("Rounding", rounding::FUNCTIONS),
    ("Strings", string::FUNCTIONS),
    ("Matching", matching::FUNCTIONS),
    ("Dates and timestamps", date::FUNCTIONS),
    ("Clocks, zones and date patterns", clock::FUNCTIONS),
    ("Intervals", interval::FUNCTIONS),
    ("Arrays, maps and structs", collection::FUNCTIONS),
    ("More on arrays", array::FUNCTIONS),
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
