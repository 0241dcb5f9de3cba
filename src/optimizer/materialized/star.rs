//! A view's query as a star: a fact table, and dimensions that are joined to it one after another.
//!
//! Each row of a star comes from one fact row and depends on no other. That is why new facts can be
//! joined on their own, and why the rows of one fact partition can be replaced. The query may go
//! on to group those rows.

use std::collections::BTreeSet;

use super::grouping::Grouping;
use super::joins::FlatJoins;
use super::premises::Equivalences;
use crate::catalog::{Snapshot, Table, TableColumn, TableKind};
use crate::expr::{ColumnSet, Expr, Field, Op};
use crate::optimizer::estimate::Estimator;
use crate::optimizer::projections::without_copies;
use crate::optimizer::simplify::{simplify, simplify_condition};
use crate::plan::{
    JoinKind, Operator, PartitionList, PartitionValue, Plan, Renaming, Scan, ScanColumn,
};
use crate::sql::Comparison;

/// A view's query. Its tables are its *members*, numbered in the order in which they are joined.
#[derive(Clone)]
pub struct StarJoin {
    /// The fact table first.
    pub members: Vec<StarTable>,
    /// Tested after the last join.
    pub filters: Vec<Expr>,
    pub grouping: Option<Grouping>,
    /// One for each of the view's declared columns. With a grouping, they read its fields.
    pub outputs: Vec<Expr>,
}

#[derive(Clone)]
pub struct StarTable {
    /// Its place among the tables of the FROM clause.
    pub place: usize,
    /// Every column, and no filter.
    pub scan: Scan,
    /// Whether it is joined by LEFT JOIN.
    pub is_optional: bool,
    /// It reads this member and earlier ones.
    pub condition: Vec<Expr>,
}

impl StarTable {
    pub fn column(&self, field: &Field) -> Option<ScanColumn> {
        self.scan.columns.iter().find(|(own, _)| own == field).map(|(_, column)| *column)
    }

    pub fn is_read_by(&self, expr: &Expr) -> bool {
        expr.fields().any(|field| self.column(field).is_some())
    }
}

impl StarJoin {
    /// The star that `fill` writes to a view, if its query is one. The members are in the order of
    /// these places.
    pub fn in_order(fill: &Plan, places: &[usize]) -> Option<Self> {
        let mut star = Self::as_written(fill)?;
        let lists_every_member =
            Vec::from_iter(BTreeSet::from_iter(places.iter().copied())) == star.places();
        if !lists_every_member {
            return None;
        }
        star.members = places.iter().map(|&place| star.members[place].clone()).collect();
        star.with_conditions()
    }

    /// Finds the fact table from the data, and orders the dimensions outwards from it.
    pub fn find(fill: &Plan, snapshot: &Snapshot) -> Option<Self> {
        let star = Self::as_written(fill)?;
        let mut order = vec![star.fact(snapshot)?];
        while order.len() < star.members.len() {
            let is_placed = |expr: &Expr, next: usize| {
                star.read_by(expr).all(|member| member == next || order.contains(&member))
            };
            let is_linked = |term: &Expr, next: usize| {
                is_placed(term, next)
                    && star.members[next].is_read_by(term)
                    && star.read_by(term).count() > 1
            };
            // Lowest first: an inner join with a condition, then a left join whose condition can be
            // tested, then a cross product.
            let rank = |next: usize| match &star.members[next] {
                member if member.is_optional => {
                    member.condition.iter().all(|term| is_placed(term, next)).then_some(1)
                }
                _ => {
                    Some(if star.filters.iter().any(|term| is_linked(term, next)) { 0 } else { 2 })
                }
            };
            let waiting = star.places().into_iter().filter(|place| !order.contains(place));
            let (_, next) = waiting.filter_map(|next| Some((rank(next)?, next))).min()?;
            order.push(next);
        }
        Self::in_order(fill, &order)
    }

