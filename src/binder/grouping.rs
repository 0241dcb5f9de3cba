//! GROUP BY, with GROUPING SETS, ROLLUP and CUBE.

use std::collections::{BTreeSet, HashMap};

use super::errors::At;
use super::level::{Clause, Level};
use super::rows::pass_through;
use super::state::Binder;
use crate::base::cold_sort::ColdSort;
use crate::base::error::{Result, error};
use crate::expr::{ColumnSet, Expr, Field, Op};
use crate::plan::{Aggregate, Expand, JoinKind, Operator, Plan, Values};
use crate::sql::{Comparison, Expression, Form, GroupBy, Grouping, limits};
use crate::types::{Batch, Column, DataType, Scalar};

/// Each set has the places of its keys among [`Level::keys`].
pub(super) type GroupingSets = Vec<BTreeSet<usize>>;

/// What it means to write a random key that has been written before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Repeat {
    /// It is another key, with its own draw.
    Draws,
    /// It is the same key, as in the sets of GROUPING SETS.
    Refers,
}

fn check_sets(count: usize) -> Result<()> {
    limits::check(count, limits::GROUPING_SETS, "grouping sets")
}

fn cross(left: &GroupingSets, right: &[BTreeSet<usize>]) -> Result<GroupingSets> {
    check_sets(left.len() * right.len())?;
    Ok(left.iter().flat_map(|a| right.iter().map(move |b| a | b)).collect())
}

impl Binder<'_> {
    pub(super) fn group_by(&mut self, group_by: &GroupBy) -> Result<GroupingSets> {
        self.level().clause = Clause::Row("GROUP BY");
        let elements = match group_by {
            GroupBy::All => {
                let level = self.level();
                let values = level
                    .items
                    .iter()
                    .map(|item| &item.value)
                    .filter(|value| !level.spans_rows(value));
                let keys: Vec<Expr> =
                    values.filter(|value| value.as_literal().is_none()).cloned().collect();
                return Ok(vec![
                    keys.into_iter().map(|key| level.add_key(key, Repeat::Refers)).collect(),
                ]);
            }
            GroupBy::Elements(elements) => elements,
            GroupBy::KeysAndSets(keys, sets) => self.key_set(keys, Repeat::Draws).map(|_| sets)?,
        };
        let repeat = if matches!(group_by, GroupBy::KeysAndSets(..)) {
            Repeat::Refers
        } else {
            Repeat::Draws
        };
        let mut sets = vec![BTreeSet::new()];
        for element in elements {
            match &self.grouping_sets(element, repeat)?[..] {
                [keys] => sets.iter_mut().for_each(|set| set.extend(keys)),
                several => sets = cross(&sets, several)?,
            }
        }
        self.count_copied_keys(&sets)?;
        // As in Hive, a set that is given twice is grouped once.
        let mut seen = BTreeSet::new();
        sets.retain(|set| seen.insert(set.clone()));
        Ok(sets)
    }

    /// Gives the latest select item a column if it is a constant that some grouping set names. The
    /// other sets make it NULL, so nothing that reads it may be folded.
    pub(super) fn free_constant_key(&mut self, group_by: Option<&GroupBy>) {
        let (Some(GroupBy::Elements(elements) | GroupBy::KeysAndSets(_, elements)), items) =
            (group_by, &self.level().items)
        else {
            return;
        };
        let Some(item) = items.last().filter(|item| item.value.as_literal().is_some()).cloned()
        else {
            return;
        };
        let place = Scalar::Int(items.len() as i128);
        let is_item = |key: &Expression| match &key.kind {
            Form::Name(name) | Form::QuotedName(name) => name.to_lowercase() == item.name,
            Form::Literal(value, DataType::Int) => *value == place,
            _ => false,
        };
        let has_sets = matches!(group_by, Some(GroupBy::KeysAndSets(..)))
            || elements.iter().any(|it| !matches!(it, Grouping::Keys(_)));
        if has_sets && elements.iter().any(|element| has_key(element, &is_item)) {
            let column = self.computed_column(&item.name, item.value);
            self.level().items.last_mut().into_iter().for_each(|item| item.value = column.clone());
        }
    }

    fn key_set(&mut self, keys: &[Expression], repeat: Repeat) -> Result<BTreeSet<usize>> {
        let numbers = self.dialect.group_by_numbers;
        keys.iter()
            .map(|key| self.key(key, numbers).map(|key| self.level().add_key(key, repeat)))
            .collect()
    }

    fn grouping_sets(&mut self, grouping: &Grouping, repeat: Repeat) -> Result<GroupingSets> {
        let mut sets = vec![BTreeSet::new()];
        match grouping {
            Grouping::Keys(keys) => sets[0] = self.key_set(keys, repeat)?,
            Grouping::Rollup(groups) => {
                check_sets(groups.len() + 1)?;
                for keys in groups {
                    sets.insert(0, &sets[0] | &self.key_set(keys, repeat)?);
                }
            }
            Grouping::Cube(groups) => {
                for keys in groups {
                    sets = cross(&sets, &[self.key_set(keys, repeat)?, BTreeSet::new()])?;
                }
            }
            Grouping::Sets(elements) => {
                sets.clear();
                for element in elements {
                    sets.extend(self.grouping_sets(element, Repeat::Refers)?);
                    check_sets(sets.len())?;
                }
            }
        }
        self.count_copied_keys(&sets)?;
        Ok(sets)
    }

    /// Each set after the first has its own copy of every key.
    fn count_copied_keys(&mut self, sets: &GroupingSets) -> Result<()> {
        let keys = self.level().keys.len();
        limits::check(keys, limits::COLUMNS, "keys to group by")?;
        self.expand(sets.len().saturating_sub(1) * keys)
    }
}

