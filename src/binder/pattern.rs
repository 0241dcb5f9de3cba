//! Refuses a pattern whose backslashes the string's own escapes would swallow, as in `s RLIKE '\d'`.

use super::Binder;
use crate::base::dialect::OnAmbiguity;
use crate::base::error::{Result, error};
use crate::expr::{Expr, canonical_name, or_emulate};
use crate::sql::{Escaped, Expression, quote_string};
use crate::types::DataType;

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
                | "str_to_map",
                1,
            )
            | ("str_to_map", 2) => Some(Self::Regex),
            ("regexp_replace", 2) => Some(Self::Replacement),
            ("like" | "ilike", 1) => Some(Self::Like),
            _ => None,
        }
    }

    /// Where the first of the `doubtful` backslashes is that would change the pattern's meaning.
    fn first_change(self, as_typed: &str, doubtful: &[usize]) -> Option<usize> {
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

    /// Whether `character` means something else in such a pattern when it has a backslash before it.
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

impl Binder<'_> {
    /// Binds an argument, any string within which is part of a pattern if `kind` says so.
    pub(super) fn pattern(
        &mut self,
        argument: &Expression,
        kind: Option<PatternKind>,
    ) -> Result<Expr> {
        let outer = self.pattern_kind;
        self.pattern_kind = kind.or(outer);
        let bound = self.expression(argument);
        self.pattern_kind = outer;
        bound
    }

    pub(super) fn escaped_string(&self, string: &Escaped) -> Result<Expr> {
        let Escaped { value, as_typed, doubtful } = string;
        let kind = self.pattern_kind.filter(|_| self.dialect.on_ambiguity == OnAmbiguity::Refuse);
        let Some((kind, at)) =
            kind.and_then(|kind| Some((kind, kind.first_change(as_typed, doubtful)?)))
        else {
            return Ok(Expr::literal(value.as_str(), DataType::String));
        };
        let escape: String = as_typed[at..].chars().take(2).collect();
        let kept = match kind {
            PatternKind::Replacement if escape != "\\$" => {
                format!("for a group write ${}", &escape[1..])
            }
            PatternKind::Like => format!("to match a backslash write r'\\{escape}'"),
            _ if as_typed.contains('\'') => format!("to keep it write {}", quote_string(as_typed)),
            _ => format!("to keep it write r'{as_typed}' or {}", quote_string(as_typed)),
        };
        let error = error!(
            Invalid,
            "the backslash of {escape} belongs to the string, so the pattern never sees it"
        );
        Err(or_emulate(
            error.with_hint(format!("{kept}, and to do without it write {}", quote_string(value))),
        ))
    }
}
