//! `get_json_object` and `json_field`, and how several calls on one document share a parse.

use std::ops::Range;

use super::path::{PathMatch, PathStep, follow, parse_loose_path, parse_path, suits_root};
use super::scan::KeyTree;
use super::text::JsonText;
use crate::base::dialect::values::JsonReading;
use crate::base::dialect::{Dialect, OnLoss};
use crate::base::error::Result;
use crate::expr::binding::Parameter::Text;
use crate::expr::binding::{ArgRow, PreparedArg, ScalarCall};
use crate::expr::scalar::collection::subscript;
use crate::expr::{Expr, Op};
use crate::types::DataType;

/// The most paths that share one parse.
pub const MAX_SHARED_PATHS: usize = 16;

/// What a call asks of a document.
enum Selector {
    /// `None` if the path is not valid.
    Path(Option<Vec<PathStep>>),
    /// Unlike a path, it does not look into the elements of an array.
    Field(String),
}

impl Selector {
    fn new(function: &str, text: &str, reading: JsonReading) -> Self {
        match (function, reading) {
            ("json_field", _) => Self::Field(text.into()),
            (_, JsonReading::AsWritten | JsonReading::RebuiltByAnyKey) => {
                Self::Path(parse_path(text))
            }
            (_, JsonReading::Rebuilt) => Self::Path(parse_loose_path(text)),
        }
    }

    /// The keys that it follows, if it does nothing else.
    fn keys(&self) -> Option<Vec<&str>> {
        match self {
            Self::Path(steps) => steps.as_ref()?.iter().map(PathStep::as_key).collect(),
            Self::Field(key) => Some(vec![key]),
        }
    }

    fn follow<'a>(&self, document: JsonText<'a>, reading: JsonReading) -> Option<PathMatch<'a>> {
        match self {
            Self::Path(steps) => {
                let is_usable = |steps: &&Vec<_>| {
                    reading != JsonReading::Rebuilt || suits_root(document, steps)
                };
                follow(document, steps.as_ref().filter(is_usable)?)
            }
            Self::Field(key) => document.field(key).map(PathMatch::One),
        }
    }
}

/// Finds the values of some selectors in one document after another.
struct Extractor {
    selectors: Vec<Selector>,
    /// Set if every selector only follows keys.
    tree: Option<KeyTree>,
    reading: JsonReading,
}

impl Extractor {
    fn new(selectors: Vec<Selector>, reading: JsonReading) -> Self {
        let add = |mut tree: KeyTree, (number, selector): (usize, &Selector)| {
            tree.add(number, &selector.keys()?);
            Some(tree)
        };
        let tree = selectors.iter().enumerate().try_fold(KeyTree::default(), add);
        Self { selectors, tree, reading }
    }

    /// Gives `each` what every selector finds in the first argument, in order.
    #[inline]
    fn extract(
        &self,
        row: ArgRow,
        found: &mut [Range<usize>],
        mut each: impl FnMut(Option<PathMatch>),
    ) {
        let text = row.bytes(0);
        if self.tree.as_ref().is_some_and(|tree| tree.find_in(text, found).is_some()) {
            for range in found {
                let value = str::from_utf8(&text[range.clone()]).ok().filter(|it| !it.is_empty());
                each(value.map(|value| PathMatch::One(JsonText(value))));
            }
            return;
        }
        let mut repaired = String::new();
        let document = JsonText::lenient(row.text(0), self.reading, &mut repaired);
        for selector in &self.selectors {
            each(document.and_then(|document| selector.follow(document, self.reading)));
        }
    }
}

pub fn get_json_object(call: ScalarCall) -> Result<Expr> {
    extract_one(call, "get_json_object")
}

pub fn json_field(call: ScalarCall) -> Result<Expr> {
    extract_one(call, "json_field")
}

fn extract_one(call: ScalarCall, function: &'static str) -> Result<Expr> {
    let mut call = lossy_if_emulating(call.takes(&[Text; 2])?);
    let reading = call.rules().json_reading;
    let prepare =
        move |text: &str| Ok(Extractor::new(vec![Selector::new(function, text, reading)], reading));
    let extractor = PreparedArg::new(&mut call, 1, prepare)?;
    call.strings(move |row, out| {
        extractor.with(row, |extractor| {
            let mut written = None;
            extractor.extract(row, &mut [Range::default()], |value| {
                written = value.and_then(|value| value.write(row, reading, out));
            });
            written
        })
    })
}

/// Marks a call that gives a JSON value as text. It can lose digits only when it imitates Hive,
/// which reads a fraction as a double.
fn lossy_if_emulating(call: ScalarCall) -> ScalarCall {
    if call.dialect.on_loss == OnLoss::Count { call.lossy() } else { call }
}

impl Expr {
    /// The document, if this picks a value out of one by a constant path.
    pub fn json_document(&self) -> Option<&Expr> {
        let (Op::Call(function), [document, path]) = (&self.op, &self.args[..]) else {
            return None;
        };
        let extracts = matches!(function.builtin_name(), Some("get_json_object" | "json_field"));
        (extracts && path.as_literal()?.as_str().is_some() && !document.is_volatile())
            .then_some(document)
    }

    /// An expression in place of each of `calls`, which have one function and one
    /// [document](Self::json_document). They all read one array, of the JSON that each path leads to.
    pub fn sharing_json_parse(calls: &[&Expr]) -> Result<Vec<Expr>> {
        let Op::Call(function) = &calls[0].op else { unreachable!("it picks a value out of JSON") };
        let default = Dialect::default();
        let dialect = Dialect {
            values: function.traits.rules.unwrap_or(default.values),
            on_loss: function.traits.on_loss.unwrap_or(default.on_loss),
            ..default
        };
        let paths = calls.iter().map(|call| call.args[1].clone());
        let args = [calls[0].args[0].clone()].into_iter().chain(paths).collect();
        let name = format!("{}s", function.name);
        let all = extract_all(ScalarCall::operator(&name, args, dialect), &function.name)?;

        let pick = |number: usize| {
            let json =
                subscript(all.clone(), Expr::literal(number as i64, DataType::Int), dialect)?;
            let mut call =
                lossy_if_emulating(ScalarCall::operator("json_value", vec![json], dialect));
            let reading = call.rules().json_reading;
            call.strings(move |row, out| {
                // The usual values need no decoding.
                let plain = match row.bytes(0) {
                    [b'"', inside @ .., b'"'] if inside.iter().all(|&byte| byte != b'\\') => inside,
                    digits if digits.iter().all(u8::is_ascii_digit) => digits,
                    _ => return JsonText(row.text(0)).write(row, reading, out),
                };
                out.extend_from_slice(plain);
                Some(())
            })
        };
        (0..calls.len()).map(pick).collect()
    }
}

/// An array with the JSON that each of the arguments after the first leads to, or else `null`.
fn extract_all(mut call: ScalarCall, function: &str) -> Result<Expr> {
    let reading = call.rules().json_reading;
    let paths = call.args[1..].iter().filter_map(|path| path.as_literal()?.as_str());
    let extractor =
        Extractor::new(paths.map(|path| Selector::new(function, path, reading)).collect(), reading);
    call.string_arrays(move |row, items| {
        let mut found: [Range<usize>; MAX_SHARED_PATHS] = Default::default();
        extractor.extract(row, &mut found[..extractor.selectors.len()], |value| match value {
            Some(PathMatch::One(json)) => items.push(json.0.as_bytes()),
            several => items.push_with(|out| {
                if several.and_then(|several| several.write(row, reading, out)).is_none() {
                    out.extend_from_slice(b"null");
                }
            }),
        });
        Some(())
    })
}
