//! Finds what an imitated engine would refuse, where that takes names and types to see. The parser
//! finds what syntax alone shows.

use super::errors::At;
use super::state::Binder;
use crate::base::dialect::values::Comparisons;
use crate::base::dialect::{Feature, Refusals, Risk};
use crate::base::error::{Position, Result};
use crate::catalog::Table;
use crate::expr::{ColumnSet, Expr, Field, Op};
use crate::plan::{JoinKind, Operator, Plan};
use crate::sql::Comparison;
use crate::types::{DataType, Scalar};

/// The class of that name in Hive's `contrib` package can write rows too, and needs no pattern then.
const REGEX_SERDE: &str = "org.apache.hadoop.hive.serde2.RegexSerDe";

impl Binder<'_> {
    /// Fails if the dialect refuses `feature`.
    pub fn allow(&self, feature: Feature) -> Result<()> {
        self.dialect.refusals.check(feature)
    }

    fn guards_against(&self, risk: Risk) -> bool {
        self.dialect.refusals.refuses(Feature::Risky(risk))
    }

    /// Checks a comparison of two values that are not constants, which Hive makes as DOUBLEs.
    pub(super) fn check_comparison(&self, left: &Expr, right: &Expr) -> Result<()> {
        // Hive 2.3 checks a constant too, unless it has taken the type of a column beside it.
        let checks_constants = self.dialect.values.comparisons == Comparisons::Converting;
        let is_inexact = |whole: &Expr, other: &Expr| {
            whole.data_type == DataType::BigInt
                && matches!(other.data_type, DataType::String | DataType::Double)
                && (other.fields().next().is_some() || checks_constants)
        };
        if is_inexact(left, right) || is_inexact(right, left) {
            self.allow(Feature::Risky(Risk::InexactComparison))?;
        }
        Ok(())
    }

    /// Checks that each join of a FROM clause has an equality, in its ON or in the `filter` after.
    pub(super) fn check_joins(&self, from: &Plan, filter: Option<&Expr>) -> Result<()> {
        if !self.guards_against(Risk::CartesianProduct) {
            return Ok(());
        }
        // The joins of one FROM clause lie along its left edge.
        let mut plan = from;
        while matches!(plan.operator, Operator::Join(_) | Operator::Generate(_)) {
            if let Operator::Join(join) = &plan.operator {
                let right = plan.inputs[1].columns();
                let filter = filter.filter(|_| join.kind == JoinKind::Inner);
                if !join.condition.iter().chain(filter).any(|term| has_key(term, &right)) {
                    self.allow(Feature::Risky(Risk::CartesianProduct))?;
                }
            }
            plan = &plan.inputs[0];
        }
        Ok(())
    }

    /// Checks the target of a `LOAD DATA`, which has a value or none for each partition column.
    pub fn check_load(&self, table: &Table, partition: &[Option<Scalar>]) -> Result<()> {
        if partition.iter().any(Option::is_none) {
            self.allow(Feature::SinceHive4("LOAD DATA without a value for each partition column"))?;
        }
        if table.layout.bucketing.is_some() {
            self.allow(Feature::Risky(Risk::LoadIntoBuckets))?;
        }
        Ok(())
    }

    /// Checks what a new table says of its format.
    pub(super) fn check_format(&self, table: &Table) -> Result<()> {
        let format = &table.file_format;
        let is_bucketed_orc =
            table.layout.bucketing.is_some() && format.stored_as.as_deref() == Some("orc");
        if table.is_transactional() && !is_bucketed_orc {
            self.allow(Feature::SinceHive4("a transactional table that is not bucketed ORC"))?;
        }
        let has_pattern =
            [&format.properties, &table.properties].iter().any(|it| it.contains_key("input.regex"));
        if format.serde.as_deref() == Some(REGEX_SERDE) && !has_pattern {
            self.allow(Feature::Extension("a RegexSerDe without input.regex"))?;
        }
        Ok(())
    }

    /// Checks that Hive could write the rows of an INSERT in the table's format.
    pub(super) fn check_writable_format(&self, table: &Table) -> Result<()> {
        if table.file_format.serde.as_deref() == Some(REGEX_SERDE) {
            self.allow(Feature::Extension("an INSERT into a table with the RegexSerDe"))?;
        }
        Ok(())
    }

    /// Notes the partition columns of a table that is read at `position`.
    pub(super) fn expect_partition_filter(&mut self, keys: &[Field], position: Position) {
        // This check is on a whole statement, so it holds for the tables within a view too.
        let refusals = Refusals::of(&self.context.call.settings);
        if !keys.is_empty() && refusals.refuses(Feature::Risky(Risk::NoPartitionFilter)) {
            self.unfiltered_tables.push((keys.iter().map(|key| key.id).collect(), position));
        }
    }

    /// Checks that a statement's whole plan filters each of the partitioned tables that it reads.
    pub(super) fn check_partition_filters(&mut self, plan: &Plan) -> Result<()> {
        if self.unfiltered_tables.is_empty() {
            return Ok(());
        }
        let filtered = filtered_columns(plan);
        for (keys, position) in std::mem::take(&mut self.unfiltered_tables) {
            if keys.is_disjoint(&filtered) {
                self.allow(Feature::Risky(Risk::NoPartitionFilter)).at(position)?;
            }
        }
        Ok(())
    }
}

