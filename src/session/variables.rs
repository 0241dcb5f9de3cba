//! SET and RESET, and the values that `${name}` stands for.

use std::borrow::Cow;
use std::sync::Arc;

use super::Output;
use super::scope::State;
use crate::error::{Position, Result, bail};
use crate::settings::{Settings, unknown_setting};
use crate::sql;

/// Splits off one of Hive's namespaces. A variable's name keeps its case; a setting's does not.
fn classify(key: &str) -> (Option<&'static str>, &str) {
    let known = |(namespace, name): (&str, _)| {
        let found = ["hivevar", "system", "env", "hiveconf"].into_iter().find(|n| n.eq_ignore_ascii_case(namespace));
        found.map(|namespace| (Some(namespace), name))
    };
    key.split_once(':').and_then(known).unwrap_or((None, key))
}

impl State {
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match classify(key.trim()) {
            (_, "") => bail!(Invalid, "a setting needs a name"),
            (Some("env"), _) => bail!(Invalid, "environment variables cannot be set"),
            (Some(namespace @ ("hivevar" | "system")), name) => {
                self.variables.insert(format!("{namespace}:{name}"), value.to_owned());
                Ok(())
            }
            (_, name) if name.eq_ignore_ascii_case("temp_directory") && !self.rights.file_access => {
                bail!(Forbidden, "temp_directory cannot be set: the database was opened without file access")
            }
            _ => Arc::make_mut(&mut self.settings).set(&key.trim().to_lowercase(), value, &self.memory),
        }
    }

    /// With no keys, resets the connection's settings. Variables stay, as in Hive, and so does the database's memory limit.
    pub fn reset(&mut self, keys: &[String]) -> Result<()> {
        if keys.is_empty() {
            self.settings = Arc::new(Settings::default());
        }
        for key in keys {
            match classify(key) {
                (None | Some("hiveconf"), name) => {
                    Arc::make_mut(&mut self.settings).reset(&name.to_lowercase(), &self.memory)?;
                }
                (Some(namespace), name) => drop(self.variables.remove(&format!("{namespace}:{name}"))),
            }
        }
        Ok(())
    }

    pub fn setting(&self, key: &str) -> Option<String> {
        let (namespace, name) = classify(key);
        self.lookup(namespace, name)
    }

    fn lookup(&self, namespace: Option<&str>, name: &str) -> Option<String> {
        match namespace {
            None => self.lookup(Some("hivevar"), name).or_else(|| self.lookup(Some("hiveconf"), name)),
            Some("hiveconf") => self.settings.get(&name.to_lowercase(), &self.memory),
            Some("env") => std::env::var(name).ok().filter(|_| self.rights.file_access),
            Some(namespace) => self.variables.get(&format!("{namespace}:{name}")).cloned(),
        }
    }

    pub fn substitute<'a>(&self, text: &'a str, origin: Position) -> Result<Cow<'a, str>> {
        if self.settings.flag("hive.variable.substitute") == Some(false) {
            return Ok(text.into());
        }
        sql::substitute(text, origin, &|namespace, name| self.lookup(namespace, name))
    }

    /// `SET key`, or `SET` for all, as Hive prints them.
    pub fn show_settings(&self, key: Option<&str>) -> Result<Output> {
        let line = |key: &str| self.setting(key).map(|value| format!("{key}={value}"));
        let lines = match key {
            Some(key) => match line(key) {
                Some(line) => vec![line],
                None if key.contains(['.', ':']) => vec![format!("{key} is undefined")],
                None => return Err(unknown_setting(key)),
            },
            None => {
                let keys = self.settings.keys().into_keys().chain(self.variables.keys().map(String::as_str));
                keys.filter_map(line).collect()
            }
        };
        Ok(Output::lines("set", lines))
    }
}
