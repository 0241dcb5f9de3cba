//! A connection's settings: skep's own, which are typed, and dotted keys such as Hive's, which are kept as text.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// The five ways for matching rows to meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinStrategy {
    Shuffle,
    Map,
    BucketMap,
    SortMergeBucket,
    Skew,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub threads: usize,
    pub temp_directory: PathBuf,
    pub lock_timeout: Duration,
    /// The strategy to use wherever it is legal. `None` is `auto`.
    pub join_strategy: Option<JoinStrategy>,
    /// Whatever can spill does, however little it holds.
    pub force_spill: bool,
    /// Dotted keys that the user has set, in lower case.
    dotted: BTreeMap<String, String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            temp_directory: std::env::temp_dir(),
            lock_timeout: Duration::from_secs(60),
            join_strategy: None,
            force_spill: false,
            dotted: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// A dotted key's value, if the user has set it.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.dotted.get(key).map(String::as_str)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.text(key).map(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn number(&self, key: &str) -> Option<i64> {
        self.text(key)?.parse().ok()
    }
}
