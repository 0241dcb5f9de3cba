//! Estimates a plan from its leaves up, one operator at a time.

use hashbrown::{HashMap, HashSet};

use super::column::LazyProfile;
use super::join;
use super::layout::{self, StoredOrder};
use super::operator::{self, expanded, grouped, united};
use super::relation::{Estimate, MAX_ROWS};
use super::tables::{self, AssumedTable, TableProfiles};
use crate::base::error::Result;
use crate::catalog::Snapshot;
use crate::expr::ColumnId;
use crate::plan::{Join, JoinKind, Operator, Plan, Scan, SharedId, SharedScan, Subquery};

/// The rows that a table function is assumed to make of each.
const GENERATED_ROWS: f64 = 5.0;

/// The rounds that a recursion is assumed to run.
const ROUNDS: f64 = 10.0;

/// The rows assumed of a shared subplan that has not been estimated.
const UNKNOWN_ROWS: f64 = 1e4;

/// Where a column's values come from.
pub(super) enum ColumnOrigin {
    Stored(LazyProfile),
    CopyOf(ColumnId),
    Count,
    /// `row_number`, `rank` or `dense_rank`.
    Rank,
}

/// Makes the estimates of one statement, and keeps the statistics that it has read.
pub struct Estimator<'a> {
    snapshot: &'a Snapshot,
    tables: TableProfiles,
    /// The output of each shared subplan that has been estimated.
    shared: HashMap<SharedId, Estimate>,
    /// Filled by [`Self::survey`], like the two sets below.
    pub(super) origins: HashMap<ColumnId, ColumnOrigin>,
    /// The results of the sums that statistics keep from overflowing.
    pub(super) safe_sums: HashSet<ColumnId>,
    /// The shared subplans that may fail.
    pub(super) fallible_shared: HashSet<SharedId>,
}

impl<'a> Estimator<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            tables: TableProfiles::default(),
            shared: HashMap::new(),
            origins: HashMap::new(),
            safe_sums: HashSet::new(),
            fallible_shared: HashSet::new(),
        }
    }

    pub fn snapshot(&self) -> &'a Snapshot {
        self.snapshot
    }

    /// Takes the columns of these tables as given. Call it before anything is estimated.
    pub fn assume(&mut self, tables: &[AssumedTable]) {
        self.tables.assumed = tables.to_vec();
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
        let (output, work, _) = self.measure_in_order(plan);
        (output, work)
    }

    /// Also gives the stored order that the output keeps, if any.
    fn measure_in_order(&mut self, plan: &Plan) -> (Estimate, f64, Option<StoredOrder>) {
        let mut work = 0.0;
        let mut inputs = Vec::with_capacity(plan.inputs.len());
        let mut orders = Vec::with_capacity(plan.inputs.len());
        for input in &plan.inputs {
            let (estimate, input_work, order) = self.measure_in_order(input);
            // A definition is estimated before the body that reads it.
            if let Operator::With(id) = &plan.operator
                && inputs.is_empty()
            {
                self.define_shared(*id, estimate.clone());
            }
            work += input_work;
            inputs.push(estimate);
            orders.push(order);
        }
        let output = self.output(&plan.operator, &inputs.iter().collect::<Vec<_>>());
        let order = StoredOrder::after(&plan.operator, orders);
        work += match &plan.operator {
            Operator::Scan(scan) => {
                let read = layout::rows_read(scan, &mut || self.table(scan));
                operator::scan_work(scan, read, &output)
            }
            operator => operator::work(operator, &inputs, &output, order.is_some()),
        };
        (output, work, order)
    }

    /// A stored table's rows, before the scan's filters.
    pub fn table(&mut self, scan: &Scan) -> Estimate {
        self.tables.estimate(scan, self.snapshot)
    }

    fn output(&mut self, operator: &Operator, inputs: &[&Estimate]) -> Estimate {
        let filtered = |mut estimate: Estimate| {
            estimate.restrict(operator.expressions());
            estimate
        };
        let extended = |mut estimate: Estimate| {
            for field in operator.fields_introduced() {
                estimate.add_unknown(field);
            }
            estimate
        };
        match operator {
            Operator::Scan(scan) => filtered(self.table(scan)),
            Operator::FileScan(scan) => filtered(tables::files(scan)),
            Operator::Values(values) => tables::values(values),
            Operator::Numbers(numbers) => tables::numbers(numbers),
            Operator::SharedScan(scan) => self.shared_scan(scan),
            Operator::Filter(_) => filtered(inputs[0].clone()),
            Operator::Project(project) => {
                let columns = project
                    .columns
                    .iter()
                    .map(|(field, expr)| (field.id, inputs[0].computed(field, expr)));
                Estimate { rows: inputs[0].rows, columns: columns.collect() }
            }
            Operator::Join(Join { kind: JoinKind::Mark(mark), .. }) => {
                let mut output = extended(inputs[0].clone());
                output.columns.entry(mark.id).and_modify(|column| column.without_nulls = true);
                output
            }
            Operator::Join(join) | Operator::Subquery(Subquery::Lateral(join)) => {
                join::output(join, inputs[0], inputs[1])
            }
            Operator::Subquery(_) | Operator::Window(_) => extended(inputs[0].clone()),
            Operator::Aggregate(aggregate) => grouped(aggregate, inputs[0]),
            Operator::Expand(expand) => expanded(expand, inputs[0]),
            Operator::Generate(_) => extended(Estimate {
                rows: (inputs[0].rows * GENERATED_ROWS).min(MAX_ROWS),
                ..inputs[0].clone()
            }),
            Operator::Script(_) => {
                extended(Estimate { rows: inputs[0].rows, ..Estimate::default() })
            }
            Operator::Limit(limit) => {
                let rows = (inputs[0].rows - limit.offset as f64)
                    .min(limit.count.map_or(MAX_ROWS, |count| count as f64));
                let mut output = inputs[0].clone();
                output.keep_share(rows / output.rows.max(1.0));
                output
            }
            Operator::Union(union) => united(union, inputs),
            Operator::Recursive(_) => {
                extended(Estimate::of_rows(inputs[0].rows + ROUNDS * inputs[1].rows))
            }
            Operator::Sort(_) | Operator::Hint(_) => inputs[0].clone(),
            Operator::With(_) => inputs[1].clone(),
            Operator::Write(_) | Operator::Delete(_) | Operator::Export(_) => Estimate::default(),
        }
    }

    fn shared_scan(&self, scan: &SharedScan) -> Estimate {
        let shared = self.shared.get(&scan.id);
        let mut output = Estimate::of_rows(shared.map_or(UNKNOWN_ROWS, |shared| shared.rows));
        for (field, source) in &scan.columns {
            match shared.and_then(|shared| shared.columns.get(&source.id)) {
                Some(column) => {
                    output.columns.insert(field.id, column.clone());
                }
                None => output.add_unknown(field),
            }
        }
        output
    }
}
