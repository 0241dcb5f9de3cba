//! LIKE. A pattern is compiled to the simplest of three forms:
//!
//! ```text
//! 'abc'          Exact      an equality
//! 'ab%cd%ef'     Literals   the prefix 'ab', the suffix 'ef', and 'cd' somewhere between them
//! 'a_c%'         General    tokens, matched with backtracking; any pattern that has a `_`
//! ```

use arrow_buffer::BooleanBuffer;
use memchr::memmem::Finder;

use super::compare::{confirm, equal_to_text};
use super::lanes;
use crate::types::Texts;
use crate::types::parse::character_offset;

pub enum Pattern {
    Exact(Vec<u8>),
    Literals(Literals),
    General(Vec<LikeToken>),
}

/// The text around and between the `%`s of a pattern that has no `_`.
pub struct Literals {
    prefix: Vec<u8>,
    middles: Vec<Finder<'static>>,
    suffix: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LikeToken {
    Byte(u8),
    AnyCharacter,
    AnyString,
}

impl Pattern {
    /// `escape` is the text of an ESCAPE clause: a character that makes a following `%`, `_` or
    /// escape stand for itself. Without the clause a backslash does that, but as in Hive only for
    /// the two wildcards.
    pub fn new(pattern: &str, escape: Option<&str>) -> Self {
        let tokens = tokenize(pattern, escape);
        // Splitting at each `%` gives plain strings, unless there is a `_`.
        let byte =
            |token: &LikeToken| if let LikeToken::Byte(byte) = token { Some(*byte) } else { None };
        let pieces: Option<Vec<Vec<u8>>> = tokens
            .split(|&token| token == LikeToken::AnyString)
            .map(|piece| piece.iter().map(byte).collect())
            .collect();
        match pieces.as_deref() {
            Some([only]) => Self::Exact(only.clone()),
            Some([prefix, middles @ .., suffix]) => Self::pieces(prefix, middles, suffix),
            _ => Self::General(tokens),
        }
    }

    /// The pattern `prefix%middle%...%suffix`.
    pub fn pieces(prefix: &[u8], middles: &[Vec<u8>], suffix: &[u8]) -> Self {
        let middles = middles
            .iter()
            .filter(|middle| !middle.is_empty())
            .map(|middle| Finder::new(middle).into_owned());
        Self::Literals(Literals {
            prefix: prefix.to_vec(),
            middles: middles.collect(),
            suffix: suffix.to_vec(),
        })
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        match self {
            Self::Exact(exact) => text == exact,
            Self::Literals(literals) => literals.matches(text),
            Self::General(tokens) => matches_tokens(tokens, text),
        }
    }

    pub fn test(&self, texts: &Texts) -> BooleanBuffer {
        match self {
            Self::Exact(exact) => equal_to_text(texts, exact),
            Self::Literals(literals) => literals.test(texts),
            Self::General(tokens) => BooleanBuffer::collect_bool(texts.len(), |row| {
                matches_tokens(tokens, texts.get(row))
            }),
        }
    }
}

fn tokenize(pattern: &str, escape: Option<&str>) -> Vec<LikeToken> {
    let is_escapable =
        |next: char| "%_".contains(next) || escape.is_some_and(|escape| escape.starts_with(next));
    let mut tokens = Vec::new();
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        let is_escape = escape.unwrap_or("\\").starts_with(character);
        let escaped = characters.next_if(|&next| is_escape && is_escapable(next));
        match (escaped, character) {
            (None, '%') => tokens.push(LikeToken::AnyString),
            (None, '_') => tokens.push(LikeToken::AnyCharacter),
            _ => {
                let literal = escaped.unwrap_or(character);
                tokens.extend(literal.encode_utf8(&mut [0; 4]).bytes().map(LikeToken::Byte));
            }
        }
    }
    tokens
}

impl Literals {
    #[inline]
    fn matches(&self, mut text: &[u8]) -> bool {
        if !self.prefix.is_empty() || !self.suffix.is_empty() {
            let Some(between) = text
                .strip_prefix(&self.prefix[..])
                .and_then(|rest| rest.strip_suffix(&self.suffix[..]))
            else {
                return false;
            };
            text = between;
        }
        // The earliest match of each middle leaves the most room for the later ones.
        let mut from = 0;
        for middle in &self.middles {
            let Some(start) = middle.find(&text[from..]) else { return false };
            from += start + middle.needle().len();
        }
        true
    }

