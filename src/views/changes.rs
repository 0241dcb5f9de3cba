//! Works out what the changes to a view's tables come to: which rows really differ, and which facts
//! a dimension's changes reach.

use std::sync::Arc;

use super::rows::{
    StarRows, Upkeep, aggregate, are_same, as_columns, detached, exprs, scan_of, whole_number,
};
use crate::base::error::Result;
use crate::catalog::{Partition, RowDelta, rows_in};
use crate::exec;
use crate::expr::Field;
use crate::expr::aggregate::AggregateFunction;
use crate::plan::{Aggregate, JoinKind, Operator, Plan, ScanColumn};
use crate::sql::Comparison;
use crate::statement::{NO_VIEWS, ReadyPlan};
use crate::types::DataType;

/// Comparing more rows than this, in the hope that they are the same, costs too much.
const MAX_COMPARED_FACTS: u64 = 1 << 20;

/// The rows that one member's table has gained and lost.
pub struct MemberChanges<'a> {
    pub upkeep: Upkeep<'a>,
    pub member: usize,
    pub delta: &'a RowDelta,
}

impl MemberChanges<'_> {
    fn rows(&self, partitions: &[Arc<Partition>]) -> Plan {
        Plan::scan(scan_of(&self.upkeep.star.members[self.member].scan, partitions.to_vec()))
    }

    /// The member's columns that the view depends on.
    fn columns(&self) -> Vec<Field> {
        let mut columns = self.upkeep.star.columns_read(self.member);
        // A view that does not group is partitioned as its fact table is.
        if self.member == 0 && self.upkeep.star.grouping.is_none() {
            for (field, column) in &self.upkeep.star.members[0].scan.columns {
                if matches!(column, ScanColumn::Partition(_)) && !columns.contains(field) {
                    columns.push(field.clone());
                }
            }
        }
        columns
    }

    /// The distinct rows, in those columns, that there are more or fewer of than before. The field
    /// says how many more.
    fn net(&self) -> Result<(Plan, Field)> {
        let columns = self.columns();
        let sign = Field::new("sign", DataType::BigInt);
        let signed =
            |rows, sign| detached(self.rows(rows), exprs(&columns).chain([whole_number(sign)]));
        let both = vec![signed(&self.delta.added, 1), signed(&self.delta.removed, -1)];
        let both = Plan::union([&columns[..], std::slice::from_ref(&sign)].concat(), both);
        let keys = as_columns(self.upkeep.identity(exprs(&columns))?);
        let (gain, sum) = aggregate(AggregateFunction::Sum, vec![sign.expr()])?;
        let net = both
            .then(Operator::Aggregate(Aggregate { keys, aggregates: vec![(gain.clone(), sum)] }));
        Ok((net.filter([gain.expr().compare(Comparison::NotEqual, whole_number(0))]), gain))
    }

    /// Whether the view sees no difference, as after an UPDATE of a column that it does not read.
    pub fn cancel_out(&self) -> Result<bool> {
        let added = rows_in(&self.delta.added);
        if added != rows_in(&self.delta.removed) || (self.member == 0 && added > MAX_COMPARED_FACTS)
        {
            return Ok(false);
        }
        Ok(added == 0 || self.upkeep.count(self.net()?.0, &[])?[0] == 0)
    }

    /// The added rows, but for those that only replace their like.
    pub fn gained(&self) -> Result<Plan> {
        let added = self.rows(&self.delta.added);
        if self.delta.removed.is_empty() {
            return Ok(added);
        }
        let (net, gain) = self.net()?;
        let identity = self.upkeep.identity(exprs(&self.columns()))?;
        let grown = detached(
            net.filter([gain.expr().compare(Comparison::Greater, whole_number(0))]),
            identity.clone(),
        );
        let condition = are_same(identity, exprs(&grown.fields()));
        Ok(added.join(JoinKind::Semi, grown, condition))
    }

    /// The ids of the facts that join with a row which this dimension has gained or lost.
    fn facts_reached(&self, rows: &StarRows, row_id: &Field) -> Result<Plan> {
        let RowDelta { added, removed, .. } = self.delta;
        let changed = match (added.is_empty(), removed.is_empty()) {
            (false, false) => self.net()?.0,
            _ => self.rows(&[&added[..], removed].concat()),
        };
        let condition = self.upkeep.star.members[self.member].condition.clone();
        let reached = rows.path_to(self.member).join(JoinKind::Semi, changed, condition);
        Ok(detached(reached, [row_id.expr()]))
    }
}

/// Those of `facts` whose joined rows may differ because of the changes to some dimensions.
///
/// The first member at which a fact's joins differ is reached by the same rows before and after. So
/// it is enough to follow the paths as they are now.
pub fn affected_facts(
    upkeep: Upkeep,
    facts: Vec<Arc<Partition>>,
    dimensions: &[MemberChanges],
) -> Result<Vec<Arc<Partition>>> {
    let mut rows = StarRows::new(upkeep.star, facts, upkeep.attempt.snapshot())?;
    if !rows.has_facts() {
        return Ok(Vec::new());
    }
    let row_id = Field::new("row_id", DataType::BigInt);
    rows.scan_mut(0).columns.push((row_id.clone(), ScanColumn::RowId));
    let reached = dimensions.iter().map(|changes| changes.facts_reached(&rows, &row_id));
    let ids = Plan::union(vec![row_id.fresh_copy()], reached.collect::<Result<_>>()?);
    let plan = ReadyPlan::new(upkeep.context, upkeep.attempt, ids, NO_VIEWS)?;
    exec::pick_rows(&plan.physical, &rows.scan(0).table, upkeep.attempt.execution())
}
