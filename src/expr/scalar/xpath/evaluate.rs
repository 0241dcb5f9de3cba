//! Runs an XPath query on a document.

use super::document::{Document, Kind};
use super::syntax::{Axis, Query, Step};

#[derive(Clone)]
pub enum Value {
    /// Distinct, and in document order.
    Nodes(Vec<usize>),
    Text(String),
    Number(f64),
    Truth(bool),
}

impl Value {
    fn nodes(&self) -> &[usize] {
        if let Self::Nodes(nodes) = self { nodes } else { &[] }
    }

    fn of_nodes(mut nodes: Vec<usize>) -> Self {
        nodes.sort_unstable();
        nodes.dedup();
        Self::Nodes(nodes)
    }

    pub fn own_texts(&self, document: &Document) -> Vec<String> {
        let nodes = self.nodes().iter().map(|&node| &document.nodes[node]);
        nodes
            .filter(|node| matches!(node.kind, Kind::Text | Kind::Attribute))
            .map(|node| node.value.clone())
            .collect()
    }

    pub fn text(&self, document: &Document) -> String {
        match self {
            Self::Nodes(nodes) => {
                nodes.first().map(|&first| document.text(first)).unwrap_or_default()
            }
            Self::Text(text) => text.clone(),
            Self::Number(number) => (number + 0.0).to_string().replace("inf", "Infinity"),
            Self::Truth(truth) => truth.to_string(),
        }
    }

    pub fn number(&self, document: &Document) -> f64 {
        match *self {
            Self::Number(number) => number,
            Self::Truth(truth) => truth.into(),
            _ => self
                .text(document)
                .trim()
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .unwrap_or(f64::NAN),
        }
    }

    pub fn truth(&self) -> bool {
        match self {
            Self::Nodes(nodes) => !nodes.is_empty(),
            Self::Text(text) => !text.is_empty(),
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Truth(truth) => *truth,
        }
    }
}

impl Query {
    pub fn evaluate(&self, document: &Document) -> Value {
        Context { document, node: 0, position: 1, size: 1 }.evaluate(self)
    }
}

/// A node, and its place from 1 among those being tested.
#[derive(Clone, Copy)]
struct Context<'a> {
    document: &'a Document<'a>,
    node: usize,
    position: usize,
    size: usize,
}

