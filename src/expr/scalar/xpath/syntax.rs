//! Parses XPath 1.0, but for variables, namespaces and the `following` and `preceding` axes.

use std::ops::RangeInclusive;

use crate::base::error::{Result, error};

/// Bounds the size of a query's tree, and so the depth of every recursion over it.
const MAX_OPERANDS: usize = 100;

/// The binary operators, loosest first. One that starts another comes after it.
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

pub enum Query {
    Text(String),
    Number(f64),
    Root,
    Context,
    Binary(&'static str, Box<[Query; 2]>),
    Call(&'static str, Vec<Query>),
    /// The nodes of a query that pass a predicate.
    Filter(Box<[Query; 2]>),
    Path(Box<Query>, Vec<Step>),
}

pub struct Step {
    pub axis: Axis,
    /// A name, `*`, `text()` or `node()`.
    pub test: String,
    pub predicates: Vec<Query>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Child,
    Attribute,
    Own,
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
    ("self::", Axis::Own),
    ("parent::", Axis::Parent),
    ("descendant::", Axis::Descendant),
    ("descendant-or-self::", Axis::DescendantOrSelf),
    ("ancestor::", Axis::Ancestor),
    ("ancestor-or-self::", Axis::AncestorOrSelf),
    ("following-sibling::", Axis::FollowingSibling),
    ("preceding-sibling::", Axis::PrecedingSibling),
];

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text, operands: 0 };
        let query = parser.binary(0).filter(|_| parser.rest.trim().is_empty());
        query.ok_or_else(|| {
            error!(
                Invalid,
                "the XPath '{text}' is malformed, too long or not supported, at '{}'", parser.rest
            )
        })
    }
}

struct Parser<'a> {
    rest: &'a str,
    operands: usize,
}

fn any_node(axis: Axis) -> Step {
    Step { axis, test: "node()".into(), predicates: Vec::new() }
}

impl<'a> Parser<'a> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let rest = self.rest.trim_start();
        let taken;
        (taken, self.rest) =
            rest.split_at(rest.find(|character| !belongs(character)).unwrap_or(rest.len()));
        taken
    }

    fn binary(&mut self, level: usize) -> Option<Query> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut query = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.take(operator)) {
            query = Query::Binary(operator, [query, self.binary(level + 1)?].into());
        }
        Some(query)
    }

    fn enclosed(&mut self, end: &str) -> Option<Query> {
        self.binary(0).filter(|_| self.take(end))
    }

    fn operand(&mut self) -> Option<Query> {
        self.operands = Some(self.operands + 1).filter(|&operands| operands <= MAX_OPERANDS)?;
        self.rest = self.rest.trim_start();
        if self.take("-") {
            return Some(Query::Binary("-", [Query::Number(0.0), self.operand()?].into()));
        }
        if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.take(quote)) {
            let text;
            (text, self.rest) = self.rest.split_once(quote)?;
            return Some(Query::Text(text.into()));
        }
        if self.rest.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit()) {
            return self
                .take_while(|character| character.is_ascii_digit() || character == '.')
                .parse()
                .ok()
                .map(Query::Number);
        }
        let called = FUNCTIONS.iter().find(|(name, _)| {
            self.rest.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with('('))
        });
        let mut start = match called {
            Some((name, counts)) if self.take(name) && self.take("(") => {
                let mut args = Vec::new();
                while !self.take(")") {
                    args.push((args.is_empty() || self.take(",")).then(|| self.binary(0))??);
                }
                counts.contains(&args.len()).then_some(Query::Call(name, args))?
            }
            _ if self.take("(") => self.enclosed(")")?,
            _ if self.rest.trim_end() == "/" => return self.take("/").then_some(Query::Root),
            _ if self.rest.starts_with('/') => Query::Root,
            _ => {
                let first = self.step()?;
                return self.path(Query::Context, vec![first]);
            }
        };
        while self.take("[") {
            start = Query::Filter([start, self.enclosed("]")?].into());
        }
        self.path(start, Vec::new())
    }

    fn path(&mut self, start: Query, mut steps: Vec<Step>) -> Option<Query> {
        while self.take("/") {
            steps.extend(self.take("/").then(|| any_node(Axis::DescendantOrSelf)));
            steps.push(self.step()?);
        }
        Some(if steps.is_empty() { start } else { Query::Path(start.into(), steps) })
    }

    fn step(&mut self) -> Option<Step> {
        if let Some((_, axis)) =
            [("..", Axis::Parent), (".", Axis::Own)].into_iter().find(|(dots, _)| self.take(dots))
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
        (!test.is_empty() && !test.contains("::")).then(|| Step {
            axis,
            test: test.into(),
            predicates,
        })
    }
}
