//! Chooses how each operator runs.
//!
//! The columns that are needed flow down the plan. Estimates and physical properties flow up, and
//! each operator is chosen from those of its inputs. [`selector`] picks the strategy of each join.
//! At the end [`correlation`] merges the shuffles that do the same work, and [`check`] verifies
//! that every operator gets the input that it relies on.

mod candidate;
mod check;
mod correlation;
mod grouping;
mod inequalities;
mod joins;
mod layouts;
mod planned;
mod planner;
mod scans;
mod selector;

use self::planned::Planned;
use self::planner::Planner;
use super::estimate::{Estimate, Estimator};
use crate::base::error::{Result, bail};
use crate::base::settings::Settings;
use crate::catalog::Snapshot;
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{Operator, PhysicalOperator, PhysicalPlan, PhysicalProperties, Plan};

/// The physical plan, whose fields are the logical plan's in the same order, and warnings about
/// hints.
pub fn plan_physically(
    plan: Plan,
    snapshot: &Snapshot,
    settings: &Settings,
    memory_limit: usize,
) -> Result<(PhysicalPlan, Vec<String>)> {
    let mut planner = Planner {
        estimator: Estimator::new(snapshot),
        settings,
        memory_limit,
        warnings: Vec::new(),
        varying: Vec::new(),
    };
    planner.estimator.survey(&plan);
    let fields = plan.fields();
    let mut root = planner.plan(plan, &fields.iter().map(|field| field.id).collect())?;
    planner.reject_hints(&mut root.hints, "it is not an input of a join");
    if root.plan.fields != fields {
        root =
            root.project(fields.into_iter().map(|field| (field.clone(), field.expr())).collect());
    }
    let plan = if planner.reuses_partitioning() {
        correlation::share_shuffles(root.plan)
    } else {
        root.plan
    };
    check::check(&plan)?;
    Ok((plan, planner.warnings))
}

