//! Strings as 16-byte views, in the layout of Arrow's string views.
//!
//! ```text
//! up to 12 bytes:  | length | the bytes, padded with zeros   |
//! longer:          | length | first 4 bytes | buffer | offset |
//! ```
//! Moving a string moves only its view, and most comparisons are settled without following it.

use std::sync::Arc;

use arrow_buffer::{Buffer, ScalarBuffer};
use bytemuck::{Pod, Zeroable};

use super::simd::{prefetch, prefetch_start};

/// One string, or its first bytes and where the rest is. The length is in the lowest 32 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct StringView(pub u128);

// SAFETY: a view is a transparent wrapper of an integer, for which every bit pattern is valid.
#[allow(unsafe_code)]
unsafe impl Zeroable for StringView {}
// SAFETY: as above.
#[allow(unsafe_code)]
unsafe impl Pod for StringView {}

impl StringView {
    pub const MAX_INLINE: usize = 12;

    /// The view of `buffer[offset..offset + len]`, where `buffer` is the column's buffer number
    /// `index`.
    #[inline(always)]
    pub fn of(buffer: &[u8], index: u32, offset: usize, len: usize) -> Self {
        // Loading sixteen bytes and masking them is much faster than copying a varying number.
        let Some(window) = buffer.get(offset..offset + 16) else {
            return Self::near_end(&buffer[offset..offset + len], index, offset);
        };
        let head = u128::from_le_bytes(window.try_into().expect("sixteen bytes"));
        Self::from_head(head, index, offset, len)
    }

    /// For a string with fewer than sixteen bytes of buffer from its start. Two loads that may overlap
    /// cover what its view needs.
    #[inline]
    fn near_end(bytes: &[u8], index: u32, offset: usize) -> Self {
        let len = bytes.len();
        let head = if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            let [first, last] = [first, last].map(u64::from_le_bytes).map(u128::from);
            first | last << (8 * (len - 8))
        } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            let [first, last] = [first, last].map(u32::from_le_bytes).map(u64::from);
            (first | last << (8 * (len - 4))).into()
        } else {
            bytes.iter().rfold(0, |head, &byte| head << 8 | u32::from(byte)).into()
        };
        Self::from_head(head, index, offset, len)
    }

    /// `head` is the sixteen bytes from the string's start. Those past its end are masked off.
    #[inline(always)]
    fn from_head(head: u128, index: u32, offset: usize, len: usize) -> Self {
        if len <= Self::MAX_INLINE {
            Self((head & ((1 << (8 * len)) - 1)) << 32 | len as u128)
        } else {
            Self(u128::from(head as u32) << 32 | len as u128).moved_to(index, offset)
        }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0 as u32 as usize
    }

    /// An inline view equals another view exactly when their strings are equal.
    #[inline(always)]
    pub fn is_inline(self) -> bool {
        self.len() <= Self::MAX_INLINE
    }

    /// The length and the first four bytes: strings that differ here differ.
    #[inline(always)]
    pub fn head(self) -> u64 {
        self.0 as u64
    }

    /// The buffer number and offset of a string that is not inline.
    #[inline(always)]
    pub fn location(self) -> (usize, usize) {
        ((self.0 >> 64) as u32 as usize, (self.0 >> 96) as usize)
    }

    /// The same string at another buffer number and offset. The view must not be inline.
    #[inline(always)]
    pub fn moved_to(self, index: u32, offset: usize) -> Self {
        Self(u128::from(self.head()) | u128::from(index) << 64 | (offset as u128) << 96)
    }

    /// The string, given the buffers of the column that the view belongs to.
    #[inline(always)]
    pub fn bytes<'a>(&'a self, buffers: &'a [Buffer]) -> &'a [u8] {
        if self.is_inline() {
            return &bytemuck::bytes_of(self)[4..4 + self.len()];
        }
        let (index, offset) = self.location();
        &buffers[index][offset..offset + self.len()]
    }
}

/// A column's worth of strings.
#[derive(Clone, Debug)]
pub struct Texts {
    views: ScalarBuffer<u128>,
    buffers: Arc<[Buffer]>,
}

impl Texts {
    pub fn new(views: Vec<StringView>, buffers: impl Into<Arc<[Buffer]>>) -> Self {
        Self::from_raw(
            views.into_iter().map(|view| view.0).collect::<Vec<_>>().into(),
            buffers.into(),
        )
    }

