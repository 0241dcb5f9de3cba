//! Transactions and locks. What one thread can show is in `tests/sql/transactions`.

mod isolation;
mod keys;
mod locks;
#[cfg(feature = "shell")]
mod processes;

/// The value of an environment variable that makes a test longer or repeats it.
pub fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap())
}

/// `SKEP_SEED`, or else a new seed. A test that fails shows it.
pub fn seed() -> u64 {
    let seed = number("SKEP_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("SKEP_SEED={seed}");
    seed
}

#[track_caller]
pub fn assert_sound(database: &skep::Database) {
    assert_eq!(database.check().unwrap().problems, Vec::<String>::new());
}
