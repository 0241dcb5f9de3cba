//! Verifies that changes keep the primary keys, the unique keys and the foreign keys.
//!
//! It runs once the rows are stored, so it covers every way of writing them, and only the state at
//! the end of a statement counts. There is no index: each check is a join of the changed rows with a
//! table, whose scan skips what the keys' bounds, buckets and partitions rule out.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::dialect::Dialect;
use crate::base::error::{
    Error, FOREIGN_KEY_VIOLATION, NOT_NULL_VIOLATION, Result, UNIQUE_VIOLATION, error,
};
use crate::catalog::{
    Change, Constraint, ConstraintKind, Partition, RowDelta, Snapshot, Table, TableId,
    TouchedPartitions, rows_in,
};
use crate::exec::{self, Execution};
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field, coercion};
use crate::optimizer;
use crate::plan::{Aggregate, JoinKind, Limit, Operator, Plan, Scan, ScanColumn};
use crate::sql::Comparison;
use crate::types::DataType;
use crate::types::format::literal;

/// A table with this many times the rows of the keys that are sought in it is first narrowed to them.
const MUCH_LARGER: u64 = 10;

pub(super) struct KeyCheck<'a> {
    /// Its snapshot has the changes.
    pub execution: Arc<Execution>,
    /// A snapshot without them, in which the keys hold.
    pub before: &'a Snapshot,
    /// Whether a table is worth checking. A foreign key is checked if either of its tables is.
    pub is_suspect: &'a dyn Fn(&Table) -> Result<bool>,
}

/// Some columns of a table, as a source of keys.
struct KeyColumns<'a> {
    table: &'a Arc<Table>,
    ids: Vec<u32>,
}

/// A plan, and the columns of it that make a key.
struct Keys {
    plan: Plan,
    fields: Vec<Field>,
    /// There are at most this many.
    rows: u64,
}

