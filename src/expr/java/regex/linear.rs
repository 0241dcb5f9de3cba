//! The engine that matches in linear time.
//!
//! It is the `regex` crate's own, called one level lower. There the groups of a match are plain
//! offsets, and threads share no counter.

use std::ops::Range;
use std::sync::OnceLock;

use memchr::memmem::Finder;
use regex_automata::meta::Regex;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Anchored, Input, PatternID};

use super::translate::{literal_start, without_rest_of_line};

/// Where each group starts, and where it ends.
pub type GroupOffsets = Vec<Option<NonMaxUsize>>;

pub struct LinearRegex {
    regex: Regex,
    /// The text with which every match begins, if there is such.
    start: Option<Finder<'static>>,
    /// The pattern without its final `.*`, if it has one.
    head_pattern: Option<String>,
    head: OnceLock<Option<Regex>>,
}

impl LinearRegex {
    /// The error is a reason, without the pattern.
    pub fn new(pattern: &str) -> Result<Self, String> {
        let regex = Regex::new(pattern).map_err(|error| {
            let Some(syntax) = error.syntax_error() else { return "it is too large".to_owned() };
            // The lines before the last one show the translated pattern, which nobody wrote.
            let explanation = syntax.to_string();
            let reason = explanation.lines().last().unwrap_or_default();
            reason.trim_start_matches("error: ").to_owned()
        })?;
        let head_pattern = without_rest_of_line(pattern).map(String::from);
        let start = literal_start(pattern).map(|text| Finder::new(&text).into_owned());
        Ok(Self { regex, start, head_pattern, head: OnceLock::new() })
    }

    /// Group 0 is counted.
    pub fn group_count(&self) -> usize {
        self.regex.captures_len()
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.regex.group_info().to_index(PatternID::ZERO, name)
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.head_for(text).unwrap_or(&self.regex).is_match(text)
    }

    pub fn find_from(&self, text: &str, start: usize) -> Option<Range<usize>> {
        self.regex.search(&Input::new(text).range(start..)).map(|found| found.range())
    }

    pub fn groups_from(&self, text: &str, start: usize) -> Option<GroupOffsets> {
        let head = self.head_for(text);
        let regex = head.unwrap_or(&self.regex);
        let mut offsets = vec![None; 2 * self.group_count()];
        let mut search = |start, anchored| {
            regex.search_slots(&Input::new(text).range(start..).anchored(anchored), &mut offsets)
        };
        match &self.start {
            // A search from a known start takes one pass, and any other takes three.
            Some(finder) => {
                let likely = start + finder.find(&text.as_bytes()[start..])?;
                search(likely, Anchored::Yes).or_else(|| search(likely, Anchored::No))?
            }
            None => search(start, Anchored::No)?,
        };
        if head.is_some() {
            offsets[1] = NonMaxUsize::new(text.len());
        }
        Some(offsets)
    }

    /// In a text of one line, a final `.*` always matches all that is left, so it need not be run.
    fn head_for(&self, text: &str) -> Option<&Regex> {
        let pattern = self.head_pattern.as_ref()?;
        // Every line end outside ASCII begins with one of the last two bytes.
        let may_have_line_end = memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some()
            || memchr::memchr2(0xc2, 0xe2, text.as_bytes()).is_some();
        if may_have_line_end {
            return None;
        }
        self.head.get_or_init(|| Regex::new(pattern).ok()).as_ref()
    }
}
