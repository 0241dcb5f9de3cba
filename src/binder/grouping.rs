//! Binds GROUP BY, with GROUPING SETS, ROLLUP and CUBE, and builds the operators that group.
//!
//! Every form is reduced to a list of keys and a list of sets of those keys. Several sets are
//! computed by one aggregate: an `Expand` below it repeats each row for each set, with NULL for the
//! keys that the set lacks, and the set's number becomes one more key.
//!
//! ```text
//! GROUP BY ROLLUP (a, b)        keys: a, b        sets: {a, b}, {a}, {}
//!
//! input row     after Expand (set, a, b)
//! (1, 2)        (0, 1, 2)   (1, 1, NULL)   (2, NULL, NULL)
//! ```
//!
//! Invariant: above the aggregate, no expression reads a column that was not grouped.

use std::collections::{BTreeSet, HashMap};

use super::errors::At;
use super::level::{Clause, QueryLevel};
use super::rows::{constant_rows, pass_through};
use super::state::Binder;
use crate::base::cold_sort::ColdSort;
use crate::base::dialect::EmptyTotal;
use crate::base::error::{Result, error};
use crate::expr::{ColumnSet, Expr, Field, Op};
use crate::plan::{Aggregate, Expand, JoinKind, Operator, Plan, Renaming};
use crate::sql::{Comparison, Expression, ExpressionKind, GroupBy, Grouping, limits};
use crate::types::{Column, DataType, Scalar};

/// Each set holds indexes into [`QueryLevel::keys`].
pub(super) type GroupingSets = Vec<BTreeSet<usize>>;

/// What a random key, such as `rand()`, means if the same text is a key already.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RepeatedKey {
    /// It is another key, with random values of its own.
    IsNewKey,
    /// It is the same key, as in the sets of GROUPING SETS.
    IsSameKey,
}

fn check_sets(count: usize) -> Result<()> {
    limits::check(count, limits::GROUPING_SETS, "grouping sets")
}

/// The union of each set of `left` with each set of `right`.
fn cross(left: &GroupingSets, right: &[BTreeSet<usize>]) -> Result<GroupingSets> {
    check_sets(left.len() * right.len())?;
    Ok(left.iter().flat_map(|a| right.iter().map(move |b| a | b)).collect())
}