/// Whether a condition requires a value of the columns `side` to equal one of other columns.
fn has_key(condition: &Expr, side: &ColumnSet) -> bool {
    let links = |inner: &Expr, outer: &Expr| {
        let inner = inner.columns();
        let outer = outer.columns();
        !inner.is_empty() && inner.is_subset(side) && !outer.is_empty() && outer.is_disjoint(side)
    };
    match (&condition.op, &condition.args[..]) {
        (Op::And, terms) => terms.iter().any(|term| has_key(term, side)),
        (Op::Compare(Comparison::Equal | Comparison::NullSafeEqual), [left, right]) => {
            links(left, right) || links(right, left)
        }
        _ => false,
    }
}

/// The columns that some condition reads, and those from which these are computed.
fn filtered_columns(plan: &Plan) -> ColumnSet {
    let mut filtered = ColumnSet::default();
    // Each column that an operator makes, with the columns that it is made from.
    let mut origins: Vec<(&Field, ColumnSet)> = Vec::new();
    for node in plan.nodes() {
        match &node.operator {
            Operator::Filter(condition) => filtered.extend(condition.columns()),
            Operator::Join(join) => {
                // The condition of an outer join removes no rows from a side that is kept whole.
                let mut columns: ColumnSet =
                    join.condition.iter().flat_map(Expr::columns).collect();
                let kept_whole = match join.kind {
                    JoinKind::Left => &node.inputs[..1],
                    JoinKind::Right => &node.inputs[1..],
                    JoinKind::Full => &node.inputs[..],
                    _ => &[],
                };
                for side in kept_whole {
                    columns = &columns - &side.columns();
                }
                filtered.extend(columns);
            }
            Operator::Project(project) => {
                origins.extend(project.computed().map(|(field, value)| (field, value.columns())));
            }
            Operator::SharedScan(scan) => {
                let copies = scan.columns.iter();
                origins.extend(copies.map(|(copy, source)| (copy, source.expr().columns())));
            }
            Operator::Union(union) => {
                for (place, field) in union.fields.iter().enumerate() {
                    let sources = union.branches.iter().map(|branch| branch[place].id);
                    origins.push((field, sources.collect()));
                }
            }
            _ => {}
        }
    }
    loop {
        let before = filtered.len();
        for (field, sources) in &origins {
            if filtered.contains(&field.id) {
                filtered.extend(sources);
            }
        }
        if filtered.len() == before {
            return filtered;
        }
    }
}
