//! How values are to look in Arrow.

use crate::files::arrow::ArrowStyle;

/// The choices that Arrow leaves open. The defaults suit the most consumers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options(pub(super) ArrowStyle);

impl Options {
    /// The defaults: `Utf8` strings, and times in microseconds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives strings as `Utf8View` and bytes as `BinaryView`, which saves a copy.
    #[must_use]
    pub fn string_views(self, string_views: bool) -> Self {
        Self(ArrowStyle { string_views, ..self.0 })
    }

    /// Gives times in nanoseconds, which reach only from 1677 to 2262. In either unit, a time that
    /// cannot be held exactly is an error.
    #[must_use]
    pub fn nanoseconds(self, nanoseconds: bool) -> Self {
        Self(ArrowStyle { nanoseconds, ..self.0 })
    }
}
