//! The settings that change what a query's text means. A view keeps those that it was made under among its
//! properties, and so means the same to every reader.

use crate::settings::Settings;
use crate::sql::Properties;

pub(super) const QUOTES: &str = "hive.support.quoted.identifiers";
pub(super) const GROUP_POSITIONS: &str = "hive.groupby.position.alias";
pub(super) const ORDER_POSITIONS: &str = "hive.orderby.position.alias";
pub(super) const NULLS_LAST: &str = "hive.default.nulls.last";

pub const DIALECT_KEYS: [&str; 4] = [QUOTES, GROUP_POSITIONS, ORDER_POSITIONS, NULLS_LAST];

/// Those that do not have their usual values.
#[derive(Clone, Default)]
pub(super) struct Dialect(Properties);

impl Dialect {
    pub fn of_session(settings: &Settings) -> Self {
        Self::of(|key| {
            if key == QUOTES {
                settings.text(key)
            } else {
                settings.flag(key).map(|on| if on { "true" } else { "false" })
            }
        })
    }

    pub fn of_view(properties: &Properties) -> Self {
        Self::of(|key| properties.get(key).map(String::as_str))
    }

    fn of<'v>(value: impl Fn(&str) -> Option<&'v str>) -> Self {
        let given = DIALECT_KEYS.into_iter().filter_map(|key| Some((key.into(), value(key)?.to_lowercase())));
        Self(given.filter(|(_, value)| value != "true" && value != "column").collect())
    }

    /// Adds these settings to a new view's properties, unless it has them, and takes on those that it has.
    pub fn record(&mut self, properties: &mut Properties) {
        for (key, value) in &self.0 {
            properties.entry(key.clone()).or_insert_with(|| value.clone());
        }
        *self = Self::of_view(properties);
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.0.get(key).is_some_and(|given| given == value)
    }
}
