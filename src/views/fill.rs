//! Writes the rows of a star view, for all of its facts or for some, and finds its uneven members.
//!
//! A *member* is one of the view's tables: number 0 is the fact table, and the rest are dimensions.
//! A member is *uneven* if joining it has dropped or repeated a fact.
//!
//! In the indexed layout a dimension's values are stored once, in a *copy* of that dimension, and a
//! row of the view holds a *link*: the number of its row in the copy, from 1, or 0 for none.
//!
//! ```text
//! facts (amount, city)    copy of cities (id, name)    view (amount, link)
//! (10, 7)                 row 1: (5, Oslo)             (10, 2)
//! (20, 5)                 row 2: (7, Lima)             (20, 1)
//! (30, 9)                                              (30, 0)    under LEFT JOIN
//! ```
//!
//! Invariant: a copy only ever grows at its end, so the links that are stored stay true.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::layout::base_column;
use crate::base::error::{ErrorKind, Result, error};
use crate::catalog::{Partition, Snapshot, Star, Table, TableColumn};
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field, Op};
use crate::optimizer::StarJoin;
use crate::plan::{
    Aggregate, JoinKind, Operator, PartitionValue, Plan, Scan, ScanColumn, Union, Write, WriteRoute,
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
    // The view's rows link to the copies, so they are written in an attempt that sees those.
    let facts = star.members[0].scan.partitions.clone();
    StarFiller { context, attempt: &attempt.after_changes()?, view, star, facts }
        .fill(FillKind::Build, BTreeSet::new())
}

/// Rewrites a copy with the rows that it has, in their order, and then those of `more`.
fn extend_copy(
    context: &StatementContext,
    attempt: &Attempt,
    copy: &Arc<Table>,
    more: &Scan,
) -> Result<()> {
    let sources = copy_columns(more, copy);
    let added: Vec<_> = sources.iter().map(|(field, _)| field.clone()).collect();
    let columns: Vec<_> =
        sources.iter().map(|(field, column)| (field.fresh_copy(), *column)).collect();
    let held: Vec<_> = columns.iter().map(|(field, _)| field.clone()).collect();
    let old = Scan {
        table: copy.clone(),
        partitions: attempt.snapshot().partitions(copy)?,
        columns,
        filters: Vec::new(),
    };
    let fields: Vec<_> = added.iter().map(Field::fresh_copy).collect();
    // The old rows are the first branch, and so keep their numbers, which the links hold.
    let union = Operator::Union(Union { fields: fields.clone(), branches: vec![held, added] });
    let write = Write {
        route: WriteRoute::Direct,
        table: copy.clone(),
        columns: fields,
        partition: Vec::new(),
        overwrite: true,
        drops_others: false,
        if_absent: false,
        counted: false,
    };
    let plan =
        Plan::new(union, vec![scan_of(old), scan_of(more.clone())]).then(Operator::Write(write));
    statement::start(context, attempt, plan, NO_VIEWS).map(drop)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FillKind {
    /// The first rows of a view that is created or rebuilt. They count as the statement's.
    Build,
    /// Rows that follow a change of the fact table. They do not count.
    Maintain,
}

/// The rows of a plan, and how many of them have a value in some column.
struct RowCounts {
    rows: i64,
    /// For each column that was asked about.
    not_null: Vec<i64>,
}

/// Joins some facts to the dimensions of a star view.
pub struct StarFiller<'a> {
    pub context: &'a StatementContext<'a>,
    pub attempt: &'a Attempt<'a>,
    pub view: &'a Arc<Table>,
    pub star: &'a StarJoin,
    /// The facts to be joined.
    pub facts: Vec<Arc<Partition>>,
}