impl Context<'_> {
    fn evaluate(self, query: &Query) -> Value {
        match query {
            Query::Text(text) => Value::Text(text.clone()),
            Query::Number(number) => Value::Number(*number),
            Query::Root => Value::Nodes(vec![0]),
            Query::Context => Value::Nodes(vec![self.node]),
            Query::Binary(operator, operands) => {
                self.binary(operator, self.evaluate(&operands[0]), self.evaluate(&operands[1]))
            }
            Query::Call(name, args) => {
                self.call(name, args.iter().map(|arg| self.evaluate(arg)).collect())
            }
            Query::Filter(parts) => {
                Value::Nodes(self.passing(self.evaluate(&parts[0]).nodes(), &parts[1]))
            }
            Query::Path(start, steps) => steps.iter().fold(self.evaluate(start), |from, step| {
                Value::of_nodes(
                    from.nodes().iter().flat_map(|&node| self.step(node, step)).collect(),
                )
            }),
        }
    }

    fn passing(self, nodes: &[usize], predicate: &Query) -> Vec<usize> {
        let passes = |&(position, &node): &(usize, &usize)| match (Self {
            node,
            position,
            size: nodes.len(),
            ..self
        })
        .evaluate(predicate)
        {
            Value::Number(wanted) => wanted == position as f64,
            other => other.truth(),
        };
        (1..).zip(nodes).filter(passes).map(|(_, &node)| node).collect()
    }

    /// The nodes come nearest first, which is how a predicate counts them.
    fn step(self, from: usize, step: &Step) -> Vec<usize> {
        let (document, nodes) = (self.document, &self.document.nodes);
        let lineage =
            std::iter::successors(Some(from), |&node| (node != 0).then(|| nodes[node].parent));
        let siblings = document.children(nodes[from].parent).filter(|_| from != 0);
        let mut found: Vec<_> = match step.axis {
            Axis::Child | Axis::Attribute => document.children(from).collect(),
            Axis::Own => vec![from],
            Axis::Parent => lineage.skip(1).take(1).collect(),
            Axis::Ancestor => lineage.skip(1).collect(),
            Axis::AncestorOrSelf => lineage.collect(),
            Axis::Descendant => document.within(from).collect(),
            Axis::DescendantOrSelf => (from..nodes[from].end).collect(),
            Axis::FollowingSibling => siblings.filter(|&sibling| sibling > from).collect(),
            Axis::PrecedingSibling => siblings
                .filter(|&sibling| sibling < from)
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .collect(),
        };
        let principal = if step.axis == Axis::Attribute { Kind::Attribute } else { Kind::Element };
        found.retain(|&index| match (&step.test[..], &nodes[index]) {
            ("node()", node) => {
                index == from || (node.kind == Kind::Attribute) == (step.axis == Axis::Attribute)
            }
            ("text()", node) => node.kind == Kind::Text,
            (name, node) => node.kind == principal && (name == "*" || name == node.name),
        });
        step.predicates.iter().fold(found, |found, predicate| self.passing(&found, predicate))
    }

    fn binary(self, operator: &str, left: Value, right: Value) -> Value {
        let numbers = |combine: fn(f64, f64) -> f64| {
            Value::Number(combine(left.number(self.document), right.number(self.document)))
        };
        match operator {
            "or" => Value::Truth(left.truth() || right.truth()),
            "and" => Value::Truth(left.truth() && right.truth()),
            "|" => Value::of_nodes([left.nodes(), right.nodes()].concat()),
            "+" => numbers(|a, b| a + b),
            "-" => numbers(|a, b| a - b),
            "*" => numbers(|a, b| a * b),
            "div" => numbers(|a, b| a / b),
            "mod" => numbers(|a, b| a % b),
            _ => {
                // A comparison with nodes holds if it does for any of them.
                let members = |value: &Value, other: &Value| match (value, other) {
                    (Value::Nodes(_), Value::Truth(_)) => vec![Value::Truth(value.truth())],
                    (Value::Nodes(nodes), _) => {
                        nodes.iter().map(|&node| Value::Text(self.document.text(node))).collect()
                    }
                    _ => vec![value.clone()],
                };
                let rights = members(&right, &left);
                Value::Truth(
                    members(&left, &right)
                        .iter()
                        .any(|a| rights.iter().any(|b| self.compare(operator, a, b))),
                )
            }
        }
    }

    fn compare(self, operator: &str, left: &Value, right: &Value) -> bool {
        let (a, b) = (left.number(self.document), right.number(self.document));
        match (operator, left, right) {
            ("!=", ..) => !self.compare("=", left, right),
            ("=", Value::Truth(_), _) | ("=", _, Value::Truth(_)) => left.truth() == right.truth(),
            ("=", Value::Text(left), Value::Text(right)) => left == right,
            _ => {
                operator.contains('<') && a < b
                    || operator.contains('>') && a > b
                    || operator.contains('=') && a == b
            }
        }
    }

    fn call(self, name: &str, mut args: Vec<Value>) -> Value {
        if args.is_empty() {
            args.push(Value::Nodes(vec![self.node]));
        }
        let (text, number) = (
            |arg: usize| args[arg].text(self.document),
            |arg: usize| args[arg].number(self.document),
        );
        let round = |number: f64| (number + 0.5).floor();
        let node_name =
            || args[0].nodes().first().map_or("", |&node| self.document.nodes[node].name);
        match name {
            "true" | "false" => Value::Truth(name == "true"),
            "boolean" | "not" => Value::Truth(args[0].truth() == (name == "boolean")),
            "contains" => Value::Truth(text(0).contains(&text(1))),
            "starts-with" => Value::Truth(text(0).starts_with(&text(1))),
            "position" => Value::Number(self.position as f64),
            "last" => Value::Number(self.size as f64),
            "count" => Value::Number(args[0].nodes().len() as f64),
            "sum" => Value::Number(
                args[0]
                    .nodes()
                    .iter()
                    .fold(0.0, |sum, &node| sum + Value::Nodes(vec![node]).number(self.document)),
            ),
            "floor" => Value::Number(number(0).floor()),
            "ceiling" => Value::Number(number(0).ceil()),
            "round" => Value::Number(round(number(0))),
            "number" => Value::Number(number(0)),
            "string-length" => Value::Number(text(0).chars().count() as f64),
            "normalize-space" => {
                Value::Text(text(0).split_ascii_whitespace().collect::<Vec<_>>().join(" "))
            }
            "name" => Value::Text(node_name().into()),
            "local-name" => Value::Text(node_name().rsplit(':').next().unwrap_or_default().into()),
            "substring-before" => {
                Value::Text(text(0).split_once(&text(1)).unwrap_or_default().0.into())
            }
            "substring-after" => {
                Value::Text(text(0).split_once(&text(1)).unwrap_or_default().1.into())
            }
            "substring" => {
                let kept = round(number(1))..if args.len() > 2 {
                    round(number(1)) + round(number(2))
                } else {
                    f64::INFINITY
                };
                Value::Text(
                    text(0)
                        .chars()
                        .zip(1..)
                        .filter(|(_, at)| kept.contains(&f64::from(*at)))
                        .map(|(kept, _)| kept)
                        .collect(),
                )
            }
            _ => Value::Text((0..args.len()).map(text).collect()),
        }
    }
}
