//! A connection's settings: skep's own, which are typed, and all other keys, which are kept as
//! text. Those of them that have a meaning are declared in [`keys`].

mod key;
pub mod keys;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

pub use self::key::SettingKey;
use self::key::{SettingValue, ValueKind, parse_flag, parse_size, split_unit};
use self::keys::{DECLARATIONS, Defaults, HIVE2_DEFAULTS, HIVE4_DEFAULTS, SPARK_DEFAULTS};
use crate::base::error::{Result, error};
use crate::base::memory::{self, MemoryBudget};

const MAX_THREADS: usize = 1024;
const MIN_MEMORY_LIMIT: u64 = 1 << 20;

/// skep's own settings, with what each does.
pub const OWN_SETTINGS: [(&str, &str); 8] = [
    (
        "emulate",
        "off, or hive2, hive4 or spark for that engine's answers even where they lose values",
    ),
    ("force_spill", "Makes every operator that can spill to disk do so, for testing"),
    ("fs_root", "The folder that stands for the cluster's file system"),
    ("join_strategy", "auto, or the strategy to use wherever it is legal"),
    ("lock_timeout", "How long a statement waits for a lock"),
    ("memory_limit", "The memory that all statements on the database share"),
    ("temp_directory", "Where spill files go"),
    ("threads", "The most threads that one statement uses"),
];

/// The five ways to run a join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinStrategy {
    Shuffle,
    Map,
    BucketMap,
    SortMergeBucket,
    Skew,
}

const JOIN_STRATEGIES: [(&str, Option<JoinStrategy>); 6] = [
    ("auto", None),
    ("shuffle", Some(JoinStrategy::Shuffle)),
    ("map", Some(JoinStrategy::Map)),
    ("bucket_map", Some(JoinStrategy::BucketMap)),
    ("sort_merge_bucket", Some(JoinStrategy::SortMergeBucket)),
    ("skew", Some(JoinStrategy::Skew)),
];

/// The engine whose answers to give. What follows from it is in [`crate::base::dialect`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emulation {
    #[default]
    Off,
    Hive2,
    Hive4,
    Spark,
}

impl Emulation {
    const ALL: [Self; 4] = [Self::Off, Self::Hive2, Self::Hive4, Self::Spark];

    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Hive2 => "hive2",
            Self::Hive4 => "hive4",
            Self::Spark => "spark",
        }
    }

    /// The dotted keys for which the engine has another default than skep.
    fn defaults(self) -> Defaults {
        match self {
            Self::Off => &[],
            Self::Hive2 => HIVE2_DEFAULTS,
            Self::Hive4 => HIVE4_DEFAULTS,
            Self::Spark => SPARK_DEFAULTS,
        }
    }

    pub fn is_hive(self) -> bool {
        matches!(self, Self::Hive2 | Self::Hive4)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|emulation| emulation.name().eq_ignore_ascii_case(name))
    }

    pub fn parse(name: &str) -> Result<Self> {
        let names = Self::ALL.map(Self::name);
        let unknown =
            || error!(Invalid, "emulate must be off, hive2, hive4 or spark, not '{name}'");
        Self::named(name).ok_or_else(|| unknown().suggesting(name, names))
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub emulate: Emulation,
    pub threads: usize,
    pub temp_directory: PathBuf,
    pub lock_timeout: Duration,
    /// The strategy to use wherever it is legal. `None` is `auto`.
    pub join_strategy: Option<JoinStrategy>,
    /// Forces every operator that can spill to do so.
    pub force_spill: bool,
    /// The absolute path of the folder that stands for the cluster's file system.
    pub fs_root: Option<PathBuf>,
    /// Whether local paths too must be below `fs_root`. No key sets this.
    pub is_confined: bool,
    /// The other keys that the user has set. Those with a meaning are in lower case.
    others: BTreeMap<String, String>,
}

impl Default for Settings {
    fn default() -> Self {
        // Counting the cores reads several files.
        static CORES: OnceLock<usize> = OnceLock::new();
        Self {
            emulate: Emulation::Off,
            threads: *CORES
                .get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from)),
            temp_directory: std::env::temp_dir(),
            lock_timeout: Duration::from_secs(60),
            join_strategy: None,
            force_spill: false,
            fs_root: None,
            is_confined: false,
            others: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// What a dotted key is set to, or else its default.
    pub fn value<'a, T: SettingValue<'a>>(&'a self, key: SettingKey<T>) -> T {
        let given = self.text(key.name).and_then(T::parse);
        given.or_else(|| T::parse(self.engine_default(key.name)?)).unwrap_or(key.default)
    }

