//! The one trait that a file format implements. The formats are listed in `formats/mod.rs`.
//!
//! A format is a constant, with no state. It makes the two things that have state: the
//! [`Content`](super::content::Content) of a file that is read, and the [`FileEncoder`] of one that
//! is written.

use std::cell::OnceCell;
use std::fmt::Debug;

use encoding_rs::Encoding;

use super::content::{OpenedFile, Opening};
use super::encoder::FileEncoder;
use super::input::{Head, InputFile};
use crate::base::error::{Result, bail};
use crate::catalog::Table;
use crate::sql::FileFormat;

/// How much of a text file is read in order to work out its format and dialect.
pub const HEAD_BYTES: usize = 256 << 10;

pub type FormatRef = &'static dyn Format;

/// A file format. Messages call it by what `Debug` prints.
pub trait Format: Debug + Sync {
    /// What the option `format` and `STORED AS` call it, in lower case.
    fn names(&self) -> &'static [&'static str];

    /// The endings of file names that suggest it, in lower case and without the dot.
    fn extensions(&self) -> &'static [&'static str] {
        self.names()
    }

    /// The class names, without their packages, of the SerDes that imply this format.
    fn serdes(&self) -> &'static [&'static str] {
        &[]
    }

    /// A binary file is opened as it is on disk. Any other is decompressed and decoded as text.
    fn is_binary(&self) -> bool {
        false
    }

    /// Whether a file's bytes on disk prove that it has this binary format.
    fn has_signature(&self, _file: &Signature) -> bool {
        false
    }

    /// Whether the start of a text file, whose format nothing names, looks like this format.
    fn recognizes_text(&self, _text: &[u8]) -> bool {
        false
    }

    /// Opens a file, and works out from it whatever the options leave open. Returns `None` if there
    /// is nothing in it.
    ///
    /// The default is for a format whose cargo feature is off, which must still be recognized.
    fn open(&self, file: &Probe, _opening: Opening) -> Result<Option<OpenedFile>> {
        bail!(
            Unsupported,
            "cannot read {}: this build of skep leaves out {self:?}",
            file.input.name
        )
    }

    /// Opens a file of a table that declares this format. The opening has a target.
    ///
    /// The default suits a format whose files describe themselves.
    fn open_declared(
        &self,
        input: &InputFile,
        _table: &Table,
        opening: Opening,
    ) -> Result<Option<OpenedFile>> {
        self.open(&Probe::new(input, None), opening)
    }

    /// An encoder with the usual options, or with those that a statement's `ROW FORMAT` has
    /// `declared`.
    fn encoder(&self, _declared: Option<&FileFormat>) -> Result<Box<dyn FileEncoder>> {
        bail!(Unsupported, "skep does not write {self:?} files")
    }
}

/// The two ends of a file, where binary formats put their magic bytes.
pub struct Signature<'a> {
    pub input: &'a InputFile,
    /// The first few bytes on disk.
    pub start: &'a [u8],
    /// The format that the user, the table or the file's name suggests.
    pub expected: Option<FormatRef>,
}

impl Signature<'_> {
    /// Whether the last four bytes begin with `mark`.
    pub fn last_word_starts_with(&self, mark: &[u8]) -> bool {
        let Ok(file) = self.input.open() else { return false };
        let last_word = file.range(self.input.bytes.saturating_sub(4), 4);
        last_word.is_ok_and(|word| word.starts_with(mark))
    }

    pub fn is_expected(&self, format: &dyn Format) -> bool {
        self.expected.is_some_and(|expected| expected.names() == format.names())
    }
}

/// A file that is being opened. The start of its text is read at most once, and only on demand.
pub struct Probe<'a> {
    pub input: &'a InputFile,
    encoding: Option<&'static Encoding>,
    head: OnceCell<Head>,
}

impl<'a> Probe<'a> {
    pub fn new(input: &'a InputFile, encoding: Option<&'static Encoding>) -> Self {
        Self { input, encoding, head: OnceCell::new() }
    }

    pub fn head(&self) -> Result<&Head> {
        if let Some(head) = self.head.get() {
            return Ok(head);
        }
        let head = self.input.head(self.encoding, HEAD_BYTES)?;
        Ok(self.head.get_or_init(|| head))
    }
}
