//! A connection's settings: skep's own, which are typed, and dotted keys such as Hive's, which are kept as text.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use crate::error::{Error, Result, error};
use crate::memory::{self, MemoryBudget};

const MAX_THREADS: usize = 1024;
const MIN_MEMORY_LIMIT: u64 = 1 << 20;

/// skep's own settings, with what each does.
pub const OWN_SETTINGS: [(&str, &str); 7] = [
    ("emulate", "off, or hive4 for Hive's answers even where they lose values"),
    ("force_spill", "Whatever can spill to disk does, however little it holds"),
    ("join_strategy", "auto, or the strategy to use wherever it is legal"),
    ("lock_timeout", "How long a statement waits for a lock"),
    ("memory_limit", "The memory that all statements on the database share"),
    ("temp_directory", "Where spill files go"),
    ("threads", "The most threads that one statement uses"),
];

/// What a dotted key that has a meaning here may be set to.
#[derive(Clone, Copy)]
enum Accepts {
    Flag,
    Number,
    OneOf(&'static [&'static str]),
    Text,
}

/// The dotted keys that have a meaning here. Any other is kept and does nothing.
const DOTTED_SETTINGS: &[(&str, Accepts, &str)] = &[
    ("hive.auto.convert.join", Accepts::Flag, "Allow map joins"),
    ("hive.auto.convert.join.noconditionaltask", Accepts::Flag, "If false, limit map joins by smalltable.filesize"),
    ("hive.auto.convert.join.noconditionaltask.size", Accepts::Number, "The size limit of a map join's small side"),
    ("hive.auto.convert.sortmerge.join", Accepts::Flag, "Allow sort-merge bucket joins"),
    ("hive.auto.convert.sortmerge.join.bigtable.selection.policy", Accepts::Text, "Which side of a merge streams"),
    ("hive.auto.convert.sortmerge.join.noconditionaltask", Accepts::Flag, "Ask for sort-merge bucket joins"),
    ("hive.cli.print.header", Accepts::Flag, "Print column names above tsv output"),
    ("hive.compute.query.using.stats", Accepts::Flag, "Answer counts from statistics where they are exact"),
    ("hive.default.nulls.last", Accepts::Flag, "Sort NULL as the greatest value"),
    ("hive.exec.default.partition.name", Accepts::Text, "The name of the partition for NULL and empty values"),
    ("hive.exec.drop.ignorenonexistent", Accepts::Flag, "Let DROP of something missing pass with a warning"),
    ("hive.exec.dynamic.partition", Accepts::Flag, "Allow dynamic partitions"),
    ("hive.exec.dynamic.partition.mode", Accepts::OneOf(&["strict", "nonstrict"]), "strict needs one static value"),
    ("hive.exec.max.dynamic.partitions", Accepts::Number, "The most partitions that one statement may write"),
    ("hive.groupby.position.alias", Accepts::Flag, "A number in GROUP BY is a position"),
    ("hive.ignore.mapjoin.hint", Accepts::Flag, "Ignore MAPJOIN hints"),
    ("hive.lazysimple.extended_boolean_literal", Accepts::Flag, "LOAD DATA reads t, f, 1 and 0 as booleans"),
    ("hive.local.time.zone", Accepts::Text, "The time zone of the clock and of Unix times"),
    ("hive.lock.numretries", Accepts::Number, "Under Hive's lock managers, how often a lock is tried"),
    ("hive.lock.sleep.between.retries", Accepts::Text, "The pause between those tries"),
    ("hive.mapjoin.smalltable.filesize", Accepts::Number, "The other size limit of a map join's small side"),
    ("hive.materializedview.rewriting", Accepts::Flag, "Answer queries from materialized views"),
    ("hive.metastore.disallow.incompatible.col.type.changes", Accepts::Flag, "Refuse an ALTER that loses values"),
    ("hive.optimize.bucketmapjoin", Accepts::Flag, "Allow bucket map joins"),
    ("hive.optimize.bucketmapjoin.sortedmerge", Accepts::Flag, "Allow sort-merge bucket joins"),
    ("hive.optimize.correlation", Accepts::Flag, "Share one shuffle among operators with the same key"),
    ("hive.optimize.skewjoin", Accepts::Flag, "Allow skew joins"),
    ("hive.optimize.skewjoin.compiletime", Accepts::Flag, "Treat SKEWED BY values as hot keys"),
    ("hive.orderby.position.alias", Accepts::Flag, "A number in ORDER BY is a position"),
    ("hive.skewjoin.key", Accepts::Number, "The rows that make a key hot"),
    ("hive.support.concurrency", Accepts::Flag, "Lock as hive.txn.manager would"),
    ("hive.support.quoted.identifiers", Accepts::OneOf(&["column", "none", "standard"]), "What quotes mean"),
    ("hive.test.currenttimestamp", Accepts::Text, "A fixed time for the clock to give"),
    ("hive.txn.manager", Accepts::Text, "DummyTxnManager or DbTxnManager"),
    ("hive.txn.write.xlock", Accepts::Flag, "Under DbTxnManager, whether writers lock exclusively"),
    ("hive.variable.substitute", Accepts::Flag, "Replace ${name} in statements"),
    ("skep.optimizer.disabled", Accepts::Text, "The rewrites to leave out, or all"),
    ("user.name", Accepts::Text, "What current_user() gives"),
];

