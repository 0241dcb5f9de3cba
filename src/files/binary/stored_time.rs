//! How Hive and Spark change dates and timestamps as they write Parquet and Avro, and the keys in a
//! file's metadata with which they say so.

use super::calendar::Calendar;
use super::zone::{START_OF_1900, WriterZone, ZoneRules};
use crate::base::error::Result;
use crate::types::Column;
use crate::types::parse::NANOS_PER_SECOND;

pub const HIVE_ZONE: &str = "writer.time.zone";
const HIVE_HAS_OLD_ZONE_RULES: &str = "writer.zone.conversion.legacy";
pub const SPARK_VERSION: &str = "org.apache.spark.version";
pub const SPARK_ZONE: &str = "org.apache.spark.timeZone";
pub const SPARK_LEGACY: &str = "org.apache.spark.legacyDateTime";

/// From this instant on, Spark's legacy mode changes nothing.
const FIRST_MODERN_TIME: i128 = START_OF_1900 as i128 * NANOS_PER_SECOND as i128;

/// Finds the value of a key in a file's metadata.
pub type Metadata<'a> = &'a dyn Fn(&str) -> Option<&'a str>;

/// How the values of one column become skep's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StoredTime {
    #[default]
    AsItIs,
    HybridDate,
    /// The instant at which a zone's clocks showed the value.
    HiveTimestamp(WriterZone, ZoneRules, Calendar),
    /// An instant, which Spark moved so that Java's old classes showed the same time in a zone.
    SparkLegacyTimestamp(WriterZone),
}

impl StoredTime {
    pub fn of_hive(metadata: Metadata, calendar: Calendar) -> Result<Self> {
        let zone = WriterZone::parse(metadata(HIVE_ZONE).unwrap_or_default())?;
        let has_old_rules = metadata(HIVE_HAS_OLD_ZONE_RULES) == Some("true");
        let rules = if has_old_rules { ZoneRules::OldJava } else { ZoneRules::Database };
        Ok(Self::HiveTimestamp(zone, rules, calendar))
    }

    pub fn of_legacy_spark(metadata: Metadata) -> Result<Self> {
        WriterZone::parse(metadata(SPARK_ZONE).unwrap_or_default()).map(Self::SparkLegacyTimestamp)
    }

    /// Takes and gives days for a date, and nanoseconds for a timestamp.
    pub fn read(self, stored: i128) -> i128 {
        let hybrid = Calendar::Hybrid;
        match self {
            Self::AsItIs => stored,
            Self::HybridDate => hybrid.read_day(stored as i64).into(),
            Self::HiveTimestamp(zone, rules, calendar) => {
                zone.wall_clock(calendar.read_time(stored), rules)
            }
            Self::SparkLegacyTimestamp(_) if stored >= FIRST_MODERN_TIME => stored,
            Self::SparkLegacyTimestamp(zone) => {
                zone.instant(hybrid.read_time(zone.wall_clock(stored, ZoneRules::OldJava)))
            }
        }
    }

    pub fn read_column(self, stored: Column) -> Column {
        if self == Self::AsItIs {
            return stored;
        }
        Column::from_wides(stored.wides().iter().map(|&value| self.read(value)).collect())
    }

    /// Whether values from `least` up keep their order when they are read, so that statistics hold.
    pub fn keeps_order(self, least: i128) -> bool {
        match self {
            Self::AsItIs | Self::HybridDate => true,
            Self::HiveTimestamp(..) => false,
            Self::SparkLegacyTimestamp(_) => least >= FIRST_MODERN_TIME,
        }
    }
}

/// Whether a version such as `2.4.8` is older than a release.
pub fn is_spark_before(version: &str, release: [u32; 2]) -> bool {
    version.split('.').map(|number| number.parse().unwrap_or(0)).lt(release)
}