impl Binder<'_> {
    /// Binds the keys into the current level, and returns the sets to group by.
    pub(super) fn group_by(&mut self, group_by: &GroupBy) -> Result<GroupingSets> {
        self.level().clause = Clause::PerRow("GROUP BY");
        let (elements, repeat) = match group_by {
            GroupBy::All => return Ok(vec![self.level().group_by_all()]),
            GroupBy::Elements(elements) => (elements, RepeatedKey::IsNewKey),
            // Hive's `GROUP BY a, b GROUPING SETS (...)` lists the keys, and its sets refer to
            // them.
            GroupBy::KeysAndSets(keys, sets) => {
                self.key_set(keys, RepeatedKey::IsNewKey)?;
                (sets, RepeatedKey::IsSameKey)
            }
        };
        // Elements multiply: `a, ROLLUP (b)` is {a} with each of {b} and {}.
        let mut sets = vec![BTreeSet::new()];
        for element in elements {
            match &self.grouping_sets(element, repeat)?[..] {
                [keys] => {
                    for set in &mut sets {
                        set.extend(keys);
                    }
                }
                several => sets = cross(&sets, several)?,
            }
        }
        self.count_copied_keys(&sets)?;
        // As in Hive, a set that is given twice is grouped once.
        let mut seen = BTreeSet::new();
        sets.retain(|set| seen.insert(set.clone()));
        Ok(sets)
    }

    /// Turns the latest select item into a column if it is a constant that some grouping set names.
    /// The other sets make it NULL, so expressions that read it must not be constant-folded.
    pub(super) fn unfold_constant_key(&mut self, group_by: Option<&GroupBy>) {
        let elements = match group_by {
            Some(GroupBy::KeysAndSets(_, sets)) => sets,
            Some(GroupBy::Elements(elements))
                if elements.iter().any(|element| !matches!(element, Grouping::Keys(_))) =>
            {
                elements
            }
            _ => return,
        };
        let items = &self.level().items;
        let Some(item) = items.last().filter(|item| item.value.as_literal().is_some()).cloned()
        else {
            return;
        };
        let item_count = items.len();
        // A key names the item by its alias, or by its number counting from 1.
        let names_item = |key: &Expression| match &key.kind {
            ExpressionKind::Name(name) | ExpressionKind::QuotedName(name) => {
                name.to_lowercase() == item.name
            }
            ExpressionKind::Literal(number, DataType::Int) => {
                *number == Scalar::Int(item_count as i128)
            }
            _ => false,
        };
        if elements.iter().any(|element| has_key(element, &names_item)) {
            let column = self.computed_column(&item.name, item.value);
            self.level().items[item_count - 1].value = column;
        }
    }

    /// Binds `keys`, and returns their indexes among the level's keys.
    fn key_set(&mut self, keys: &[Expression], repeat: RepeatedKey) -> Result<BTreeSet<usize>> {
        let mut set = BTreeSet::new();
        for key in keys {
            let key = self.key(key, self.dialect.group_by_numbers)?;
            set.insert(self.level().add_key(key, repeat));
        }
        Ok(set)
    }

    /// The sets that one element of GROUP BY stands for.
    fn grouping_sets(&mut self, grouping: &Grouping, repeat: RepeatedKey) -> Result<GroupingSets> {
        let mut sets = vec![BTreeSet::new()];
        match grouping {
            Grouping::Keys(keys) => sets[0] = self.key_set(keys, repeat)?,
            Grouping::Rollup(groups) => {
                check_sets(groups.len() + 1)?;
                for keys in groups {
                    // Each set is the one before plus these keys. The largest comes first.
                    sets.insert(0, &sets[0] | &self.key_set(keys, repeat)?);
                }
            }
            Grouping::Cube(groups) => {
                for keys in groups {
                    // Each set so far, with these keys and without them.
                    sets = cross(&sets, &[self.key_set(keys, repeat)?, BTreeSet::new()])?;
                }
            }
            Grouping::Sets(elements) => {
                sets.clear();
                for element in elements {
                    sets.extend(self.grouping_sets(element, RepeatedKey::IsSameKey)?);
                    check_sets(sets.len())?;
                }
            }
        }
        self.count_copied_keys(&sets)?;
        Ok(sets)
    }

    /// Checks the limits on size. Each set after the first has its own copy of every key.
    fn count_copied_keys(&mut self, sets: &GroupingSets) -> Result<()> {
        let keys = self.level().keys.len();
        limits::check(keys, limits::COLUMNS, "keys to group by")?;
        self.count_expansion(sets.len().saturating_sub(1) * keys)
    }
}

fn has_key(grouping: &Grouping, predicate: &dyn Fn(&Expression) -> bool) -> bool {
    match grouping {
        Grouping::Keys(keys) => keys.iter().any(predicate),
        Grouping::Rollup(groups) | Grouping::Cube(groups) => groups.iter().flatten().any(predicate),
        Grouping::Sets(elements) => elements.iter().any(|element| has_key(element, predicate)),
    }
}

/// Replaces each largest part of `value` that is `known` by the field that holds it. Literals stay.
pub(super) fn replace_known(value: &mut Expr, known: &HashMap<Expr, Field>) {
    match known.get(value) {
        Some(field) if value.as_literal().is_none() => *value = field.expr(),
        _ => {
            for arg in &mut value.args {
                replace_known(arg, known);
            }
        }
    }
}

fn replace_known_in_operator(operator: &mut Operator, known: &HashMap<Expr, Field>) {
    for value in operator.expressions_mut() {
        replace_known(value, known);
    }
}

impl QueryLevel {
    /// Returns the index of `key`, adding it unless it is a key already.
    fn add_key(&mut self, key: Expr, repeat: RepeatedKey) -> usize {
        let is_always_new = repeat == RepeatedKey::IsNewKey && key.is_random();
        if !is_always_new && let Some(index) = self.keys.iter().position(|known| *known == key) {
            return index;
        }
        self.keys.push(key);
        self.keys.len() - 1
    }

    /// GROUP BY ALL: the keys are the select items that are neither constant nor computed from an
    /// aggregate or a window function.
    fn group_by_all(&mut self) -> BTreeSet<usize> {
        let values = self.items.iter().map(|item| &item.value);
        let is_key = |value: &&Expr| !self.spans_rows(value) && value.as_literal().is_none();
        let keys: Vec<Expr> = values.filter(is_key).cloned().collect();
        keys.into_iter().map(|key| self.add_key(key, RepeatedKey::IsSameKey)).collect()
    }

