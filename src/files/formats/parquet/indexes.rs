//! The two optional indexes of a column chunk: the bounds of its pages, and its Bloom filter.

use bytes::Buf;
use parquet::basic::Type as Physical;
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::ChunkReader;
use parquet::file::statistics::Statistics;

use super::leaf::LeafColumn;
use super::pages::{PageSource, from_parquet};
use super::thrift::{fields, list, skip, wire};
use crate::base::error::Result;
use crate::files::binary::varint::{byte, signed, take, unsigned};
use crate::files::bounds::Bounds;
use crate::types::Scalar;

/// An index that is larger than this is not read.
const MOST_INDEX_BYTES: i32 = 16 << 20;
/// The same for one with more pages.
const MOST_PAGES: u64 = 1 << 16;

/// The bounds of each data page, or of none. The crate can only read the indexes of a whole file.
pub fn page_bounds(
    file: &PageSource,
    chunk: &ColumnChunkMetaData,
    leaf: &LeafColumn,
) -> Result<Vec<Bounds>> {
    let (Some(offset @ 0..), Some(length @ 1..=MOST_INDEX_BYTES)) =
        (chunk.column_index_offset(), chunk.column_index_length())
    else {
        return Ok(Vec::new());
    };
    let index = file.get_bytes(offset as u64, length as usize).map_err(from_parquet)?;
    let binary = |bytes: &mut &[u8]| {
        let length = unsigned(bytes)?;
        Ok(take(bytes, length)?.to_vec())
    };
    let mut are_null = Vec::new();
    let mut least = Vec::new();
    let mut greatest = Vec::new();
    let mut null_counts = Vec::new();
    // The numbers are those of `ColumnIndex` in Parquet's Thrift definition. A true is a 1.
    fields(&mut &index[..], |bytes, field, kind| match (field, kind) {
        (1, wire::LIST) => read_list(bytes, &mut are_null, |bytes| Ok(byte(bytes)? == 1)),
        (2, wire::LIST) => read_list(bytes, &mut least, binary),
        (3, wire::LIST) => read_list(bytes, &mut greatest, binary),
        (5, wire::LIST) => read_list(bytes, &mut null_counts, signed),
        _ => skip(bytes, kind, 0),
    })?;

    let mut pages = Vec::new();
    for (page, (least, greatest)) in least.into_iter().zip(greatest).enumerate() {
        // A page that is marked as null has no range. Some writers mark any page whose range they
        // do not know, so the mark proves no more than that.
        let has_range = are_null.get(page) == Some(&false);
        let statistics = has_range.then(|| statistics(leaf.physical, least, greatest)).flatten();
        let (min, max) = statistics.map_or((None, None), |statistics| leaf.range(&statistics));
        let nulls = null_counts.get(page).and_then(|&count| u64::try_from(count).ok());
        pages.push(Bounds { min, max, nulls: nulls.unwrap_or(u64::MAX), only_nulls: false });
    }
    Ok(pages)
}

fn read_list<T>(
    bytes: &mut &[u8],
    items: &mut Vec<T>,
    item: impl Fn(&mut &[u8]) -> Result<T>,
) -> Result<()> {
    for number in 0..list(bytes)?.0 {
        let item = item(bytes)?;
        if number < MOST_PAGES && items.len() as u64 == number {
            items.push(item);
        }
    }
    Ok(())
}

/// Two values in the plain encoding, as the least and the greatest of some. Floating-point numbers
/// are left out, since writers differ on what a NaN does to them.
fn statistics(physical: Physical, least: Vec<u8>, greatest: Vec<u8>) -> Option<Statistics> {
    Some(match physical {
        Physical::INT32 => {
            let [min, max] = [least, greatest].map(|bytes| (&bytes[..]).try_get_i32_le().ok());
            Statistics::int32(min, max, None, None, false)
        }
        Physical::INT64 => {
            let [min, max] = [least, greatest].map(|bytes| (&bytes[..]).try_get_i64_le().ok());
            Statistics::int64(min, max, None, None, false)
        }
        Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => {
            Statistics::byte_array(Some(least.into()), Some(greatest.into()), None, None, false)
        }
        _ => return None,
    })
}

/// False only if the chunk has a Bloom filter, which shows that it has none of `values`.
pub fn bloom_filter_admits(
    file: &PageSource,
    chunk: &ColumnChunkMetaData,
    leaf: &LeafColumn,
    values: &[Scalar],
) -> Result<bool> {
    let is_too_large = chunk.bloom_filter_length().is_some_and(|length| length > MOST_INDEX_BYTES);
    if chunk.bloom_filter_offset().is_none() || is_too_large || !leaf.is_read_as_stored() {
        return Ok(true);
    }
    let Some(filter) = Sbbf::read_from_column_chunk(chunk, file).map_err(from_parquet)? else {
        return Ok(true);
    };
    let admits = |value: &Scalar| match (leaf.physical, value.as_int(), value.as_bytes()) {
        (Physical::INT32, Some(int), _) => i32::try_from(int).is_ok_and(|int| filter.check(&int)),
        (Physical::INT64, Some(int), _) => i64::try_from(int).is_ok_and(|int| filter.check(&int)),
        (Physical::BYTE_ARRAY, _, Some(bytes)) => filter.check(bytes),
        _ => true,
    };
    Ok(values.iter().any(admits))
}
