//! What an imitated engine refuses although skep could run it.
//!
//! The parser and the binder name each [`Feature`] as they meet it, and [`Refusals`] decides.

use crate::base::error::{Result, error};
use crate::base::settings::keys::{
    MAPRED_MODE, RESERVE_KEYWORDS, STRICT_BUCKETING, STRICT_CARTESIAN_PRODUCT, STRICT_LARGE_QUERY,
    STRICT_ORDER_BY, STRICT_PARTITION_FILTER, STRICT_TYPE_SAFETY,
};
use crate::base::settings::{Emulation, SettingKey, Settings};

/// Something in a statement that not every engine takes. The text completes "Hive does not take".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// No Hive has it.
    Extension(&'static str),
    /// Hive 2.3 lacks it, and Hive 4 has it.
    SinceHive4(&'static str),
    /// One of Hive's reserved words as a name, without backticks.
    KeywordAsName(&'static str),
    /// Hive has it, unless a strict check is on.
    Risky(Risk),
}

/// What each of Hive's strict checks guards against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    CartesianProduct,
    OrderWithoutLimit,
    NoPartitionFilter,
    InexactComparison,
    LoadIntoBuckets,
}

impl Risk {
    const ALL: [Self; 5] = [
        Self::CartesianProduct,
        Self::OrderWithoutLimit,
        Self::NoPartitionFilter,
        Self::InexactComparison,
        Self::LoadIntoBuckets,
    ];

    fn description(self) -> &'static str {
        match self {
            Self::CartesianProduct => "a Cartesian product, which is a join without an equality",
            Self::OrderWithoutLimit => "ORDER BY without LIMIT",
            Self::NoPartitionFilter => "a partitioned table without a filter on its partitions",
            Self::InexactComparison => "a comparison of a BIGINT with a STRING or a DOUBLE",
            Self::LoadIntoBuckets => "LOAD DATA into a bucketed table",
        }
    }

    /// The setting that turns the check on. Hive 2.3 has one setting for two of them.
    fn setting(self, engine: Emulation) -> SettingKey<bool> {
        match self {
            Self::CartesianProduct => STRICT_CARTESIAN_PRODUCT,
            Self::InexactComparison => STRICT_TYPE_SAFETY,
            Self::LoadIntoBuckets => STRICT_BUCKETING,
            _ if engine == Emulation::Hive2 => STRICT_LARGE_QUERY,
            Self::OrderWithoutLimit => STRICT_ORDER_BY,
            Self::NoPartitionFilter => STRICT_PARTITION_FILTER,
        }
    }
}

/// The features that a connection refuses. The default refuses none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refusals {
    engine: Emulation,
    reserves_keywords: bool,
    /// Whether each of [`Risk::ALL`] is refused.
    risks: [bool; Risk::ALL.len()],
}

impl Refusals {
    pub fn of(settings: &Settings) -> Self {
        let engine = settings.emulate;
        if !engine.is_hive() {
            return Self::default();
        }
        // The mode, once it is set, outranks the setting of each check.
        let is_refused = |risk: Risk| match settings.value(MAPRED_MODE) {
            Some(mode) => mode == "strict",
            None => settings.value(risk.setting(engine)),
        };
        Self {
            engine,
            reserves_keywords: settings.value(RESERVE_KEYWORDS),
            risks: Risk::ALL.map(is_refused),
        }
    }

    pub fn refuses(self, feature: Feature) -> bool {
        match feature {
            Feature::Extension(_) => self.engine != Emulation::Off,
            Feature::SinceHive4(_) => self.engine == Emulation::Hive2,
            Feature::KeywordAsName(_) => self.reserves_keywords,
            // Hive 4 sorts the rows into their buckets instead.
            Feature::Risky(Risk::LoadIntoBuckets) if self.engine == Emulation::Hive4 => false,
            Feature::Risky(risk) => self.risks[risk as usize],
        }
    }

    /// Fails if the feature is refused.
    pub fn check(self, feature: Feature) -> Result<()> {
        if !self.refuses(feature) {
            return Ok(());
        }
        let hive = if self.engine == Emulation::Hive2 { "Hive 2.3" } else { "Hive 4" };
        Err(match feature {
            Feature::Extension(what) | Feature::SinceHive4(what) => {
                error!(Unsupported, "{hive} does not take {what}")
                    .with_hint("the cluster would refuse this; skep runs it after SET emulate=off")
            }
            Feature::KeywordAsName(word) => {
                error!(Syntax, "{} is a reserved word in {hive}", word.to_uppercase())
                    .with_hint(format!("write `{word}` in backticks"))
            }
            Feature::Risky(risk) => {
                error!(Invalid, "a strict check of {hive} refuses {}", risk.description())
                    .with_hint(format!("SET {MAPRED_MODE}=nonstrict turns the checks off"))
            }
        })
    }
}
