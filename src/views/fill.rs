//! Writes the rows of a star view, for all of its facts or for some, and finds out which of its
//! joins are even.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::layout::base_column;
use crate::base::error::{ErrorKind, Result, error};
use crate::catalog::{Partition, Snapshot, Star, Table, TableColumn};
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field, Op};
use crate::optimizer::StarJoin;
use crate::plan::{
    Aggregate, JoinKind, Operator, PartitionValue, Plan, Scan, ScanColumn, Union, Write,
};
use crate::sql::Arithmetic;
use crate::statement::{self, NO_VIEWS, StatementContext};
use crate::transaction::Attempt;
use crate::types::DataType;

/// Fills a view that has just been defined, and its copies. Returns the members that are uneven.
pub fn fill_all(
    context: &StatementContext,
    attempt: &Attempt,
    view: &Arc<Table>,
    star: &StarJoin,
) -> Result<BTreeSet<usize>> {
    let defined = attempt.after_changes()?;
    for (number, member) in star.members.iter().enumerate() {
        if let Some((copy, _)) = defined.snapshot().dimension(view, number)? {
            extend_copy(context, &defined, &copy, &member.scan)?;
        }
    }
    let facts = star.members[0].scan.partitions.clone();
    Filler { context, attempt: &attempt.after_changes()?, view, star, facts }
        .fill(true, BTreeSet::new())
}

/// Rewrites a copy with the rows that it has, in their order, and then those of `more`.
fn extend_copy(
    context: &StatementContext,
    attempt: &Attempt,
    copy: &Arc<Table>,
    more: &Scan,
) -> Result<()> {
    let added: Vec<_> = copy_columns(more, copy).into_iter().map(|(field, _)| field).collect();
    let columns: Vec<_> =
        copy_columns(more, copy).into_iter().map(|(field, at)| (field.fresh_copy(), at)).collect();
    let held: Vec<_> = columns.iter().map(|(field, _)| field.clone()).collect();
    let old = Scan {
        table: copy.clone(),
        partitions: attempt.snapshot().partitions(copy)?,
        columns,
        filters: Vec::new(),
    };
    let fields: Vec<_> = added.iter().map(Field::fresh_copy).collect();
    let union = Operator::Union(Union { fields: fields.clone(), branches: vec![held, added] });
    let write = Write {
        table: copy.clone(),
        columns: fields,
        partition: Vec::new(),
        overwrite: true,
        if_absent: false,
        counted: false,
    };
    let plan =
        Plan::new(union, vec![scan_of(old), scan_of(more.clone())]).then(Operator::Write(write));
    statement::start(context, attempt, plan, NO_VIEWS).map(drop)
}

pub struct Filler<'a> {
    pub context: &'a StatementContext<'a>,
    pub attempt: &'a Attempt<'a>,
    pub view: &'a Arc<Table>,
    pub star: &'a StarJoin,
    /// The facts to be joined.
    pub facts: Vec<Arc<Partition>>,
}