    /// With the members in the order of the FROM clause, and the conditions of inner joins among
    /// the filters.
    fn as_written(fill: &Plan) -> Option<Self> {
        let fill = without_copies(fill.clone(), &mut Renaming::new());
        let (Operator::Write(write), [query]) = (&fill.operator, &fill.inputs[..]) else {
            return None;
        };
        let query = without_order(query.clone());
        let top = FlatJoins::of(&query)?;
        let below_groups;
        let (joins, grouping) = match top.leaves.as_slice() {
            [only] if let Operator::Aggregate(aggregate) = &only.plan().operator => {
                below_groups = FlatJoins::of(&only.plan().inputs[0])?;
                (&below_groups, Some(Grouping::new(aggregate, &below_groups)?))
            }
            _ => (&top, None),
        };
        let (mut grouping, own_fields) = grouping.unzip();
        let own_fields = own_fields.unwrap_or_default();
        let simplified = |terms: &[Expr]| {
            terms.iter().cloned().flat_map(|term| simplify_condition(term).conjuncts()).collect()
        };
        let mut members = Vec::new();
        for (place, leaf) in joins.leaves.iter().enumerate() {
            let scan = leaf.scan.filter(|scan| scan.table.kind == TableKind::Managed)?.clone();
            let condition = leaf
                .non_inner_join
                .as_ref()
                .map_or_else(Vec::new, |join| simplified(&join.condition));
            members.push(StarTable {
                place,
                scan,
                is_optional: leaf.non_inner_join.is_some(),
                condition,
            });
        }
        let partition = write.partition.iter().filter_map(|value| match value {
            PartitionValue::Dynamic(field) => Some(field),
            PartitionValue::Static(_) => None,
        });
        let outputs = write
            .columns
            .iter()
            .chain(partition)
            .map(|field| Some(simplify(top.expanded(&field.expr())?.renamed(&own_fields))));
        if let Some(grouping) = &mut grouping {
            grouping.having = top.terms.iter().map(|term| term.renamed(&own_fields)).collect();
        }
        Some(Self {
            members,
            filters: simplified(&joins.terms),
            grouping,
            outputs: outputs.collect::<Option<_>>()?,
        })
    }

    /// Gives each filter to the last member that it reads. One that may fail stays behind whatever
    /// may be guarding it.
    fn with_conditions(mut self) -> Option<Self> {
        for term in std::mem::take(&mut self.filters) {
            let last = self.read_by(&term).last().unwrap_or(0);
            let is_key =
                term.op == Op::Compare(Comparison::Equal) && self.read_by(&term).count() > 1;
            match &mut self.members[last] {
                member if !member.is_optional && (is_key || !term.can_fail()) => {
                    member.condition.push(term)
                }
                _ => self.filters.push(term),
            }
        }
        // It is a star only if each condition reads no later member, and the fact table is not
        // optional.
        let looks_back =
            |member: usize| self.members_read_by_condition(member).all(|needed| needed < member);
        (!self.members.first()?.is_optional && (0..self.members.len()).all(looks_back))
            .then_some(self)
    }

    /// The first table, unless that is the "one" side of a join with a larger table, whose key
    /// repeats.
    fn fact(&self, snapshot: &Snapshot) -> Option<usize> {
        /// Distinct values are estimated, so a key is taken to repeat only if it clearly does.
        const MAX_DISTINCT_SHARE: f64 = 0.9;
        let mut estimator = Estimator::new(snapshot);
        let mut tables = Vec::new();
        for StarTable { scan, .. } in &self.members {
            let partitions = PartitionList::from(snapshot.partitions(&scan.table).ok()?);
            tables.push(estimator.table(&Scan { partitions, ..scan.clone() }));
        }
        // Whether `own` is the "many" side of its join with `other`.
        let repeats = |own: usize, other: usize| {
            let keys = self.filters.iter().filter(|term| {
                term.op == Op::Compare(Comparison::Equal)
                    && self.read_by(term).eq([own.min(other), own.max(other)])
            });
            let keys: Vec<_> = keys
                .flat_map(|term| &term.args)
                .filter(|arg| self.read_by(arg).eq([own]))
                .collect();
            !keys.is_empty() && tables[own].groups(keys) < MAX_DISTINCT_SHARE * tables[own].rows
        };
        let mut fact = 0;
        let is_better_fact = |other: usize, fact: usize| {
            let is_larger = tables[other].rows > tables[fact].rows && tables[fact].rows > 0.0;
            !self.members[other].is_optional
                && is_larger
                && repeats(other, fact)
                && !repeats(fact, other)
        };
        while let Some(better) = (0..self.members.len()).find(|&other| is_better_fact(other, fact))
        {
            fact = better;
        }
        Some(fact)
    }

    fn places(&self) -> Vec<usize> {
        (0..self.members.len()).collect()
    }

    /// The members that the expression reads, ascending.
    pub fn read_by<'a>(&'a self, expr: &'a Expr) -> impl Iterator<Item = usize> + 'a {
        (0..self.members.len()).filter(|&member| self.members[member].is_read_by(expr))
    }

    /// The other members that a member's condition reads.
    pub fn members_read_by_condition(&self, member: usize) -> impl Iterator<Item = usize> {
        let read = self.members[member].condition.iter().flat_map(|term| self.read_by(term));
        read.filter(move |&other| other != member)
    }

    /// The terms that every row meets.
    pub fn terms(&self) -> impl Iterator<Item = &Expr> {
        self.members
            .iter()
            .filter(|member| !member.is_optional)
            .flat_map(|member| &member.condition)
            .chain(&self.filters)
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.members
            .iter()
            .flat_map(|member| &member.condition)
            .chain(&self.filters)
            .chain(&self.outputs)
            .chain(self.grouping.iter().flat_map(Grouping::expressions))
    }