    pub fn from_raw(views: ScalarBuffer<u128>, buffers: Arc<[Buffer]>) -> Self {
        Self { views, buffers }
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    #[inline(always)]
    pub fn views(&self) -> &[StringView] {
        bytemuck::cast_slice(&self.views)
    }

    pub fn raw_views(&self) -> &ScalarBuffer<u128> {
        &self.views
    }

    #[inline(always)]
    pub fn buffers(&self) -> &Arc<[Buffer]> {
        &self.buffers
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        self.views()[row].bytes(&self.buffers)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.views().iter().map(|view| view.bytes(&self.buffers))
    }

    /// Whether the string at `row` equals the one at `other_row` of `other`.
    #[inline(always)]
    pub fn equal_at(&self, row: usize, other: &Texts, other_row: usize) -> bool {
        let (a, b) = (&self.views()[row], &other.views()[other_row]);
        if a.is_inline() {
            a == b
        } else {
            a.head() == b.head() && a.bytes(&self.buffers) == b.bytes(&other.buffers)
        }
    }

    /// Other views into the same buffers.
    pub fn with_views(&self, views: Vec<StringView>) -> Self {
        Self::new(views, self.buffers.clone())
    }

    pub fn slice(&self, offset: usize, len: usize) -> Self {
        Self { views: self.views.slice(offset, len), buffers: self.buffers.clone() }
    }

    /// The bytes of the strings that are not inline.
    pub fn outside_bytes(&self) -> usize {
        self.views().iter().map(|view| if view.is_inline() { 0 } else { view.len() }).sum()
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(strings: I) -> Self {
        let mut builder = TextsBuilder::default();
        for string in strings {
            builder.push(string.as_ref());
        }
        builder.finish()
    }
}

/// Collects copies of strings. Long ones are appended to the open buffer. Their views name it by
/// the number that it will have once it is closed, which is `closed.len()`.
#[derive(Debug, Default)]
pub struct TextsBuilder {
    views: Vec<StringView>,
    closed: Vec<Buffer>,
    /// The capacity of the closed buffers together.
    closed_bytes: usize,
    open: Vec<u8>,
}

impl TextsBuilder {
    /// A buffer is closed at this size, so that growing never copies much and offsets fit their 32
    /// bits.
    const BUFFER_BYTES: usize = 1 << 20;

    pub fn with_capacity(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn reserve(&mut self, rows: usize) {
        self.views.reserve(rows);
    }

    /// Makes room for this many more bytes of strings that are not inline.
    pub fn reserve_bytes(&mut self, bytes: usize) {
        self.open.reserve_exact(bytes.min(Self::BUFFER_BYTES));
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.push_view(StringView::of(bytes, 0, 0, bytes.len()), || bytes);
    }

    /// Adds the string that `view` stands for; `bytes` is called only if it is not inline.
    #[inline(always)]
    pub fn push_view<'a>(&mut self, view: StringView, bytes: impl FnOnce() -> &'a [u8]) {
        if view.is_inline() {
            return self.views.push(view);
        }
        if self.open.len() + view.len() > Self::BUFFER_BYTES && !self.open.is_empty() {
            self.close_buffer();
            self.open.reserve(Self::BUFFER_BYTES);
        }
        self.views.push(view.moved_to(self.closed.len() as u32, self.open.len()));
        self.open.extend_from_slice(bytes());
    }

    /// Adds a string that `write` appends to the vector. It must leave the earlier bytes alone.
    #[inline]
    pub fn push_with<R>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        if self.open.len() >= Self::BUFFER_BYTES {
            self.close_buffer();
        }
        let start = self.open.len();
        let result = write(&mut self.open);
        let view =
            StringView::of(&self.open, self.closed.len() as u32, start, self.open.len() - start);
        // A short string is now all in its view, so the buffer need not keep it.
        if view.is_inline() {
            self.open.truncate(start);
        }
        self.views.push(view);
        result
    }

    #[inline(always)]
    pub fn view(&self, row: usize) -> StringView {
        self.views[row]
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        let view = &self.views[row];
        match view.location() {
            (index, offset) if !view.is_inline() && index == self.closed.len() => {
                &self.open[offset..offset + view.len()]
            }
            _ => view.bytes(&self.closed),
        }
    }

    /// Asks for the cache lines of the view of one row, and of the bytes of another.
    #[inline(always)]
    pub fn prefetch(&self, view_row: usize, bytes_row: usize) {
        prefetch(&self.views, view_row);
        prefetch_start(self.get(bytes_row));
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<StringView>() * self.views.capacity() + self.closed_bytes + self.open.capacity()
    }

    fn close_buffer(&mut self) {
        self.closed_bytes += self.open.capacity();
        self.closed.push(Buffer::from_vec(std::mem::take(&mut self.open)));
    }

    pub fn finish(mut self) -> Texts {
        if !self.open.is_empty() {
            self.close_buffer();
        }
        Texts::new(self.views, self.closed)
    }
}
