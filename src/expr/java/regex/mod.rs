//! Java's regular expressions, translated for two engines.
//!
//! The `regex` crate matches in linear time, and runs every pattern that it can. `fancy-regex`
//! backtracks, up to a limit, and runs those with look-around, back-references or possessive
//! matching.
//!
//! Java's `$` also matches before a line end that closes the text, which takes a look-ahead. Few
//! texts end in one, so such a pattern is translated twice, and the text picks the translation.

mod classes;
mod flags;
mod linear;
mod translate;

use std::ops::Range;
use std::sync::OnceLock;

use self::linear::{GroupOffsets, LinearRegex};
use self::translate::{AnchorStyle, Anchors, Translation, translate};
use crate::base::error::{Error, Result, error};

/// How often one search may backtrack. It takes about a second to get there.
const BACKTRACK_LIMIT: usize = 10_000_000;

/// A compiled pattern in the syntax of `java.util.regex.Pattern`.
pub struct JavaRegex {
    pattern: String,
    extent: Extent,
    anchors: Anchors,
    /// For the texts on which the engines' own anchors agree with Java's.
    usual: Engine,
    /// For other texts. It is compiled when the first of them is met.
    exact: OnceLock<Result<Engine, String>>,
}

/// How much of a text a match must cover.
#[derive(Clone, Copy)]
enum Extent {
    AnyPart,
    Whole,
}

enum Engine {
    Linear(Box<LinearRegex>),
    Backtracking(fancy_regex::Regex),
}

/// The groups of one match.
pub struct Groups<'t>(Captures<'t>);

enum Captures<'t> {
    Linear(&'t str, GroupOffsets),
    Backtracking(fancy_regex::Captures<'t, str>),
}

impl JavaRegex {
    /// A pattern that may match any part of a text, as with Java's `Matcher.find`.
    pub fn new(pattern: &str) -> Result<Self> {
        Self::compile(pattern, Extent::AnyPart)
    }

    /// A pattern that must match all of a text, as with Java's `Matcher.matches`.
    pub fn whole(pattern: &str) -> Result<Self> {
        Self::compile(pattern, Extent::Whole)
    }

    fn compile(pattern: &str, extent: Extent) -> Result<Self> {
        let translation =
            translate(pattern, AnchorStyle::Native).map_err(|reason| invalid(pattern, &reason))?;
        let usual =
            Engine::new(&translation, extent).map_err(|reason| invalid(pattern, &reason))?;
        let anchors = translation.anchors;
        Ok(Self { pattern: pattern.into(), extent, anchors, usual, exact: OnceLock::new() })
    }

    /// The number of capturing groups. Group 0, the whole match, is not counted.
    pub fn group_count(&self) -> usize {
        match &self.usual {
            Engine::Linear(regex) => regex.group_count() - 1,
            Engine::Backtracking(regex) => regex.captures_len() - 1,
        }
    }

    /// The number of the group that is written `(?<name>...)`.
    fn group_named(&self, name: &str) -> Option<usize> {
        let is_named = |known: Option<&str>| known == Some(name);
        match &self.usual {
            Engine::Linear(regex) => regex.group_named(name),
            Engine::Backtracking(regex) => regex.capture_names().position(is_named),
        }
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self.engine_for(text)? {
            Engine::Linear(regex) => Ok(regex.is_match(text)),
            Engine::Backtracking(regex) => regex.is_match(text).map_err(|_| self.gave_up()),
        }
    }

    /// The groups of the first match, if there is one.
    pub fn groups<'t>(&self, text: &'t str) -> Result<Option<Groups<'t>>> {
        self.groups_from(text, 0)
    }

    /// The groups of the first match that begins at the byte `start` or later.
    pub fn groups_from<'t>(&self, text: &'t str, start: usize) -> Result<Option<Groups<'t>>> {
        let captures = match self.engine_for(text)? {
            Engine::Linear(regex) => {
                regex.groups_from(text, start).map(|offsets| Captures::Linear(text, offsets))
            }
            Engine::Backtracking(regex) => {
                let found = regex.captures_from_pos(text, start).map_err(|_| self.gave_up())?;
                found.map(Captures::Backtracking)
            }
        };
        Ok(captures.map(Groups))
    }

    /// Where each match is. As in Java, an empty match may directly follow another match.
    pub fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Result<Range<usize>>> {
        let mut chosen = None;
        let mut next_start = Some(0);
        let mut next_match = move || {
            let Some(start) = next_start.take() else { return Ok(None) };
            let engine = match chosen {
                Some(engine) => engine,
                None => *chosen.insert(self.engine_for(text)?),
            };
            let found = match engine {
                Engine::Linear(regex) => regex.find_from(text, start),
                Engine::Backtracking(regex) => {
                    let found = regex.find_from_pos(text, start).map_err(|_| self.gave_up())?;
                    found.map(|it| it.range())
                }
            };
            next_start = found.as_ref().and_then(|found| start_after(text, found));
            Ok(found)
        };
        std::iter::from_fn(move || next_match().transpose())
    }

    /// The pieces between matches, at most `limit` of them, as `String.split` gives them for a
    /// positive limit. An empty match at the very start makes no empty piece.
    pub fn split<'t>(
        &self,
        text: &'t str,
        limit: usize,
        mut each_piece: impl FnMut(&'t str),
    ) -> Result<()> {
        let separators = self.matches(text).filter(|found| !matches!(found, Ok(it) if it.end == 0));
        let mut start = 0;
        for separator in separators.take(limit.saturating_sub(1)) {
            let separator = separator?;
            each_piece(&text[start..separator.start]);
            start = separator.end;
        }
        each_piece(&text[start..]);
        Ok(())
    }

    /// Appends `text` with its first `count` matches replaced. `check_length` may refuse the length
    /// that `out` has reached.
    pub fn replace(
        &self,
        text: &str,
        replacement: &str,
        count: usize,
        out: &mut Vec<u8>,
        check_length: impl Fn(usize) -> Result<()>,
    ) -> Result<()> {
        let is_plain = !replacement.contains(['$', '\\']);
        let mut copied = 0;
        for found in self.matches(text).take(count) {
            let found = found?;
            out.extend_from_slice(&text.as_bytes()[copied..found.start]);
            if is_plain {
                out.extend_from_slice(replacement.as_bytes());
            } else if let Some(groups) = self.groups_from(text, found.start)? {
                self.expand(replacement, &groups, out, &check_length)?;
            }
            check_length(out.len())?;
            copied = found.end;
        }
        out.extend_from_slice(&text.as_bytes()[copied..]);
        Ok(())
    }

    /// Appends the replacement for one match. In Java's syntax, `$12` is group 12 if there is one,
    /// and otherwise group 1 and then a `2`.
    fn expand(
        &self,
        replacement: &str,
        groups: &Groups,
        out: &mut Vec<u8>,
        check_length: impl Fn(usize) -> Result<()>,
    ) -> Result<()> {
        let malformed = || {
            error!(Data, "the replacement '{replacement}' has a stray $ or \\, or names no group")
        };
        let mut rest = replacement;
        while let Some(special) = rest.find(['$', '\\']) {
            out.extend_from_slice(&rest.as_bytes()[..special]);
            let after = &rest[special + 1..];
            let (text, length) = if rest[special..].starts_with('\\') {
                let length = after.chars().next().ok_or_else(malformed)?.len_utf8();
                (Some(&after[..length]), length)
            } else {
                let (group, length) = self.group_reference(after).ok_or_else(malformed)?;
                (groups.get(group), length)
            };
            out.extend_from_slice(text.unwrap_or_default().as_bytes());
            check_length(out.len())?;
            rest = &after[length..];
        }
        out.extend_from_slice(rest.as_bytes());
        Ok(())
    }

    /// The group that the text after a `$` names, and how many bytes name it.
    fn group_reference(&self, text: &str) -> Option<(usize, usize)> {
        if let Some(braced) = text.strip_prefix('{') {
            let (name, _) = braced.split_once('}')?;
            return Some((self.group_named(name)?, name.len() + 2));
        }
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let group_of = |length: usize| {
            let group = text[..length].parse().ok()?;
            (group <= self.group_count()).then_some((group, length))
        };
        (1..=digits).map_while(group_of).last()
    }

    #[inline]
    fn engine_for(&self, text: &str) -> Result<&Engine> {
        if self.anchors.are_native_on(text) {
            return Ok(&self.usual);
        }
        let compile = || Engine::new(&translate(&self.pattern, AnchorStyle::Exact)?, self.extent);
        self.exact.get_or_init(compile).as_ref().map_err(|reason| invalid(&self.pattern, reason))
    }

    #[cold]
    fn gave_up(&self) -> Error {
        let error = error!(
            Limit,
            "regular expression '{}' reached the backtrack limit on one value", self.pattern
        );
        error.with_hint("avoid a repetition within a repetition, or make it possessive, as in a++")
    }
}