fn has_key(grouping: &Grouping, is_it: &dyn Fn(&Expression) -> bool) -> bool {
    match grouping {
        Grouping::Keys(keys) => keys.iter().any(is_it),
        Grouping::Rollup(groups) | Grouping::Cube(groups) => groups.iter().flatten().any(is_it),
        Grouping::Sets(elements) => elements.iter().any(|element| has_key(element, is_it)),
    }
}

/// Replaces the largest parts of `value` that are `known` by their fields.
pub(super) fn replace_known(value: &mut Expr, known: &HashMap<Expr, Field>) {
    match known.get(value) {
        Some(field) if value.as_literal().is_none() => *value = field.expr(),
        _ => value.args.iter_mut().for_each(|arg| replace_known(arg, known)),
    }
}

impl Level {
    fn add_key(&mut self, key: Expr, repeat: Repeat) -> usize {
        let is_new = repeat == Repeat::Draws && key.is_random();
        self.keys.iter().position(|known| *known == key && !is_new).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }

    /// Groups the rows of `plan`, and rewrites the select list, the pending steps and `later` to
    /// read the groups.
    pub(super) fn group(
        &mut self,
        plan: Plan,
        sets: Option<GroupingSets>,
        later: Vec<&mut Expr>,
    ) -> Result<Plan> {
        let arguments =
            self.aggregates.iter().flat_map(|(_, call)| call.args.iter().chain(&call.filter));
        let plan = self.pending.take_for(self.keys.iter().chain(arguments)).attach(plan)?;
        let mut ungrouped = plan.columns();
        let is_input = |field: &&Field| ungrouped.contains(&field.id);
        let key_field =
            |key: &Expr| key.as_column().filter(is_input).cloned().unwrap_or_else(|| new_key(key));
        let mut keys: Vec<(Field, Expr)> =
            self.keys.iter().map(|key| (key_field(key), key.clone())).collect();

        let sets = sets.unwrap_or_else(|| vec![BTreeSet::new()]);
        let aggregates = std::mem::take(&mut self.aggregates);
        let plan = if sets.len() == 1 && sets[0].len() == keys.len() && self.groupings.is_empty() {
            plan.then(Operator::Aggregate(Aggregate { keys: keys.clone(), aggregates }))
        } else {
            let (plan, aggregate) = expand(plan, &mut keys, &sets);
            self.describe_sets(plan, Aggregate { aggregates, ..aggregate }, &sets)?
        };
        plan.fields().iter().for_each(|field| _ = ungrouped.remove(&field.id));

        self.select_random_keys(&keys);
        let known: HashMap<Expr, Field> =
            self.keys.iter().cloned().zip(keys.into_iter().map(|(field, _)| field)).rev().collect();
        for item in &mut self.items {
            // A constant is NULL in the sets that leave it out, but only where it is selected as it
            // stands.
            match known.get(&item.value) {
                Some(field) => item.value = field.expr(),
                None => replace_known(&mut item.value, &known),
            }
        }
        for step in &mut self.pending.0 {
            step.operator.expressions_mut().for_each(|value| replace_known(value, &known));
            if let Some(subquery) = &mut step.subquery {
                subquery.for_each_operator(&mut |operator| {
                    operator.expressions_mut().for_each(|value| replace_known(value, &known));
                });
            }
        }
        for item in &self.items {
            self.check_grouped(item.value.fields(), &ungrouped).at(item.position)?;
        }
        for step in &self.pending.0 {
            self.check_grouped(step.reads().iter(), &ungrouped)?;
        }
        for value in later {
            replace_known(value, &known);
            self.check_grouped(value.fields(), &ungrouped)?;
        }
        Ok(plan)
    }

