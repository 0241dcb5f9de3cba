//! Runs an XPath query on a document.

use super::document::{Document, XmlNodeKind};
use super::syntax::{Axis, LocationStep, XPath};

#[derive(Clone)]
pub enum XPathValue {
    /// Distinct, and in document order.
    Nodes(Vec<usize>),
    Text(String),
    Number(f64),
    Boolean(bool),
}

impl XPathValue {
    fn nodes(&self) -> &[usize] {
        if let Self::Nodes(nodes) = self { nodes } else { &[] }
    }

    fn of_nodes(mut nodes: Vec<usize>) -> Self {
        nodes.sort_unstable();
        nodes.dedup();
        Self::Nodes(nodes)
    }

    /// The values of those of its nodes that are text or attributes.
    pub fn own_texts(&self, document: &Document) -> Vec<String> {
        let nodes = self.nodes().iter().map(|&node| &document.nodes[node]);
        nodes
            .filter(|node| matches!(node.kind, XmlNodeKind::Text | XmlNodeKind::Attribute))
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
            Self::Boolean(truth) => truth.to_string(),
        }
    }

    pub fn number(&self, document: &Document) -> f64 {
        match *self {
            Self::Number(number) => number,
            Self::Boolean(truth) => truth.into(),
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
            Self::Boolean(truth) => *truth,
        }
    }
}

impl XPath {
    pub fn evaluate(&self, document: &Document) -> XPathValue {
        XPathContext { document, node: 0, position: 1, size: 1 }.evaluate(self)
    }
}

/// A node, and its place from 1 among those being tested.
#[derive(Clone, Copy)]
struct XPathContext<'a> {
    document: &'a Document<'a>,
    node: usize,
    position: usize,
    size: usize,
}

