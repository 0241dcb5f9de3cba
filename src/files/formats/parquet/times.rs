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
use crate::files::binary::stored_time::{
    HIVE_ZONE, SPARK_LEGACY, SPARK_VERSION, SPARK_ZONE, StoredTime, is_spark_before,
};

const HIVE_IS_PROLEPTIC: &str = "writer.date.proleptic";
const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
const SPARK_LEGACY_INT96: &str = "org.apache.spark.legacyINT96";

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
        let mut times = Self::default();

        if footer.schema().name() == "hive_schema" || value(HIVE_ZONE).is_some() {
            if value(HIVE_IS_PROLEPTIC) != Some("true") {
                times.dates = StoredTime::HybridDate;
            }
            times.int96 = StoredTime::of_hive(&value, Calendar::Hybrid)?;
            return Ok(times);
        }

        // Spark has named its version since 2.4.1. Other programs copy its schema from file to file.
        let is_old_spark =
            value(SPARK_SCHEMA).is_some() && footer.schema().name() == "spark_schema";
        let Some(version) = value(SPARK_VERSION).or(is_old_spark.then_some("2")) else {
            return Ok(times);
        };
        if is_spark_before(version, [3, 0]) || value(SPARK_LEGACY).is_some() {
            times.dates = StoredTime::HybridDate;
            times.instants = StoredTime::of_legacy_spark(&value)?;
        }
        if is_spark_before(version, [3, 1]) || value(SPARK_LEGACY_INT96).is_some() {
            times.int96 = StoredTime::of_legacy_spark(&value)?;
        }
        Ok(times)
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
