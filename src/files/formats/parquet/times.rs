//! What a Parquet file's dates and timestamps mean, which depends on who wrote it.
//!
//! | writer | sign in the footer | dates | timestamps |
//! |---|---|---|---|
//! | Hive | the schema's name, or a `writer.` key | hybrid, unless it says not | INT96: hybrid, moved from its zone to UTC |
//! | Spark 2, or later in its legacy mode | `org.apache.spark.` keys | hybrid | instants, by Java's old rules |
//! | any other | | proleptic | as they are |

use parquet::file::metadata::{FileMetaData, KeyValue};

use crate::base::error::Result;
use crate::files::binary::calendar::Calendar;
use crate::files::binary::zone::{START_OF_1900, WriterZone, ZoneRules};
use crate::types::Column;
use crate::types::parse::NANOS_PER_SECOND;

const HIVE_ZONE: &str = "writer.time.zone";
const HIVE_IS_PROLEPTIC: &str = "writer.date.proleptic";
const HIVE_HAS_OLD_ZONE_RULES: &str = "writer.zone.conversion.legacy";
const SPARK_VERSION: &str = "org.apache.spark.version";
const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
const SPARK_ZONE: &str = "org.apache.spark.timeZone";
const SPARK_LEGACY: &str = "org.apache.spark.legacyDateTime";
const SPARK_LEGACY_INT96: &str = "org.apache.spark.legacyINT96";

/// How the values of one column become skep's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StoredTime {
    #[default]
    AsItIs,
    HybridDate,
    /// The instant, in the hybrid calendar, at which a zone's clocks showed the value.
    HiveTimestamp(WriterZone, ZoneRules),
    /// An instant, which Spark moved so that Java's old classes showed the same time in a zone.
    SparkLegacyTimestamp(WriterZone),
}

/// How each kind of column is stored in one file.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileTimes {
    pub dates: StoredTime,
    pub int96: StoredTime,
    /// Timestamps in 64 bits that are adjusted to UTC.
    pub instants: StoredTime,
}

impl FileTimes {
    pub fn of(footer: &FileMetaData) -> Result<Self> {
        let value = |key: &str| {
            let pair = footer.key_value_metadata()?.iter().find(|pair| pair.key == key)?;
            Some(pair.value.as_deref().unwrap_or_default())
        };
        let zone = |key| WriterZone::parse(value(key).unwrap_or_default());
        let mut times = Self::default();

        if footer.schema().name() == "hive_schema" || value(HIVE_ZONE).is_some() {
            if value(HIVE_IS_PROLEPTIC) != Some("true") {
                times.dates = StoredTime::HybridDate;
            }
            let has_old_rules = value(HIVE_HAS_OLD_ZONE_RULES) == Some("true");
            let rules = if has_old_rules { ZoneRules::OldJava } else { ZoneRules::Database };
            times.int96 = StoredTime::HiveTimestamp(zone(HIVE_ZONE)?, rules);
            return Ok(times);
        }

        // Spark has named its version since 2.4.1. Other programs copy its schema from file to file.
        let is_old_spark =
            value(SPARK_SCHEMA).is_some() && footer.schema().name() == "spark_schema";
        let Some(version) = value(SPARK_VERSION).or(is_old_spark.then_some("2")) else {
            return Ok(times);
        };
        let is_before = |release: [u32; 2]| {
            version.split('.').map(|number| number.parse().unwrap_or(0)).lt(release)
        };
        if is_before([3, 0]) || value(SPARK_LEGACY).is_some() {
            times.dates = StoredTime::HybridDate;
            times.instants = StoredTime::SparkLegacyTimestamp(zone(SPARK_ZONE)?);
        }
        if is_before([3, 1]) || value(SPARK_LEGACY_INT96).is_some() {
            times.int96 = StoredTime::SparkLegacyTimestamp(zone(SPARK_ZONE)?);
        }
        Ok(times)
    }
}

impl StoredTime {
    pub fn read(self, stored: Column) -> Column {
        let calendar = Calendar::Hybrid;
        let map = |read: &dyn Fn(i128) -> i128| {
            Column::from_wides(stored.wides().iter().map(|&nanos| read(nanos)).collect())
        };
        match self {
            Self::AsItIs => stored,
            Self::HybridDate => {
                stored.ints().iter().map(|&day| calendar.read_day(day)).collect::<Vec<_>>().into()
            }
            Self::HiveTimestamp(zone, rules) => {
                map(&|nanos| zone.wall_clock(calendar.read_time(nanos), rules))
            }
            Self::SparkLegacyTimestamp(zone) => map(&|nanos| {
                if nanos >= i128::from(START_OF_1900) * i128::from(NANOS_PER_SECOND) {
                    return nanos;
                }
                zone.instant(calendar.read_time(zone.wall_clock(nanos, ZoneRules::OldJava)))
            }),
        }
    }

    /// Whether values keep their order when they are read, so that statistics still hold.
    pub fn keeps_order(self, least: i128) -> bool {
        let is_modern = least >= i128::from(START_OF_1900) * i128::from(NANOS_PER_SECOND);
        match self {
            Self::AsItIs | Self::HybridDate => true,
            Self::HiveTimestamp(..) => false,
            Self::SparkLegacyTimestamp(_) => is_modern,
        }
    }
}

/// What tells Hive that a file has its usual calendar, and timestamps that were never moved.
pub fn hive_keys() -> [KeyValue; 2] {
    [(HIVE_ZONE, "UTC"), (HIVE_IS_PROLEPTIC, "false")].map(key_value)
}

/// What tells Spark that a file has the hybrid calendar. It heeds that only beside a version.
pub fn spark_legacy_keys() -> [KeyValue; 4] {
    [(SPARK_VERSION, "3.1.0"), (SPARK_LEGACY, ""), (SPARK_LEGACY_INT96, ""), (SPARK_ZONE, "UTC")]
        .map(key_value)
}

fn key_value((key, value): (&str, &str)) -> KeyValue {
    KeyValue::new(key.into(), value.to_owned())
}