    /// Groups the rows of `plan`. Then rewrites all that is evaluated afterwards to read the
    /// groups: the select list, the operators still pending, and the expressions in `later`.
    pub(super) fn group(
        &mut self,
        plan: Plan,
        sets: Option<GroupingSets>,
        mut later: Vec<&mut Expr>,
        empty_total: EmptyTotal,
    ) -> Result<Plan> {
        self.match_subquery_keys(&mut later);
        // The subqueries in keys and in aggregates' arguments run before grouping.
        let arguments =
            self.aggregates.iter().flat_map(|(_, call)| call.args.iter().chain(&call.filter));
        let plan = self.pending.take_for(self.keys.iter().chain(arguments)).attach(plan)?;

        // A key that is a column of the input keeps its field.
        let input_columns = plan.columns();
        let key_field = |key: &Expr| match key.as_column() {
            Some(field) if input_columns.contains(&field.id) => field.clone(),
            Some(outer_field) => outer_field.fresh_copy(),
            None => Field::new("key", key.data_type.clone()),
        };
        let mut keys: Vec<(Field, Expr)> =
            self.keys.iter().map(|key| (key_field(key), key.clone())).collect();

        // Without GROUP BY there is one set, the empty one.
        let sets = sets.unwrap_or_else(|| vec![BTreeSet::new()]);
        let aggregates = std::mem::take(&mut self.aggregates);
        let is_plain = sets.len() == 1 && sets[0].len() == keys.len() && self.groupings.is_empty();
        let plan = if is_plain {
            plan.then(Operator::Aggregate(Aggregate { keys: keys.clone(), aggregates }))
        } else {
            // This also points `keys` at the repeated rows' fields, which may be NULL.
            let (plan, aggregate) = repeat_for_sets(plan, &mut keys, &sets);
            self.aggregate_sets(plan, Aggregate { aggregates, ..aggregate }, &sets, empty_total)?
        };
        let mut ungrouped = input_columns;
        for field in plan.fields() {
            ungrouped.remove(&field.id);
        }

        let known = self.read_keys_from_groups(keys);
        for item in &self.items {
            self.check_grouped(item.value.fields(), &ungrouped).at(item.position)?;
        }
        for pending in &self.pending.operators {
            self.check_grouped(pending.reads().iter(), &ungrouped)?;
        }
        for value in later {
            replace_known(value, &known);
            self.check_grouped(value.fields(), &ungrouped)?;
        }
        Ok(plan)
    }

    /// A subquery has a result of its own wherever it is written. This puts the key in place of each
    /// expression that differs from it only so, and drops the subqueries that are then unread.
    fn match_subquery_keys(&mut self, later: &mut [&mut Expr]) {
        let in_keys: ColumnSet = self.keys.iter().flat_map(Expr::columns).collect();
        let mut twins = Renaming::new();
        for (key, key_form) in
            self.subqueries.iter().filter(|(result, _)| in_keys.contains(&result.id))
        {
            let alike = self
                .subqueries
                .iter()
                .filter(|(other, form)| form == key_form && !in_keys.contains(&other.id));
            twins.extend(alike.map(|(other, _)| (other.id, key.clone())));
        }
        if twins.is_empty() {
            return;
        }
        fn replace(value: &mut Expr, keys: &[Expr], twins: &Renaming) {
            let renamed = value.renamed(twins);
            if keys.contains(&renamed) {
                *value = renamed;
                return;
            }
            for arg in &mut value.args {
                replace(arg, keys, twins);
            }
        }
        let items = self.items.iter_mut().map(|item| &mut item.value);
        let pending =
            self.pending.operators.iter_mut().flat_map(|step| step.operator.expressions_mut());
        let arguments =
            self.aggregates.iter().flat_map(|(_, call)| call.args.iter().chain(&call.filter));
        let mut read: ColumnSet = arguments.flat_map(Expr::columns).collect();
        for value in items.chain(pending).chain(later.iter_mut().map(|value| &mut **value)) {
            replace(value, &self.keys, &twins);
            read.extend(value.columns());
        }
        self.pending
            .operators
            .retain(|step| !twins.contains_key(&step.result.id) || read.contains(&step.result.id));
    }

