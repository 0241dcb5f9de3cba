//! What a dotted key is, and how the text that it is set to becomes a value.

use std::fmt;

/// A dotted key whose value is a `T`. It prints as its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SettingKey<T> {
    pub name: &'static str,
    pub default: T,
}

impl<T> fmt::Display for SettingKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// What SET needs to know of a key, whatever its type.
pub(super) struct Declaration {
    pub name: &'static str,
    pub kind: ValueKind,
    /// The only values allowed, in lower case, unless this is empty.
    pub choices: &'static [&'static str],
    pub purpose: &'static str,
}

impl Declaration {
    /// If the key may not be set to `text`, a description of what it may be set to.
    pub fn expected_instead_of(&self, text: &str) -> Option<String> {
        let is_choice = || self.choices.is_empty() || self.choices.contains(&&*text.to_lowercase());
        match self.kind {
            ValueKind::Flag if parse_flag(text).is_none() => Some("true or false".into()),
            ValueKind::Number if parse_number(text).is_none() => Some("a number".into()),
            ValueKind::Text if !is_choice() => Some(self.choices.join(" or ")),
            _ => None,
        }
    }
}

/// The type of a key's value, for checking what SET is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    Flag,
    Number,
    Text,
}

/// A type that a key's value may have.
pub trait SettingValue<'a>: Sized {
    const KIND: ValueKind;

    fn parse(text: &'a str) -> Option<Self>;
}

impl SettingValue<'_> for bool {
    const KIND: ValueKind = ValueKind::Flag;

    fn parse(text: &str) -> Option<Self> {
        parse_flag(text)
    }
}

impl SettingValue<'_> for i64 {
    const KIND: ValueKind = ValueKind::Number;

    fn parse(text: &str) -> Option<Self> {
        parse_number(text)
    }
}

impl<'a> SettingValue<'a> for &'a str {
    const KIND: ValueKind = ValueKind::Text;

    fn parse(text: &'a str) -> Option<Self> {
        Some(text)
    }
}

impl<'a, T: SettingValue<'a>> SettingValue<'a> for Option<T> {
    const KIND: ValueKind = T::KIND;

    fn parse(text: &'a str) -> Option<Self> {
        T::parse(text).map(Some)
    }
}

pub(super) fn parse_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "1" => Some(true),
        "false" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// A whole number. Hive lets a size have a unit, as in `10MB`, so any number may have one.
fn parse_number(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| parse_size(text)?.try_into().ok())
}

/// The bytes in a size such as `1.5GB`. Units are powers of 1024.
pub(super) fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = split_unit(text)?;
    let power = match unit.as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 1,
        "m" | "mb" | "mib" => 2,
        "g" | "gb" | "gib" => 3,
        "t" | "tb" | "tib" => 4,
        _ => return None,
    };
    Some((number * 1024f64.powi(power)) as u64)
}

/// The number that `text` begins with, and the unit after it in lower case.
pub(super) fn split_unit(text: &str) -> Option<(f64, String)> {
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_start);
    Some((number.parse().ok()?, unit.trim().to_ascii_lowercase()))
}
