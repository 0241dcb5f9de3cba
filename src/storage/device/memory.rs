//! A device in memory. It keeps each write as the buffer it came in, so that reads need no copy.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use arrow_buffer::{Buffer, MutableBuffer};
use parking_lot::RwLock;

use super::Device;

#[derive(Default)]
pub struct MemoryDevice(RwLock<SparseBytes>);

/// Invariant: pieces are not empty and do not overlap. Between them are zeros.
#[derive(Default)]
struct SparseBytes {
    by_offset: BTreeMap<u64, Buffer>,
    size: u64,
}

impl SparseBytes {
    /// The pieces that have bytes in `range`, last first.
    fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &Buffer)> {
        let before_end =
            self.by_offset.range(..range.end).rev().map(|(offset, piece)| (*offset, piece));
        before_end.take_while(move |(offset, piece)| {
            offset + piece.len() as u64 > range.start && !range.is_empty()
        })
    }

    /// Makes `range` read as zeros, keeping the parts of pieces that stick out at either end.
    fn clear(&mut self, range: Range<u64>) {
        let cut: Vec<_> = self
            .overlapping(range.clone())
            .map(|(offset, piece)| (offset, piece.clone()))
            .collect();
        for (offset, piece) in cut {
            self.by_offset.remove(&offset);
            if offset < range.start {
                self.by_offset
                    .insert(offset, piece.slice_with_length(0, (range.start - offset) as usize));
            }
            if offset + piece.len() as u64 > range.end {
                self.by_offset.insert(range.end, piece.slice((range.end - offset) as usize));
            }
        }
    }
}

impl Device for MemoryDevice {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.read().size)
    }

    fn read(&self, offset: u64, len: usize) -> io::Result<Buffer> {
        let pieces = self.0.read();
        let end = offset.saturating_add(len as u64);
        if end > pieces.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // A read within one piece needs no copy.
        if let Some((start, piece)) = pieces.overlapping(offset..end).next()
            && start <= offset
            && end <= start + piece.len() as u64
        {
            return Ok(piece.slice_with_length((offset - start) as usize, len));
        }
        let mut bytes = MutableBuffer::from_len_zeroed(len);
        for (start, piece) in pieces.overlapping(offset..end) {
            let from = start.max(offset);
            let to = (start + piece.len() as u64).min(end);
            bytes[(from - offset) as usize..(to - offset) as usize]
                .copy_from_slice(&piece[(from - start) as usize..(to - start) as usize]);
        }
        Ok(bytes.into())
    }

    fn write(&self, offset: u64, bytes: Buffer) -> io::Result<()> {
        if !bytes.is_empty() {
            let mut pieces = self.0.write();
            let end = offset + bytes.len() as u64;
            pieces.clear(offset..end);
            pieces.by_offset.insert(offset, bytes);
            pieces.size = pieces.size.max(end);
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let mut pieces = self.0.write();
        pieces.clear(size..u64::MAX);
        pieces.size = size;
        Ok(())
    }

    fn write_zeros(&self, range: Range<u64>) -> io::Result<()> {
        let mut pieces = self.0.write();
        pieces.size = pieces.size.max(range.end);
        pieces.clear(range);
        Ok(())
    }

    fn discard(&self, range: Range<u64>) {
        self.0.write().clear(range);
    }
}
