//! Splits a date pattern into fields and literal text.

use super::layout::FixedLayout;
use crate::base::dialect::values::DatePatterns;

pub struct TimePattern {
    pub(super) items: Vec<PatternItem>,
    pub(super) rules: DatePatterns,
    pub(super) layout: Option<FixedLayout>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PatternItem {
    Literal(char),
    /// A letter, and how many times it is repeated.
    Field(char, usize),
    /// The brackets around a part that a text may leave out.
    OptionalStart,
    OptionalEnd,
}

impl PatternItem {
    /// Whether it is written in digits, and not as a name.
    pub fn is_number(self) -> bool {
        let Self::Field(letter, count) = self else { return false };
        let is_name = "MLQqec".contains(letter) && count > 2;
        !("GEazZXxOV".contains(letter) || is_name)
    }
}

impl TimePattern {
    /// `None` if a letter means nothing or a quote is left open.
    pub fn new(pattern: &str, rules: DatePatterns) -> Option<Self> {
        let has_optional_parts = rules.is_newer();
        let mut items = Vec::new();
        let mut in_quotes = false;
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '\'' if characters.next_if_eq(&'\'').is_none() => in_quotes = !in_quotes,
                quoted if in_quotes => items.push(PatternItem::Literal(quoted)),
                letter if letter.is_ascii_alphabetic() => {
                    let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&letter)).count();
                    items.push(field(letter, count, rules)?);
                }
                '[' if has_optional_parts => items.push(PatternItem::OptionalStart),
                ']' if has_optional_parts => items.push(PatternItem::OptionalEnd),
                '#' | '{' | '}' if has_optional_parts => return None,
                other => items.push(PatternItem::Literal(other)),
            }
        }
        let layout = items.iter().try_fold(FixedLayout::default(), |layout, item| match *item {
            PatternItem::Literal(character) => layout.with_literal(character),
            PatternItem::Field(letter, count) => layout.with_field(letter, count),
            PatternItem::OptionalStart | PatternItem::OptionalEnd => None,
        });
        (!in_quotes).then_some(Self { items, rules, layout })
    }

    pub fn shows_zone(&self) -> bool {
        let is_zone = |item: &PatternItem| {
            matches!(item, PatternItem::Field('z' | 'V' | 'O' | 'Z' | 'X' | 'x', _))
        };
        self.items.iter().any(is_zone)
    }

    /// Whether it writes all the times of one day alike.
    pub fn names_a_day(&self) -> bool {
        self.items.iter().all(|item| match item {
            PatternItem::Field(letter, _) => "GyYMLQqwWDdFEecu".contains(*letter),
            _ => true,
        })
    }
}

/// The field that a run of one letter stands for, if it stands for any.
fn field(letter: char, count: usize, rules: DatePatterns) -> Option<PatternItem> {
    let is_older_letter = "GyYMLwWDdFEuaHkKhmsSzZX".contains(letter);
    let is_valid = match rules {
        DatePatterns::SimpleDateFormat => is_older_letter && (letter != 'X' || count <= 3),
        DatePatterns::DateTimeFormatter => count <= most_repeats(letter),
        DatePatterns::Spark => count <= most_repeats(letter) && !"YwWuecnNA".contains(letter),
        DatePatterns::Blended => is_older_letter,
    };
    // `u` is the day of the week to the older class, and the year to the newer.
    let is_year = letter == 'u'
        && match rules {
            DatePatterns::SimpleDateFormat => false,
            DatePatterns::DateTimeFormatter | DatePatterns::Spark => true,
            DatePatterns::Blended => count > 1,
        };
    is_valid.then_some(PatternItem::Field(if is_year { 'y' } else { letter }, count))
}

/// How often `DateTimeFormatter` lets a letter be repeated.
fn most_repeats(letter: char) -> usize {
    match letter {
        'a' | 'F' | 'W' => 1,
        'd' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' | 'w' | 'V' => 2,
        'D' => 3,
        'z' | 'O' => 4,
        'G' | 'M' | 'L' | 'Q' | 'q' | 'E' | 'e' | 'c' | 'X' | 'x' | 'Z' => 5,
        'S' => 9,
        'y' | 'Y' | 'u' | 'n' | 'N' | 'A' => 19,
        _ => 0,
    }
}
