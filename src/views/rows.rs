//! Plans for the joined rows of a star view, and the small plans that its upkeep shares.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::base::dialect::Dialect;
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::catalog::{Partition, Snapshot, Table, TableColumn};
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{self, Expr, Field};
use crate::optimizer::StarJoin;
use crate::plan::{Aggregate, JoinKind, Operator, PartitionValue, Plan, Scan, Write, WriteRoute};
use crate::sql::Comparison;
use crate::statement::{self, NO_VIEWS, StatementContext};
use crate::transaction::Attempt;
use crate::types::DataType;

/// A star view, and the attempt in which it is filled or changed.
#[derive(Clone, Copy)]
pub struct Upkeep<'a> {
    pub context: &'a StatementContext<'a>,
    pub attempt: &'a Attempt<'a>,
    pub view: &'a Arc<Table>,
    pub star: &'a StarJoin,
}

/// Some facts, and the dimensions as they are in some snapshot.
pub struct StarRows<'a> {
    star: &'a StarJoin,
    /// For each member, a scan of its rows.
    scans: Vec<Scan>,
}

impl<'a> StarRows<'a> {
    pub fn new(star: &'a StarJoin, facts: Vec<Arc<Partition>>, state: &Snapshot) -> Result<Self> {
        let mut scans = vec![scan_of(&star.members[0].scan, facts)];
        for dimension in &star.members[1..] {
            scans.push(scan_of(&dimension.scan, state.partitions(&dimension.scan.table)?));
        }
        Ok(Self { star, scans })
    }

    /// Those of all the facts.
    pub fn all(star: &'a StarJoin, state: &Snapshot) -> Result<Self> {
        Self::new(star, state.partitions(&star.members[0].scan.table)?, state)
    }

    pub fn scan(&self, member: usize) -> &Scan {
        &self.scans[member]
    }

    pub fn scan_mut(&mut self, member: usize) -> &mut Scan {
        &mut self.scans[member]
    }

    pub fn has_facts(&self) -> bool {
        self.scans[0].partitions.iter().any(|partition| partition.rows() > 0)
    }

    pub fn member(&self, member: usize) -> Plan {
        Plan::scan(self.scans[member].clone())
    }

    /// The rows of the view's FROM and WHERE.
    pub fn joined(&self) -> Plan {
        self.joined_as(&|member| self.member(member))
    }

    /// The same, where `rows` gives those of each member.
    pub fn joined_as(&self, rows: &dyn Fn(usize) -> Plan) -> Plan {
        self.star.join(1..self.scans.len(), rows).filter(self.star.filters.clone())
    }

    /// The rows that a member is joined to.
    pub fn path_to(&self, member: usize) -> Plan {
        self.star.join(self.star.path_to(member), &|member| self.member(member))
    }
}