impl Planner<'_> {
    /// Plans an operator so that it outputs at least the columns `needed`.
    fn plan(&mut self, plan: Plan, needed: &ColumnSet) -> Result<Planned> {
        let natural = plan.fields();
        let output: Vec<_> =
            natural.into_iter().filter(|field| needed.contains(&field.id)).collect();
        let Plan { mut operator, inputs } = plan;
        if let Operator::Project(project) = &mut operator {
            project.columns.retain(|(field, _)| needed.contains(&field.id));
        }
        let read = &operator.columns_read() | needed;
        let varying_around = self.varying.len();
        let mut planned = Vec::new();
        for input in inputs {
            planned.push(match operator {
                Operator::Recursive(ref recursive) if !planned.is_empty() => {
                    self.varying.push(recursive.id);
                    self.plan(input, &read)?
                }
                // A definition keeps all its columns, and is estimated before its readers.
                Operator::With(id) if planned.is_empty() => {
                    let columns = input.columns();
                    let shared = self.plan(input, &columns)?;
                    self.estimator.define_shared(id, shared.estimate.clone());
                    self.varying.extend(shared.varies.then_some(id));
                    shared
                }
                // A column that these pass on is among those that they read.
                Operator::Project(_) | Operator::Aggregate(_) => {
                    self.plan(input, &operator.columns_read())?
                }
                _ => self.plan(input, &read)?,
            });
        }
        self.varying.truncate(varying_around);
        let varies = !self.varying.is_empty()
            && (planned.iter().any(|input| input.varies) || self.varies_itself(&operator));
        let estimates: Vec<_> = planned.iter().map(|input| &input.estimate).collect();
        let estimate = self.estimator.estimate(&operator, &estimates)?;
        Ok(Planned { varies, ..self.choose(operator, planned, output, estimate)? })
    }

    fn varies_itself(&self, operator: &Operator) -> bool {
        match operator {
            Operator::SharedScan(scan) => self.varying.contains(&scan.id),
            _ => operator.expressions().any(Expr::is_volatile),
        }
    }

    /// The physical operator for a logical one whose inputs are planned.
    fn choose(
        &mut self,
        operator: Operator,
        mut inputs: Vec<Planned>,
        mut output: Vec<Field>,
        estimate: Estimate,
    ) -> Result<Planned> {
        // The properties that an operator keeps if it leaves each row where it is.
        let passed_on =
            inputs.first().map(|input| input.plan.properties.clone()).unwrap_or_default();
        let (operator, properties) = match operator {
            Operator::Hint(hint) => {
                inputs[0].hints.push(hint);
                return Ok(inputs.remove(0));
            }
            Operator::Project(project) => {
                return Ok(Planned { estimate, ..inputs.remove(0).project(project.columns) }
                    .with_estimated_size());
            }
            Operator::Join(join) => return self.join(join, inputs, output, estimate),
            Operator::Aggregate(aggregate) => {
                return Ok(self.aggregate(aggregate, inputs.remove(0), output, estimate));
            }
            Operator::Window(window) => {
                return Ok(self.window(window, inputs.remove(0), output, estimate));
            }
            Operator::Scan(scan) => scans::plan_scan(scan),
            Operator::FileScan(scan) => (PhysicalOperator::FileScan(scan), passed_on),
            Operator::Values(values) => (PhysicalOperator::Values(values), passed_on),
            Operator::Numbers(numbers) => (PhysicalOperator::Numbers(numbers), passed_on),
            Operator::Filter(condition) => (PhysicalOperator::Filter(condition), passed_on),
            Operator::Expand(expand) => (PhysicalOperator::Expand(expand), passed_on.unordered()),
            Operator::Generate(generate) => (PhysicalOperator::Generate(generate), passed_on),
            Operator::Script(script) => {
                (PhysicalOperator::Script(script), PhysicalProperties::default())
            }
            Operator::Sort(keys) => {
                let (input, columns) =
                    inputs.remove(0).with_columns(keys.iter().map(|key| &key.expr));
                inputs.push(input);
                let keys = columns.into_iter().zip(keys.iter().map(|key| key.order)).collect();
                (PhysicalOperator::Sort { keys, limit: None }, PhysicalProperties::default())
            }
            Operator::Limit(limit) => {
                limit_sort(
                    &mut inputs[0].plan,
                    limit.count.map(|count| count.saturating_add(limit.offset)),
                );
                (PhysicalOperator::Limit(limit), PhysicalProperties::default())
            }
            Operator::Union(mut union) => {
                // Keep only the columns that are read, at the same places in every branch.
                let is_needed: Vec<_> =
                    union.fields.iter().map(|field| output.contains(field)).collect();
                for fields in union.branches.iter_mut().chain([&mut union.fields]) {
                    let mut is_needed = is_needed.iter();
                    fields.retain(|_| is_needed.next() == Some(&true));
                }
                output.clone_from(&union.fields);
                (PhysicalOperator::Union(union), PhysicalProperties::default())
            }
            Operator::Recursive(recursive) => {
                (PhysicalOperator::Recursive(recursive), PhysicalProperties::default())
            }
            Operator::With(id) => (PhysicalOperator::With(id), PhysicalProperties::default()),
            Operator::SharedScan(mut scan) => {
                scan.columns.retain(|(own, _)| output.contains(own));
                (PhysicalOperator::SharedScan(scan), passed_on)
            }
            Operator::Write(write) => {
                (PhysicalOperator::Write(write), PhysicalProperties::default())
            }
            Operator::Delete(delete) => {
                (PhysicalOperator::Delete(delete), PhysicalProperties::default())
            }
            Operator::Export(export) => {
                (PhysicalOperator::Export(export), PhysicalProperties::default())
            }
            Operator::Subquery(_) => bail!(Internal, "a subquery was left in the plan"),
        };
        Ok(Planned::new(operator, inputs, output, estimate, properties))
    }
}

/// Turns the sort under a LIMIT into a top-N.
fn limit_sort(plan: &mut PhysicalPlan, rows: Option<u64>) {
    match &mut plan.operator {
        PhysicalOperator::Sort { limit, .. } => *limit = rows,
        PhysicalOperator::Project(_) => limit_sort(&mut plan.inputs[0], rows),
        _ => {}
    }
}