    /// Makes the select list and the pending operators read each key from its field in `keys`,
    /// instead of computing it. Returns the field of each key's expression.
    fn read_keys_from_groups(&mut self, keys: Vec<(Field, Expr)>) -> HashMap<Expr, Field> {
        self.select_random_keys(&keys);
        // In reverse, so that of two equal keys the first wins.
        let fields = keys.into_iter().map(|(field, _)| field);
        let known: HashMap<Expr, Field> = self.keys.iter().cloned().zip(fields).rev().collect();
        for item in &mut self.items {
            // In `SELECT 'a', concat('a', x) ... GROUP BY ROLLUP ('a'), x`, the first item is the
            // key, and NULL in the total. The literal within the second is just a literal.
            match known.get(&item.value) {
                Some(field) => item.value = field.expr(),
                None => replace_known(&mut item.value, &known),
            }
        }
        // A subquery's `rand()` is a draw of its own, even if a key has the same text.
        let mut known_in_subqueries = known.clone();
        known_in_subqueries.retain(|key, _| !key.is_random());
        for pending in &mut self.pending.operators {
            replace_known_in_operator(&mut pending.operator, &known);
            if let Some(subquery) = &mut pending.subquery {
                subquery.for_each_operator(&mut |operator| {
                    replace_known_in_operator(operator, &known_in_subqueries)
                });
            }
        }
        known
    }

    /// Pairs random keys with the select items that have the same text, in the order written. In
    /// `SELECT rand(), rand() ... GROUP BY rand(), rand()`, each item thus reads its own key.
    fn select_random_keys(&mut self, keys: &[(Field, Expr)]) {
        // A random item is computed by a pending projection. Ids are in the order of creation.
        let mut steps: Vec<_> = self
            .pending
            .operators
            .iter_mut()
            .filter(|step| matches!(step.operator, Operator::Project(_)))
            .collect();
        steps.cold_sort_by_key(|step| step.result.id);
        for (key, (field, _)) in self.keys.iter().zip(keys).filter(|(key, _)| key.is_random()) {
            let mut values = steps.iter_mut().flat_map(|step| step.operator.expressions_mut());
            if let Some(value) = values.find(|value| *value == key) {
                *value = field.expr();
            }
        }
    }

    /// Fails if one of the fields that are `read` did not survive grouping.
    fn check_grouped<'a>(
        &self,
        mut read: impl Iterator<Item = &'a Field>,
        ungrouped: &ColumnSet,
    ) -> Result<()> {
        let Some(field) = read.find(|field| ungrouped.contains(&field.id)) else { return Ok(()) };
        let name = self.scope.name_of(field);
        let error =
            error!(Invalid, "the column {name} is neither in GROUP BY nor within an aggregate");
        let error = error.at(self.first_uses.get(&field.id).copied());
        if self.is_grouped_by_having_alone {
            return Err(error.with_hint(
                "HAVING without GROUP BY makes all the rows one group; to filter rows, write WHERE",
            ));
        }
        Err(error)
    }

    /// Aggregates rows that have been repeated for each set, whose number is the first key.
    ///
    /// The groups are then joined to a table with a row for each set, if either of two things is
    /// needed: the values of `grouping(...)`, or the one group that the empty set must have even
    /// when there is no input.
    fn aggregate_sets(
        &self,
        input: Plan,
        mut aggregate: Aggregate,
        sets: &GroupingSets,
        empty_total: EmptyTotal,
    ) -> Result<Plan> {
        let has_empty_set = empty_total == EmptyTotal::Given && sets.iter().any(BTreeSet::is_empty);
        if !has_empty_set && self.groupings.is_empty() {
            return Ok(input.then(Operator::Aggregate(aggregate)));
        }
        let number = Field::new("set", DataType::Int);
        let is_empty = Field::new("is_total", DataType::Boolean);
        let set_table = self.set_table(sets, &number, &is_empty)?;
        let (set_of_group, _) = &aggregate.keys[0];
        let set_of_group = set_of_group.expr();
        let same_set = vec![set_of_group.clone().compare(Comparison::Equal, number.expr())];
        if !has_empty_set {
            let groups = input.then(Operator::Aggregate(aggregate));
            return Ok(groups.join(JoinKind::Inner, set_table, same_set));
        }

        // The right join keeps every set that has no group. Of those, only the empty set stays.
        let results = default_to_empty_results(&mut aggregate)?;
        let groups = input.then(Operator::Aggregate(aggregate));
        let joined = groups.join(JoinKind::Right, set_table, same_set);
        let is_wanted = Expr::any([is_empty.expr(), set_of_group.null_test().negated()]);
        Ok(joined.filter([is_wanted]).extend(results))
    }

    /// A row for each set: its number, whether it is empty, and the value of each `grouping(...)`.
    fn set_table(&self, sets: &GroupingSets, number: &Field, is_empty: &Field) -> Result<Plan> {
        let column =
            |data_type: &DataType, values: Vec<Scalar>| Column::from_scalars(data_type, &values);
        let mut fields = vec![number.clone(), is_empty.clone()];
        let mut columns = vec![
            column(&DataType::Int, (0..sets.len() as i64).map(Scalar::from).collect()),
            column(&DataType::Boolean, sets.iter().map(|set| set.is_empty().into()).collect()),
        ];
        for call in &self.groupings {
            let keys = self.keys_of_grouping(&call.args).at(call.position)?;
            // A bit for each argument, the first highest. It is 1 if the set lacks that key.
            let bits = |set: &BTreeSet<usize>| {
                keys.iter().fold(0, |bits, key| 2 * bits + i64::from(!set.contains(key)))
            };
            let values = sets.iter().map(|set| bits(set).into()).collect();
            fields.push(call.result.clone());
            columns.push(column(&call.result.data_type, values));
        }
        Ok(constant_rows(fields, columns, sets.len()))
    }

    /// The indexes of the keys that `grouping(args)` asks about. No arguments means all of them.
    fn keys_of_grouping(&self, args: &[Expr]) -> Result<Vec<usize>> {
        let indexes: Option<Vec<usize>> = if args.is_empty() {
            Some((0..self.keys.len()).collect())
        } else {
            args.iter().map(|arg| self.keys.iter().position(|key| key == arg)).collect()
        };
        let indexes = indexes
            .ok_or_else(|| error!(Invalid, "the arguments of grouping must be keys of GROUP BY"))?;
        limits::check(indexes.len(), 63, "keys for grouping to tell apart")?;
        Ok(indexes)
    }
}

