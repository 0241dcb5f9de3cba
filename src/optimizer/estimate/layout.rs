//! What a table's buckets and order save: the rows that a scan skips, and the hash tables and sorts
//! that the operators above it do without.

use super::relation::Estimate;
use super::tables::stored_rows;
use crate::catalog::Layout;
use crate::expr::{ColumnSet, Expr, Field, Op};
use crate::plan::{JoinKind, Operator, Scan, ScanColumn};
use crate::sql::Comparison;
use crate::storage::columnar::GROUP_ROWS;
use crate::types::DataType;

/// The rows of the row groups that the scan's filters do not rule out. `table` gives the estimate of
/// its rows before those.
pub(super) fn rows_read(scan: &Scan, table: &mut dyn FnMut() -> Estimate) -> f64 {
    let rows = stored_rows(scan);
    if scan.filters.is_empty() || rows <= GROUP_ROWS as f64 {
        return rows;
    }
    let table = table();
    let in_own_order = |(field, column): &(Field, ScanColumn)| {
        let ScanColumn::Stored(id) = column else { return None };
        // Statistics are read only for the columns that are filtered.
        scan.filters.iter().flat_map(Expr::fields).find(|it| *it == field)?;
        let narrowing = Narrowing::of(scan, *id, &table)?;
        let ranges = table.ascents(field.id)? as f64 * narrowing.listed.unwrap_or(1.0);
        Some(rows * narrowing.share + ranges * GROUP_ROWS as f64)
    };
    scan.columns.iter().filter_map(in_own_order).fold(rows_by_layout(scan, rows, &table), f64::min)
}

/// The same, as far as the table's declared layout says.
fn rows_by_layout(scan: &Scan, rows: f64, table: &Estimate) -> f64 {
    let layout = &scan.table.layout;
    let mut share = 1.0;
    // The separate stretches of rows that are read. Each begins and ends within some row group.
    let mut stretches: f64 = scan.partitions.iter().map(|it| it.runs.len() as f64).sum();
    if let Some(bucketing) = &layout.bucketing {
        let listed = bucketing.columns.iter().map(|&id| Narrowing::of(scan, id, table)?.listed);
        let buckets = f64::from(bucketing.count);
        let wanted = listed.product::<Option<f64>>().map_or(buckets, |keys| keys.min(buckets));
        share = wanted / buckets;
        stretches *= wanted;
    }
    let mut least = rows * share;
    for key in &layout.sorted_by {
        // A column that is not read is not filtered, and may have any number of values.
        let Some(narrowing) = Narrowing::of(scan, key.column, table) else { break };
        share *= narrowing.share;
        let ranges = stretches * narrowing.listed.unwrap_or(1.0);
        least = least.min(rows * share + ranges * GROUP_ROWS as f64);
        // The next column starts afresh with each of this one's values.
        stretches *= narrowing.values;
    }
    least
}

/// What a scan's comparisons with constants leave of one column.
struct Narrowing {
    share: f64,
    /// The distinct values that pass.
    values: f64,
    /// How many values are named, if the others cannot pass.
    listed: Option<f64>,
}

impl Narrowing {
    fn of(scan: &Scan, column: u32, table: &Estimate) -> Option<Self> {
        let field = scan.field_of(ScanColumn::Stored(column))?;
        let is_on_field = |term: &&Expr| {
            term.args.first().and_then(Expr::as_unchanged_column) == Some(field)
                && term.args[1..].iter().all(|arg| arg.as_literal().is_some())
                && matches!(term.op, Op::In(_) | Op::Compare(_))
                && term.op != Op::Compare(Comparison::NotEqual)
        };
        let terms: Vec<Expr> = scan.filters.iter().filter(is_on_field).cloned().collect();
        let listed = terms.iter().find_map(|term| match &term.op {
            Op::In(values) => Some(values.len() as f64),
            Op::Compare(Comparison::Equal | Comparison::NullSafeEqual) => Some(1.0),
            _ => None,
        });
        let share = table.selectivity(&Expr::all(terms));
        let values = listed.unwrap_or((share * table.distinct(field.id)).max(1.0));
        Some(Self { share, values, listed })
    }
}

/// Rows that come bucket by bucket, in the order of the one column that they are bucketed by.
pub(super) struct StoredOrder {
    /// The columns that equal that one.
    columns: ColumnSet,
    data_type: DataType,
    buckets: u32,
}

impl StoredOrder {
    /// The order of an operator's output, given that of each input. A join, a grouping or a window
    /// has one only if it makes use of it.
    pub fn after(operator: &Operator, inputs: Vec<Option<Self>>) -> Option<Self> {
        if let Operator::Scan(scan) = operator {
            return Self::of(scan);
        }
        let mut inputs = inputs.into_iter();
        let mut order = inputs.next()??;
        let is_kept = match operator {
            Operator::Filter(_) | Operator::Project(_) => true,
            Operator::Aggregate(aggregate) => {
                matches!(&aggregate.keys[..], [(_, key)] if order.is(key))
            }
            Operator::Window(window) => matches!(&window.partition_by[..], [key] if order.is(key)),
            Operator::Join(join) => {
                let other = inputs.next()??;
                let merges = join.condition.iter().any(|term| order.meets(&other, term));
                if join.kind == JoinKind::Inner {
                    order.columns.extend(other.columns);
                }
                merges
            }
            _ => false,
        };
        is_kept.then_some(order)
    }

    fn of(scan: &Scan) -> Option<Self> {
        let Layout { bucketing, sorted_by } = &scan.table.layout;
        let bucketing = bucketing.as_ref()?;
        let first = sorted_by.first().filter(|first| bucketing.columns == [first.column])?;
        let Field { id, data_type, .. } = scan.field_of(ScanColumn::Stored(first.column))?;
        Some(Self { columns: [*id].into(), data_type: data_type.clone(), buckets: bucketing.count })
    }

    fn is(&self, expr: &Expr) -> bool {
        expr.as_column().is_some_and(|field| self.columns.contains(&field.id))
    }

    /// Whether the term equates the two orders' columns, and their buckets line up.
    fn meets(&self, other: &Self, term: &Expr) -> bool {
        let (Op::Compare(Comparison::Equal), [a, b]) = (&term.op, &term.args[..]) else {
            return false;
        };
        let (few, many) = (self.buckets.min(other.buckets), self.buckets.max(other.buckets));
        ((self.is(a) && other.is(b)) || (self.is(b) && other.is(a)))
            && self.data_type == other.data_type
            && many.is_multiple_of(few)
    }
}
