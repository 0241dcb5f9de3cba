//! The views that would serve a block, and any other that differs from it only in its constants.
//!
//! What a query compares with a constant becomes a column of the view, and never part of its WHERE.

use std::collections::BTreeSet;

use super::blocks::Block;
use super::roles::{RoleId, Roles};
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{ColumnSet, Expr, Op};
use crate::optimizer::{merging_function, parts_of_mean};
use crate::plan::{Aggregate, Renaming};
use crate::sql::Comparison;
use crate::types::DataType;

/// Sorting by more columns than this skips no more rows.
const MAX_SORT_COLUMNS: usize = 4;

/// A view, in the columns of roles.
#[derive(Clone, PartialEq)]
pub struct Sketch {
    /// The fact table is the first.
    pub members: BTreeSet<RoleId>,
    /// They have no constants.
    pub filters: Vec<Expr>,
    /// Its keys, if it groups.
    pub columns: Vec<Expr>,
    /// Its aggregates, if it groups.
    pub measures: Option<Vec<AggregateCall>>,
    /// Some of the columns.
    pub sorted_by: Vec<Expr>,
}

impl Sketch {
    pub fn fact(&self) -> RoleId {
        *self.members.first().expect("a view has a fact table")
    }

    /// Whether it has all that the other has.
    pub fn covers(&self, other: &Self) -> bool {
        let has_measures = match (&self.measures, &other.measures) {
            (Some(own), Some(others)) => others.iter().all(|call| own.contains(call)),
            (own, others) => own.is_none() && others.is_none(),
        };
        let has = |value: &Expr| self.columns.contains(value) || self.can_compute(value);
        self.members.is_superset(&other.members)
            && self.filters == other.filters
            && other.columns.iter().all(has)
            && has_measures
    }

    fn can_compute(&self, value: &Expr) -> bool {
        value.as_column().is_none() && value.fields().all(|it| self.columns.contains(&it.expr()))
    }

    /// A view that covers both, and is sorted as this one is.
    pub fn merged(&self, other: &Self) -> Option<Self> {
        let is_alike = self.fact() == other.fact()
            && self.filters == other.filters
            && self.measures.is_some() == other.measures.is_some();
        let mut merged = is_alike.then(|| self.clone())?;
        merged.members.extend(&other.members);
        add_new(&mut merged.columns, other.columns.iter().cloned());
        add_new(&mut merged.sorted_by, other.sorted_by.iter().cloned());
        if let Some(measures) = &mut merged.measures {
            add_new(measures, other.measures.iter().flatten().cloned());
        }
        Some(merged.tidied())
    }

    /// Without the columns that follow from others.
    fn tidied(mut self) -> Self {
        self.columns = self.columns.iter().filter(|it| !self.can_compute(it)).cloned().collect();
        self.sorted_by.retain(|value| self.columns.contains(value));
        self.sorted_by.truncate(MAX_SORT_COLUMNS);
        self
    }
}

/// Views of the fact table alone, with the dimensions that are filtered, and with all of them.
pub fn sketches(block: &Block, roles: &Roles) -> Vec<Sketch> {
    let fact = BTreeSet::from_iter(block.members.first().copied());
    let filtered = block.terms.iter().flat_map(|term| roles.read_by(term)).chain(fact.clone());
    let filtered = roles.with_ancestors(filtered.collect());
    let mut sketches = Vec::new();
    for members in BTreeSet::from([fact, filtered, block.members.clone()]) {
        let drafter = Drafter::new(block, roles, members);
        sketches.extend(block.aggregate.as_ref().and_then(|it| drafter.of_groups(it)));
        sketches.extend(drafter.of_rows());
    }
    sketches
}

/// The columns of some roles that terms compare with constants, in the order to sort by. Those that
/// must equal a constant come first, with the fewest values first, since the rest stay in order within
/// each of those values. Then comes the narrowest range.
pub fn sort_order(terms: &[Expr], members: &BTreeSet<RoleId>, roles: &Roles) -> Vec<Expr> {
    let mut listed = Vec::new();
    let mut ranges = Vec::new();
    for (subject, is_listed) in terms.iter().flat_map(subjects) {
        let [role] = Vec::from_iter(roles.read_by(subject))[..] else { continue };
        let table = &roles.get(role).estimate;
        let columns = roles.columns(&[role].into());
        if !members.contains(&role) || !subject.reads_only(&columns) {
            continue;
        }
        if is_listed {
            listed.push((table.groups([subject]), subject));
        } else {
            let is_on_subject = |term: &&Expr| subjects(term).iter().any(|(it, _)| *it == subject);
            let own = terms.iter().filter(is_on_subject).filter(|it| it.reads_only(&columns));
            ranges.push((table.selectivity(&Expr::all(own.cloned())), subject));
        }
    }
    let mut order = Vec::new();
    for mut ranked in [listed, ranges] {
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        add_new(&mut order, ranked.into_iter().map(|(_, subject)| subject.clone()));
    }
    order.retain(|subject| !subject.data_type.is_nested());
    order
}