impl Upkeep<'_> {
    /// Runs a plan that writes or deletes.
    pub fn run(&self, plan: Plan) -> Result<()> {
        statement::start(self.context, self.attempt, plan, NO_VIEWS).map(drop)
    }

    /// Runs `rows`. Returns their number, and then that of the values in each of `columns`.
    pub fn count(&self, rows: Plan, columns: &[Field]) -> Result<Vec<i64>> {
        let arguments = [Vec::new()].into_iter().chain(columns.iter().map(|it| vec![it.expr()]));
        let aggregates = arguments.map(|args| aggregate(AggregateFunction::Count, args));
        let counts = Aggregate { keys: Vec::new(), aggregates: aggregates.collect::<Result<_>>()? };
        let plan = rows.then(Operator::Aggregate(counts));
        let mut output = statement::start(self.context, self.attempt, plan, NO_VIEWS)?;
        let row =
            output.batches.next().ok_or_else(|| error!(Internal, "a count gave no row"))??;
        Ok(row.columns.iter().map(|column| column.ints()[0]).collect())
    }

    /// Adds to `uneven` the members that these rows show to be so.
    pub fn find_uneven(&self, rows: &StarRows, uneven: &mut BTreeSet<usize>) -> Result<()> {
        for member in 1..self.star.members.len() {
            if !uneven.contains(&member)
                && unless_failing(self.is_even(rows, member))? != Some(true)
            {
                uneven.insert(member);
            }
        }
        Ok(())
    }

    /// Whether joining the member adds no row and, unless it is optional, drops none.
    fn is_even(&self, rows: &StarRows, member: usize) -> Result<bool> {
        let path = rows.path_to(member);
        // This is NULL in the rows that find no match.
        let found = Field::new("found", DataType::BigInt);
        let marked = rows.member(member).extend([(found.clone(), whole_number(1))]);
        let condition = self.star.members[member].condition.clone();
        let joined = path.clone().join(JoinKind::Left, marked, condition);
        let before = self.count(path, &[])?[0];
        let after = self.count(joined, &[found])?;
        let adds_none = after[0] == before;
        let all_match = after[1] == before;
        Ok(adds_none && (all_match || self.star.members[member].is_optional))
    }

    /// Appends to the view a row for each of `rows`. `values` has those of its columns.
    pub fn write(&self, rows: Plan, values: &[(Expr, &TableColumn)]) -> Result<Plan> {
        let computed = self.view.all_columns().map(|column| {
            let found = values.iter().find(|(_, own)| own.id == column.id);
            Some((Field::new(column.name.as_str(), column.data_type.clone()), found?.0.clone()))
        });
        let computed: Vec<_> = computed.collect::<Option<_>>().ok_or_else(|| self.mismatch())?;
        let mut columns: Vec<_> = computed.iter().map(|(field, _)| field.clone()).collect();
        let partition = columns.split_off(self.view.columns.len());
        let write = Write {
            route: WriteRoute::Direct,
            table: self.view.clone(),
            columns,
            partition: partition.into_iter().map(PartitionValue::Dynamic).collect(),
            overwrite: false,
            drops_others: false,
            if_absent: false,
            counted: true,
        };
        Ok(rows.project(computed).then(Operator::Write(write)))
    }

    pub fn mismatch(&self) -> Error {
        error!(Corrupt, "the columns of materialized view {} are not its query's", self.view.name)
    }

    /// Expressions on which two rows agree only if `values` are the very same in both. Unlike the
    /// values themselves, they tell 0.0 from -0.0.
    pub fn identity(&self, values: impl IntoIterator<Item = Expr>) -> Result<Vec<Expr>> {
        let mut identity = Vec::new();
        for value in values {
            if value.data_type.is_floating() {
                identity.push(value.clone().cast(&DataType::String));
            } else if has_floats(&value.data_type) {
                let args = vec![value.clone()];
                identity.push(expr::call_builtin(
                    "to_json",
                    args,
                    &self.context.call,
                    Dialect::default(),
                )?);
            }
            identity.push(value);
        }
        Ok(identity)
    }
}

pub fn has_floats(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.iter().any(|field| has_floats(&field.data_type)),
        _ => data_type.is_floating() || data_type.list_item().is_some_and(|item| has_floats(&item)),
    }
}

/// The answer of a query that runs one join alone. Alone, the join may fail on a row that the view's
/// other joins would have dropped. That is not the view's error, and gives `None`.
pub fn unless_failing<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == ErrorKind::Data => Ok(None),
        answer => answer.map(Some),
    }
}

/// The same scan, of other rows.
pub fn scan_of(scan: &Scan, rows: Vec<Arc<Partition>>) -> Scan {
    Scan { partitions: rows.into(), ..scan.clone() }
}

pub fn whole_number(number: i64) -> Expr {
    Expr::literal(number, DataType::BigInt)
}

/// An aggregate with a new column for its result.
pub fn aggregate(function: AggregateFunction, args: Vec<Expr>) -> Result<(Field, AggregateCall)> {
    let call = AggregateCall::bind(function, args)?;
    Ok((Field::new(function.name(), call.data_type.clone()), call))
}

/// A column for each value. One that is a column keeps its field.
pub fn as_columns(values: Vec<Expr>) -> Vec<(Field, Expr)> {
    let field = |value: &Expr| {
        value.as_column().cloned().unwrap_or_else(|| Field::new("value", value.data_type.clone()))
    };
    values.into_iter().map(|value| (field(&value), value)).collect()
}

/// A copy of `rows` that has only these values, in new columns.
pub fn detached(rows: Plan, values: impl IntoIterator<Item = Expr>) -> Plan {
    let column = |value: Expr| (Field::new("value", value.data_type.clone()), value);
    rows.project(values.into_iter().map(column).collect()).fresh_copy().0
}

/// Terms that pair up two lists of values, with NULL equal to NULL.
pub fn are_same(a: impl IntoIterator<Item = Expr>, b: impl IntoIterator<Item = Expr>) -> Vec<Expr> {
    a.into_iter().zip(b).map(|(a, b)| a.compare(Comparison::NullSafeEqual, b)).collect()
}

pub fn exprs(fields: &[Field]) -> impl Iterator<Item = Expr> {
    fields.iter().map(Field::expr)
}
