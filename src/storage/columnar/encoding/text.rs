//! Strings that do not repeat: their bytes end to end, and where each starts.
//!
//! Each string is compressed on its own, so reading one costs nothing for its neighbours: by FSST,
//! which replaces up to eight bytes with a one-byte code, or by LZ4 where the strings are long.

use arrow_buffer::Buffer;
use fsst::Compressor;

use super::bytes::{ChunkInput, malformed, put_unsigned};
use super::integers::Integers;
use super::symbols::{Symbols, ends_within_escape};
use crate::base::error::{Result, bail};
use crate::storage::columnar::rows::SelectedRows;
use crate::types::simd::{prefetch, simd};
use crate::types::{StringView, Texts};

const PLAIN: u8 = 0;
const FSST: u8 = 1;
const LZ4: u8 = 2;

/// The most bytes that a chunk's strings may have.
const MAX_BYTES: usize = i32::MAX as usize;

/// Fewer bytes do not pay for a symbol table, or for the time to choose one.
const MIN_BYTES_FOR_FSST: usize = 8 << 10;
const MIN_MEAN_BYTES_FOR_LZ4: usize = 512;

pub struct Strings {
    /// One more than there are strings.
    offsets: Integers,
    bytes: Buffer,
    compression: StringCompression,
}

enum StringCompression {
    None,
    Fsst(Box<Symbols>),
    Lz4,
}

/// One way to store some strings.
struct EncodedStrings {
    header: Vec<u8>,
    offsets: Vec<u64>,
    bytes: Vec<u8>,
}

impl Strings {
    pub fn write(out: &mut Vec<u8>, texts: &Texts) -> Result<()> {
        let strings: Vec<&[u8]> = texts.iter().collect();
        let total: usize = strings.iter().map(|string| string.len()).sum();
        if total > MAX_BYTES {
            bail!(Limit, "the strings in one row of a column may have at most 2 GB");
        }
        let fsst = (total >= MIN_BYTES_FOR_FSST).then(|| with_fsst(&strings));
        let lz4 = (total > MIN_MEAN_BYTES_FOR_LZ4 * strings.len()).then(|| {
            one_by_one(LZ4, &strings, |bytes, string| {
                bytes.extend(lz4_flex::block::compress_prepend_size(string))
            })
        });
        let size = |candidate: &EncodedStrings| candidate.header.len() + candidate.bytes.len();
        // Plain bytes are read without a copy, so compression must save an eighth.
        let best = fsst
            .into_iter()
            .chain(lz4)
            .min_by_key(size)
            .filter(|best| size(best) < total - total / 8);
        let best = best.unwrap_or_else(|| one_by_one(PLAIN, &strings, Vec::extend_from_slice));
        out.extend(best.header);
        Integers::write(out, bytemuck::cast_slice(&best.offsets));
        put_unsigned(out, best.bytes.len() as u64);
        out.extend_from_slice(&best.bytes);
        Ok(())
    }

    pub fn read(input: &mut ChunkInput, rows: usize) -> Result<Self> {
        let compression = match input.byte()? {
            PLAIN => StringCompression::None,
            FSST => StringCompression::Fsst(Symbols::read(input)?),
            LZ4 => StringCompression::Lz4,
            _ => return Err(malformed("a text encoding is unknown")),
        };
        let offsets = Integers::read(input, rows + 1)?;
        let len = input.count(MAX_BYTES)?;
        Ok(Self { offsets, bytes: input.take(len)?, compression })
    }

    /// An FSST string that ended within an escape would take a byte from whichever string was
    /// decoded next.
    pub fn check(&self, rows: usize) -> Result<()> {
        let StringCompression::Fsst(_) = self.compression else { return Ok(()) };
        let (starts, ends) = ranges(&self.offsets, SelectedRows::span(0, rows), self.bytes.len())?;
        let mut stored = starts
            .iter()
            .zip(&ends)
            .map(|(&start, &end)| &self.bytes[start as usize..end as usize]);
        if stored.any(ends_within_escape) {
            Err(malformed("a string ends within an escape"))
        } else {
            Ok(())
        }
    }

    pub fn encoding(&self) -> &'static str {
        match self.compression {
            StringCompression::None => "plain",
            StringCompression::Fsst(_) => "fsst",
            StringCompression::Lz4 => "lz4",
        }
    }

    /// Whether just the empty strings take no stored bytes.
    pub fn stores_empty_as_nothing(&self) -> bool {
        !matches!(self.compression, StringCompression::Lz4)
    }

    /// Those of the rows that take any stored bytes.
    pub fn rows_with_bytes(&self, rows: SelectedRows) -> Result<Vec<u32>> {
        let (starts, ends) = ranges(&self.offsets, rows, self.bytes.len())?;
        Ok(rows.keep(starts.iter().zip(&ends).map(|(start, end)| start < end)))
    }

    pub fn texts(&self, rows: SelectedRows) -> Result<Texts> {
        let (starts, ends) = ranges(&self.offsets, rows, self.bytes.len())?;
        let stored = starts.iter().zip(&ends).map(|(&start, &end)| start as usize..end as usize);
        match &self.compression {
            StringCompression::None => Ok(texts_of(self.bytes.clone(), stored)),
            StringCompression::Fsst(symbols) => match (rows, starts.first(), ends.last()) {
                // A span's codes are already end to end. Those of scattered rows are gathered
                // first.
                (SelectedRows::Span { .. }, Some(&first), Some(&last)) => expand_fsst(
                    symbols,
                    &self.bytes[first as usize..last as usize],
                    ends.iter().map(|end| end - first).collect(),
                ),
                _ => {
                    let (codes, ends) = gather_ranges(&self.bytes, &starts, &ends);
                    expand_fsst(symbols, &codes, ends)
                }
            },
            StringCompression::Lz4 => {
                let mut bytes = Vec::new();
                let expanded = stored.map(|range| expand_lz4(&self.bytes[range], &mut bytes));
                let expanded = expanded.collect::<Result<Vec<_>>>()?;
                Ok(texts_of(Buffer::from_vec(bytes), expanded.into_iter()))
            }
        }
    }
}

