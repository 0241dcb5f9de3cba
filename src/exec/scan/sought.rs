//! The keys that a scan's filters allow in a table's first sort column, if they are few. The scan then
//! skips each row group that has none of its bucket's keys, and finds them in the others by binary search.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::sync::Arc;

use arrow_buffer::bit_iterator::BitIndexIterator;

use super::seek::equal_range;
use crate::base::error::Result;
use crate::base::search::partition_point;
use crate::catalog::Layout;
use crate::storage::columnar::{ColumnChunk, GROUP_ROWS, ScanFilter, Summary};
use crate::types::bucket::bucket_numbers;
use crate::types::filter::{ColumnFilter, KeyMembers};
use crate::types::{Column, ColumnData, DataType, Scalar};

/// Testing all the rows of a group costs about as much as searching it for this many keys, if each
/// row that the search meets has to be decoded.
const MAX_DECODED_KEYS: usize = 12;

/// A search among encoded integers costs less than testing this many rows.
const ROWS_PER_KEY: usize = 256;

pub struct SoughtKeys {
    /// The sort column's place among the scan's.
    column: usize,
    descending: bool,
    /// Ascending. Unless the table is bucketed by that column alone, all are under `None`.
    by_bucket: BTreeMap<Option<u32>, Column>,
}

/// The keys to search one row group for.
pub struct GroupKeys {
    pub column: usize,
    descending: bool,
    /// In the order of the rows.
    keys: Column,
}

impl SoughtKeys {
    /// `filter` is on the layout's first sort column, and `rows` is how many the scan has.
    pub fn of(
        filter: &ScanFilter,
        (column, data_type): (usize, &DataType),
        layout: &Layout,
        rows: usize,
    ) -> Option<Self> {
        let first = layout.sorted_by.first()?;
        if data_type.is_floating() || data_type.is_nested() {
            return None;
        }
        // The keys are listed and hashed on one thread, while the search runs on all. So the whole scan
        // allows half as many keys for its rows as one group does.
        let most = (rows / (2 * ROWS_PER_KEY)).max(MAX_DECODED_KEYS * rows.div_ceil(GROUP_ROWS));
        let keys = keys_of(filter, data_type, most)?;
        let by_bucket = match layout.bucketing.as_ref().filter(|it| it.columns == [first.column]) {
            Some(bucketing) => by_bucket(&keys, data_type, bucketing.count),
            None => BTreeMap::from([(None, keys)]),
        };
        Some(Self { column, descending: first.descending, by_bucket })
    }

    pub fn column(&self) -> usize {
        self.column
    }

    /// The bucket's keys that are within a row group's bounds. `None` if there are none, so that the
    /// group can be skipped.
    pub fn within(&self, bucket: u32, summary: Summary) -> Option<Arc<GroupKeys>> {
        let keys = self.by_bucket.get(&None).or(self.by_bucket.get(&Some(bucket)))?;
        let places = summary.bounds.map_or(0..keys.len(), |(least, greatest)| {
            let start = partition_point(keys.len(), |place| keys.scalar(place) < *least);
            let end = partition_point(keys.len(), |place| keys.scalar(place) <= *greatest);
            start..end
        });
        if places.is_empty() {
            return None;
        }
        let keys = if self.descending {
            keys.gather(&places.rev().map(|place| place as u32).collect::<Vec<_>>())
        } else {
            keys.slice(places.start, places.len())
        };
        Some(Arc::new(GroupKeys { column: self.column, descending: self.descending, keys }))
    }
}

impl GroupKeys {
    /// The rows that have each key, unless it costs less to test all of them.
    pub fn find(&self, chunk: &ColumnChunk, rows: Range<u32>) -> Result<Option<Vec<Range<u32>>>> {
        let count = self.keys.len();
        if count <= MAX_DECODED_KEYS.max(rows.len() / ROWS_PER_KEY)
            && let ColumnData::Int(keys) = self.keys.data()
            && let Some(found) = chunk.equal_ranges(rows.clone(), keys, self.descending)
        {
            return Ok(Some(found));
        }
        if count > MAX_DECODED_KEYS {
            return Ok(None);
        }
        let mut rest = rows;
        let mut found = Vec::new();
        for place in 0..count {
            let rows = equal_range(chunk, rest.clone(), &self.keys.scalar(place), self.descending)?;
            rest.start = rows.end;
            found.push(rows);
        }
        Ok(Some(found))
    }
}

/// The values that the filter accepts, ascending, unless they are more than `most`.
fn keys_of(filter: &ScanFilter, data_type: &DataType, most: usize) -> Option<Column> {
    if let ColumnFilter::Keys(keys) = filter.source()
        && let KeyMembers::Bitmap(bitmap) = &keys.members
    {
        let bits =
            BitIndexIterator::new(bytemuck::cast_slice(&bitmap.words), 0, 64 * bitmap.words.len());
        let key = |bit: usize| bitmap.least.wrapping_add(bit as i64);
        let keys: Vec<_> = bits.take(most + 1).map(key).collect();
        return (keys.len() <= most).then(|| keys.into());
    }
    let keys = listed(filter).filter(|keys| keys.len() <= most && *keys != [Scalar::Null])?;
    let possible = keys.iter().filter(|key| !key.is_null() && fits(key, data_type));
    Some(Column::from_scalars(data_type, possible))
}

fn by_bucket(keys: &Column, data_type: &DataType, count: u32) -> BTreeMap<Option<u32>, Column> {
    let types = std::slice::from_ref(data_type);
    let buckets = bucket_numbers(std::slice::from_ref(keys), types, keys.len(), count);
    let mut places = BTreeMap::<u32, Vec<u32>>::new();
    for (bucket, place) in buckets.into_iter().zip(0..) {
        places.entry(bucket).or_default().push(place);
    }
    places.into_iter().map(|(bucket, places)| (Some(bucket), keys.gather(&places))).collect()
}

/// Whether a column of the type can hold the value, which a filter may have in a wider one.
pub fn fits(value: &Scalar, data_type: &DataType) -> bool {
    data_type.may_be_wide() || value.as_int().is_none_or(|int| i64::try_from(int).is_ok())
}

/// All the values that the filter accepts, if it names them.
pub fn listed(filter: &ScanFilter) -> Option<&[Scalar]> {
    match filter.source() {
        ColumnFilter::IsNull => Some(&[Scalar::Null]),
        ColumnFilter::OneOf(values) => Some(values),
        ColumnFilter::Range(Bound::Included(least), Bound::Included(greatest))
            if least == greatest =>
        {
            Some(std::slice::from_ref(least))
        }
        ColumnFilter::Keys(keys) => keys
            .bounds
            .as_ref()
            .filter(|(least, greatest)| least == greatest)
            .map(|(key, _)| std::slice::from_ref(key)),
        _ => None,
    }
}