impl Engine {
    /// The error is a reason, without the pattern.
    fn new(translation: &Translation, extent: Extent) -> Result<Self, String> {
        let pattern = match extent {
            Extent::AnyPart => translation.pattern.clone(),
            Extent::Whole => format!(r"\A(?:{})\z", translation.pattern),
        };
        if translation.needs_backtracking {
            let mut builder = fancy_regex::RegexBuilder::new(&pattern);
            let regex = builder.backtrack_limit(BACKTRACK_LIMIT).build();
            return regex.map(Self::Backtracking).map_err(|error| error.to_string());
        }
        Ok(Self::Linear(LinearRegex::new(&pattern)?.into()))
    }
}

impl<'t> Groups<'t> {
    /// The text of a group, or `None` if it took no part in the match. Group 0 is the whole match.
    pub fn get(&self, group: usize) -> Option<&'t str> {
        match &self.0 {
            Captures::Linear(text, offsets) => {
                let [start, end] = offsets.as_chunks().0.get(group)?;
                text.get(start.as_ref()?.get()..end.as_ref()?.get())
            }
            Captures::Backtracking(captures) => captures.get(group).map(|found| found.as_str()),
        }
    }
}

/// Where to search for the match after this one. An empty match is stepped over.
fn start_after(text: &str, found: &Range<usize>) -> Option<usize> {
    if !found.is_empty() {
        return Some(found.end);
    }
    Some(found.end + text[found.end..].chars().next()?.len_utf8())
}

fn invalid(pattern: &str, reason: &str) -> Error {
    error!(Invalid, "regular expression '{pattern}': {reason}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_pattern_covers_the_line() {
        let regex = JavaRegex::whole(r"(a|ab)(c)?").unwrap();
        assert_eq!(regex.group_count(), 2);
        let groups = regex.groups("ab").unwrap().unwrap();
        assert_eq!([groups.get(1), groups.get(2)], [Some("ab"), None]);
        assert!(regex.groups("abcd").unwrap().is_none());
    }
}
