//! Leaves out the partitions that a scan's filters reject, and the filters that then reject nothing.

use super::Context;
use super::inference::implied_by_alternatives;
use super::terms::ids;
use crate::error::Result;
use crate::expr::{Expr, Field, Op, Predicate};
use crate::plan::{Operator, Plan, Scan, ScanColumn};
use crate::types::{Batch, Column};

pub fn prune_partitions(plan: Plan, context: &mut Context) -> Result<Plan> {
    Ok(plan.transform(&mut |mut plan| match (&mut plan.operator, &mut plan.inputs[..]) {
        (Operator::Scan(scan), _) => {
            let mut filters = std::mem::take(&mut scan.filters);
            prune(scan, &mut filters);
            if filters.iter().any(|term| null_rejected(term).is_some()) {
                let stored = context.estimator.table(scan);
                filters.retain(|term| null_rejected(term).is_none_or(|field| stored.is_nullable(field.id)));
            }
            scan.filters = filters;
            plan
        }
        // Terms that can fail are here, and not in the scan.
        (Operator::Filter(condition), [Plan { operator: Operator::Scan(scan), .. }]) => {
            let mut terms = condition.clone().conjuncts();
            prune(scan, &mut terms);
            plan.inputs.remove(0).filter(terms)
        }
        _ => plan,
    }))
}

fn null_rejected(term: &Expr) -> Option<&Field> {
    (term.op == Op::Not && term.args[0].op == Op::IsNull).then(|| term.args[0].args[0].as_column())?
}

/// A term on partition columns alone has one value for all of a partition's rows, so it is tested once, here.
/// One that fails here is kept for the rows that reach it, if any do.
fn prune(scan: &mut Scan, terms: &mut Vec<Expr>) {
    let place = |(field, column): &(Field, ScanColumn)| match column {
        ScanColumn::Partition(place) => Some((field.clone(), *place)),
        _ => None,
    };
    let (fields, places): (Vec<Field>, Vec<usize>) = scan.columns.iter().filter_map(place).unzip();
    if fields.is_empty() || terms.is_empty() {
        return;
    }
    let values = |(field, &place): (&Field, &usize)| {
        Column::from_scalars(&field.data_type, scan.partitions.iter().map(|partition| &partition.key[place]))
    };
    let mut keys = Batch::new(fields.iter().zip(&places).map(values).collect(), scan.partitions.len());
    let mut apply = |term: &Expr| {
        if keys.rows == 0 {
            return true;
        }
        let Ok(kept) = Predicate::new(term, &fields).and_then(|mut predicate| predicate.select(&keys)) else {
            return false;
        };
        scan.partitions = kept.iter().map(|&index| scan.partitions[index as usize].clone()).collect();
        keys = keys.select(&kept);
        true
    };
    let columns = ids(&fields);
    let is_usable = |term: &Expr| term.reads_only(&columns) && !term.is_volatile();
    terms.retain(|term| !(is_usable(term) && apply(term)));
    for implied in terms.iter().flat_map(|term| implied_by_alternatives(term, &is_usable)) {
        apply(&implied);
    }
}