/// What the term confines to some values or to a range, each with whether it is to some values.
fn subjects(term: &Expr) -> Vec<(&Expr, bool)> {
    match (&term.op, &term.args[..]) {
        (Op::And, terms) => terms.iter().flat_map(subjects).collect(),
        // Only what every alternative confines is confined.
        (Op::Or, [first, others @ ..]) => {
            let is_in = |subject, other| subjects(other).iter().any(|(it, _)| *it == subject);
            let mut common = subjects(first);
            common.retain(|(subject, _)| others.iter().all(|other| is_in(*subject, other)));
            common
        }
        (Op::In(_), [subject]) => vec![(without_casts(subject), true)],
        (Op::Compare(comparison), [subject, value])
            if value.as_literal().is_some() && *comparison != Comparison::NotEqual =>
        {
            vec![(without_casts(subject), *comparison == Comparison::Equal)]
        }
        _ => Vec::new(),
    }
}

/// The number within casts to other types of number, or the column within casts that keep its values.
fn without_casts(expr: &Expr) -> &Expr {
    match &expr.args[..] {
        [inner]
            if expr.is_cast() && expr.data_type.is_numeric() && inner.data_type.is_numeric() =>
        {
            without_casts(inner)
        }
        [inner] if expr.as_unchanged_column().is_some() => without_casts(inner),
        _ => expr,
    }
}

/// Drafts the views of some of a block's members.
struct Drafter<'a> {
    block: &'a Block,
    roles: &'a Roles<'a>,
    members: BTreeSet<RoleId>,
    /// The members' columns.
    own: ColumnSet,
    filters: Vec<Expr>,
    /// What must be tested on the view's rows.
    tests: Vec<Expr>,
}

impl<'a> Drafter<'a> {
    fn new(block: &'a Block, roles: &'a Roles, members: BTreeSet<RoleId>) -> Self {
        let own = roles.columns(&members);
        let is_general = |term: &Expr| {
            // IS NOT NULL leaves few rows out, and would keep other queries from the view.
            let is_not_null = term.op == Op::Not && term.args[0].op == Op::IsNull;
            term.reads_only(&own)
                && !is_not_null
                && constants(term).next().is_none()
                && !roles.may_fail(term)
        };
        let (filters, mut tests): (Vec<_>, Vec<_>) =
            block.terms.iter().cloned().partition(is_general);
        tests.extend(block.conditions.iter().cloned());
        tests.extend(block.members.difference(&members).flat_map(|&it| roles.get(it).condition()));
        Self { block, roles, members, own, filters, tests }
    }

    /// A view with the columns that the block reads. `None` if that is the table as it is.
    fn of_rows(&self) -> Option<Sketch> {
        let read = self.tests.iter().chain(&self.block.outputs).flat_map(Expr::fields);
        let columns = read.filter(|field| self.own.contains(&field.id)).map(|field| field.expr());
        let sketch = self.sketch(columns.collect(), None);
        let is_new =
            self.members.len() > 1 || !self.filters.is_empty() || !sketch.sorted_by.is_empty();
        (is_new && !sketch.columns.is_empty()).then_some(sketch)
    }

    /// A view whose groups add up to the block's, if there can be one.
    fn of_groups(&self, aggregate: &Aggregate) -> Option<Sketch> {
        let mut keys = Vec::new();
        for expr in aggregate.keys.iter().map(|(_, key)| key).chain(&self.tests) {
            self.add_keys(expr, &mut keys);
        }
        let mut measures = vec![AggregateCall::bind(AggregateFunction::Count, Vec::new()).ok()?];
        for (_, call) in &aggregate.aggregates {
            self.add_call(call, &mut keys, &mut measures)?;
        }
        let can_group_by = |key: &Expr| !key.data_type.is_nested();
        keys.iter().all(can_group_by).then(|| self.sketch(keys, Some(measures)))
    }