impl XPathContext<'_> {
    fn evaluate(self, query: &XPath) -> XPathValue {
        match query {
            XPath::Text(text) => XPathValue::Text(text.clone()),
            XPath::Number(number) => XPathValue::Number(*number),
            XPath::Root => XPathValue::Nodes(vec![0]),
            XPath::Context => XPathValue::Nodes(vec![self.node]),
            XPath::Binary(operator, operands) => {
                self.binary(operator, self.evaluate(&operands[0]), self.evaluate(&operands[1]))
            }
            XPath::Call(name, args) => {
                self.call(name, args.iter().map(|arg| self.evaluate(arg)).collect())
            }
            XPath::Filter(parts) => {
                XPathValue::Nodes(self.filter(self.evaluate(&parts[0]).nodes(), &parts[1]))
            }
            XPath::Path(start, steps) => steps.iter().fold(self.evaluate(start), |from, step| {
                XPathValue::of_nodes(
                    from.nodes().iter().flat_map(|&node| self.step(node, step)).collect(),
                )
            }),
        }
    }

    /// The nodes that pass a predicate. One that is a number, as in `a[2]`, picks by position.
    fn filter(self, nodes: &[usize], predicate: &XPath) -> Vec<usize> {
        let mut passed = Vec::new();
        for (position, &node) in (1..).zip(nodes) {
            let context = Self { node, position, size: nodes.len(), ..self };
            let passes = match context.evaluate(predicate) {
                XPathValue::Number(wanted) => wanted == position as f64,
                other => other.truth(),
            };
            if passes {
                passed.push(node);
            }
        }
        passed
    }

    /// The nodes that one step leads to from a node. They come nearest first, which is how a
    /// predicate counts them.
    fn step(self, from: usize, step: &LocationStep) -> Vec<usize> {
        let document = self.document;
        let nodes = &self.document.nodes;
        let self_and_ancestors =
            std::iter::successors(Some(from), |&node| (node != 0).then(|| nodes[node].parent));
        let siblings = document.children(nodes[from].parent).filter(|_| from != 0);
        let mut found: Vec<_> = match step.axis {
            Axis::Child | Axis::Attribute => document.children(from).collect(),
            Axis::Itself => vec![from],
            Axis::Parent => self_and_ancestors.skip(1).take(1).collect(),
            Axis::Ancestor => self_and_ancestors.skip(1).collect(),
            Axis::AncestorOrSelf => self_and_ancestors.collect(),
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
        // The kind of node that a name or `*` selects on this axis.
        let principal = if step.axis == Axis::Attribute {
            XmlNodeKind::Attribute
        } else {
            XmlNodeKind::Element
        };
        found.retain(|&index| match (&step.test[..], &nodes[index]) {
            ("node()", node) => {
                index == from
                    || (node.kind == XmlNodeKind::Attribute) == (step.axis == Axis::Attribute)
            }
            ("text()", node) => node.kind == XmlNodeKind::Text,
            (name, node) => node.kind == principal && (name == "*" || name == node.name),
        });
        step.predicates.iter().fold(found, |found, predicate| self.filter(&found, predicate))
    }

    fn binary(self, operator: &str, left: XPathValue, right: XPathValue) -> XPathValue {
        let numbers = |combine: fn(f64, f64) -> f64| {
            XPathValue::Number(combine(left.number(self.document), right.number(self.document)))
        };
        match operator {
            "or" => XPathValue::Boolean(left.truth() || right.truth()),
            "and" => XPathValue::Boolean(left.truth() && right.truth()),
            "|" => XPathValue::of_nodes([left.nodes(), right.nodes()].concat()),
            "+" => numbers(|a, b| a + b),
            "-" => numbers(|a, b| a - b),
            "*" => numbers(|a, b| a * b),
            "div" => numbers(|a, b| a / b),
            "mod" => numbers(|a, b| a % b),
            _ => {
                // A comparison with nodes holds if it does for any of them.
                let members = |value: &XPathValue, other: &XPathValue| match (value, other) {
                    (XPathValue::Nodes(_), XPathValue::Boolean(_)) => {
                        vec![XPathValue::Boolean(value.truth())]
                    }
                    (XPathValue::Nodes(nodes), _) => nodes
                        .iter()
                        .map(|&node| XPathValue::Text(self.document.text(node)))
                        .collect(),
                    _ => vec![value.clone()],
                };
                let rights = members(&right, &left);
                XPathValue::Boolean(
                    members(&left, &right)
                        .iter()
                        .any(|a| rights.iter().any(|b| self.compare(operator, a, b))),
                )
            }
        }
    }

    fn compare(self, operator: &str, left: &XPathValue, right: &XPathValue) -> bool {
        let a = left.number(self.document);
        let b = right.number(self.document);
        match (operator, left, right) {
            ("!=", ..) => !self.compare("=", left, right),
            ("=", XPathValue::Boolean(_), _) | ("=", _, XPathValue::Boolean(_)) => {
                left.truth() == right.truth()
            }
            ("=", XPathValue::Text(left), XPathValue::Text(right)) => left == right,
            _ => {
                operator.contains('<') && a < b
                    || operator.contains('>') && a > b
                    || operator.contains('=') && a == b
            }
        }
    }

    fn call(self, name: &str, mut args: Vec<XPathValue>) -> XPathValue {
        // An argument that is left out is the context node.
        if args.is_empty() {
            args.push(XPathValue::Nodes(vec![self.node]));
        }
        let text = |arg: usize| args[arg].text(self.document);
        let number = |arg: usize| args[arg].number(self.document);
        let round = |number: f64| (number + 0.5).floor();
        let node_name =
            || args[0].nodes().first().map_or("", |&node| self.document.nodes[node].name);
        match name {
            "true" | "false" => XPathValue::Boolean(name == "true"),
            "boolean" | "not" => XPathValue::Boolean(args[0].truth() == (name == "boolean")),
            "contains" => XPathValue::Boolean(text(0).contains(&text(1))),
            "starts-with" => XPathValue::Boolean(text(0).starts_with(&text(1))),
            "position" => XPathValue::Number(self.position as f64),
            "last" => XPathValue::Number(self.size as f64),
            "count" => XPathValue::Number(args[0].nodes().len() as f64),
            "sum" => {
                XPathValue::Number(args[0].nodes().iter().fold(0.0, |sum, &node| {
                    sum + XPathValue::Nodes(vec![node]).number(self.document)
                }))
            }
            "floor" => XPathValue::Number(number(0).floor()),
            "ceiling" => XPathValue::Number(number(0).ceil()),
            "round" => XPathValue::Number(round(number(0))),
            "number" => XPathValue::Number(number(0)),
            "string-length" => XPathValue::Number(text(0).chars().count() as f64),
            "normalize-space" => {
                XPathValue::Text(text(0).split_ascii_whitespace().collect::<Vec<_>>().join(" "))
            }
            "name" => XPathValue::Text(node_name().into()),
            "local-name" => {
                XPathValue::Text(node_name().rsplit(':').next().unwrap_or_default().into())
            }
            "substring-before" => {
                XPathValue::Text(text(0).split_once(&text(1)).unwrap_or_default().0.into())
            }
            "substring-after" => {
                XPathValue::Text(text(0).split_once(&text(1)).unwrap_or_default().1.into())
            }
            "substring" => {
                let start = round(number(1));
                let end = if args.len() > 2 { start + round(number(2)) } else { f64::INFINITY };
                let whole = text(0);
                let part =
                    whole.chars().zip(1..).filter(|(_, at)| (start..end).contains(&f64::from(*at)));
                XPathValue::Text(part.map(|(character, _)| character).collect())
            }
            // `string` and `concat`.
            _ => XPathValue::Text((0..args.len()).map(text).collect()),
        }
    }
}
