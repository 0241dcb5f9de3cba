//! Fills and changes the rows of a star view that groups.
//!
//! The joined rows that came and went are grouped too. Each group that they touch is deleted from the
//! view, and written again with their partials added to its own or taken from them.
//!
//! That is not enough for a *hard* group, which is computed again from all of its rows:
//!
//! | aggregate | a group is hard if |
//! |---|---|
//! | `count`, and `sum` and `avg` of integers or decimals | never |
//! | `min`, `max` | it has lost a row with that value |
//! | `sum` and `avg` of floating-point numbers, `bool_and`, `bit_or` and the like | it has lost a row |
//! | any other, or any under HAVING | it is touched |

use super::rows::{
    StarRows, Upkeep, aggregate, are_same, as_columns, detached, exprs, whole_number,
};
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field, Op};
use crate::optimizer::{
    Grouping, SharedSubplan, count_of, mean_from_sum, merging_function, parts_of_mean,
};
use crate::plan::{Aggregate, Delete, JoinKind, Operator, PartitionList, Plan, Scan, ScanColumn};
use crate::sql::{Arithmetic, Comparison};
use crate::types::DataType;

/// Writes the groups of the joined rows to a view that is empty.
pub fn fill(upkeep: Upkeep, grouping: &Grouping, rows: &StarRows) -> Result<()> {
    upkeep.run(write(upkeep, grouping, rows.joined().then(grouping.operator()))?)
}

/// `groups` has the grouping's fields.
fn write(upkeep: Upkeep, grouping: &Grouping, groups: Plan) -> Result<Plan> {
    let values = upkeep.star.stored_values(upkeep.view);
    upkeep.write(groups.filter(grouping.having.clone()), &values)
}

