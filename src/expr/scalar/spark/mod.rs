//! The functions that mean something else in Spark, which `emulate=spark` puts in place of skep's.
//!
//! Within a definition here, the function's own name means skep's. Arguments that no definition takes
//! go to skep's too.

mod aes;
mod collections;
mod documents;
mod entry;
mod numbers;
mod strings;
mod times;
mod xor_shift;

use super::Builtin;

pub fn functions() -> impl Iterator<Item = &'static Builtin> {
    [
        numbers::FUNCTIONS,
        strings::FUNCTIONS,
        times::FUNCTIONS,
        collections::FUNCTIONS,
        documents::FUNCTIONS,
        aes::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}
