//! Bounds the memory that decoding may take. A few bytes of a file can claim billions of values.

use crate::base::error::{Error, Result, error};
use crate::base::memory::format_bytes;

/// The bytes that one batch may still grow by.
pub struct Allowance {
    limit: usize,
    spent: usize,
}

impl Allowance {
    pub fn new(limit: usize) -> Self {
        Self { limit, spent: 0 }
    }

    pub fn spent(&self) -> usize {
        self.spent
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn remaining(&self) -> usize {
        self.limit.saturating_sub(self.spent)
    }

    /// To be called before room is made for `count` values of `size` bytes.
    pub fn spend(&mut self, count: u64, size: usize) -> Result<()> {
        let count = usize::try_from(count).unwrap_or(usize::MAX);
        self.spent = self.spent.saturating_add(count.saturating_mul(size));
        if self.spent > self.limit { Err(exceeds_memory(self.limit)) } else { Ok(()) }
    }
}

pub fn exceeds_memory(limit: usize) -> Error {
    let limit = format_bytes(limit as u64);
    error!(Limit, "a part of it takes more than {limit} when it is decoded")
        .with_hint("if the file is sound, raise memory_limit")
}

/// Tells a block that is too large for `limit` from one that is damaged.
pub fn from_codec(error: std::io::Error, limit: usize) -> Error {
    match error.kind() {
        std::io::ErrorKind::FileTooLarge => exceeds_memory(limit),
        std::io::ErrorKind::Unsupported => error!(Unsupported, "{error}"),
        _ => super::guard::damaged(error),
    }
}
