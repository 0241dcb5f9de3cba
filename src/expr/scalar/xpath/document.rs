//! An XML document as a flat list of nodes, in document order.
//!
//! Only the predefined and numeric entities are expanded, so a document can neither grow nor name a
//! file. Nothing here recurses, so a document may be of any depth.

use std::ops::Range;

use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::attributes::Attributes;
use quick_xml::events::{BytesRef, BytesStart, Event};

use crate::base::error::{Result, error};

#[derive(Clone, Copy, PartialEq)]
pub enum XmlNodeKind {
    Root,
    Element,
    Attribute,
    Text,
}

pub struct XmlNode<'a> {
    pub kind: XmlNodeKind,
    pub name: &'a str,
    /// Of an attribute or a text node.
    pub value: String,
    pub parent: usize,
    /// The nodes from this one up to `end` are within it.
    pub end: usize,
}

pub struct Document<'a> {
    /// The root is first.
    pub nodes: Vec<XmlNode<'a>>,
    /// While parsing, the element that has not been closed yet.
    open: usize,
}

impl<'a> Document<'a> {
    pub fn parse(xml: &'a str) -> Result<Self> {
        let mut document = Self { nodes: Vec::new(), open: 0 };
        document.add(XmlNodeKind::Root, "", String::new());
        let malformed = |position: u64| error!(Data, "malformed XML, at byte {position}");

        let mut reader = Reader::from_str(xml);
        loop {
            let position = reader.buffer_position();
            match reader.read_event().map_err(|_| malformed(position))? {
                Event::Eof => break,
                event => document.add_event(xml, event).ok_or_else(|| malformed(position))?,
            }
        }

        // The reader matches each end tag with its start, but does not ask for one outermost
        // element that is closed.
        document.nodes[0].end = document.nodes.len();
        if document.open != 0 || document.children(0).count() != 1 {
            return Err(malformed(xml.len() as u64));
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
        let texts =
            self.nodes[self.within(node)].iter().filter(|inner| inner.kind == XmlNodeKind::Text);
        texts.fold(self.nodes[node].value.clone(), |text, inner| text + &inner.value)
    }

    fn add(&mut self, kind: XmlNodeKind, name: &'a str, value: String) {
        self.nodes.push(XmlNode {
            kind,
            name,
            value,
            parent: self.open,
            end: self.nodes.len() + 1,
        });
    }

    fn add_text(&mut self, text: &str) -> Option<()> {
        match self.nodes.last_mut() {
            _ if self.open == 0 => return text.trim().is_empty().then_some(()),
            Some(last) if last.kind == XmlNodeKind::Text && last.parent == self.open => {
                last.value += text
            }
            _ => self.add(XmlNodeKind::Text, "", text.into()),
        }
        Some(())
    }

    fn close(&mut self) {
        self.nodes[self.open].end = self.nodes.len();
        self.open = self.nodes[self.open].parent;
    }

    /// Adds one tag, reference or run of text from `xml`. Gives `None` if it is malformed.
    fn add_event(&mut self, xml: &'a str, event: Event) -> Option<()> {
        match event {
            Event::Start(tag) => self.open_element(xml, &tag)?,
            Event::Empty(tag) => {
                self.open_element(xml, &tag)?;
                self.close();
            }
            Event::End(_) => self.close(),
            Event::Text(text) => self.add_text(&text)?,
            Event::CData(text) => self.add_text(&text)?,
            Event::GeneralRef(reference) => self.add_reference(&reference)?,
            Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::DocType(_) | Event::Eof => {}
        }
        Some(())
    }

    fn open_element(&mut self, xml: &'a str, tag: &BytesStart) -> Option<()> {
        // The tag is a slice of `xml`, but lends its text only briefly. Slicing `xml` again saves
        // copying each name.
        let start = tag.as_ptr().addr() - xml.as_ptr().addr();
        let content = &xml[start..start + tag.len()];
        let name = &content[..tag.name().0.len()];
        if name.is_empty() {
            return None;
        }
        self.add(XmlNodeKind::Element, name, String::new());
        self.open = self.nodes.len() - 1;

        // Without checks, an attribute may be repeated.
        for attribute in Attributes::new(content, name.len()).with_checks(false) {
            let attribute = attribute.ok()?;
            let value = unescape(&attribute.value).ok()?;
            self.add(XmlNodeKind::Attribute, attribute.key.0, value.into_owned());
        }
        Some(())
    }

    /// Adds `&#65;` or `&amp;`. An entity that the document itself declares is refused.
    fn add_reference(&mut self, reference: &BytesRef) -> Option<()> {
        match reference.resolve_char_ref().ok()? {
            Some(character) => self.add_text(character.encode_utf8(&mut [0; 4])),
            None => self.add_text(resolve_xml_entity(reference)?),
        }
    }
}
