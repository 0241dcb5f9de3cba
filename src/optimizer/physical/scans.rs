//! What a stored table's layout offers to the operators above its scan.

use crate::catalog::{Layout, Partition};
use crate::expr::Field;
use crate::plan::{
    EqualColumns, PhysicalOperator, PhysicalProperties, Scan, ScanColumn, ScanParts, Scheme,
};
use crate::types::{Scalar, SortOrder};

pub fn plan_scan(scan: Scan) -> (PhysicalOperator, PhysicalProperties) {
    let properties = scan_properties(&scan).unwrap_or_default();
    (PhysicalOperator::Scan(scan, ScanParts::Morsels), properties)
}

/// The layout that all the partitions read have in common.
pub fn common_layout(scan: &Scan) -> Layout {
    let mut layouts = scan.partitions.iter().map(|partition| &partition.layout);
    let mut common = layouts.next().unwrap_or(&scan.table.layout).clone();
    for layout in layouts {
        common.bucketing =
            common.bucketing.zip(layout.bucketing.as_ref()).and_then(|(mut common, other)| {
                // 8 buckets and 12 can both be read as 4.
                common.count = greatest_common_divisor(common.count, other.count);
                (common.columns == other.columns && common.hash == other.hash).then_some(common)
            });
        let shared =
            common.sorted_by.iter().zip(&layout.sorted_by).take_while(|(a, b)| a == b).count();
        common.sorted_by.truncate(shared);
    }
    common
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// The finest partitioning and the longest ordering that the scan can deliver, if its table is
/// bucketed.
pub fn scan_properties(scan: &Scan) -> Option<PhysicalProperties> {
    let layout = common_layout(scan);
    let bucketing = layout.bucketing?;
    let keys: Vec<_> =
        bucketing.columns.iter().map(|&id| field_of(scan, id).cloned()).collect::<Option<_>>()?;
    let types = keys.iter().map(|key| key.data_type.clone()).collect();
    let order = layout.sorted_by.iter().map_while(|by| {
        Some((EqualColumns::of(field_of(scan, by.column)?), SortOrder::stored(by.descending)))
    });
    Some(PhysicalProperties {
        ordering: order.collect(),
        ..PhysicalProperties::partitioned(&keys, Scheme::Buckets(types), bucketing.count)
    })
}

/// The scan's field for a stored column, if it reads that column.
fn field_of(scan: &Scan, id: u32) -> Option<&Field> {
    scan.columns
        .iter()
        .find(|(_, column)| *column == ScanColumn::Stored(id))
        .map(|(field, _)| field)
}

/// The values that `SKEWED BY` declares for exactly these columns, in their order.
pub fn declared_hot_keys(scan: &Scan, keys: &[Field]) -> Option<Vec<Vec<Scalar>>> {
    let skew = scan.table.skew.as_ref()?;
    let place = |key: &Field| skew.columns.iter().position(|&id| field_of(scan, id) == Some(key));
    let places: Vec<_> = keys.iter().map(place).collect::<Option<_>>()?;
    Some(
        skew.values
            .iter()
            .map(|values| places.iter().map(|&place| values[place].clone()).collect())
            .collect(),
    )
}

/// The stored bytes of the partitions read.
pub fn stored_bytes(scan: &Scan) -> u64 {
    scan.partitions.iter().map(|partition| Partition::bytes(partition)).sum()
}
