//! What a database is: a namespace of tables.

use std::collections::BTreeMap;

/// The database that always exists, and that a connection starts in.
pub const DEFAULT_DATABASE: &str = "default";

/// A namespace of tables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DatabaseDefinition {
    pub name: String,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
}

/// A database keeps the Java class of each of its permanent functions as a property, whose key is
/// this and the function's name.
const FUNCTION_KEY: &str = "skep.function.";

impl DatabaseDefinition {
    /// The names of the permanent functions, each with its class.
    pub fn functions(&self) -> impl Iterator<Item = (&str, &str)> {
        let properties = self.properties.iter();
        properties
            .filter_map(|(key, class)| Some((key.strip_prefix(FUNCTION_KEY)?, class.as_str())))
    }

    pub fn function_class(&self, name: &str) -> Option<&str> {
        self.properties.get(&format!("{FUNCTION_KEY}{name}")).map(String::as_str)
    }

    /// With no class, removes the function.
    pub fn set_function(&mut self, name: &str, class: Option<&str>) {
        let key = format!("{FUNCTION_KEY}{name}");
        match class {
            Some(class) => self.properties.insert(key, class.into()),
            None => self.properties.remove(&key),
        };
    }
}