impl StarFiller<'_> {
    /// Appends the joined rows to the view. `uneven` has the members that are known to be uneven
    /// already. Returns it together with those that these facts show to be.
    pub fn fill(&self, kind: FillKind, mut uneven: BTreeSet<usize>) -> Result<BTreeSet<usize>> {
        statement::start(self.context, self.attempt, self.plan(kind)?, NO_VIEWS)?;
        for member in 1..self.star.members.len() {
            if !uneven.contains(&member) && !is_proven(self.is_even(member))? {
                uneven.insert(member);
            }
        }
        Ok(uneven)
    }

    /// Follows an append of `rows` to the dimension table that `members` read, by extending their
    /// copies. Returns false, and does nothing, if a new row joins with a fact, since that would
    /// change rows that the view has already. So `self.facts` must be all the facts.
    pub fn add_to_dimension(&self, members: &[usize], rows: &[Arc<Partition>]) -> Result<bool> {
        let added = |member: usize| Scan { partitions: rows.to_vec(), ..self.base_rows(member) };
        for &member in members {
            let condition = self.star.members[member].condition.clone();
            let joined =
                self.path_to(member).join(JoinKind::Semi, scan_of(added(member)), condition);
            if !is_proven(self.count(joined, &[]).map(|counts| counts.rows == 0))? {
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

    fn catalog_star(&self) -> Result<&Star> {
        self.view.star().ok_or_else(|| error!(Internal, "{} is not a star", self.view.name))
    }

    /// A scan of a member's own table. For the fact table, it reads only the facts to be joined.
    fn base_rows(&self, member: usize) -> Scan {
        let scan = self.star.members[member].scan.clone();
        if member == 0 { Scan { partitions: self.facts.clone(), ..scan } } else { scan }
    }

    /// The plan that joins the facts and writes the view's rows.
    fn plan(&self, kind: FillKind) -> Result<Plan> {
        let catalog_star = self.catalog_star()?;
        let star = self.star;
        // The value of each of the view's columns, by its id. First come the declared ones.
        let declared = catalog_star.declared_columns(self.view).map(|column| column.id);
        let mut values: Vec<(u32, Expr)> = declared.zip(star.outputs.iter().cloned()).collect();
        // Then the fact table's partition columns.
        for (field, column) in &star.members[0].scan.columns {
            if let ScanColumn::Partition(place) = column {
                let in_view = catalog_star
                    .fact_partition
                    .get(*place)
                    .map(|&place| self.view.partition_columns[place].id);
                values.extend(in_view.map(|id| (id, field.expr())));
            }
        }
        // Then the links, which a left join leaves NULL where there is no row.
        let mut inputs = Vec::new();
        for (number, member) in catalog_star.members.iter().enumerate() {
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
            kind,
        ))
    }

    /// A member's rows, from its copy if it has one, and the column that is its link: a row's
    /// number from 1. Without a copy the link is 1, and only records that a row matched.
    fn linked_rows(&self, snapshot: &Snapshot, member: usize) -> Result<(Plan, Field)> {
        let link = Field::new("link", DataType::BigInt);
        let Some((copy, partition)) = snapshot.dimension(self.view, member)? else {
            return Ok((
                scan_of(self.base_rows(member)).extend([(link.clone(), whole_number(1))]),
                link,
            ));
        };
        let mut columns = copy_columns(&self.star.members[member].scan, &copy);
        let row = link.fresh_copy();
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
        let path = self.path_to(member);
        // This is NULL in the rows that find no match.
        let found = Field::new("found", DataType::BigInt);
        let rows = scan_of(self.base_rows(member)).extend([(found.clone(), whole_number(1))]);
        let joined =
            path.clone().join(JoinKind::Left, rows, self.star.members[member].condition.clone());
        let before = self.count(path, &[])?;
        let after = self.count(joined, &[found])?;
        let adds_none = after.rows == before.rows;
        let all_match = after.not_null[0] == before.rows;
        Ok(adds_none && (all_match || self.star.members[member].is_optional))
    }

    /// Runs `rows`, and counts them and the values in each of `columns`.
    fn count(&self, rows: Plan, columns: &[Field]) -> Result<RowCounts> {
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
        let mut counts = counts.columns.iter().map(|column| column.ints()[0]);
        let rows = counts.next().unwrap_or_default();
        Ok(RowCounts { rows, not_null: counts.collect() })
    }
}

/// Whether a check that runs one join alone came out true. Alone, the join may fail on a row that
/// the view's other joins would have dropped. That is not the view's error, so it counts as false.
fn is_proven(check: Result<bool>) -> Result<bool> {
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

/// Appends to `table` a row for each of `rows`, with these values for its two kinds of column.
fn write(
    rows: Plan,
    table: &Arc<Table>,
    column_values: Vec<Expr>,
    partition_values: Vec<Expr>,
    kind: FillKind,
) -> Plan {
    let named = table
        .all_columns()
        .map(|column| Field::new(column.name.as_str(), column.data_type.clone()));
    let computed: Vec<_> = named.zip(column_values.into_iter().chain(partition_values)).collect();
    let mut columns: Vec<_> = computed.iter().map(|(field, _)| field.clone()).collect();
    let partition = columns
        .drain(table.columns.len().min(computed.len())..)
        .map(PartitionValue::Dynamic)
        .collect();
    let write = Write {
        route: WriteRoute::Direct,
        table: table.clone(),
        columns,
        partition,
        overwrite: false,
        drops_others: false,
        if_absent: false,
        counted: kind == FillKind::Build,
    };
    rows.project(computed).then(Operator::Write(write))
}