    /// The member's columns that the query reads.
    pub fn columns_read(&self, member: usize) -> Vec<Field> {
        let read: ColumnSet = self.expressions().flat_map(Expr::columns).collect();
        let fields = self.members[member].scan.columns.iter().map(|(field, _)| field);
        fields.filter(|field| read.contains(&field.id)).cloned().collect()
    }

    /// The states of its grouping that are not among the view's declared columns, each with a name.
    pub fn hidden_states(&self) -> impl Iterator<Item = (&Field, String)> {
        let is_shown = |field: &Field| self.outputs.iter().any(|it| it.as_column() == Some(field));
        self.grouping.iter().flat_map(Grouping::states).filter(move |(field, _)| !is_shown(field))
    }

    /// The value of each of the view's declared columns and hidden states, with the column.
    pub fn stored_values<'v>(&self, view: &'v Table) -> Vec<(Expr, &'v TableColumn)> {
        let Some(stored) = view.star() else { return Vec::new() };
        let declared = self.outputs.iter().cloned().zip(stored.declared_columns(view));
        let hidden = self.hidden_states().map(|(field, _)| field.expr());
        declared.chain(hidden.zip(view.columns.iter().skip(stored.columns.len()))).collect()
    }

    /// The column of the view that holds a field of its grouping as it is.
    pub fn column_of<'v>(&self, view: &'v Table, field: &Field) -> Option<&'v TableColumn> {
        let mut values = self.stored_values(view).into_iter();
        values.find(|(value, _)| value.as_column() == Some(field)).map(|(_, column)| column)
    }

    /// The expressions of the members that the view holds, each with its column.
    pub fn row_values<'v>(&self, view: &'v Table) -> Vec<(Expr, &'v TableColumn)> {
        let Some(grouping) = &self.grouping else { return self.stored_values(view) };
        let stored =
            |(field, key): &(Field, Expr)| Some((key.clone(), self.column_of(view, field)?));
        grouping.keys.iter().filter_map(stored).collect()
    }

    /// The column of a dimension that always has the value of `output`: that one itself, or one
    /// that it is joined on.
    pub fn dimension_column(&self, output: &Expr) -> Option<(usize, &Field)> {
        let equivalences = Equivalences::of(self.terms());
        let fields = self.members.iter().enumerate().skip(1);
        let fields = fields.flat_map(|(number, member)| {
            member.scan.columns.iter().map(move |(field, _)| (number, field))
        });
        let wanted = equivalences.canonical(&output.as_column()?.expr());
        fields
            .filter(|(_, field)| equivalences.canonical(&field.expr()) == wanted)
            .min_by_key(|(_, field)| field.expr() != *output)
    }

    pub(super) fn rename(&mut self, renaming: &Renaming) {
        for member in &mut self.members {
            for term in &mut member.condition {
                term.rename(renaming);
            }
            for (field, _) in &mut member.scan.columns {
                if let Some(replacement) = renaming.get(&field.id) {
                    field.clone_from(replacement);
                }
            }
        }
        for expr in self.filters.iter_mut().chain(&mut self.outputs) {
            expr.rename(renaming);
        }
        if let Some(grouping) = &mut self.grouping {
            grouping.rename(renaming);
        }
    }

    /// The fact table, joined with these of the other members. `rows` gives each one's rows.
    pub fn join(
        &self,
        members: impl IntoIterator<Item = usize>,
        rows: &dyn Fn(usize) -> Plan,
    ) -> Plan {
        let mut plan = rows(0).filter(self.members[0].condition.clone());
        for number in members {
            let member = &self.members[number];
            let kind = if member.is_optional { JoinKind::Left } else { JoinKind::Inner };
            plan = plan.join(kind, rows(number), member.condition.clone());
        }
        plan
    }

    /// The dimensions that have to be joined before a member can be.
    pub fn path_to(&self, member: usize) -> BTreeSet<usize> {
        let mut path = BTreeSet::from([member]);
        // A member needs only earlier ones, so one pass backwards finds them all.
        for number in (1..=member).rev() {
            if path.contains(&number) {
                path.extend(self.members_read_by_condition(number));
            }
        }
        path.into_iter().filter(|&number| number != 0 && number != member).collect()
    }
}

/// The query without its last ORDER BY, which means nothing for a table.
fn without_order(mut query: Plan) -> Plan {
    match query.operator {
        Operator::Project(_) => query.map_inputs(&mut without_order),
        Operator::Sort(_) => query.inputs.remove(0),
        _ => query,
    }
}
