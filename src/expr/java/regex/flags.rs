//! The flags of a Java pattern, as `(?i)` sets them.

/// A set of flags. The translator applies them itself, since the engines' flags of the same letters
/// mean other things.
#[derive(Clone, Copy, Default)]
pub struct Flags(u8);

impl Flags {
    pub const IGNORE_CASE: Self = Self(1);
    /// Only `\n` ends a line.
    pub const UNIX_LINES: Self = Self(2);
    pub const MULTILINE: Self = Self(4);
    pub const DOT_ALL: Self = Self(8);
    /// Case is ignored beyond ASCII too.
    pub const UNICODE_CASE: Self = Self(16);
    /// Spaces and comments in the pattern are ignored.
    pub const COMMENTS: Self = Self(32);
    /// `\w` and the like go beyond ASCII.
    pub const UNICODE_CLASSES: Self = Self(64);

    pub fn of_letter(letter: char) -> Option<Self> {
        Some(match letter {
            'i' => Self::IGNORE_CASE,
            'd' => Self::UNIX_LINES,
            'm' => Self::MULTILINE,
            's' => Self::DOT_ALL,
            'u' => Self::UNICODE_CASE,
            'x' => Self::COMMENTS,
            'U' => Self::UNICODE_CLASSES.with(Self::UNICODE_CASE),
            _ => return None,
        })
    }

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub fn with(self, flags: Self) -> Self {
        Self(self.0 | flags.0)
    }

    pub fn without(self, flags: Self) -> Self {
        Self(self.0 & !flags.0)
    }
}