    /// Pairs the select items that spell a random key with those keys, in order, since two keys may
    /// be spelt alike.
    fn select_random_keys(&mut self, keys: &[(Field, Expr)]) {
        let mut steps: Vec<_> = self
            .pending
            .0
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

    fn check_grouped<'a>(
        &self,
        mut read: impl Iterator<Item = &'a Field>,
        ungrouped: &ColumnSet,
    ) -> Result<()> {
        let Some(field) = read.find(|field| ungrouped.contains(&field.id)) else { return Ok(()) };
        let name = self.scope.name_of(field);
        let error =
            error!(Invalid, "the column {name} is neither in GROUP BY nor within an aggregate");
        let error = error.at(self.mentions.get(&field.id).copied());
        if self.is_grouped_by_having_alone {
            return Err(error.with_hint(
                "HAVING without GROUP BY makes all the rows one group; to filter rows, write WHERE",
            ));
        }
        Err(error)
    }

    /// Aggregates, and joins the groups to a row for each set. That row has the set's values of
    /// `grouping(...)`, and it stands in for the one group that the empty set has even if there is
    /// no input.
    fn describe_sets(
        &self,
        input: Plan,
        mut aggregate: Aggregate,
        sets: &GroupingSets,
    ) -> Result<Plan> {
        let has_empty_set = sets.iter().any(BTreeSet::is_empty);
        if !has_empty_set && self.groupings.is_empty() {
            return Ok(input.then(Operator::Aggregate(aggregate)));
        }
        let column =
            |data_type: &DataType, values: Vec<Scalar>| Column::from_scalars(data_type, &values);
        let (number, is_empty) =
            (Field::new("set", DataType::Int), Field::new("is_total", DataType::Boolean));
        let mut fields = vec![number.clone(), is_empty.clone()];
        let mut columns = vec![
            column(&DataType::Int, (0..sets.len() as i64).map(Scalar::from).collect()),
            column(&DataType::Boolean, sets.iter().map(|set| set.is_empty().into()).collect()),
        ];
        for (field, args, position) in &self.groupings {
            let place = |arg: &Expr| self.keys.iter().position(|key| key == arg);
            let places = if args.is_empty() {
                Some((0..self.keys.len()).collect())
            } else {
                args.iter().map(place).collect()
            };
            let places: Vec<usize> = places.ok_or_else(|| {
                error!(Invalid, "the arguments of grouping must be keys of GROUP BY").at(*position)
            })?;
            limits::check(places.len(), 63, "keys for grouping to tell apart").at(*position)?;
            let bits = |set: &BTreeSet<usize>| {
                places.iter().fold(0, |bits, place| 2 * bits + i64::from(!set.contains(place)))
            };
            fields.push(field.clone());
            columns
                .push(column(&field.data_type, sets.iter().map(|set| bits(set).into()).collect()));
        }
        let described = Plan::new(
            Operator::Values(Values { fields, rows: Batch::new(columns, sets.len()) }),
            Vec::new(),
        );
        let found = aggregate.keys[0].0.expr();
        let matching = vec![found.clone().compare(Comparison::Equal, number.expr())];
        if !has_empty_set {
            return Ok(input.then(Operator::Aggregate(aggregate)).join(
                JoinKind::Inner,
                described,
                matching,
            ));
        }

        // An aggregate such as `count` is not NULL over no rows.
        let mut filled = Vec::new();
        for (field, call) in &mut aggregate.aggregates {
            let mut accumulator = call.accumulator();
            accumulator.grow(1);
            let of_no_rows = accumulator.finish(0..1)?.scalar(0);
            if !of_no_rows.is_null() {
                let result = std::mem::replace(field, field.fresh_copy());
                let choices =
                    vec![field.expr(), Expr::literal(of_no_rows, field.data_type.clone())];
                filled.push((result, Expr::new(Op::Coalesce, choices, field.data_type.clone())));
            }
        }
        let joined =
            input.then(Operator::Aggregate(aggregate)).join(JoinKind::Right, described, matching);
        Ok(joined
            .filter([Expr::any([is_empty.expr(), found.null_test().negated()])])
            .extend(filled))
    }
}

fn new_key(key: &Expr) -> Field {
    key.as_column().map_or_else(|| Field::new("key", key.data_type.clone()), Field::fresh_copy)
}

/// Repeats each row for each set, with NULL for the keys that the set lacks; those keys get new
/// fields. Returns the grouping to apply to that, whose first key is the set's number.
fn expand(plan: Plan, keys: &mut [(Field, Expr)], sets: &GroupingSets) -> (Plan, Aggregate) {
    let computed: Vec<_> =
        keys.iter().filter(|(field, key)| key.as_column() != Some(field)).cloned().collect();
    let plan = if computed.is_empty() { plan } else { plan.extend(computed) };
    let number = Field::new("set", DataType::Int);
    let mut fields = vec![number.clone()];
    let mut variants: Vec<Vec<Expr>> =
        (0..sets.len() as i64).map(|set| vec![Expr::literal(set, DataType::Int)]).collect();
    for (place, (field, _)) in keys.iter_mut().enumerate() {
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
