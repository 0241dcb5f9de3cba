//! LIKE. A pattern without `_` is a prefix, a suffix and some strings to find in order between
//! them.

use arrow_buffer::BooleanBuffer;
use memchr::memmem::Finder;

use super::compare::{confirm, equal_to_text};
use super::lanes;
use crate::types::Texts;
use crate::types::parse::character_offset;

pub enum Pattern {
    Exact(Vec<u8>),
    Pieces(Pieces),
    General(Vec<Token>),
}

pub struct Pieces {
    prefix: Vec<u8>,
    middles: Vec<Finder<'static>>,
    suffix: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Byte(u8),
    AnyCharacter,
    AnyString,
}

impl Pattern {
    /// `escape` is the text of an ESCAPE clause: a character that makes a following `%`, `_` or
    /// escape stand for itself. Without the clause a backslash does that, but as in Hive only for
    /// the two wildcards.
    pub fn new(pattern: &str, escape: Option<&str>) -> Self {
        let escapable = |next: char| {
            "%_".contains(next) || escape.is_some_and(|escape| escape.starts_with(next))
        };
        let mut tokens = Vec::new();
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            let escaped = characters
                .next_if(|&next| escape.unwrap_or("\\").starts_with(character) && escapable(next));
            match (escaped, character) {
                (None, '%') => tokens.push(Token::AnyString),
                (None, '_') => tokens.push(Token::AnyCharacter),
                _ => tokens.extend(
                    escaped.unwrap_or(character).encode_utf8(&mut [0; 4]).bytes().map(Token::Byte),
                ),
            }
        }
        let byte = |token: &Token| if let Token::Byte(byte) = token { Some(*byte) } else { None };
        let pieces: Option<Vec<Vec<u8>>> = tokens
            .split(|&token| token == Token::AnyString)
            .map(|piece| piece.iter().map(byte).collect())
            .collect();
        match pieces.as_deref() {
            Some([only]) => Self::Exact(only.clone()),
            Some([prefix, middles @ .., suffix]) => Self::pieces(prefix, middles, suffix),
            _ => Self::General(tokens),
        }
    }

    pub fn pieces(prefix: &[u8], middles: &[Vec<u8>], suffix: &[u8]) -> Self {
        let middles = middles
            .iter()
            .filter(|middle| !middle.is_empty())
            .map(|middle| Finder::new(middle).into_owned());
        Self::Pieces(Pieces {
            prefix: prefix.to_vec(),
            middles: middles.collect(),
            suffix: suffix.to_vec(),
        })
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        match self {
            Self::Exact(exact) => text == exact,
            Self::Pieces(pieces) => pieces.matches(text),
            Self::General(tokens) => matches_tokens(tokens, text),
        }
    }

    pub fn test(&self, texts: &Texts) -> BooleanBuffer {
        match self {
            Self::Exact(exact) => equal_to_text(texts, exact),
            Self::Pieces(pieces) => pieces.test(texts),
            Self::General(tokens) => BooleanBuffer::collect_bool(texts.len(), |row| {
                matches_tokens(tokens, texts.get(row))
            }),
        }
    }
}

impl Pieces {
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
        let find = |rest: &'_ [u8], middle: &Finder| {
            middle.find(rest).map(|start| start + middle.needle().len())
        };
        self.middles
            .iter()
            .try_fold(0, |from, middle| Some(from + find(&text[from..], middle)?))
            .is_some()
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
        let longest = self.middles.iter().max_by_key(|middle| middle.needle().len());
        match longest.zip(shared_span(texts)) {
            Some((finder, span)) => self.search_span(texts, finder, span),
            None => BooleanBuffer::collect_bool(texts.len(), |row| self.matches(texts.get(row))),
        }
    }

    /// The rows that are long enough and agree in the four bytes that a view holds.
    fn may_have_prefix(&self, texts: &Texts) -> BooleanBuffer {
        let known = self.prefix.len().min(4);
        let wanted =
            self.prefix[..known].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let (mask, least) = ((1 << (8 * known)) - 1, self.prefix.len() as u64);
        let halves: &[[u64; 2]] = bytemuck::cast_slice(texts.views());
        lanes::test(halves, move |[head, _]| {
            (head >> 32 & mask == wanted) & (head & 0xffff_ffff >= least)
        })
    }

    /// Searches the buffer itself, which skips many strings in one call, and tests only the strings
    /// that it stops in.
    fn search_span(&self, texts: &Texts, finder: &Finder, span: &[u8]) -> BooleanBuffer {
        let views = texts.views();
        let mut found_end = 0;
        let needle = finder.needle().len();
        BooleanBuffer::collect_bool(views.len(), |row| {
            let view = views[row];
            if !view.is_inline() {
                let start = view.location().1;
                if found_end < start + needle {
                    found_end = finder
                        .find(&span[start..])
                        .map_or(usize::MAX, |found| start + found + needle);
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
    let outside = || texts.views().iter().filter(|view| !view.is_inline());
    let (buffer, start) = outside().next()?.location();
    let (mut end, mut bytes, mut in_order) = (start, 0, true);
    for view in outside() {
        let (index, offset) = view.location();
        in_order &= (index == buffer) & (offset >= end);
        (end, bytes) = (offset + view.len(), bytes + view.len());
    }
    (in_order && end - start <= 2 * bytes).then(|| &texts.buffers()[buffer][..end])
}

/// On a mismatch only the latest `%` takes one more character, so the time is at most text times
/// pattern.
fn matches_tokens(tokens: &[Token], text: &[u8]) -> bool {
    let (mut token, mut offset) = (0, 0);
    let mut retry = None;
    let after_character = |offset: usize| offset + character_offset(&text[offset..], 1);
    loop {
        match (tokens.get(token), text.get(offset)) {
            (None, None) => return true,
            (Some(Token::AnyString), _) if token + 1 == tokens.len() => return true,
            (Some(Token::AnyString), _) => retry = Some((token, offset)),
            (Some(Token::AnyCharacter), Some(_)) => offset = after_character(offset),
            (Some(Token::Byte(wanted)), Some(byte)) if wanted == byte => offset += 1,
            _ => match retry {
                Some((any_string, from)) if from < text.len() => {
                    (token, offset) = (any_string, after_character(from));
                    if let Some(Token::Byte(next)) = tokens.get(token + 1) {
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