/// Stores each string on its own with `store`, which appends it.
fn one_by_one(tag: u8, strings: &[&[u8]], store: impl Fn(&mut Vec<u8>, &[u8])) -> EncodedStrings {
    let mut candidate = EncodedStrings { header: vec![tag], offsets: vec![0], bytes: Vec::new() };
    for string in strings {
        store(&mut candidate.bytes, string);
        candidate.offsets.push(candidate.bytes.len() as u64);
    }
    candidate
}

fn with_fsst(strings: &Vec<&[u8]>) -> EncodedStrings {
    let compressor = Compressor::train(strings);
    let mut candidate = EncodedStrings {
        header: vec![FSST, compressor.n_symbols() as u8],
        offsets: vec![0],
        bytes: Vec::new(),
    };
    for (symbol, &len) in compressor.symbol_table().iter().zip(compressor.symbol_lengths()) {
        candidate.header.push(len);
        candidate.header.extend_from_slice(&symbol.to_u64().to_le_bytes()[..len.into()]);
    }
    compressor.compress_bulk_into::<4>(strings, &mut candidate.bytes, &mut candidate.offsets);
    candidate
}

/// Where each row starts and ends, given one more offset than there are rows. The ranges ascend up
/// to `limit`.
pub fn ranges(
    offsets: &Integers,
    rows: SelectedRows,
    limit: usize,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let starts = offsets.unsigned(rows);
    let ends = match rows {
        SelectedRows::Span { start, len } => {
            offsets.unsigned(SelectedRows::Span { start: start + 1, len })
        }
        SelectedRows::List(rows) => offsets
            .unsigned(SelectedRows::List(&rows.iter().map(|row| row + 1).collect::<Vec<_>>())),
    };
    let ascend = |lower: &[u32], upper: &[u32]| {
        simd!(lower.iter().zip(upper).fold(true, |all, (a, b)| all & (a <= b)))
    };
    let in_order = ascend(&starts, &ends) && ascend(&ends, starts.get(1..).unwrap_or(&[]));
    if !in_order || ends.last().is_some_and(|&end| end as usize > limit) {
        return Err(malformed("its offsets are out of order"));
    }
    Ok((starts, ends))
}

fn texts_of(buffer: Buffer, ranges: impl Iterator<Item = std::ops::Range<usize>>) -> Texts {
    let bytes = &buffer[..];
    let views: Vec<u128> = ranges
        .map(|range| StringView::of(bytes, 0, range.start, range.end - range.start).0)
        .collect();
    Texts::from_raw(views.into(), [buffer].into())
}

/// Copies of the ranges, end to end, and where each copy ends.
fn gather_ranges(bytes: &[u8], starts: &[u32], ends: &[u32]) -> (Vec<u8>, Vec<u32>) {
    const STRIDE: usize = 32;
    let total: usize = starts.iter().zip(ends).map(|(start, end)| (end - start) as usize).sum();
    let mut copies = vec![0; total + STRIDE];
    let mut copy_ends = Vec::with_capacity(ends.len());
    let mut filled = 0;
    for (index, (&start, &end)) in starts.iter().zip(ends).enumerate() {
        prefetch(bytes, starts.get(index + 8).map_or(0, |&ahead| ahead as usize));
        let len = (end - start) as usize;
        let start = start as usize;
        // A copy of fixed size is quicker. The next string writes over what it copies too much.
        match bytes.get(start..start + STRIDE) {
            Some(stride) if len <= STRIDE => {
                copies[filled..filled + STRIDE].copy_from_slice(stride)
            }
            _ => copies[filled..filled + len].copy_from_slice(&bytes[start..start + len]),
        }
        filled += len;
        copy_ends.push(filled as u32);
    }
    copies.truncate(total);
    (copies, copy_ends)
}

/// Appends the string, and returns where it is.
fn expand_lz4(stored: &[u8], bytes: &mut Vec<u8>) -> Result<std::ops::Range<usize>> {
    let damaged = || malformed("a compressed string cannot be expanded");
    let (len, block) = stored.split_first_chunk().ok_or_else(damaged)?;
    let start = bytes.len();
    let len = u32::from_le_bytes(*len) as usize;
    // No byte of LZ4 stands for more than 255.
    if len > 255 * block.len() || start + len > MAX_BYTES {
        return Err(damaged());
    }
    bytes.resize(start + len, 0);
    match lz4_flex::block::decompress_into(block, &mut bytes[start..]) {
        Ok(written) if written == len => Ok(start..start + len),
        _ => Err(damaged()),
    }
}

/// The strings whose codes are end to end in `codes`. `ends` ascend, up to the number of codes.
fn expand_fsst(symbols: &Symbols, codes: &[u8], mut ends: Vec<u32>) -> Result<Texts> {
    let mut bytes = symbols.expand(codes, &mut ends);
    if bytes.len() > MAX_BYTES {
        return Err(malformed("its strings are too long"));
    }
    // A view is made from sixteen bytes.
    bytes.extend_from_slice(&[0; 16]);
    let mut start = 0;
    let ranges = ends.iter().map(|&end| std::mem::replace(&mut start, end as usize)..end as usize);
    Ok(texts_of(Buffer::from_vec(bytes), ranges))
}
