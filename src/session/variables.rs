//! SET and RESET, and the values that `${name}` stands for.

use std::borrow::Cow;
use std::sync::Arc;

use super::positions::PositionMap;
use super::state::SessionState;
use crate::base::dialect::{Dialect, UnknownNames};
use crate::base::error::{Position, Result, bail};
use crate::base::os;
use crate::base::settings::keys::SUBSTITUTE_VARIABLES;
use crate::base::settings::refuse_misspelling;
use crate::sql;
use crate::statement::Output;

/// Splits off one of Hive's namespaces.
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

/// Those of Java's system properties that jobs read.
fn java_property(name: &str) -> Option<String> {
    let folder = match name {
        "user.name" => return os::user_name(),
        "user.dir" => std::env::current_dir().ok()?,
        "user.home" => std::env::home_dir()?,
        "java.io.tmpdir" => std::env::temp_dir(),
        _ => return None,
    };
    Some(folder.to_string_lossy().into())
}

/// The settings that decide how much of the machine a statement may use. Only SQL that may reach all
/// of it can change them.
const RESOURCES: [&str; 4] = ["fs_root", "memory_limit", "temp_directory", "threads"];

impl SessionState {
    /// Fails unless a statement may change the setting. The program that opened the database always
    /// may.
    pub fn require_changeable(&self, key: &str) -> Result<()> {
        if let (None | Some("hiveconf"), name) = split_namespace(key.trim())
            && let Some(name) =
                RESOURCES.into_iter().find(|resource| *resource == name.trim().to_lowercase())
            && !self.rights.has_whole_machine()
        {
            let how = if self.rights.file_access {
                "confined to one folder"
            } else {
                "without file access"
            };
            bail!(Forbidden, "SQL cannot change {name}: the database was opened {how}");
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
            (namespace, name) => {
                self.check_spelling(namespace, name)?;
                Arc::make_mut(&mut self.settings).set(name, value, &self.memory)
            }
        }
    }

    fn unknown_names(&self) -> UnknownNames {
        Dialect::emulating(self.settings.emulate).unknown_names
    }

    /// A name with a namespace, or one that has a value already, is the user's own.
    fn check_spelling(&self, namespace: Option<&str>, name: &str) -> Result<()> {
        let is_own = namespace.is_some() || self.lookup(None, name).is_some();
        if is_own || self.unknown_names() == UnknownNames::Accept {
            return Ok(());
        }
        refuse_misspelling(name)
    }

    /// With no keys, resets the connection's settings. Variables stay, as in Hive, and so does the
    /// database's memory limit.
    pub fn reset(&mut self, keys: &[String]) -> Result<()> {
        if keys.is_empty() {
            let mut settings = self.settings.after_reset();
            // RESET must not be a way around `require_changeable`.
            if !self.rights.has_whole_machine() {
                settings.threads = self.settings.threads;
                settings.temp_directory.clone_from(&self.settings.temp_directory);
            }
            self.settings = Arc::new(settings);
        }
        for key in keys {
            self.require_changeable(key)?;
            match split_namespace(key) {
                (namespace @ (None | Some("hiveconf")), name) => {
                    self.check_spelling(namespace, name)?;
                    Arc::make_mut(&mut self.settings).reset(name, &self.memory)?;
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
            Some("hiveconf") => self.settings.get(name, &self.memory),
            Some("env") => std::env::var(name).ok().filter(|_| self.rights.has_whole_machine()),
            Some(namespace) => {
                let given = self.variables.get(&format!("{namespace}:{name}")).cloned();
                let is_property = namespace == "system" && self.rights.has_whole_machine();
                given.or_else(|| java_property(name).filter(|_| is_property))
            }
        }
    }

    /// A setting as Hadoop reads it: a bare `${name}` within its value is another setting.
    fn expanded_setting(&self, name: &str, origin: Position) -> Option<String> {
        let value = self.lookup(Some("hiveconf"), name)?;
        let setting = |namespace: Option<&str>, name: &str| {
            self.lookup(Some("hiveconf"), name).filter(|_| namespace.is_none())
        };
        let expanded = sql::substitute(&value, origin, &setting, UnknownNames::Accept);
        Some(expanded.map_or(value.clone(), Cow::into_owned))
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
        let unknown = self.unknown_names();
        let lookup = |namespace: Option<&str>, name: &str| match (namespace, unknown) {
            // Hive never takes a bare name for a setting's.
            (None, UnknownNames::Accept) => self.lookup(Some("hivevar"), name),
            (Some("hiveconf"), UnknownNames::Accept) => self.expanded_setting(name, origin),
            _ => self.lookup(namespace, name),
        };
        let filled = sql::substitute(text, origin, &lookup, unknown)?;
        let positions = match &filled {
            Cow::Borrowed(_) => PositionMap::default(),
            // The map fills in each `${name}` again by itself, to learn the length of its value.
            Cow::Owned(filled) => PositionMap::between(text, filled, origin, &|reference| {
                sql::substitute(reference, origin, &lookup, unknown).ok()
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
                None => {
                    let (namespace, name) = split_namespace(key);
                    self.check_spelling(namespace, name)?;
                    vec![format!("{key} is undefined")]
                }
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