/// Prepares for a group that an outer join makes up, in which every aggregate is NULL. That is
/// wrong for one such as `count`, which is 0 over no rows. Each of those gets a new field, and the
/// returned columns compute its old field as `coalesce(new, value over no rows)`.
fn default_to_empty_results(aggregate: &mut Aggregate) -> Result<Vec<(Field, Expr)>> {
    let mut columns = Vec::new();
    for (field, call) in &mut aggregate.aggregates {
        let mut accumulator = call.accumulator();
        accumulator.grow(1);
        let of_no_rows = accumulator.finish(0..1)?.scalar(0);
        if !of_no_rows.is_null() {
            let result = std::mem::replace(field, field.fresh_copy());
            let choices = vec![field.expr(), Expr::literal(of_no_rows, field.data_type.clone())];
            columns.push((result, Expr::new(Op::Coalesce, choices, field.data_type.clone())));
        }
    }
    Ok(columns)
}

/// Repeats each row for each set, with NULL for the keys that the set lacks; those keys get new
/// fields. Returns the grouping to apply to that, whose first key is the set's number.
fn repeat_for_sets(
    plan: Plan,
    keys: &mut [(Field, Expr)],
    sets: &GroupingSets,
) -> (Plan, Aggregate) {
    // Keys that are expressions are computed first, once for each input row.
    let computed: Vec<_> =
        keys.iter().filter(|(field, key)| key.as_column() != Some(field)).cloned().collect();
    let plan = if computed.is_empty() { plan } else { plan.extend(computed) };
    let number = Field::new("set", DataType::Int);
    let mut fields = vec![number.clone()];
    let mut variants: Vec<Vec<Expr>> =
        (0..sets.len() as i64).map(|set| vec![Expr::literal(set, DataType::Int)]).collect();
    for (place, (field, _)) in keys.iter_mut().enumerate() {
        // A key that is in every set is never replaced by NULL, and passes through.
        if sets.iter().all(|set| set.contains(&place)) {
            continue;
        }
        for (variant, set) in variants.iter_mut().zip(sets) {
            variant.push(if set.contains(&place) {
                field.expr()
            } else {
                Expr::null(field.data_type.clone())
            });
        }
        *field = field.fresh_copy();
        fields.push(field.clone());
    }
    let grouped = [&number].into_iter().chain(keys.iter().map(|(field, _)| field));
    let aggregate = Aggregate { keys: grouped.map(pass_through).collect(), aggregates: Vec::new() };
    (plan.then(Operator::Expand(Expand { fields, variants })), aggregate)
}