    fn test(&self, texts: &Texts) -> BooleanBuffer {
        if !self.prefix.is_empty() {
            let candidates = self.may_have_prefix(texts);
            let is_settled =
                self.prefix.len() <= 4 && self.middles.is_empty() && self.suffix.is_empty();
            return if is_settled {
                candidates
            } else {
                confirm(&candidates, |row| self.matches(texts.get(row)))
            };
        }
        // The longest middle is likely to be the rarest.
        let longest = self.middles.iter().max_by_key(|middle| middle.needle().len());
        match longest.zip(shared_span(texts)) {
            Some((finder, span)) => self.search_span(texts, finder, span),
            None => BooleanBuffer::collect_bool(texts.len(), |row| self.matches(texts.get(row))),
        }
    }

    /// The rows that are long enough and agree in the four bytes that a view holds.
    fn may_have_prefix(&self, texts: &Texts) -> BooleanBuffer {
        let bytes_in_view = self.prefix.len().min(4);
        let wanted = self.prefix[..bytes_in_view]
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte));
        let mask = (1 << (8 * bytes_in_view)) - 1;
        let min_length = self.prefix.len() as u64;
        let halves: &[[u64; 2]] = bytemuck::cast_slice(texts.views());
        // The head of a view has the length in its low half, and the first four bytes in its high
        // half.
        lanes::test(halves, move |[head, _]| {
            (head >> 32 & mask == wanted) & (head & 0xffff_ffff >= min_length)
        })
    }

    /// Searches the buffer itself, which skips many strings in one call, and tests only the strings
    /// that it stops in.
    fn search_span(&self, texts: &Texts, finder: &Finder, span: &[u8]) -> BooleanBuffer {
        let views = texts.views();
        // Where the next occurrence ends in the buffer. A string that ends before that has none.
        let mut found_end = 0;
        let needle_length = finder.needle().len();
        BooleanBuffer::collect_bool(views.len(), |row| {
            let view = views[row];
            if !view.is_inline() {
                let start = view.location().1;
                // That occurrence starts before this string, so find the next one.
                if found_end < start + needle_length {
                    found_end = finder
                        .find(&span[start..])
                        .map_or(usize::MAX, |found| start + found + needle_length);
                }
                if found_end > start + view.len() {
                    return false;
                }
            }
            self.matches(texts.get(row))
        })
    }
}

/// The buffer up to the end of the last string, if the strings that are not inline lie close and in
/// order in one.
fn shared_span(texts: &Texts) -> Option<&[u8]> {
    let long_views = || texts.views().iter().filter(|view| !view.is_inline());
    let (buffer, start) = long_views().next()?.location();
    let mut end = start;
    let mut bytes = 0;
    let mut in_order = true;
    for view in long_views() {
        let (index, offset) = view.location();
        in_order &= (index == buffer) & (offset >= end);
        end = offset + view.len();
        bytes += view.len();
    }
    (in_order && end - start <= 2 * bytes).then(|| &texts.buffers()[buffer][..end])
}

/// Matches with backtracking. On a mismatch only the latest `%` takes one more character, so the
/// time is at most the text's length times the pattern's.
fn matches_tokens(tokens: &[LikeToken], text: &[u8]) -> bool {
    let mut token = 0;
    let mut offset = 0;
    // The latest `%`, and the offset at which the text after it was last tried.
    let mut retry = None;
    let after_character = |offset: usize| offset + character_offset(&text[offset..], 1);
    loop {
        match (tokens.get(token), text.get(offset)) {
            (None, None) => return true,
            (Some(LikeToken::AnyString), _) if token + 1 == tokens.len() => return true,
            (Some(LikeToken::AnyString), _) => retry = Some((token, offset)),
            (Some(LikeToken::AnyCharacter), Some(_)) => offset = after_character(offset),
            (Some(LikeToken::Byte(wanted)), Some(byte)) if wanted == byte => offset += 1,
            _ => match retry {
                Some((any_string, from)) if from < text.len() => {
                    token = any_string;
                    offset = after_character(from);
                    // Skip ahead to the next place where the following byte matches.
                    if let Some(LikeToken::Byte(next)) = tokens.get(token + 1) {
                        let Some(skipped) = memchr::memchr(*next, &text[offset..]) else {
                            return false;
                        };
                        offset += skipped;
                    }
                    retry = Some((token, offset));
                }
                _ => return false,
            },
        }
        token += 1;
    }
}