impl KeyCheck<'_> {
    fn after(&self) -> &Snapshot {
        &self.execution.snapshot
    }

    pub fn check(&self, changes: &[Change]) -> Result<()> {
        let touched = TouchedPartitions::by(changes);
        for table in self.tables_at_risk(changes)?.values() {
            for constraint in table.enforced_constraints() {
                if constraint.is_key() && (self.is_suspect)(table)? {
                    self.check_key(table, constraint, &touched)?;
                } else if constraint.reference().is_some() {
                    self.check_foreign_key(table, constraint, &touched)?;
                }
            }
        }
        Ok(())
    }

    /// The tables that have changed, and those that refer to one which may have lost a key.
    fn tables_at_risk(&self, changes: &[Change]) -> Result<BTreeMap<TableId, Arc<Table>>> {
        let mut changed = BTreeMap::new();
        let mut shrunk = BTreeMap::new();
        for change in changes {
            let Some(table) = change.table() else { continue };
            changed.insert(table.id, table);
            if !matches!(change, Change::Append { .. } | Change::CreateTable(_)) {
                shrunk.insert(table.id, table);
            }
        }
        let mut tables = BTreeMap::new();
        for table in changed.into_values() {
            tables.extend(self.after().current(table)?.map(|table| (table.id, table)));
        }
        for table in shrunk.into_values() {
            if let Some(parent) = self.before.current(table)?
                && parent.enforced_constraints().any(Constraint::is_key)
            {
                let children = self.after().children_of(&parent)?;
                tables.extend(children.into_iter().map(|child| (child.id, child)));
            }
        }
        Ok(tables)
    }

    /// How the table's rows have changed. All of them count as added if the constraint is new.
    fn delta(&self, table: &Table, is_new: bool, touched: &TouchedPartitions) -> Result<RowDelta> {
        if is_new {
            return Ok(RowDelta { added: self.after().partitions(table)?, ..RowDelta::default() });
        }
        RowDelta::between(self.before, self.after(), table, touched)
    }

    fn check_key(
        &self,
        table: &Arc<Table>,
        key: &Constraint,
        touched: &TouchedPartitions,
    ) -> Result<()> {
        let is_new = !self.before.has_verified(table, key)?;
        let delta = self.delta(table, is_new, touched)?;
        if rows_in(&delta.added) == 0 {
            return Ok(());
        }
        let columns = KeyColumns { table, ids: key.columns.clone() };
        // From now on the columns are NOT NULL, which each write checks.
        if is_new && key.kind == ConstraintKind::PrimaryKey {
            self.require_no_null(&columns, key, delta.added.clone())?;
        }
        let repeated = |value: String| {
            let (names, name) = (columns.names(), &key.name);
            error!(Data, "two rows of {} would have {names} = {value}, against {name}", table.name)
                .with_sqlstate(UNIQUE_VIOLATION)
        };
        if rows_in(&delta.added) > 1 {
            self.refuse_any(columns.of(delta.added.clone()).repeats()?, &repeated)?;
        }

        // A key that includes the partition columns cannot be in two partitions.
        let is_local = table.partition_columns.iter().all(|it| key.columns.contains(&it.id));
        let neighbours = if is_local {
            let whole =
                |added: &Arc<Partition>| self.after().partition(table, &added.key).transpose();
            delta.added.iter().filter_map(whole).collect::<Result<_>>()?
        } else {
            self.after().partitions(table)?
        };
        let earlier = columns.of(delta.kept_among(neighbours));
        self.refuse_any(earlier.joined(JoinKind::Semi, columns.of(delta.added))?, &repeated)
    }

    fn require_no_null(
        &self,
        columns: &KeyColumns,
        key: &Constraint,
        rows: Vec<Arc<Partition>>,
    ) -> Result<()> {
        let mut keys = columns.with_nulls(rows);
        let has_null = Expr::any(keys.fields.iter().map(|field| field.expr().null_test()));
        keys.plan = keys.plan.filter([has_null]);
        self.refuse_any(keys, &|value| {
            let (table, names) = (&columns.table.name, columns.names());
            error!(Data, "a row of {table} has {names} = {value}, but {} allows no NULL", key.name)
                .with_sqlstate(NOT_NULL_VIOLATION)
        })
    }

    fn check_foreign_key(
        &self,
        child: &Arc<Table>,
        key: &Constraint,
        touched: &TouchedPartitions,
    ) -> Result<()> {
        let Some((parent, ids)) = self.after().parent_key(child, key)? else {
            let name = &key.name;
            let error = error!(Invalid, "{name} of {} needs the key that it refers to", child.name);
            return Err(
                error.with_hint(format!("first ALTER TABLE {} DROP CONSTRAINT {name}", child.name))
            );
        };
        if !(self.is_suspect)(child)? && !(self.is_suspect)(&parent)? {
            return Ok(());
        }
        let is_new = !self.before.has_verified(child, key)?
            || self.before.parent_key(child, key)?.is_none_or(|(earlier, earlier_ids)| {
                earlier.id != parent.id
                    || earlier_ids != ids
                    || !earlier.has_types_of(&parent, &ids)
            });
        let children = KeyColumns { table: child, ids: key.columns.clone() };
        let parents = KeyColumns { table: &parent, ids };
        let orphan = |value: String| {
            let (from, to) = (&child.name, &parent.name);
            let names = children.names();
            error!(
                Data,
                "{from} would have {names} = {value}, which {to} lacks, against {}", key.name
            )
            .with_sqlstate(FOREIGN_KEY_VIOLATION)
        };

        let added = self.delta(child, is_new, touched)?.added;
        if rows_in(&added) > 0 {
            let all = self.after().partitions(&parent)?;
            self.refuse_any(missing(&children, added, parents.of(all))?, &orphan)?;
        }
        if is_new {
            return Ok(());
        }
        let removed = self.delta(&parent, false, touched)?.removed;
        if rows_in(&removed) > 0 {
            let gone = missing(&parents, removed, parents.of(self.after().partitions(&parent)?))?;
            let all = children.of(self.after().partitions(child)?);
            self.refuse_any(all.joined(JoinKind::Semi, gone)?, &orphan)?;
        }
        Ok(())
    }

    /// Fails with what `violation` makes of one of the keys, if there are any.
    fn refuse_any(&self, keys: Keys, violation: &dyn Fn(String) -> Error) -> Result<()> {
        if keys.rows == 0 {
            return Ok(());
        }
        let Execution { snapshot, settings, memory, .. } = &*self.execution;
        let columns = keys.fields.iter().map(|field| (field.clone(), field.expr())).collect();
        let first = Operator::Limit(Limit { offset: 0, count: Some(1) });
        let plan = keys.plan.project(columns).then(first);
        let plan = optimizer::plan_as_written(plan, snapshot, settings, memory.limit())?;
        for batch in exec::execute(&plan, self.execution.clone())? {
            let batch = batch?;
            if batch.rows > 0 {
                let values = batch.columns.iter().zip(&keys.fields);
                let texts =
                    values.map(|(column, field)| literal(&column.scalar(0), &field.data_type));
                return Err(violation(listed(texts.collect())));
            }
        }
        Ok(())
    }
}

