//! The partitions that a scan reads, and finding them without listing all that a table has.

use std::ops::Deref;
use std::sync::Arc;

use crate::base::error::Result;
use crate::catalog::{Partition, Snapshot, Table};
use crate::expr::{Expr, Field, Op};
use crate::sql::Comparison;
use crate::types::Scalar;

/// With more keys than this to look up, a column's lists of values are not used.
const MAX_PREFIXES: usize = 1000;

#[derive(Clone, Debug)]
pub enum PartitionList {
    /// Whichever the table has. The optimizer lists those that are needed, before any other use.
    All,
    /// Some of those that the table has in the statement's snapshot, so its constraints hold.
    Stored(Arc<[Arc<Partition>]>),
    /// Any rows of the table's shape, such as those that a statement has just added or deleted.
    Given(Arc<[Arc<Partition>]>),
}

impl PartitionList {
    /// Whether the rows are known to meet the table's constraints.
    pub fn meets_constraints(&self) -> bool {
        !matches!(self, Self::Given(_))
    }

    /// Those at these places.
    pub fn select(&self, places: &[u32]) -> Self {
        let kept = places.iter().map(|&place| self[place as usize].clone()).collect();
        if self.meets_constraints() { Self::Stored(kept) } else { Self::Given(kept) }
    }

    /// Whether the two have the same rows, in the same order.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&Arc<Partition>, &Arc<Partition>)| {
            Arc::ptr_eq(a, b) || (a.key == b.key && a.runs == b.runs && a.picked == b.picked)
        };
        std::ptr::eq(&**self, &**other)
            || (self.len() == other.len() && self.iter().zip(other.iter()).all(is_same))
    }
}

impl Deref for PartitionList {
    type Target = [Arc<Partition>];

    fn deref(&self) -> &Self::Target {
        match self {
            Self::All => unreachable!("the optimizer lists a scan's partitions first"),
            Self::Stored(partitions) | Self::Given(partitions) => partitions,
        }
    }
}

impl From<Vec<Arc<Partition>>> for PartitionList {
    fn from(partitions: Vec<Arc<Partition>>) -> Self {
        Self::Given(partitions.into())
    }
}

/// The table's partitions, ascending, but for some whose keys cannot meet all the `terms`. `columns`
/// has the field, if any, that stands for each partition column.
///
/// Only the ranges of keys that comparisons with constants allow are read, so the cost follows the
/// partitions that are found.
pub fn partitions_meeting(
    snapshot: &Snapshot,
    table: &Table,
    columns: &[Option<&Field>],
    terms: &[Expr],
) -> Result<Vec<Arc<Partition>>> {
    let mut prefixes = vec![Vec::new()];
    let mut range = AllowedKeys::default();
    for field in columns.iter().map_while(|field| *field) {
        let allowed = AllowedKeys::of(field, terms);
        let Some(values) = allowed.values.filter(|it| it.len() * prefixes.len() <= MAX_PREFIXES)
        else {
            range = allowed;
            break;
        };
        let extended = |prefix: &Vec<Scalar>| -> Vec<Vec<Scalar>> {
            values.iter().map(|value| [&prefix[..], std::slice::from_ref(value)].concat()).collect()
        };
        prefixes = prefixes.iter().flat_map(extended).collect();
    }
    let mut partitions = Vec::new();
    for prefix in &prefixes {
        partitions.extend(snapshot.partitions_within(
            table,
            prefix,
            range.least,
            range.greatest,
        )?);
    }
    Ok(partitions)
}

/// What some terms allow in one column. Other values cannot meet them, and these may.
#[derive(Clone, Copy, Default)]
struct AllowedKeys<'e> {
    /// Ascending.
    values: Option<&'e [Scalar]>,
    least: Option<&'e Scalar>,
    greatest: Option<&'e Scalar>,
}

impl<'e> AllowedKeys<'e> {
    fn of(field: &Field, terms: &'e [Expr]) -> Self {
        let is_field = |expr: &Expr| expr.as_unchanged_column() == Some(field);
        let mut allowed = Self::default();
        for term in terms {
            match (&term.op, &term.args[..]) {
                (Op::In(values), [tested]) if is_field(tested) => allowed.values = Some(values),
                (Op::IsNull, [tested]) if is_field(tested) => {
                    allowed.values = Some(&[Scalar::Null])
                }
                (Op::Compare(comparison), [tested, value]) if is_field(tested) => {
                    allowed.narrow(*comparison, value)
                }
                (Op::Compare(comparison), [value, tested]) if is_field(tested) => {
                    allowed.narrow(comparison.flipped(), value)
                }
                _ => {}
            }
        }
        allowed
    }

    fn narrow(&mut self, comparison: Comparison, value: &'e Expr) {
        let Some(value) = value.as_literal() else { return };
        match comparison {
            Comparison::Equal | Comparison::NullSafeEqual => {
                self.values = Some(std::slice::from_ref(value))
            }
            Comparison::Greater | Comparison::GreaterOrEqual => {
                self.least = self.least.max(Some(value))
            }
            Comparison::Less | Comparison::LessOrEqual => {
                self.greatest = Some(self.greatest.map_or(value, |known| known.min(value)))
            }
            Comparison::NotEqual => {}
        }
    }
}
