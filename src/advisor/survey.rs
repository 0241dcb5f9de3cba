//! How many rows and bytes a view would have, and other figures that take a look at the data.

use std::cell::RefCell;
use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::roles::{RoleId, Roles};
use super::sketch::Sketch;
use crate::base::error::{Result, error};
use crate::catalog::Snapshot;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field};
use crate::plan::{Aggregate, JoinKind, Operator, Plan};
use crate::statement::StatementContext;

/// A sorted column takes next to no space if its values come in runs of this many rows.
const LONG_RUN: f64 = 64.0;

/// What a column takes besides its values: its index, its statistics and its dictionary.
const COLUMN_BYTES: f64 = 2048.0;

pub struct Survey<'a> {
    pub context: &'a StatementContext<'a>,
    pub snapshot: &'a Snapshot,
    pub roles: &'a Roles<'a>,
    combinations: RefCell<HashMap<Vec<Expr>, f64>>,
    evenness: RefCell<HashMap<RoleId, bool>>,
}

impl<'a> Survey<'a> {
    pub fn new(context: &'a StatementContext, snapshot: &'a Snapshot, roles: &'a Roles) -> Self {
        Self {
            context,
            snapshot,
            roles,
            combinations: RefCell::default(),
            evenness: RefCell::default(),
        }
    }

    /// The view's rows, if its filters let every fact pass.
    pub fn rows(&self, sketch: &Sketch) -> Result<f64> {
        let facts = self.roles.get(sketch.fact()).estimate.rows;
        if sketch.measures.is_none() {
            return Ok(facts);
        }
        // Each fact is taken to fall into any of the possible groups.
        let possible = self.possible_groups(sketch.fact(), sketch)?;
        Ok((-possible * (-facts / possible).exp_m1()).max(1.0))
    }

    /// The combinations of the view's keys in a member, and in the members that are joined to it.
    fn possible_groups(&self, member: RoleId, sketch: &Sketch) -> Result<f64> {
        let role = self.roles.get(member);
        let is_own = |key: &&Expr| self.roles.read_by(key).last() == Some(&member);
        let keys: Vec<_> = sketch.columns.iter().filter(is_own).cloned().collect();
        let mut groups = self.combinations(member, keys)?;
        for &child in &sketch.members {
            let is_fixed =
                self.roles.get(child).keys.iter().all(|key| sketch.columns.contains(&key.other));
            if self.roles.parents(child).last() == Some(&member) && !is_fixed {
                groups *= self.possible_groups(child, sketch)?;
            }
        }
        Ok(if role.keys.is_empty() { groups } else { groups.min(role.estimate.rows.max(1.0)) })
    }

    /// The combinations of values in one table. A dimension's columns often depend on each other, as a
    /// country does on a city, so its are counted. For a fact table that would take too long.
    fn combinations(&self, member: RoleId, mut keys: Vec<Expr>) -> Result<f64> {
        let role = self.roles.get(member);
        let reads_one_table = |key: &Expr| self.roles.read_by(key).len() == 1;
        match &keys[..] {
            [] => return Ok(1.0),
            [only] if only.as_column().is_some() || !reads_one_table(only) => {
                return Ok(role.estimate.groups([only]).max(1.0));
            }
            [_, _, ..] if role.keys.is_empty() || !keys.iter().all(reads_one_table) => {
                return keys.into_iter().map(|key| self.combinations(member, vec![key])).product();
            }
            _ if keys.iter().any(|key| role.keys.iter().any(|it| it.own == *key)) => {
                return Ok(role.estimate.rows);
            }
            _ => keys.sort_by_cached_key(Expr::to_string),
        }
        if let Some(&known) = self.combinations.borrow().get(&keys) {
            return Ok(known);
        }
        let named = keys.iter().map(|key| (Field::new("key", key.data_type.clone()), key.clone()));
        let distinct = Aggregate { keys: named.collect(), aggregates: Vec::new() };
        let count = self.count(self.scan(member).then(Operator::Aggregate(distinct)))?.max(1.0);
        self.combinations.borrow_mut().insert(keys, count);
        Ok(count)
    }

    /// Whether joining the dimension leaves as many rows as there were.
    pub fn is_even(&self, dimension: RoleId) -> Result<bool> {
        if let Some(&known) = self.evenness.borrow().get(&dimension) {
            return Ok(known);
        }
        let role = self.roles.get(dimension);
        let [parent] = Vec::from_iter(self.roles.parents(dimension))[..] else { return Ok(false) };
        let kind = if role.is_optional { JoinKind::Left } else { JoinKind::Inner };
        let joined = self.scan(parent).join(kind, self.scan(dimension), role.condition());
        let is_even = self.count(joined)? == self.roles.get(parent).estimate.rows;
        self.evenness.borrow_mut().insert(dimension, is_even);
        Ok(is_even)
    }

    /// The bytes of the view, if it has so many rows. It errs on the large side.
    pub fn bytes(&self, sketch: &Sketch, rows: f64) -> f64 {
        let mut in_long_runs = BTreeSet::new();
        let mut runs = 1.0;
        for (place, column) in sketch.sorted_by.iter().enumerate() {
            runs *= self.distinct(column);
            in_long_runs.extend((runs * LONG_RUN <= rows).then_some(place));
        }
        let is_free =
            |column: &Expr| in_long_runs.iter().any(|&it| sketch.sorted_by[it] == *column);
        let mut bits: Vec<f64> =
            sketch.columns.iter().map(|it| if is_free(it) { 1.0 } else { self.bits(it) }).collect();

        let facts_per_row = self.roles.get(sketch.fact()).estimate.rows / rows;
        let count_bits = facts_per_row.max(1.0).log2() + 3.0;
        for call in sketch.measures.iter().flatten() {
            match call.function {
                AggregateFunction::Count | AggregateFunction::CountIf => bits.push(count_bits),
                // A sum is stored with a count.
                AggregateFunction::Sum => {
                    bits.extend([self.bits(&call.args[0]) + count_bits, count_bits])
                }
                _ => bits.push(self.bits(&call.args[0])),
            }
        }
        bits.iter().map(|bits| rows * bits / 8.0 + COLUMN_BYTES).sum()
    }

    /// The distinct values of an expression.
    pub fn distinct(&self, expr: &Expr) -> f64 {
        let in_table = |role| self.roles.get(role).estimate.groups([expr]);
        self.roles.read_by(expr).into_iter().map(in_table).product()
    }

    /// The bits that a value of the expression takes in a file, with the rows in no useful order.
    pub fn bits(&self, expr: &Expr) -> f64 {
        let of_column = |field: &Field| -> f64 {
            let column = field.expr();
            let in_table = |role| self.roles.get(role).estimate.packed_bits(field);
            self.roles.read_by(&column).into_iter().map(in_table).sum()
        };
        let bits: f64 = expr.fields().map(of_column).sum();
        if expr.data_type.is_floating() { bits.max(64.0) } else { bits }
    }

    fn scan(&self, role: RoleId) -> Plan {
        Plan::scan(self.roles.get(role).scan.clone())
    }

    fn count(&self, rows: Plan) -> Result<f64> {
        let call = AggregateCall::bind(AggregateFunction::Count, Vec::new())?;
        let aggregates = vec![(Field::new("count", call.data_type.clone()), call)];
        let plan = rows.then(Operator::Aggregate(Aggregate { keys: Vec::new(), aggregates }));
        let batches = self.context.rows_of(self.snapshot, plan)?;
        let row = batches.first().ok_or_else(|| error!(Internal, "a count gave no row"))?;
        Ok(row.columns[0].ints()[0] as f64)
    }
}