/// Those of the keys in `rows` that are not `among` the others.
fn missing(columns: &KeyColumns, rows: Vec<Arc<Partition>>, mut among: Keys) -> Result<Keys> {
    if among.rows > MUCH_LARGER * rows_in(&rows) {
        among = among.joined(JoinKind::Semi, columns.of(rows.clone()))?;
    }
    columns.of(rows).joined(JoinKind::Anti, among)
}

/// One item as it is, and several in parentheses.
fn listed(mut items: Vec<String>) -> String {
    if items.len() == 1 { items.remove(0) } else { format!("({})", items.join(", ")) }
}

impl KeyColumns<'_> {
    fn names(&self) -> String {
        listed(self.table.column_names(&self.ids))
    }

    fn with_nulls(&self, partitions: Vec<Arc<Partition>>) -> Keys {
        let columns = self.ids.iter().filter_map(|id| self.table.column_by_id(*id));
        let columns: Vec<_> = columns
            .map(|column| {
                let field = Field::new(column.name.as_str(), column.data_type.clone());
                (field, ScanColumn::of(self.table, column.id))
            })
            .collect();
        let rows = rows_in(&partitions);
        let scan = Scan {
            table: self.table.clone(),
            partitions: partitions.into(),
            columns,
            filters: Vec::new(),
        };
        let plan = Plan::scan(scan);
        Keys { fields: plan.fields(), plan, rows }
    }

    /// The keys in these rows. One with a NULL in it is exempt from every rule.
    fn of(&self, partitions: Vec<Arc<Partition>>) -> Keys {
        let keys = self.with_nulls(partitions);
        let has_values = keys.fields.iter().map(|field| field.expr().null_test().negated());
        Keys { plan: keys.plan.filter(has_values), ..keys }
    }
}

impl Keys {
    /// Those that occur more than once.
    fn repeats(self) -> Result<Self> {
        let count = Field::new("count", DataType::BigInt);
        let is_repeated =
            count.expr().compare(Comparison::Greater, Expr::literal(1, DataType::BigInt));
        let aggregate = Aggregate {
            keys: self.fields.iter().map(|field| (field.clone(), field.expr())).collect(),
            aggregates: vec![(count, AggregateCall::bind(AggregateFunction::Count, Vec::new())?)],
        };
        let plan = self.plan.then(Operator::Aggregate(aggregate)).filter([is_repeated]);
        Ok(Self { plan, ..self })
    }

    /// Those that are among the others, for a semi join, or that are not, for an anti join.
    fn joined(self, kind: JoinKind, other: Self) -> Result<Self> {
        let equal = |(own, other): (&Field, &Field)| {
            coercion::compare(Comparison::Equal, own.expr(), other.expr(), Dialect::default())
        };
        let condition = self.fields.iter().zip(&other.fields).map(equal).collect::<Result<_>>()?;
        Ok(Self { plan: self.plan.join(kind, other.plan, condition), ..self })
    }
}
