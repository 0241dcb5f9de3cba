//! The paths of `get_json_object`, such as `$.a[0].b`.

use super::text::JsonText;
use crate::base::dialect::values::JsonReading;
use crate::expr::binding::ArgRow;

pub enum PathStep {
    Key(String),
    /// A run of subscripts, with `None` for `[*]`.
    Elements(Vec<Option<usize>>),
}

impl PathStep {
    pub fn as_key(&self) -> Option<&str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

pub fn parse_path(path: &str) -> Option<Vec<PathStep>> {
    let mut rest = path.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        if let Some((key, after)) =
            rest.strip_prefix("['").and_then(|quoted| quoted.split_once("']"))
        {
            steps.push(PathStep::Key(key.into()));
            rest = after;
        } else if let Some((index, after)) =
            rest.strip_prefix('[').and_then(|inside| inside.split_once(']'))
        {
            let index = if index == "*" { None } else { Some(index.parse().ok()?) };
            match steps.last_mut() {
                Some(PathStep::Elements(indexes)) => indexes.push(index),
                _ => steps.push(PathStep::Elements(vec![index])),
            }
            rest = after;
        } else {
            let dotted =
                rest.strip_prefix('.').filter(|key| !key.is_empty() && !key.starts_with('.'))?;
            let (key, after) = dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len()));
            if !key.is_empty() {
                steps.push(PathStep::Key(key.into()));
            }
            rest = after;
        }
    }
    Some(steps)
}

/// A path as Hive reads it. It is split at every dot. A key is what letters, digits and `_-: ` begin
/// a piece, and of the rest only the subscripts count.
pub fn parse_loose_path(path: &str) -> Option<Vec<PathStep>> {
    let rest = path.strip_prefix('$')?;
    if rest.is_empty() {
        return Some(Vec::new());
    }
    let pieces = if rest.starts_with('[') { rest } else { rest.strip_prefix('.')? };
    let is_in_key = |it: char| it.is_ascii_alphanumeric() || "_-: \t\n\r".contains(it);
    let mut steps = Vec::new();
    for (position, piece) in pieces.split('.').enumerate() {
        let key = &piece[..piece.find(|it| !is_in_key(it)).unwrap_or(piece.len())];
        if !key.is_empty() {
            steps.push(PathStep::Key(key.into()));
        } else if position > 0 || !piece.starts_with('[') {
            return None;
        }
        let subscripts: Vec<_> = piece.split('[').skip(1).filter_map(leading_subscript).collect();
        if !subscripts.is_empty() || key.is_empty() {
            steps.push(PathStep::Elements(subscripts));
        }
    }
    Some(steps)
}

/// The `n]` or `*]` that the text begins with.
fn leading_subscript(text: &str) -> Option<Option<usize>> {
    match text.split_once(']')?.0 {
        "*" => Some(None),
        digits if digits.bytes().all(|digit| digit.is_ascii_digit()) => {
            digits.parse().ok().map(Some)
        }
        _ => None,
    }
}

/// Whether Hive takes the document for the path: an array if that starts with a subscript, and an
/// object if it starts with a key.
pub fn suits_root(document: JsonText, path: &[PathStep]) -> bool {
    match path.first() {
        None => document.0.starts_with(['[', '{']),
        Some(PathStep::Key(_)) => document.0.starts_with('{'),
        Some(PathStep::Elements(_)) => document.0.starts_with('['),
    }
}

/// Where a path has led: to one value, or to several that act as an array.
pub enum PathMatch<'a> {
    One(JsonText<'a>),
    Several(Vec<JsonText<'a>>),
}

impl<'a> PathMatch<'a> {
    fn elements(self) -> Vec<JsonText<'a>> {
        match self {
            Self::One(json) => json.children('[').into_iter().flatten().collect(),
            Self::Several(values) => values,
        }
    }

    pub fn write(self, row: ArgRow, reading: JsonReading, out: &mut Vec<u8>) -> Option<()> {
        if let Self::One(json) = self {
            return json.write(row, reading, out);
        }
        // No values at all is NULL, and not an empty array.
        let values = Some(self.elements()).filter(|values| !values.is_empty())?;
        for (index, value) in values.into_iter().enumerate() {
            out.push(if index == 0 { b'[' } else { b',' });
            value.write_nested(reading, 1, out);
        }
        out.push(b']');
        Some(())
    }
}

/// What a path leads to, by Hive's rules. In `[{"a": 1}, {"a": [2, 3]}]`, `$.a` is `[1,2,3]`, and
/// `$[1].a[0]` is `2`.
pub fn follow<'a>(document: JsonText<'a>, path: &[PathStep]) -> Option<PathMatch<'a>> {
    let mut found = PathMatch::One(document);
    for step in path {
        found = match step {
            PathStep::Key(key) => follow_key(found, key)?,
            PathStep::Elements(indexes) => follow_subscripts(found, indexes)?,
        };
    }
    Some(found)
}

fn follow_key<'a>(found: PathMatch<'a>, key: &str) -> Option<PathMatch<'a>> {
    if let PathMatch::One(json) = found
        && !json.0.starts_with('[')
    {
        return json.field(key).map(PathMatch::One);
    }
    // A key applies to each element of an array, and the arrays that it finds are joined.
    let values = found.elements().into_iter().filter_map(|element| element.field(key));
    let flattened =
        |value: JsonText<'a>| value.children('[').map_or(vec![value], Iterator::collect);
    Some(PathMatch::Several(values.filter(|value| value.0 != "null").flat_map(flattened).collect()))
}

/// Each subscript applies to everything that the one before it picked.
fn follow_subscripts<'a>(found: PathMatch<'a>, indexes: &[Option<usize>]) -> Option<PathMatch<'a>> {
    let mut picked = vec![found];
    for index in indexes {
        let first = index.unwrap_or(0);
        let count = if index.is_some() { 1 } else { usize::MAX };
        let pick = |array: PathMatch<'a>| array.elements().into_iter().skip(first).take(count);
        picked = picked.into_iter().flat_map(pick).map(PathMatch::One).collect();
    }
    if picked.len() <= 1 {
        return picked.pop();
    }
    let value = |found| if let PathMatch::One(json) = found { Some(json) } else { None };
    Some(PathMatch::Several(picked.into_iter().filter_map(value).collect()))
}
