//! SET and RESET, and the values that `${name}` stands for.

use std::borrow::Cow;
use std::sync::Arc;

use super::positions::PositionMap;
use super::state::SessionState;
use crate::base::error::{Position, Result, bail};
use crate::base::settings::keys::SUBSTITUTE_VARIABLES;
use crate::base::settings::{Settings, unknown_setting};
use crate::sql;
use crate::statement::Output;

/// Splits off one of Hive's namespaces. A variable's name keeps its case; a setting's does not.
fn split_namespace(key: &str) -> (Option<&'static str>, &str) {
    const NAMESPACES: [&str; 4] = ["hivevar", "system", "env", "hiveconf"];
    if let Some((prefix, name)) = key.split_once(':')
        && let Some(namespace) =
            NAMESPACES.into_iter().find(|known| known.eq_ignore_ascii_case(prefix))
    {
        return (Some(namespace), name);
    }
    (None, key)
}

/// The settings that decide how much of the machine a statement may use. SQL cannot change them in
/// a database that was opened without file access.
const RESOURCES: [&str; 3] = ["memory_limit", "temp_directory", "threads"];

impl SessionState {
    /// Fails unless a statement may change the setting. The program that opened the database always
    /// may.
    pub fn require_changeable(&self, key: &str) -> Result<()> {
        if let (None | Some("hiveconf"), name) = split_namespace(key.trim())
            && let Some(name) =
                RESOURCES.into_iter().find(|resource| *resource == name.to_lowercase())
            && !self.rights.file_access
        {
            bail!(
                Forbidden,
                "SQL cannot change {name}: the database was opened without file access"
            );
        }
        Ok(())
    }

    /// For SQL, call [`Self::require_changeable`] first.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match split_namespace(key.trim()) {
            (_, "") => bail!(Invalid, "a setting needs a name"),
            (Some("env"), _) => bail!(Invalid, "environment variables cannot be set"),
            (Some(namespace @ ("hivevar" | "system")), name) => {
                self.variables.insert(format!("{namespace}:{name}"), value.to_owned());
                Ok(())
            }
            // The key keeps its `hiveconf:`, which allows a name of the user's own.
            _ => Arc::make_mut(&mut self.settings).set(
                &key.trim().to_lowercase(),
                value,
                &self.memory,
            ),
        }
    }

    /// With no keys, resets the connection's settings. Variables stay, as in Hive, and so does the
    /// database's memory limit.
    pub fn reset(&mut self, keys: &[String]) -> Result<()> {
        if keys.is_empty() {
            let mut settings = Settings::default();
            // RESET must not be a way around `require_changeable`.
            if !self.rights.file_access {
                settings.threads = self.settings.threads;
                settings.temp_directory.clone_from(&self.settings.temp_directory);
            }
            self.settings = Arc::new(settings);
        }
        for key in keys {
            self.require_changeable(key)?;
            match split_namespace(key) {
                (None | Some("hiveconf"), name) => {
                    Arc::make_mut(&mut self.settings).reset(&name.to_lowercase(), &self.memory)?;
                }
                (Some(namespace), name) => {
                    self.variables.remove(&format!("{namespace}:{name}"));
                }
            }
        }
        Ok(())
    }

    pub fn setting(&self, key: &str) -> Option<String> {
        let (namespace, name) = split_namespace(key);
        self.lookup(namespace, name)
    }

    /// A name with no namespace is a variable, or failing that a setting.
    fn lookup(&self, namespace: Option<&str>, name: &str) -> Option<String> {
        match namespace {
            None => {
                self.lookup(Some("hivevar"), name).or_else(|| self.lookup(Some("hiveconf"), name))
            }
            Some("hiveconf") => self.settings.get(&name.to_lowercase(), &self.memory),
            Some("env") => std::env::var(name).ok().filter(|_| self.rights.file_access),
            Some(namespace) => self.variables.get(&format!("{namespace}:{name}")).cloned(),
        }
    }

    /// The text with its variables filled in, and the way back from positions in that to positions
    /// in the text.
    pub fn substitute<'a>(
        &self,
        text: &'a str,
        origin: Position,
    ) -> Result<(Cow<'a, str>, PositionMap)> {
        if !self.settings.value(SUBSTITUTE_VARIABLES) {
            return Ok((text.into(), PositionMap::default()));
        }
        let lookup = |namespace: Option<&str>, name: &str| self.lookup(namespace, name);
        let filled = sql::substitute(text, origin, &lookup)?;
        let positions = match &filled {
            Cow::Borrowed(_) => PositionMap::default(),
            // The map fills in each `${name}` again by itself, to learn the length of its value.
            Cow::Owned(filled) => PositionMap::between(text, filled, origin, &|reference| {
                sql::substitute(reference, origin, &lookup).ok()
            }),
        };
        Ok((filled, positions))
    }

    /// `SET key`, or `SET` for all, as Hive prints them.
    pub fn show_settings(&self, key: Option<&str>) -> Result<Output> {
        let line = |key: &str| self.setting(key).map(|value| format!("{key}={value}"));
        let lines = match key {
            Some(key) => match line(key) {
                Some(line) => vec![line],
                // As in Hive, any name with a dot or a namespace may be set. An unknown name
                // without one is likely a misspelling of one of skep's own.
                None if key.contains(['.', ':']) => vec![format!("{key} is undefined")],
                None => return Err(unknown_setting(key)),
            },
            None => {
                // A variable may have a setting's name, and must not hide it here.
                let setting_line = |key: &str| {
                    self.lookup(Some("hiveconf"), key).map(|value| format!("{key}={value}"))
                };
                let settings = self.settings.keys().into_keys().filter_map(setting_line);
                let variables = self.variables.keys().filter_map(|key| line(key));
                settings.chain(variables).collect()
            }
        };
        Ok(Output::lines("set", lines))
    }
}
