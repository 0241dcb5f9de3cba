//! Finds the backslashes that a pattern needs but a string's own escapes would swallow. In
//! `s RLIKE '\d'` the string is just `d`, which is hardly what was meant.

use crate::expr::canonical_name;

/// The language of a pattern.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PatternKind {
    Regex,
    /// The replacement of `regexp_replace`.
    Replacement,
    Like,
}

impl PatternKind {
    /// What a built-in function's argument is, counting from 0, if it is a pattern.
    pub fn of_argument(function: &str, index: usize) -> Option<Self> {
        match (canonical_name(function)?, index) {
            (
                "rlike" | "regexp_extract" | "regexp_extract_all" | "regexp_replace" | "split"
                | "str_to_map" | "regexp_count" | "regexp_substr" | "regexp_instr"
                | "regexp_full_match",
                1,
            )
            | ("str_to_map", 2) => Some(Self::Regex),
            ("regexp_replace", 2) => Some(Self::Replacement),
            ("like" | "ilike", 1) => Some(Self::Like),
            _ => None,
        }
    }

    /// The offset of the first `doubtful` backslash whose loss changes the pattern's meaning.
    /// `doubtful` holds offsets into `as_typed`, in ascending order.
    pub fn first_change(self, as_typed: &str, doubtful: &[usize]) -> Option<usize> {
        let mut is_in_brackets = false;
        let mut characters = as_typed.char_indices();
        while let Some((at, character)) = characters.next() {
            match character {
                '[' => is_in_brackets = true,
                ']' => is_in_brackets = false,
                '\\' => {
                    let (_, escaped) = characters.next()?;
                    if doubtful.binary_search(&at).is_ok()
                        && self.is_changed_by_backslash(escaped, is_in_brackets)
                    {
                        return Some(at);
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// Whether `character` means something else in such a pattern when it has a backslash before
    /// it.
    fn is_changed_by_backslash(self, character: char, is_in_brackets: bool) -> bool {
        let special = match self {
            Self::Regex if is_in_brackets => "[]^-&",
            Self::Regex => ".[{()*+?^$|",
            Self::Replacement => "$",
            Self::Like => "",
        };
        character.is_alphanumeric() || special.contains(character)
    }
}