    fn sketch(&self, values: Vec<Expr>, measures: Option<Vec<AggregateCall>>) -> Sketch {
        // Of two columns that are joined on, only the one nearer to the fact table is stored.
        let inner = self.members.iter().map(|&it| self.roles.get(it)).filter(|it| !it.is_optional);
        let keys = inner.flat_map(|role| &role.keys).filter(|key| !key.own.data_type.is_floating());
        let same: Renaming = keys
            .filter_map(|key| Some((key.own.as_column()?.id, key.other.as_column()?.clone())))
            .collect();
        let distinct = |values: Vec<Expr>| {
            let mut distinct = Vec::new();
            add_new(&mut distinct, values.iter().map(|value| value.renamed(&same)));
            distinct
        };
        let sorted_by = distinct(sort_order(&self.block.terms, &self.members, self.roles));
        let (members, filters) = (self.members.clone(), self.filters.clone());
        Sketch { members, filters, columns: distinct(values), measures, sorted_by }.tidied()
    }

    /// Adds the keys from which the expression can be computed.
    fn add_keys(&self, expr: &Expr, keys: &mut Vec<Expr>) {
        let expr = without_casts(expr);
        // Constants such as those of `substr(phone, 1, 2)` make a coarser key.
        let is_key = expr.columns().len() == 1 || constants(expr).next().is_none();
        if is_key && self.can_store(expr) {
            keys.push(expr.clone());
        } else {
            expr.args.iter().for_each(|arg| self.add_keys(arg, keys));
        }
    }

    /// Adds the keys and the measures from which the call follows. `None` if it follows from none.
    fn add_call(
        &self,
        call: &AggregateCall,
        keys: &mut Vec<Expr>,
        measures: &mut Vec<AggregateCall>,
    ) -> Option<()> {
        call.filter.iter().for_each(|filter| self.add_keys(filter, keys));
        let call = AggregateCall { filter: None, ..call.clone() };
        if call.function == AggregateFunction::Avg && !call.distinct {
            let parts = parts_of_mean(&call)?;
            return parts.iter().try_for_each(|part| self.add_call(part, keys, measures));
        }
        let is_partial = merging_function(&call).is_some();
        if is_partial && call.args.iter().all(|arg| self.can_store(arg)) {
            add_new(measures, [call]);
        } else if is_partial && call.function == AggregateFunction::Sum {
            self.add_sum(&call.args[0], keys, measures)?;
        } else if is_partial || call.distinct || call.function.ignores_duplicates() {
            call.args.iter().for_each(|arg| self.add_keys(arg, keys));
        } else {
            return None;
        }
        Some(())
    }

    /// The sum of a CASE follows from its conditions, and the sum of each of its values.
    fn add_sum(
        &self,
        value: &Expr,
        keys: &mut Vec<Expr>,
        measures: &mut Vec<AggregateCall>,
    ) -> Option<()> {
        let value = without_casts(value);
        if self.can_store(value) {
            add_new(
                measures,
                [AggregateCall::bind(AggregateFunction::Sum, vec![value.clone()]).ok()?],
            );
        } else if let (Op::Case, [branches @ .., otherwise]) = (&value.op, &value.args[..]) {
            for branch in branches.chunks(2) {
                self.add_keys(&branch[0], keys);
                self.add_sum(&branch[1], keys, measures)?;
            }
            self.add_sum(otherwise, keys, measures)?;
        } else {
            self.add_keys(value, keys);
        }
        Some(())
    }

    /// Whether the view may hold the expression: it has no test against a constant and no constant
    /// day, which the next query would change, and it fails on no row.
    fn can_store(&self, expr: &Expr) -> bool {
        let is_test =
            |it: &Expr| it.data_type == DataType::Boolean && constants(it).next().is_some();
        let is_day = |it: &Expr| matches!(it.data_type, DataType::Date | DataType::Timestamp);
        expr.fields().next().is_some()
            && expr.reads_only(&self.own)
            && !expr.nodes().any(is_test)
            && !constants(expr).any(is_day)
            && !self.roles.may_fail(expr)
    }
}

/// The parts of the expression that are constants, or hold a list of them.
fn constants(expr: &Expr) -> impl Iterator<Item = &Expr> {
    expr.nodes().filter(|node| matches!(node.op, Op::Literal(_) | Op::In(_)))
}

/// Appends the items that the list does not have.
pub fn add_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