/// Changes the view's groups now that the joined rows `old` have gone, and `new` have come.
pub fn follow(upkeep: Upkeep, grouping: &Grouping, old: &StarRows, new: &StarRows) -> Result<()> {
    let merger = Merger { upkeep, grouping, has_removals: old.has_facts() };
    let mut changes = vec![merger.partials_of(new, Source::Added)];
    if merger.has_removals {
        changes.push(merger.partials_of(old, Source::Removed));
    }
    let changes = SharedSubplan::new(united(changes));
    let (touched, row_id) = merger.stored_groups(changes.another_reader().0)?;
    let touched = SharedSubplan::new(touched);
    let delete = touched
        .first_reader()
        .then(Operator::Delete(Delete { table: upkeep.view.clone(), row_id }));

    let stored = touched.another_reader().0;
    let stored = merger.as_part(stored, Source::Added);
    let (merged, is_hard) = merger.merged(united(vec![stored, changes.first_reader()]))?;
    let steps =
        |groups| Ok(Plan::union(Vec::new(), vec![delete, write(upkeep, grouping, groups)?]));
    let body: Result<Plan> = if is_hard == Expr::boolean(false) {
        steps(merger.complete(merged))
    } else {
        let flag = Field::new("is_hard", DataType::Boolean);
        let is_hard =
            Expr::new(Op::Coalesce, vec![is_hard, Expr::boolean(false)], DataType::Boolean);
        let merged = SharedSubplan::new(merged.extend([(flag.clone(), is_hard)]));
        let groups = merger.with_hard_groups_recomputed(&merged, &flag)?;
        steps(groups).map(|body| merged.around(body))
    };
    upkeep.run(changes.around(touched.around(body?)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Added,
    Removed,
}

/// Builds the plans that merge groups.
///
/// A *part* is a plan with the keys, and then two columns for each partial: its value among rows that
/// count, and among rows that are taken away.
struct Merger<'a> {
    upkeep: Upkeep<'a>,
    grouping: &'a Grouping,
    has_removals: bool,
}

impl Merger<'_> {
    fn key_fields(&self) -> Vec<Field> {
        self.grouping.keys.iter().map(|(field, _)| field.clone()).collect()
    }

    /// The groups of some joined rows, as a part.
    fn partials_of(&self, rows: &StarRows, source: Source) -> Plan {
        let aggregates = self.grouping.partials().cloned().collect();
        let aggregate = Aggregate { keys: self.grouping.keys.clone(), aggregates };
        self.as_part(rows.joined().then(Operator::Aggregate(aggregate)), source)
    }

    /// `groups` starts with the keys and the partials.
    fn as_part(&self, groups: Plan, source: Source) -> Plan {
        let fields = groups.fields();
        let (keys, partials) = fields.split_at(self.grouping.keys.len());
        let mut values: Vec<Expr> = exprs(keys).collect();
        for partial in &partials[..self.grouping.partials().count()] {
            let (value, null) = (partial.expr(), Expr::null(partial.data_type.clone()));
            values.extend(if source == Source::Added { [value, null] } else { [null, value] });
        }
        detached(groups, values)
    }

    /// The view's rows with the keys of a part: their keys, their partials, and their ids.
    fn stored_groups(&self, part: Plan) -> Result<(Plan, Field)> {
        let Upkeep { view, star, .. } = self.upkeep;
        let mut columns: Vec<(Field, ScanColumn)> = Vec::new();
        for (state, _) in self.grouping.states() {
            let column = star.column_of(view, state).ok_or_else(|| self.upkeep.mismatch())?;
            columns.push((state.fresh_copy(), ScanColumn::of(view, column.id)));
        }
        let row_id = Field::new("row_id", DataType::BigInt);
        columns.push((row_id.clone(), ScanColumn::RowId));
        let partitions = PartitionList::All;
        let scan =
            Plan::scan(Scan { table: view.clone(), partitions, columns, filters: Vec::new() });
        let keys = self.grouping.keys.len();
        let condition = are_same(exprs(&scan.fields()[..keys]), exprs(&part.fields()));
        Ok((scan.join(JoinKind::Semi, part, condition), row_id))
    }

    /// Merges the rows of a part that have the same keys. The result has the grouping's keys and
    /// partials, which are right unless the condition that comes with it is true.
    fn merged(&self, part: Plan) -> Result<(Plan, Expr)> {
        let fields = part.fields();
        let (keys, pairs) = fields.split_at(self.grouping.keys.len());
        let mut aggregates = Vec::new();
        let mut totals = Vec::new();
        for ((_, call), pair) in self.grouping.partials().zip(pairs.chunks(2)) {
            let function = merging_function(call).ok_or_else(|| self.upkeep.mismatch())?;
            let (kept, of_kept) = aggregate(function, vec![pair[0].expr()])?;
            let (lost, of_lost) = aggregate(function, vec![pair[1].expr()])?;
            totals.push((kept.expr().cast(&call.data_type), lost.expr().cast(&call.data_type)));
            aggregates.extend([(kept, of_kept), (lost, of_lost)]);
        }
        let keys = self.key_fields().into_iter().zip(exprs(keys)).collect();
        let grouped = part.then(Operator::Aggregate(Aggregate { keys, aggregates }));

        let total_of = |wanted: &AggregateCall| {
            let place = self.grouping.partials().position(|(_, call)| call == wanted);
            place.map(|place| totals[place].clone()).ok_or_else(|| self.upkeep.mismatch())
        };
        let mut values = Vec::new();
        let mut hard = Vec::new();
        for (field, call) in self.grouping.partials() {
            let (kept, lost) = total_of(call)?;
            let value = match call.function {
                AggregateFunction::Count | AggregateFunction::CountIf => difference(kept, lost),
                _ if !self.has_removals => kept,
                AggregateFunction::Sum if !call.data_type.is_floating() => {
                    // The sum of no values is NULL.
                    let count = count_of(call).ok_or_else(|| self.upkeep.mismatch())?;
                    let (counted, uncounted) = total_of(&count)?;
                    let has_values = difference(counted, uncounted)
                        .compare(Comparison::Greater, whole_number(0));
                    let null = Expr::null(call.data_type.clone());
                    Expr::new(
                        Op::Case,
                        vec![has_values, difference(kept, lost), null],
                        call.data_type.clone(),
                    )
                }
                function => {
                    hard.push(match function {
                        AggregateFunction::Min => {
                            lost.compare(Comparison::LessOrEqual, kept.clone())
                        }
                        AggregateFunction::Max => {
                            lost.compare(Comparison::GreaterOrEqual, kept.clone())
                        }
                        _ => lost.null_test().negated(),
                    });
                    kept
                }
            };
            values.push((field.clone(), value));
        }
        let is_hard = if self.can_complete() { Expr::any(hard) } else { Expr::boolean(true) };
        Ok((grouped.extend(values), is_hard))
    }

    /// The value of an aggregate that is no partial, from the partials, if it follows from them.
    fn derived(&self, call: &AggregateCall) -> Option<Expr> {
        let [sum, count] =
            parts_of_mean(call).filter(|_| call.function == AggregateFunction::Avg)?;
        let (sum, count) = (self.grouping.field_of(&sum)?, self.grouping.field_of(&count)?);
        Some(mean_from_sum(sum.expr(), count.expr(), &call.data_type))
    }

    fn non_partials(&self) -> impl Iterator<Item = &(Field, AggregateCall)> {
        self.grouping.aggregates.iter().filter(|(_, call)| merging_function(call).is_none())
    }

    /// Whether a group's partials give all its aggregates. The view has no partials of a group that
    /// HAVING has left out.
    fn can_complete(&self) -> bool {
        self.grouping.having.is_empty()
            && self.non_partials().all(|(_, call)| self.derived(call).is_some())
    }

    /// The merged groups that still have rows, with all the grouping's fields.
    fn complete(&self, merged: Plan) -> Plan {
        let has_rows = self.grouping.rows().expr().compare(Comparison::Greater, whole_number(0));
        // Without keys, there is a group even of no rows.
        let groups = if self.grouping.keys.is_empty() { merged } else { merged.filter([has_rows]) };
        let derived =
            |(field, call): &(Field, AggregateCall)| Some((field.clone(), self.derived(call)?));
        groups.extend(self.non_partials().filter_map(derived))
    }

    /// All the touched groups, with the grouping's fields. `is_hard` is a column of `merged`.
    fn with_hard_groups_recomputed(&self, merged: &SharedSubplan, is_hard: &Field) -> Result<Plan> {
        let among_hard = |rows: Plan, keys: Vec<Expr>| {
            let (groups, renaming) = merged.another_reader();
            let own = self.key_fields().into_iter().map(|field| renaming[&field.id].expr());
            rows.join(
                JoinKind::Semi,
                groups.filter([renaming[&is_hard.id].expr()]),
                are_same(keys, own),
            )
        };
        let all = StarRows::all(self.upkeep.star, self.upkeep.attempt.snapshot())?;
        let keys = self.grouping.keys.iter().map(|(_, key)| key.clone()).collect();
        // A key is computed only for the rows that pass the view's WHERE.
        let keys = as_columns(keys);
        let computed = keys.iter().filter(|(field, key)| key.as_column() != Some(field)).cloned();
        let rows = among_hard(
            all.joined().extend(computed),
            keys.iter().map(|(it, _)| it.expr()).collect(),
        );
        let mut recomputed = rows.then(self.grouping.operator());
        if self.grouping.keys.is_empty() {
            recomputed = among_hard(recomputed, Vec::new());
        }

        let fields = recomputed.fields();
        let mut branches = vec![detached(recomputed, exprs(&fields))];
        if self.can_complete() {
            let easy = self.complete(merged.first_reader().filter([is_hard.expr().negated()]));
            branches.push(detached(easy, exprs(&fields)));
        }
        Ok(Plan::union(fields, branches))
    }
}

/// UNION ALL of plans whose columns have the same types.
fn united(plans: Vec<Plan>) -> Plan {
    Plan::union(plans[0].fields().iter().map(Field::fresh_copy).collect(), plans)
}

/// `a - b`, where NULL counts as zero.
fn difference(a: Expr, b: Expr) -> Expr {
    let data_type = a.data_type.clone();
    let or_zero = |value| {
        Expr::new(Op::Coalesce, vec![value, Expr::literal(0, data_type.clone())], data_type.clone())
    };
    Expr::new(Op::Arithmetic(Arithmetic::Subtract), vec![or_zero(a), or_zero(b)], data_type.clone())
}