impl Filler<'_> {
    /// With `is_whole`, the view has no rows yet. Returns `uneven`, and the members that these
    /// facts show to be.
    pub fn fill(&self, is_whole: bool, mut uneven: BTreeSet<usize>) -> Result<BTreeSet<usize>> {
        statement::start(self.context, self.attempt, self.plan(is_whole)?, NO_VIEWS)?;
        for member in 1..self.star.members.len() {
            if !uneven.contains(&member) && !holds(self.is_even(member))? {
                uneven.insert(member);
            }
        }
        Ok(uneven)
    }

    /// Takes in rows that were appended to the table of these members, unless one of them joins
    /// with the facts, and so changes the view's rows. Returns whether it did.
    pub fn add_to_dimension(&self, members: &[usize], rows: &[Arc<Partition>]) -> Result<bool> {
        let added = |member: usize| Scan { partitions: rows.to_vec(), ..self.base_rows(member) };
        for &member in members {
            let condition = self.star.members[member].condition.clone();
            let joined =
                self.path_to(member).join(JoinKind::Semi, scan_of(added(member)), condition);
            if !holds(self.count(joined, &[]).map(|counts| counts[0] == 0))? {
                return Ok(false);
            }
        }
        for &member in members {
            if let Some((copy, _)) = self.attempt.snapshot().dimension(self.view, member)? {
                extend_copy(self.context, self.attempt, &copy, &added(member))?;
            }
        }
        Ok(true)
    }

    /// The rows that a member is joined to.
    fn path_to(&self, member: usize) -> Plan {
        self.star.join(self.star.path_to(member), &|member| scan_of(self.base_rows(member)))
    }

    fn stored(&self) -> Result<&Star> {
        self.view.star().ok_or_else(|| error!(Internal, "{} is not a star", self.view.name))
    }

    fn base_rows(&self, member: usize) -> Scan {
        let scan = self.star.members[member].scan.clone();
        if member == 0 { Scan { partitions: self.facts.clone(), ..scan } } else { scan }
    }

    fn plan(&self, is_whole: bool) -> Result<Plan> {
        let (stored, star) = (self.stored()?, self.star);
        let declared = stored.declared_columns(self.view).map(|column| column.id);
        let mut values: Vec<(u32, Expr)> = declared.zip(star.outputs.iter().cloned()).collect();
        for (field, column) in &star.members[0].scan.columns {
            if let ScanColumn::Partition(place) = column {
                let in_view = stored
                    .fact_partition
                    .get(*place)
                    .map(|&place| self.view.partition_columns[place].id);
                values.extend(in_view.map(|id| (id, field.expr())));
            }
        }
        let mut inputs = Vec::new();
        for (number, member) in stored.members.iter().enumerate() {
            let (rows, link) = self.linked_rows(self.attempt.snapshot(), number)?;
            let or_zero =
                Expr::new(Op::Coalesce, vec![link.expr(), whole_number(0)], DataType::BigInt);
            values.extend(member.link.map(|id| (id, or_zero)));
            inputs.push(rows);
        }
        let joined = star
            .join(1..inputs.len(), &|member| inputs[member].clone())
            .filter(star.filters.clone());
        let value_of = |columns: &[TableColumn]| -> Result<Vec<Expr>> {
            let found = columns.iter().map(|column| values.iter().find(|(id, _)| *id == column.id));
            let found = found.map(|found| Some(found?.1.clone())).collect::<Option<_>>();
            found.ok_or_else(|| {
                error!(
                    Corrupt,
                    "the columns of materialized view {} are not its query's", self.view.name
                )
            })
        };
        Ok(write(
            joined,
            self.view,
            value_of(&self.view.columns)?,
            value_of(&self.view.partition_columns)?,
            is_whole,
        ))
    }

    /// A member's rows, from its copy if it has one, and the column that is its link: a row's
    /// number from 1, or just 1.
    fn linked_rows(&self, snapshot: &Snapshot, member: usize) -> Result<(Plan, Field)> {
        let link = Field::new("link", DataType::BigInt);
        let Some((copy, partition)) = snapshot.dimension(self.view, member)? else {
            return Ok((
                scan_of(self.base_rows(member)).extend([(link.clone(), whole_number(1))]),
                link,
            ));
        };
        let (mut columns, row) =
            (copy_columns(&self.star.members[member].scan, &copy), link.fresh_copy());
        columns.push((row.clone(), ScanColumn::RowId));
        let number = Expr::new(
            Op::Arithmetic(Arithmetic::Add),
            vec![row.expr(), whole_number(1)],
            DataType::BigInt,
        );
        let scan = Scan { table: copy, partitions: vec![partition], columns, filters: Vec::new() };
        Ok((scan_of(scan).extend([(link.clone(), number)]), link))
    }

    /// Whether joining the member adds no row and, unless it is optional, drops none.
    fn is_even(&self, member: usize) -> Result<bool> {
        let (path, found) = (self.path_to(member), Field::new("found", DataType::BigInt));
        let rows = scan_of(self.base_rows(member)).extend([(found.clone(), whole_number(1))]);
        let joined =
            path.clone().join(JoinKind::Left, rows, self.star.members[member].condition.clone());
        let (before, after) = (self.count(path, &[])?, self.count(joined, &[found])?);
        Ok(after[0] == before[0]
            && (after[1] == before[0] || self.star.members[member].is_optional))
    }

    /// The number of rows, and then of the values in each column.
    fn count(&self, rows: Plan, columns: &[Field]) -> Result<Vec<i64>> {
        let arguments =
            [Vec::new()].into_iter().chain(columns.iter().map(|column| vec![column.expr()]));
        let count = |args| {
            Ok((
                Field::new("count", DataType::BigInt),
                AggregateCall::bind(AggregateFunction::Count, args)?,
            ))
        };
        let aggregate = Aggregate {
            keys: Vec::new(),
            aggregates: arguments.map(count).collect::<Result<_>>()?,
        };
        let mut output = statement::start(
            self.context,
            self.attempt,
            rows.then(Operator::Aggregate(aggregate)),
            NO_VIEWS,
        )?;
        let counts =
            output.batches.next().ok_or_else(|| error!(Internal, "a count gave no row"))??;
        Ok(counts.columns.iter().map(|column| column.ints()[0]).collect())
    }
}

/// The answer of a check on one join alone. That join may fail for a row that the view's other
/// joins keep from it, which is no error of the view's, and proves nothing.
fn holds(check: Result<bool>) -> Result<bool> {
    match check {
        Err(error) if error.kind() == ErrorKind::Data => Ok(false),
        answer => answer,
    }
}

/// Those of a base table's fields that its copy has, in the copy's order, each with its column
/// there.
fn copy_columns(base: &Scan, copy: &Table) -> Vec<(Field, ScanColumn)> {
    let field = |id| {
        base.columns
            .iter()
            .find(|(field, _)| base_column(base, field).is_some_and(|it| it.id == id))
    };
    copy.columns
        .iter()
        .filter_map(|column| Some((field(column.id)?.0.clone(), ScanColumn::Stored(column.id))))
        .collect()
}

fn scan_of(scan: Scan) -> Plan {
    Plan::new(Operator::Scan(scan), Vec::new())
}

fn whole_number(number: i64) -> Expr {
    Expr::literal(number, DataType::BigInt)
}

fn write(
    rows: Plan,
    table: &Arc<Table>,
    stored: Vec<Expr>,
    partition: Vec<Expr>,
    counted: bool,
) -> Plan {
    let named = table
        .all_columns()
        .map(|column| Field::new(column.name.as_str(), column.data_type.clone()));
    let computed: Vec<_> = named.zip(stored.into_iter().chain(partition)).collect();
    let mut columns: Vec<_> = computed.iter().map(|(field, _)| field.clone()).collect();
    let partition = columns
        .drain(table.columns.len().min(computed.len())..)
        .map(PartitionValue::Dynamic)
        .collect();
    let write = Write {
        table: table.clone(),
        columns,
        partition,
        overwrite: false,
        if_absent: false,
        counted,
    };
    rows.project(computed).then(Operator::Write(write))
}
