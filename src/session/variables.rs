//! SET and RESET, and the values that `${name}` stands for.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::state::State;
use crate::base::error::{Error, Position, Result, bail};
use crate::base::settings::keys::SUBSTITUTE_VARIABLES;
use crate::base::settings::{Settings, unknown_setting};
use crate::sql;
use crate::statement::Output;

/// Splits off one of Hive's namespaces. A variable's name keeps its case; a setting's does not.
fn classify(key: &str) -> (Option<&'static str>, &str) {
    let known = |(namespace, name): (&str, _)| {
        let found = ["hivevar", "system", "env", "hiveconf"]
            .into_iter()
            .find(|n| n.eq_ignore_ascii_case(namespace));
        found.map(|namespace| (Some(namespace), name))
    };
    key.split_once(':').and_then(known).unwrap_or((None, key))
}

/// What SQL that is denied file access cannot change, since it decides how much of the machine that
/// SQL may use.
const RESOURCES: [&str; 3] = ["memory_limit", "temp_directory", "threads"];

impl State {
    /// Fails unless a statement may change the setting. The program that opened the database always
    /// may.
    pub fn require_changeable(&self, key: &str) -> Result<()> {
        if let (None | Some("hiveconf"), name) = classify(key.trim())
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

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match classify(key.trim()) {
            (_, "") => bail!(Invalid, "a setting needs a name"),
            (Some("env"), _) => bail!(Invalid, "environment variables cannot be set"),
            (Some(namespace @ ("hivevar" | "system")), name) => {
                self.variables.insert(format!("{namespace}:{name}"), value.to_owned());
                Ok(())
            }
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
            if !self.rights.file_access {
                settings.threads = self.settings.threads;
                settings.temp_directory.clone_from(&self.settings.temp_directory);
            }
            self.settings = Arc::new(settings);
        }
        for key in keys {
            self.require_changeable(key)?;
            match classify(key) {
                (None | Some("hiveconf"), name) => {
                    Arc::make_mut(&mut self.settings).reset(&name.to_lowercase(), &self.memory)?;
                }
                (Some(namespace), name) => {
                    drop(self.variables.remove(&format!("{namespace}:{name}")))
                }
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
    ) -> Result<(Cow<'a, str>, Shifts)> {
        if !self.settings.value(SUBSTITUTE_VARIABLES) {
            return Ok((text.into(), Shifts::default()));
        }
        let lookup = |namespace: Option<&str>, name: &str| self.lookup(namespace, name);
        let filled = sql::substitute(text, origin, &lookup)?;
        let shifts = match &filled {
            Cow::Borrowed(_) => Shifts::default(),
            Cow::Owned(filled) => Shifts::between(text, filled, origin, &|name| {
                sql::substitute(name, origin, &lookup).ok()
            }),
        };
        Ok((filled, shifts))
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
                let keys = self
                    .settings
                    .keys()
                    .into_keys()
                    .chain(self.variables.keys().map(String::as_str));
                keys.filter_map(line).collect()
            }
        };
        Ok(Output::lines("set", lines))
    }
}

/// For each variable that was filled in: where its value is, and where its name was.
#[derive(Default)]
pub struct Shifts(Vec<Shift>);

struct Shift {
    value: Range<Position>,
    name: Range<Position>,
}

impl Shifts {
    /// Walks both texts in step, as far as the variables explain how they differ.
    fn between<'a>(
        mut original: &'a str,
        mut filled: &str,
        origin: Position,
        value_of: &dyn Fn(&'a str) -> Option<Cow<'a, str>>,
    ) -> Self {
        let (mut shifts, mut was, mut now) = (Vec::new(), origin, origin);
        while let Some((same, rest)) = original.find("${").map(|at| original.split_at(at)) {
            let Some(name) = rest.find('}').map(|end| &rest[..=end]) else { break };
            let Some(after) = filled.strip_prefix(same) else { break };
            let value = if after.starts_with(name) { Some(name.into()) } else { value_of(name) };
            let Some((value, after)) =
                value.as_deref().and_then(|v| Some((v, after.strip_prefix(v)?)))
            else {
                break;
            };
            let (name_start, value_start) = (advance(was, same), advance(now, same));
            (was, now) = (advance(name_start, name), advance(value_start, value));
            shifts.push(Shift { value: value_start..now, name: name_start..was });
            (original, filled) = (&rest[name.len()..], after);
        }
        Self(shifts)
    }

    /// The error, pointing into the text as the user wrote it.
    pub fn restore(&self, error: Error) -> Error {
        let Some(at) = error.position() else { return error };
        let Some(Shift { value, name }) = self.0.iter().rfind(|shift| shift.value.start <= at)
        else {
            return error;
        };
        let position = match at.line.checked_sub(value.end.line).filter(|_| at >= value.end) {
            None => name.start,
            Some(0) => {
                Position { column: name.end.column + at.column - value.end.column, ..name.end }
            }
            Some(lines) => Position { line: name.end.line + lines, ..at },
        };
        let moved = Error::new(error.kind(), error.message()).at(position);
        error.hint().into_iter().fold(moved, Error::with_hint)
    }
}

fn advance(start: Position, text: &str) -> Position {
    match text.rsplit_once('\n') {
        Some((_, last)) => Position {
            line: start.line + text.matches('\n').count(),
            column: 1 + last.chars().count(),
        },
        None => Position { column: start.column + text.chars().count(), ..start },
    }
}
