//! The GROUP BY of a view, and what the view stores so that its groups can be merged and changed.
//!
//! A *partial* is an aggregate whose value for several groups together follows from its value for
//! each. Every grouped view has the partial `count(*)`, and for each `sum(x)` and `avg(x)` both
//! `sum(x)` and `count(x)`. Its keys and its partials are its *states*, and all of them are stored.

use super::joins::FlatJoins;
use crate::base::dialect::OnLoss;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field};
use crate::optimizer::simplify::simplify;
use crate::plan::{Aggregate, Operator, Renaming};
use crate::types::DataType;

/// Its fields are its own, and its expressions read the tables of its star.
#[derive(Clone)]
pub struct Grouping {
    pub keys: Vec<(Field, Expr)>,
    /// The query's, and then the partials that it lacks. No two are equal.
    pub aggregates: Vec<(Field, AggregateCall)>,
    /// Terms on the keys and the aggregates.
    pub having: Vec<Expr>,
}

impl Grouping {
    /// The grouping of `aggregate`, whose input is `joins`, and the grouping's field for each of the
    /// aggregate's. `None` if its states cannot be stored.
    pub(super) fn new(aggregate: &Aggregate, joins: &FlatJoins) -> Option<(Self, Renaming)> {
        let Aggregate { keys, aggregates } = in_leaves(aggregate, joins)?;
        let mut grouping = Self { keys: Vec::new(), aggregates: Vec::new(), having: Vec::new() };
        let mut renaming = Renaming::new();
        for (field, key) in keys {
            if !is_storable(&key.data_type) {
                return None;
            }
            let own = field.fresh_copy();
            renaming.insert(field.id, own.clone());
            grouping.keys.push((own, key));
        }
        for (field, call) in &aggregates {
            renaming.insert(field.id, grouping.add(call.clone()));
        }
        grouping.add(AggregateCall::bind(AggregateFunction::Count, Vec::new()).ok()?);
        for (_, call) in &aggregates {
            let helpers = match call.function {
                AggregateFunction::Avg => parts_of_mean(call).map(Vec::from),
                AggregateFunction::Sum if is_partial(call) => {
                    count_of(call).map(|count| vec![count])
                }
                _ => None,
            };
            for helper in helpers.into_iter().flatten() {
                grouping.add(helper);
            }
        }
        Some((grouping, renaming))
    }

    /// The field of the aggregate, which is added unless it is there.
    fn add(&mut self, call: AggregateCall) -> Field {
        if let Some(known) = self.field_of(&call) {
            return known.clone();
        }
        let field = Field::new(call.function.name(), call.data_type.clone());
        self.aggregates.push((field.clone(), call));
        field
    }

    pub fn field_of(&self, call: &AggregateCall) -> Option<&Field> {
        self.aggregates.iter().find(|(_, own)| own == call).map(|(field, _)| field)
    }

    /// The field of `count(*)`.
    pub fn rows(&self) -> &Field {
        let counts_rows = |call: &AggregateCall| {
            call.function == AggregateFunction::Count
                && call.args.is_empty()
                && call.filter.is_none()
        };
        let found = self.aggregates.iter().find(|(_, call)| counts_rows(call));
        &found.expect("every grouping counts its rows").0
    }

    pub fn partials(&self) -> impl Iterator<Item = &(Field, AggregateCall)> {
        self.aggregates.iter().filter(|(_, call)| is_partial(call))
    }

    /// Each state, with words that say what it is.
    pub fn states(&self) -> impl Iterator<Item = (&Field, String)> {
        let keys = self.keys.iter().map(|(field, key)| (field, format!("key {key}")));
        keys.chain(self.partials().map(|(field, call)| (field, call.to_string())))
    }

    pub fn operator(&self) -> Operator {
        Operator::Aggregate(Aggregate {
            keys: self.keys.clone(),
            aggregates: self.aggregates.clone(),
        })
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let calls =
            self.aggregates.iter().flat_map(|(_, call)| call.args.iter().chain(&call.filter));
        self.keys.iter().map(|(_, key)| key).chain(calls)
    }

    /// Replaces columns of the star's tables.
    pub(super) fn rename(&mut self, renaming: &Renaming) {
        let calls = self.aggregates.iter_mut();
        let inputs = calls.flat_map(|(_, call)| call.args.iter_mut().chain(&mut call.filter));
        for expr in self.keys.iter_mut().map(|(_, key)| key).chain(inputs) {
            expr.rename(renaming);
        }
    }
}

/// The aggregate, restated in the columns of the leaves of its input. `None` if it is volatile, or
/// would grow too large.
pub fn in_leaves(aggregate: &Aggregate, joins: &FlatJoins) -> Option<Aggregate> {
    let mut operator = Operator::Aggregate(aggregate.clone());
    for expr in operator.expressions_mut() {
        *expr = joins.expanded(expr).map(simplify).filter(|expr| !expr.is_volatile())?;
    }
    if let Operator::Aggregate(aggregate) = operator { Some(aggregate) } else { None }
}

fn is_storable(data_type: &DataType) -> bool {
    !data_type.is_nested()
        && !matches!(
            data_type,
            DataType::Null | DataType::IntervalYearMonth | DataType::IntervalDayTime
        )
}

pub fn is_partial(call: &AggregateCall) -> bool {
    merging_function(call).is_some()
}

/// The function that merges the values which a partial has for several groups.
pub fn merging_function(call: &AggregateCall) -> Option<AggregateFunction> {
    use AggregateFunction::{BitAnd, BitOr, BoolAnd, BoolOr, Count, CountIf, Max, Min, Sum};
    match call.function {
        _ if call.distinct || !is_storable(&call.data_type) => None,
        Count | CountIf => Some(Sum),
        Sum => loses_nothing(call).then_some(Sum),
        Min | Max | BoolAnd | BoolOr | BitAnd | BitOr => Some(call.function),
        _ => None,
    }
}

/// Whether the call fails rather than lose a total, or has room for that of any table.
fn loses_nothing(call: &AggregateCall) -> bool {
    let is_roomy = match call.args[0].data_type {
        DataType::Decimal { precision, .. } => precision <= 28,
        ref other => *other != DataType::BigInt,
    };
    call.on_loss == OnLoss::Fail || is_roomy
}

/// The count of the values that a call is given.
pub fn count_of(call: &AggregateCall) -> Option<AggregateCall> {
    let count = AggregateCall::bind(AggregateFunction::Count, call.args.clone()).ok()?;
    Some(AggregateCall { filter: call.filter.clone(), ..count })
}

/// The sum and the count that a mean follows from, if it does.
pub fn parts_of_mean(mean: &AggregateCall) -> Option<[AggregateCall; 2]> {
    let value = mean.args.first().filter(|value| value.data_type.is_numeric())?.clone();
    if mean.distinct || !loses_nothing(mean) {
        return None;
    }
    // The sum of BIGINTs may overflow where their mean does not.
    let value = match value.data_type {
        DataType::BigInt => value.cast(&DataType::Decimal { precision: 19, scale: 0 }),
        _ => value,
    };
    let sum = AggregateCall::bind(AggregateFunction::Sum, vec![value]).ok()?;
    Some([AggregateCall { filter: mean.filter.clone(), ..sum }, count_of(mean)?])
}
