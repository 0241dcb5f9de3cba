//! Computes each grouping set from the smallest one that contains it, rather than all of them from
//! the finest.
//!
//! `ROLLUP (a, b)` groups by `(a, b)`, that result by `(a)`, and that by `()`. Each level has far
//! fewer rows than the last, so together they cost little more than the first.

use super::shared::SharedSubplan;
use super::terms::{ids, passed_through};
use crate::base::cold_sort::ColdSort;
use crate::expr::aggregate::AggregateCall;
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{Aggregate, Expand, Operator, Plan, Renaming, Union};
use crate::types::DataType;

/// Each level is a subplan of its own, and nests the plan deeper.
const MAX_SETS: usize = 16;

/// For each variant, the value of each of the aggregate's keys, if the variants can be grouped one
/// at a time: each value is a column or a constant, and some key is a different constant in each.
pub fn grouping_sets(aggregate: &Aggregate, expand: &Expand) -> Option<Vec<Vec<Expr>>> {
    let value = |variant: &[Expr], key: &Expr| {
        let place = expand.fields.iter().position(|field| key.as_column() == Some(field));
        Some(place.map_or(key, |place| &variant[place]).clone())
            .filter(|value| value.args.is_empty())
    };
    let set =
        |variant: &Vec<Expr>| aggregate.keys.iter().map(|(_, key)| value(variant, key)).collect();
    let sets: Vec<Vec<Expr>> = expand.variants.iter().map(set).collect::<Option<_>>()?;
    let is_tag = |key: usize| {
        let tags: Option<std::collections::BTreeSet<_>> =
            sets.iter().map(|set| set[key].as_literal()).collect();
        tags.is_some_and(|tags| tags.len() == sets.len())
    };
    (sets.len() <= MAX_SETS && (0..aggregate.keys.len()).any(is_tag)).then_some(sets)
}

/// The rows grouped by one set of keys.
struct GroupingLevel {
    keys: ColumnSet,
    rows: SharedSubplan,
    /// The level's column for each of the finest grouping's.
    columns: Renaming,
}

impl GroupingLevel {
    /// A new reader of the level, and its column for each of the finest grouping's.
    fn reader(&self) -> (Plan, Renaming) {
        let (reader, renaming) = self.rows.another_reader();
        (
            reader,
            self.columns.iter().map(|(id, column)| (*id, renaming[&column.id].clone())).collect(),
        )
    }

    /// Groups this level's rows by fewer keys.
    fn coarsened(&self, keys: ColumnSet, merges: &[(Field, AggregateCall)]) -> GroupingLevel {
        let (reader, mut columns) = self.reader();
        let mut aggregate = Aggregate {
            keys: keys.iter().map(|key| passed_through(&columns[key])).collect(),
            aggregates: Vec::new(),
        };
        let mut output = aggregate.keys.clone();
        if keys.is_empty() {
            // With a key there is no row for an empty input, as there was none before.
            aggregate.keys.push((Field::new("total", DataType::Boolean), Expr::boolean(true)));
        }
        let mut partials = Renaming::new();
        for (result, merge) in merges {
            let result = result.fresh_copy();
            let args = vec![merge.args[0].renamed(&columns)];
            // The merged result is the next level's partial one.
            for partial in merge.args[0].fields() {
                let column = partial.fresh_copy();
                output.push((column.clone(), result.expr().cast(&partial.data_type)));
                partials.insert(partial.id, column);
            }
            aggregate.aggregates.push((result, AggregateCall { args, ..merge.clone() }));
        }
        columns.retain(|id, _| keys.contains(id));
        columns.extend(partials);
        GroupingLevel {
            keys,
            rows: SharedSubplan::new(reader.then(Operator::Aggregate(aggregate)).project(output)),
            columns,
        }
    }
}

/// What `second` gives over an `Expand` into `sets`. `finest` is grouped by `finest_keys`, which is
/// all that the sets read, and has a column for each of `second`'s aggregates to merge.
pub fn cascade(
    finest: Plan,
    finest_keys: &[Field],
    sets: Vec<Vec<Expr>>,
    second: &Aggregate,
) -> Plan {
    let columns = finest.fields().into_iter().map(|field| (field.id, field)).collect();
    let mut levels =
        vec![GroupingLevel { keys: ids(finest_keys), rows: SharedSubplan::new(finest), columns }];
    let mut sets: Vec<_> =
        sets.into_iter().map(|set| (ids(set.iter().filter_map(Expr::as_column)), set)).collect();
    sets.cold_sort_by_key(|(keys, _)| std::cmp::Reverse(keys.len()));

    let fields: Vec<Field> = second
        .keys
        .iter()
        .map(|(field, _)| field)
        .chain(second.aggregates.iter().map(|(field, _)| field))
        .cloned()
        .collect();
    let mut inputs = Vec::new();
    let mut branches = Vec::new();
    for (keys, set) in sets {
        // The sets come largest first, so the last level that contains this one has the fewest
        // keys.
        let mut nearest = levels.iter().rposition(|level| keys.is_subset(&level.keys)).unwrap_or(0);
        if levels[nearest].keys != keys {
            levels.push(levels[nearest].coarsened(keys, &second.aggregates));
            nearest = levels.len() - 1;
        }
        let (reader, columns) = levels[nearest].reader();
        let results = second
            .aggregates
            .iter()
            .map(|(field, merge)| merge.args[0].clone().cast(&field.data_type));
        let values = set.into_iter().chain(results).map(|value| value.renamed(&columns));
        let branch: Vec<Field> = fields.iter().map(Field::fresh_copy).collect();
        inputs.push(reader.project(branch.iter().cloned().zip(values).collect()));
        branches.push(branch);
    }
    let union = Plan::new(Operator::Union(Union { fields, branches }), inputs);
    levels.into_iter().rev().fold(union, |body, level| level.rows.around(body))
}
