//! The keys that a scan's filters allow in a table's first sort column, if they are few. The scan then
//! skips each row group that has none of its bucket's keys, and finds them in the others by binary search.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use arrow_buffer::bit_iterator::BitIndexIterator;

use crate::catalog::Layout;
use crate::storage::columnar::{ScanFilter, Summary};
use crate::types::bucket::bucket_numbers;
use crate::types::filter::{ColumnFilter, KeyMembers};
use crate::types::{Column, DataType, Scalar};

/// Testing all the rows of a group costs about as much as searching it for this many keys.
pub const MAX_KEYS_PER_GROUP: usize = 12;

pub struct SoughtKeys {
    /// The sort column's place among the scan's.
    column: usize,
    descending: bool,
    /// Ascending. Unless the table is bucketed by that column alone, all are under `None`.
    by_bucket: BTreeMap<Option<u32>, Vec<Scalar>>,
}

/// The keys to search one row group for.
pub struct GroupKeys {
    pub column: usize,
    pub descending: bool,
    /// In the order of the rows.
    pub keys: Vec<Scalar>,
}

impl SoughtKeys {
    /// `filter` is on the layout's first sort column, and `groups` is how many the scan has.
    pub fn of(
        filter: &ScanFilter,
        (column, data_type): (usize, &DataType),
        layout: &Layout,
        groups: usize,
    ) -> Option<Self> {
        let first = layout.sorted_by.first()?;
        if data_type.is_floating() || data_type.is_nested() {
            return None;
        }
        let mut keys = keys_of(filter, MAX_KEYS_PER_GROUP * groups)?;
        keys.retain(|key| !key.is_null() && fits(key, data_type));
        let mut by_bucket = BTreeMap::<_, Vec<_>>::new();
        match layout.bucketing.as_ref().filter(|it| it.columns == [first.column]) {
            Some(bucketing) => {
                let values = [Column::from_scalars(data_type, &keys)];
                let types = std::slice::from_ref(data_type);
                let buckets = bucket_numbers(&values, types, keys.len(), bucketing.count);
                for (bucket, key) in buckets.into_iter().zip(keys) {
                    by_bucket.entry(Some(bucket)).or_default().push(key);
                }
            }
            None => drop(by_bucket.insert(None, keys)),
        }
        Some(Self { column, descending: first.descending, by_bucket })
    }

    pub fn column(&self) -> usize {
        self.column
    }

    /// Those that some rows of a bucket may have, given the summary of their group.
    pub fn within(&self, bucket: u32, summary: Summary) -> &[Scalar] {
        let keys = self.by_bucket.get(&None).or(self.by_bucket.get(&Some(bucket)));
        let keys = keys.map_or(&[][..], Vec::as_slice);
        let Some((least, greatest)) = summary.bounds else { return keys };
        let from_least = &keys[keys.partition_point(|key| key < least)..];
        &from_least[..from_least.partition_point(|key| key <= greatest)]
    }

    /// `None` if they are too many to search for.
    pub fn for_group(&self, keys: &[Scalar]) -> Option<Arc<GroupKeys>> {
        let mut keys = (keys.len() <= MAX_KEYS_PER_GROUP).then(|| keys.to_vec())?;
        if self.descending {
            keys.reverse();
        }
        Some(Arc::new(GroupKeys { column: self.column, descending: self.descending, keys }))
    }
}

/// The values that the filter accepts, ascending, unless they are more than `most`.
fn keys_of(filter: &ScanFilter, most: usize) -> Option<Vec<Scalar>> {
    if let ColumnFilter::Keys(keys) = filter.source()
        && let KeyMembers::Bitmap(bitmap) = &keys.members
    {
        let bits =
            BitIndexIterator::new(bytemuck::cast_slice(&bitmap.words), 0, 64 * bitmap.words.len());
        let key = |bit: usize| Scalar::from(bitmap.least.wrapping_add(bit as i64));
        let keys: Vec<_> = bits.take(most + 1).map(key).collect();
        return (keys.len() <= most).then_some(keys);
    }
    listed(filter).filter(|keys| keys.len() <= most && *keys != [Scalar::Null]).map(<[_]>::to_vec)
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
