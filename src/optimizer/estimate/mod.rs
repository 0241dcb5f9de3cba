//! Estimates of what a plan outputs.
//!
//! Columns are taken to be independent, but for those of a compound key, and values to be evenly spread, but for the
//! heavy hitters. Bounds and the absence of NULLs are not estimates: a plan is made for one snapshot, so they are facts.

mod column;
mod expression;
mod failure;
pub mod join;
mod operator;
mod plan_failure;
mod selectivity;
mod tables;

use hashbrown::{HashMap, HashSet};

use self::column::{ColumnEstimate, Profile};
pub(super) use self::expression::keeps_form;
use crate::base::error::Result;
use crate::catalog::Snapshot;
use crate::expr::{ColumnId, Expr, Field};
use crate::plan::{Operator, Plan, SharedId};
use crate::types::Scalar;

/// Far more rows than any query can produce, and far from overflowing when multiplied.
const MOST_ROWS: f64 = 1e30;

#[derive(Clone, Debug, Default)]
pub struct Estimate {
    pub rows: f64,
    columns: HashMap<ColumnId, ColumnEstimate>,
}

impl Estimate {
    fn of_rows(rows: f64) -> Self {
        Self { rows: rows.min(MOST_ROWS), columns: HashMap::new() }
    }

    /// The size of these columns in memory.
    pub fn bytes(&self, fields: &[Field]) -> f64 {
        let width = |field: &Field| {
            column::fixed_bytes(&field.data_type).unwrap_or_else(|| {
                self.columns.get(&field.id).map_or(32.0, |column| column.profile.mean_bytes)
            })
        };
        self.rows * fields.iter().map(width).sum::<f64>().max(1.0)
    }

    pub fn distinct(&self, column: ColumnId) -> f64 {
        self.columns.get(&column).map_or(self.rows, |column| column.distinct(self.rows)).max(1.0)
    }

    /// Whether the column may hold NULL. `false` is certain.
    pub fn is_nullable(&self, column: ColumnId) -> bool {
        self.columns.get(&column).is_none_or(ColumnEstimate::is_nullable)
    }

    /// For a table before its filters: whether the column tells all its rows apart. `true` is certain.
    pub(super) fn is_stored_key(&self, column: ColumnId) -> bool {
        self.columns
            .get(&column)
            .is_some_and(|column| column.profile.unique && !column.profile.nullable)
    }

    /// No value is outside these bounds. They are certain.
    pub fn bounds(&self, column: ColumnId) -> Option<(Scalar, Scalar)> {
        self.columns.get(&column)?.profile.bounds.clone()
    }

    /// The commonest values, each with its share of the rows, commonest first.
    pub fn heavy_hitters(&self, column: ColumnId) -> Vec<(Scalar, f64)> {
        self.columns
            .get(&column)
            .map_or_else(Vec::new, |column| column.profile.heavy_hitters.clone())
    }

    /// The number of combinations of values that these expressions take.
    pub fn groups<'e>(&self, keys: impl IntoIterator<Item = &'e Expr>) -> f64 {
        // For each table: the product of its keys' distinct values, and its rows.
        let mut tables: Vec<(Option<ColumnId>, f64, f64)> = Vec::new();
        for key in keys {
            let Profile { distinct, rows, nullable, .. } = self.profile(key);
            let distinct = (distinct + f64::from(u8::from(nullable && distinct < 100.0))).max(1.0);
            let source = self.source(key);
            match tables.iter_mut().find(|table| table.0 == source && source.is_some()) {
                Some(table) => {
                    (table.1, table.2) = (table.1 * distinct, table.2.min(rows).max(distinct))
                }
                None => tables.push((source, distinct, rows.max(distinct))),
            }
        }
        tables
            .iter()
            .map(|(_, combinations, rows)| combinations.min(*rows))
            .product::<f64>()
            .min(self.rows)
    }

    /// Keeps this share of the rows, chosen without regard to any column.
    fn thin(&mut self, share: f64) {
        let share = share.clamp(0.0, 1.0);
        self.rows = (self.rows * share).max(self.rows.min(1.0));
        self.columns.values_mut().for_each(|column| column.kept *= share);
    }
}

/// Makes the estimates of one statement, and keeps the statistics that it has read.
pub struct Estimator<'a> {
    snapshot: &'a Snapshot,
    tables: tables::Cache,
    shared: HashMap<SharedId, Estimate>,
    origins: HashMap<ColumnId, failure::Origin>,
    /// The results of the sums that statistics keep from overflowing.
    safe_sums: HashSet<ColumnId>,
    fallible_shared: HashSet<SharedId>,
}

impl<'a> Estimator<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            tables: tables::Cache::default(),
            shared: HashMap::new(),
            origins: HashMap::new(),
            safe_sums: HashSet::new(),
            fallible_shared: HashSet::new(),
        }
    }

    /// One operator's output, from its inputs'.
    pub fn estimate(&mut self, operator: &Operator, inputs: &[&Estimate]) -> Result<Estimate> {
        Ok(self.output(operator, inputs))
    }

    /// Records a shared subplan's estimate, before its readers are estimated.
    pub fn define_shared(&mut self, id: SharedId, estimate: Estimate) {
        self.shared.insert(id, estimate);
    }

    /// A whole plan's output.
    pub fn estimate_plan(&mut self, plan: &Plan) -> Estimate {
        self.measure(plan).0
    }

    /// A whole plan's output, and its work: the rows that all of its operators read or produce.
    pub fn measure(&mut self, plan: &Plan) -> (Estimate, f64) {
        let mut work = 0.0;
        let mut inputs = Vec::with_capacity(plan.inputs.len());
        for input in &plan.inputs {
            let (estimate, input_work) = self.measure(input);
            if let (Operator::With(id), true) = (&plan.operator, inputs.is_empty()) {
                self.define_shared(*id, estimate.clone());
            }
            work += input_work;
            inputs.push(estimate);
        }
        let output = self.output(&plan.operator, &inputs.iter().collect::<Vec<_>>());
        work += operator::work(&plan.operator, &inputs, &output);
        (output, work)
    }
}
