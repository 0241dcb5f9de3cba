//! An XML document as a flat list of nodes, in document order.
//!
//! Only the predefined and numeric entities are expanded, so a document can neither grow nor name a file.

use std::ops::Range;

use crate::error::{Result, error};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Root,
    Element,
    Attribute,
    Text,
}

pub struct Node<'a> {
    pub kind: Kind,
    pub name: &'a str,
    /// Of an attribute or a text node.
    pub value: String,
    pub parent: usize,
    /// The nodes from this one up to `end` are within it.
    pub end: usize,
}

pub struct Document<'a> {
    /// The root is first.
    pub nodes: Vec<Node<'a>>,
    /// While parsing, the element that has not been closed yet.
    open: usize,
}

impl<'a> Document<'a> {
    pub fn parse(xml: &'a str) -> Result<Self> {
        let mut document = Self { nodes: Vec::new(), open: 0 };
        document.add(Kind::Root, "", String::new());
        let mut rest = xml;
        while let Some(after) = Some(rest).filter(|rest| !rest.is_empty()).and_then(|rest| document.take_markup(rest)) {
            rest = after;
        }
        document.nodes[0].end = document.nodes.len();
        if !rest.is_empty() || document.open != 0 || document.children(0).count() != 1 {
            return Err(error!(Data, "malformed XML, at byte {}", xml.len() - rest.len()));
        }
        Ok(document)
    }

    pub fn within(&self, node: usize) -> Range<usize> {
        node + 1..self.nodes[node].end
    }

    /// Attributes count as children here.
    pub fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        let inside = move |child: usize| Some(child).filter(|&child| child < self.nodes[node].end);
        std::iter::successors(inside(node + 1), move |&child| inside(self.nodes[child].end))
    }

    /// An attribute's value, or all the text within any other node.
    pub fn text(&self, node: usize) -> String {
        let texts = self.nodes[self.within(node)].iter().filter(|inner| inner.kind == Kind::Text);
        texts.fold(self.nodes[node].value.clone(), |text, inner| text + &inner.value)
    }

    fn add(&mut self, kind: Kind, name: &'a str, value: String) {
        self.nodes.push(Node { kind, name, value, parent: self.open, end: self.nodes.len() + 1 });
    }

    fn add_text(&mut self, text: &str) -> Option<()> {
        match self.nodes.last_mut() {
            _ if self.open == 0 => return text.trim().is_empty().then_some(()),
            Some(last) if last.kind == Kind::Text && last.parent == self.open => last.value += text,
            _ => self.add(Kind::Text, "", text.into()),
        }
        Some(())
    }

    fn close(&mut self) {
        self.nodes[self.open].end = self.nodes.len();
        self.open = self.nodes[self.open].parent;
    }

    /// Takes one tag, comment or run of text, and gives what follows it.
    fn take_markup(&mut self, xml: &'a str) -> Option<&'a str> {
        if let Some(section) = xml.strip_prefix("<![CDATA[") {
            let (text, rest) = section.split_once("]]>")?;
            return self.add_text(text).map(|()| rest);
        }
        if let Some((_, end)) =
            [("<!--", "-->"), ("<?", "?>"), ("<!", ">")].iter().find(|(start, _)| xml.starts_with(start))
        {
            return Some(xml.split_once(end)?.1);
        }
        if let Some(tag) = xml.strip_prefix("</") {
            let (name, rest) = tag.split_once('>').filter(|_| self.open != 0)?;
            return (name.trim_end() == self.nodes[self.open].name).then(|| self.close()).map(|()| rest);
        }
        let Some(tag) = xml.strip_prefix('<') else {
            let (text, rest) = xml.split_at(xml.find('<').unwrap_or(xml.len()));
            return self.add_text(&unescape(text)?).map(|()| rest);
        };
        let (name, mut rest) = tag.split_at(tag.find([' ', '\t', '\n', '\r', '/', '>']).filter(|&length| length > 0)?);
        self.add(Kind::Element, name, String::new());
        self.open = self.nodes.len() - 1;
        loop {
            rest = rest.trim_start();
            if let Some(after) = rest.strip_prefix("/>").inspect(|_| self.close()).or(rest.strip_prefix('>')) {
                return Some(after);
            }
            let (name, quoted) = rest.split_once('=')?;
            let quote = quoted.trim_start().chars().next().filter(|quote| ['"', '\''].contains(quote))?;
            let value;
            (value, rest) = quoted.trim_start()[1..].split_once(quote)?;
            self.add(Kind::Attribute, name.trim_end(), unescape(value)?);
        }
    }
}

fn unescape(text: &str) -> Option<String> {
    let mut pieces = text.split('&');
    let mut plain = String::from(pieces.next()?);
    for piece in pieces {
        let (entity, after) = piece.split_once(';')?;
        plain.push(match entity {
            "lt" => '<',
            "gt" => '>',
            "amp" => '&',
            "quot" => '"',
            "apos" => '\'',
            _ => match entity.strip_prefix("#x") {
                Some(digits) => char::from_u32(u32::from_str_radix(digits, 16).ok()?)?,
                None => char::from_u32(entity.strip_prefix('#')?.parse().ok()?)?,
            },
        });
        plain += after;
    }
    Some(plain)
}