    fn engine_default(&self, name: &str) -> Option<&'static str> {
        self.emulate.defaults().iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
    }

    /// The most partitions that one statement may write, and the key that says so.
    pub fn partition_limit(&self) -> (i64, SettingKey<i64>) {
        let per_node =
            Some(keys::MAX_PARTITIONS_PER_NODE).filter(|_| self.emulate != Emulation::Off);
        let limit = |key| (self.value(key), key);
        let total = limit(keys::MAX_DYNAMIC_PARTITIONS);
        per_node.map(limit).filter(|per_node| per_node.0 < total.0).unwrap_or(total)
    }

    /// The settings after a RESET of them all. The two that describe the cluster stay, since a
    /// job's own RESET knows nothing of them. Under `emulate` a job's variables stay too.
    pub fn after_reset(&self) -> Self {
        let mut others = self.others.clone();
        others.retain(|key, _| self.emulate != Emulation::Off && !key.contains('.'));
        let fs_root = self.fs_root.clone();
        Self {
            emulate: self.emulate,
            fs_root,
            is_confined: self.is_confined,
            others,
            ..Self::default()
        }
    }

    /// The text of a key that is not one of skep's own, if the user has set it.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.others.get(name).map(String::as_str)
    }

    /// Every key that is kept as text, with its value.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.others.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The form in which a key is kept. Case matters only to Hive, and there only in a key that has
    /// no meaning here.
    fn stored_key(&self, key: &str) -> String {
        if has_meaning(key) {
            return key.to_lowercase();
        }
        let ignores_case = self.emulate == Emulation::Off && !self.others.contains_key(key);
        let twin = self.others.keys().find(|known| ignores_case && known.eq_ignore_ascii_case(key));
        twin.map_or(key, String::as_str).to_owned()
    }

    /// Sets any key. `memory_limit` belongs to the database, so it goes to `memory`.
    pub fn set(&mut self, key: &str, value: &str, memory: &MemoryBudget) -> Result<()> {
        let key = &*self.stored_key(key);
        let wrong = |expected: &str| error!(Invalid, "{key} must be {expected}, not '{value}'");
        match key {
            "emulate" => self.emulate = Emulation::parse(value)?,
            "threads" => {
                let threads =
                    value.parse().ok().filter(|threads| (1..=MAX_THREADS).contains(threads));
                self.threads =
                    threads.ok_or_else(|| wrong(&format!("a number from 1 to {MAX_THREADS}")))?;
            }
            "memory_limit" => {
                let bytes = parse_size(value).filter(|bytes| *bytes >= MIN_MEMORY_LIMIT);
                let bytes =
                    bytes.ok_or_else(|| wrong("a size of at least 1MB, such as 256MB or 4GB"))?;
                memory.set_limit(usize::try_from(bytes).unwrap_or(usize::MAX));
            }
            "fs_root" if value.is_empty() => self.fs_root = None,
            "fs_root" if value.contains("://") => return Err(wrong("a local folder")),
            "fs_root" => self.fs_root = Some(std::path::absolute(from_home(value))?),
            "temp_directory" if value.is_empty() => return Err(wrong("a folder")),
            "temp_directory" => self.temp_directory = value.into(),
            "lock_timeout" => {
                self.lock_timeout = parse_duration(value)
                    .ok_or_else(|| wrong("a time such as 100ms, 5s or 2min"))?;
            }
            "force_spill" => {
                self.force_spill = parse_flag(value).ok_or_else(|| wrong("true or false"))?
            }
            "join_strategy" => {
                let names = JOIN_STRATEGIES.map(|(name, _)| name);
                let found =
                    JOIN_STRATEGIES.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
                let Some(&(_, strategy)) = found else {
                    let error = wrong(&format!("one of {}", names.join(", ")));
                    return Err(error.suggesting(value, names));
                };
                self.join_strategy = strategy;
            }
            _ => {
                // A declared key must suit its type, but Hive takes any word for a flag, and uses
                // the default. Any other key is kept as it is.
                let takes_any_flag = self.emulate != Emulation::Off;
                let declaration = DECLARATIONS
                    .iter()
                    .find(|declaration| declaration.name == key)
                    .filter(|declaration| !takes_any_flag || declaration.kind != ValueKind::Flag);
                if let Some(expected) =
                    declaration.and_then(|declaration| declaration.expected_instead_of(value))
                {
                    return Err(wrong(&expected));
                }
                self.others.insert(key.to_owned(), value.to_owned());
            }
        }
        Ok(())
    }

    /// Gives a key its default value.
    pub fn reset(&mut self, key: &str, memory: &MemoryBudget) -> Result<()> {
        let key = &*self.stored_key(key);
        if key == "memory_limit" {
            memory.set_limit(memory::default_limit());
            return Ok(());
        }
        self.others.remove(key);
        // Only skep's own settings have a text by default.
        match Self::default().get(key, memory) {
            Some(default) => self.set(key, &default, memory),
            None => Ok(()),
        }
    }

    /// A key's value, spelt so that it can be set again.
    pub fn get(&self, key: &str, memory: &MemoryBudget) -> Option<String> {
        let key = &*self.stored_key(key);
        Some(match key {
            "fs_root" => self.fs_root.clone().unwrap_or_default().display().to_string(),
            "emulate" => self.emulate.name().into(),
            "threads" => self.threads.to_string(),
            "memory_limit" => format_in_units(
                memory.limit() as u64,
                &[("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10), ("B", 1)],
            ),
            "temp_directory" => self.temp_directory.display().to_string(),
            "lock_timeout" => {
                format_in_units(self.lock_timeout.as_millis() as u64, &[("s", 1000), ("ms", 1)])
            }
            "force_spill" => self.force_spill.to_string(),
            "join_strategy" => {
                let (name, _) = JOIN_STRATEGIES
                    .into_iter()
                    .find(|(_, strategy)| *strategy == self.join_strategy)?;
                name.into()
            }
            _ => self.text(key).or(self.engine_default(key))?.to_owned(),
        })
    }

    /// Every key that has a meaning or a value, in order, with what it does.
    pub fn keys(&self) -> BTreeMap<&str, Option<&'static str>> {
        let known =
            OWN_SETTINGS.into_iter().chain(DECLARATIONS.iter().map(|key| (key.name, key.purpose)));
        let set = self.others.keys().map(|key| (key.as_str(), None));
        // A later entry replaces an earlier one, so a known key that is set keeps its purpose.
        set.chain(known.map(|(key, purpose)| (key, Some(purpose)))).collect()
    }
}

