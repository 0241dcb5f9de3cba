//! The place of one cell in a block of text, packed into eight bytes.

/// A cell's place in its block, without any quotes around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    start: u32,
    /// The flags are in the top bits.
    length: u32,
}

impl Span {
    const QUOTED: u32 = 1 << 31;
    const ESCAPED: u32 = 1 << 30;

    /// A cell that its row does not have. It is NULL.
    pub const ABSENT: Self = Self { start: u32::MAX, length: 0 };

    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, length: (end - start) as u32 }
    }

    #[inline(always)]
    pub fn quoted(self) -> Self {
        Self { length: self.length | Self::QUOTED, ..self }
    }

    #[inline(always)]
    pub fn escaped_if(self, is_escaped: bool) -> Self {
        Self { length: self.length | if is_escaped { Self::ESCAPED } else { 0 }, ..self }
    }

    #[inline(always)]
    pub fn range(self) -> std::ops::Range<usize> {
        let start = if self.is_absent() { 0 } else { self.start as usize };
        start..start + (self.length & (Self::ESCAPED - 1)) as usize
    }

    #[inline(always)]
    pub fn is_absent(self) -> bool {
        self.start == u32::MAX
    }

    #[inline(always)]
    pub fn is_quoted(self) -> bool {
        self.length & Self::QUOTED != 0
    }

    #[inline(always)]
    pub fn is_escaped(self) -> bool {
        self.length & Self::ESCAPED != 0
    }
}
