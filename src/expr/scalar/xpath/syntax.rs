//! Parses XPath 1.0 by recursive descent. Variables, namespaces and the `following` and `preceding`
//! axes are not supported.

use std::ops::RangeInclusive;

use crate::base::error::{Result, error};

/// Bounds the size of a query's tree, and so the depth of every recursion over it.
const MAX_OPERANDS: usize = 100;

/// The binary operators, loosest first. One that is a prefix of another comes after it.
const OPERATORS: &[&[&str]] = &[
    &["or"],
    &["and"],
    &["=", "!="],
    &["<=", ">=", "<", ">"],
    &["+", "-"],
    &["*", "div", "mod"],
    &["|"],
];

/// Each function's name, and how many arguments it takes.
const FUNCTIONS: &[(&str, RangeInclusive<usize>)] = &[
    ("true", 0..=0),
    ("false", 0..=0),
    ("position", 0..=0),
    ("last", 0..=0),
    ("not", 1..=1),
    ("boolean", 1..=1),
    ("count", 1..=1),
    ("sum", 1..=1),
    ("floor", 1..=1),
    ("ceiling", 1..=1),
    ("round", 1..=1),
    ("number", 0..=1),
    ("string", 0..=1),
    ("string-length", 0..=1),
    ("normalize-space", 0..=1),
    ("name", 0..=1),
    ("local-name", 0..=1),
    ("contains", 2..=2),
    ("starts-with", 2..=2),
    ("substring-before", 2..=2),
    ("substring-after", 2..=2),
    ("substring", 2..=3),
    ("concat", 2..=usize::MAX),
];

pub enum XPath {
    Text(String),
    Number(f64),
    Root,
    Context,
    Binary(&'static str, Box<[XPath; 2]>),
    Call(&'static str, Vec<XPath>),
    /// The nodes of a query that pass a predicate.
    Filter(Box<[XPath; 2]>),
    Path(Box<XPath>, Vec<LocationStep>),
}

pub struct LocationStep {
    pub axis: Axis,
    /// A name, `*`, `text()` or `node()`.
    pub test: String,
    pub predicates: Vec<XPath>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Child,
    Attribute,
    Itself,
    Parent,
    Descendant,
    DescendantOrSelf,
    Ancestor,
    AncestorOrSelf,
    FollowingSibling,
    PrecedingSibling,
}

const AXES: &[(&str, Axis)] = &[
    ("@", Axis::Attribute),
    ("attribute::", Axis::Attribute),
    ("child::", Axis::Child),
    ("self::", Axis::Itself),
    ("parent::", Axis::Parent),
    ("descendant::", Axis::Descendant),
    ("descendant-or-self::", Axis::DescendantOrSelf),
    ("ancestor::", Axis::Ancestor),
    ("ancestor-or-self::", Axis::AncestorOrSelf),
    ("following-sibling::", Axis::FollowingSibling),
    ("preceding-sibling::", Axis::PrecedingSibling),
];

impl XPath {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = XPathParser { rest: text, operands: 0 };
        let query = parser.binary(0).filter(|_| parser.rest.trim().is_empty());
        query.ok_or_else(|| {
            error!(
                Invalid,
                "the XPath '{text}' is malformed, too long or not supported, at '{}'", parser.rest
            )
        })
    }
}

struct XPathParser<'a> {
    rest: &'a str,
    operands: usize,
}

fn any_node(axis: Axis) -> LocationStep {
    LocationStep { axis, test: "node()".into(), predicates: Vec::new() }
}

impl<'a> XPathParser<'a> {
    /// Consumes `token`, if it comes next.
    fn take(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn take_while(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let rest = self.rest.trim_start();
        let length = rest.find(|character| !belongs(character)).unwrap_or(rest.len());
        let (taken, after) = rest.split_at(length);
        self.rest = after;
        taken
    }

    /// An expression whose operators are those of `OPERATORS[level]`, or tighter.
    fn binary(&mut self, level: usize) -> Option<XPath> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut query = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.take(operator)) {
            query = XPath::Binary(operator, [query, self.binary(level + 1)?].into());
        }
        Some(query)
    }

    /// An expression, and then the closing bracket `end`.
    fn enclosed(&mut self, end: &str) -> Option<XPath> {
        let inside = self.binary(0)?;
        self.take(end).then_some(inside)
    }

    fn operand(&mut self) -> Option<XPath> {
        self.operands += 1;
        if self.operands > MAX_OPERANDS {
            return None;
        }
        self.rest = self.rest.trim_start();
        if self.take("-") {
            return Some(XPath::Binary("-", [XPath::Number(0.0), self.operand()?].into()));
        }
        if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.take(quote)) {
            let (text, after) = self.rest.split_once(quote)?;
            self.rest = after;
            return Some(XPath::Text(text.into()));
        }
        if self.rest.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit()) {
            return self
                .take_while(|character| character.is_ascii_digit() || character == '.')
                .parse()
                .ok()
                .map(XPath::Number);
        }
        let called = FUNCTIONS.iter().find(|(name, _)| {
            self.rest.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with('('))
        });
        let mut start = match called {
            Some((name, counts)) if self.take(name) && self.take("(") => {
                let mut args = Vec::new();
                while !self.take(")") {
                    if !args.is_empty() && !self.take(",") {
                        return None;
                    }
                    args.push(self.binary(0)?);
                }
                counts.contains(&args.len()).then_some(XPath::Call(name, args))?
            }
            _ if self.take("(") => self.enclosed(")")?,
            _ if self.rest.trim_end() == "/" => return self.take("/").then_some(XPath::Root),
            _ if self.rest.starts_with('/') => XPath::Root,
            _ => {
                let first = self.step()?;
                return self.path(XPath::Context, vec![first]);
            }
        };
        while self.take("[") {
            start = XPath::Filter([start, self.enclosed("]")?].into());
        }
        self.path(start, Vec::new())
    }

    fn path(&mut self, start: XPath, mut steps: Vec<LocationStep>) -> Option<XPath> {
        while self.take("/") {
            // `//` is short for `/descendant-or-self::node()/`.
            if self.take("/") {
                steps.push(any_node(Axis::DescendantOrSelf));
            }
            steps.push(self.step()?);
        }
        Some(if steps.is_empty() { start } else { XPath::Path(start.into(), steps) })
    }

    fn step(&mut self) -> Option<LocationStep> {
        if let Some((_, axis)) = [("..", Axis::Parent), (".", Axis::Itself)]
            .into_iter()
            .find(|(dots, _)| self.take(dots))
        {
            return Some(any_node(axis));
        }
        let axis =
            AXES.iter().find(|(name, _)| self.take(name)).map_or(Axis::Child, |(_, axis)| *axis);
        let special = ["*", "text()", "node()"].into_iter().find(|test| self.take(test));
        let test = special.unwrap_or_else(|| {
            self.take_while(|character| character.is_alphanumeric() || "_-.:".contains(character))
        });
        let mut predicates = Vec::new();
        while self.take("[") {
            predicates.push(self.enclosed("]")?);
        }
        (!test.is_empty() && !test.contains("::")).then(|| LocationStep {
            axis,
            test: test.into(),
            predicates,
        })
    }
}