/// Whether skep acts on a key, as it is written in SET.
pub fn has_meaning(key: &str) -> bool {
    let key = key.to_lowercase();
    let key = key.strip_prefix("hiveconf:").unwrap_or(&key);
    OWN_SETTINGS.iter().any(|(name, _)| *name == key)
        || DECLARATIONS.iter().any(|declaration| declaration.name == key)
}

/// Fails if a key is not one of skep's own settings, but is so near one that it was likely meant to
/// be.
pub fn refuse_misspelling(key: &str) -> Result<()> {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-', '.'], "");
    let is_near = |own: &&str| {
        let slips = if own.len() < 10 { 1 } else { 2 };
        strsim::osa_distance(&letters(key), &letters(own)) <= slips
    };
    match OWN_SETTINGS.map(|(name, _)| name).into_iter().find(is_near) {
        Some(own) if !has_meaning(key) => Err(error!(NotFound, "there is no setting {key}")
            .with_hint(format!("did you mean \"{own}\"? For a variable, write hiveconf:{key}"))),
        _ => Ok(()),
    }
}

/// A path, in which a leading `~/` stands for the home folder.
pub fn from_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// A bare number counts milliseconds. Anything longer than a century is a century, so that a
/// deadline cannot overflow.
fn parse_duration(text: &str) -> Option<Duration> {
    const CENTURY_MILLIS: f64 = 3e12;
    let (number, unit) = split_unit(text)?;
    let millis = match unit.as_str() {
        "" | "ms" => 1.0,
        "s" | "sec" => 1e3,
        "m" | "min" => 60e3,
        "h" => 3600e3,
        _ => return None,
    };
    Some(Duration::from_millis((number * millis).min(CENTURY_MILLIS) as u64))
}

/// The amount in the first unit that divides it.
fn format_in_units(amount: u64, units: &[(&str, u64)]) -> String {
    let (unit, size) =
        units.iter().find(|(_, size)| amount.is_multiple_of(*size)).unwrap_or(&("", 1));
    format!("{}{unit}", amount / size)
}