/// The five ways for matching rows to meet.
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

/// Whose answers to give. What follows from it is in [`crate::dialect`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emulation {
    #[default]
    Off,
    Hive4,
}

impl Emulation {
    const ALL: [Self; 2] = [Self::Off, Self::Hive4];

    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Hive4 => "hive4",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|emulation| emulation.name().eq_ignore_ascii_case(name))
    }

    pub fn parse(name: &str) -> Result<Self> {
        let names = Self::ALL.map(Self::name);
        let unknown = || error!(Invalid, "emulate must be {}, not '{name}'", names.join(" or "));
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
    /// Whatever can spill does, however little it holds.
    pub force_spill: bool,
    /// Dotted keys that the user has set, and undotted ones set as `hiveconf:name`, in lower case.
    dotted: BTreeMap<String, String>,
}

impl Default for Settings {
    fn default() -> Self {
        // Counting the cores reads several files.
        static CORES: OnceLock<usize> = OnceLock::new();
        Self {
            emulate: Emulation::Off,
            threads: *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from)),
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
        parse_flag(self.text(key)?)
    }

    pub fn number(&self, key: &str) -> Option<i64> {
        parse_number(self.text(key)?)
    }

    /// Sets a key, which is in lower case. `memory_limit` belongs to the database, so it goes to `memory`.
    pub fn set(&mut self, key: &str, value: &str, memory: &MemoryBudget) -> Result<()> {
        let (key, is_variable) = key.strip_prefix("hiveconf:").map_or((key, false), |key| (key, true));
        let wrong = |expected: &str| error!(Invalid, "{key} must be {expected}, not '{value}'");
        match key {
            "emulate" => self.emulate = Emulation::parse(value)?,
            "threads" => {
                let threads = value.parse().ok().filter(|threads| (1..=MAX_THREADS).contains(threads));
                self.threads = threads.ok_or_else(|| wrong(&format!("a number from 1 to {MAX_THREADS}")))?;
            }
            "memory_limit" => {
                let bytes = parse_size(value).filter(|bytes| *bytes >= MIN_MEMORY_LIMIT);
                let bytes = bytes.ok_or_else(|| wrong("a size of at least 1MB, such as 256MB or 4GB"))?;
                memory.set_limit(usize::try_from(bytes).unwrap_or(usize::MAX));
            }
            "temp_directory" if value.is_empty() => return Err(wrong("a folder")),
            "temp_directory" => self.temp_directory = value.into(),
            "lock_timeout" => {
                self.lock_timeout = parse_duration(value).ok_or_else(|| wrong("a time such as 100ms, 5s or 2min"))?;
            }
            "force_spill" => self.force_spill = parse_flag(value).ok_or_else(|| wrong("true or false"))?,
            "join_strategy" => {
                let names = JOIN_STRATEGIES.map(|(name, _)| name);
                let found = JOIN_STRATEGIES.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
                let unknown = || wrong(&format!("one of {}", names.join(", "))).suggesting(value, names);
                self.join_strategy = found.ok_or_else(unknown)?.1;
            }
            _ if !key.contains('.') && !is_variable => return Err(unknown_setting(key)),
            _ => {
                match DOTTED_SETTINGS.iter().find(|(name, ..)| *name == key) {
                    Some((_, Accepts::Flag, _)) if parse_flag(value).is_none() => return Err(wrong("true or false")),
                    Some((_, Accepts::Number, _)) if parse_number(value).is_none() => return Err(wrong("a number")),
                    Some((_, Accepts::OneOf(choices), _)) if !choices.contains(&&*value.to_lowercase()) => {
                        return Err(wrong(&choices.join(" or ")));
                    }
                    _ => self.dotted.insert(key.to_owned(), value.to_owned()),
                };
            }
        }
        Ok(())
    }

    /// Gives a key its default value.
    pub fn reset(&mut self, key: &str, memory: &MemoryBudget) -> Result<()> {
        if key == "memory_limit" {
            memory.set_limit(memory::default_limit());
        } else if self.dotted.remove(key).is_none() && !key.contains('.') {
            let default = Self::default().get(key, memory).ok_or_else(|| unknown_setting(key))?;
            self.set(key, &default, memory)?;
        }
        Ok(())
    }

    /// A key's value, spelt so that it can be set again.
    pub fn get(&self, key: &str, memory: &MemoryBudget) -> Option<String> {
        Some(match key {
            "emulate" => self.emulate.name().into(),
            "threads" => self.threads.to_string(),
            "memory_limit" => {
                spell(memory.limit() as u64, &[("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10), ("B", 1)])
            }
            "temp_directory" => self.temp_directory.display().to_string(),
            "lock_timeout" => spell(self.lock_timeout.as_millis() as u64, &[("s", 1000), ("ms", 1)]),
            "force_spill" => self.force_spill.to_string(),
            "join_strategy" => JOIN_STRATEGIES.iter().find(|(_, strategy)| *strategy == self.join_strategy)?.0.into(),
            _ => self.text(key)?.to_owned(),
        })
    }

    /// Every key that has a meaning or a value, in order, with what it does.
    pub fn keys(&self) -> BTreeMap<&str, Option<&'static str>> {
        let known = OWN_SETTINGS.into_iter().chain(DOTTED_SETTINGS.iter().map(|&(key, _, purpose)| (key, purpose)));
        let set = self.dotted.keys().map(|key| (key.as_str(), None));
        set.chain(known.map(|(key, purpose)| (key, Some(purpose)))).collect()
    }
}

/// Whether skep acts on a key, as it is written in SET.
pub fn has_meaning(key: &str) -> bool {
    let key = key.to_lowercase();
    let mut known = OWN_SETTINGS.iter().map(|own| own.0).chain(DOTTED_SETTINGS.iter().map(|dotted| dotted.0));
    known.any(|known| known == key.strip_prefix("hiveconf:").unwrap_or(&key))
}

pub fn unknown_setting(key: &str) -> Error {
    error!(NotFound, "there is no setting {key}")
        .with_hint(format!("to define a variable, write SET hivevar:{key}=value"))
        .suggesting(key, OWN_SETTINGS.map(|(name, _)| name))
}

fn parse_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "1" => Some(true),
        "false" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Hive lets a size have a unit, so any number may.
fn parse_number(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| parse_size(text)?.try_into().ok())
}

/// Units are powers of 1024.
fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = split_unit(text)?;
    let power = match unit.as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 1,
        "m" | "mb" | "mib" => 2,
        "g" | "gb" | "gib" => 3,
        "t" | "tb" | "tib" => 4,
        _ => return None,
    };
    Some((number * 1024f64.powi(power)) as u64)
}

/// A bare number counts milliseconds. Anything longer than a century is a century, so that a deadline cannot overflow.
fn parse_duration(text: &str) -> Option<Duration> {
    let (number, unit) = split_unit(text)?;
    let millis = match unit.as_str() {
        "" | "ms" => 1.0,
        "s" | "sec" => 1e3,
        "m" | "min" => 60e3,
        "h" => 3600e3,
        _ => return None,
    };
    Some(Duration::from_millis((number * millis).min(3e12) as u64))
}

fn split_unit(text: &str) -> Option<(f64, String)> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((number.parse().ok()?, unit.trim().to_ascii_lowercase()))
}

/// The amount in the first unit that divides it.
fn spell(amount: u64, units: &[(&str, u64)]) -> String {
    let (unit, size) = units.iter().find(|(_, size)| amount.is_multiple_of(*size)).unwrap_or(&("", 1));
    format!("{}{unit}", amount / size)
}
