//! Leaves out the partitions that a scan's filters reject, and the filters that then reject
//! nothing.

use super::context::PassContext;
use super::inference::implied_by_alternatives;
use super::terms::ids;
use crate::base::error::Result;
use crate::expr::{Expr, Field, Op, Predicate};
use crate::plan::{JoinKind, Operator, Plan, Scan, ScanColumn};
use crate::types::{Batch, Column};

/// Prunes the partitions of each scan. This is safe because a term on partition columns alone has
/// one value for all of a partition's rows.
pub fn prune_partitions(mut plan: Plan, context: &mut PassContext) -> Result<Plan> {
    prune_by_terms_above(&mut plan, &[]);
    Ok(plan.transform(&mut |mut plan| match (&mut plan.operator, &mut plan.inputs[..]) {
        (Operator::Scan(scan), _) => {
            let mut filters = std::mem::take(&mut scan.filters);
            prune(scan, &mut filters);
            // IS NOT NULL rejects nothing in a column whose remaining partitions have no NULL.
            if filters.iter().any(|term| null_rejected(term).is_some()) {
                let stored = context.estimator.table(scan);
                filters.retain(|term| {
                    null_rejected(term).is_none_or(|field| stored.is_nullable(field.id))
                });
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

/// A term that can fail stays above the joins that may be guarding it. It can still rule out the
/// partitions below for which it is false. `above` is such terms, which every output row of the
/// plan has to meet.
fn prune_by_terms_above(plan: &mut Plan, above: &[Expr]) {
    let with_own = |above: &[Expr]| {
        let own = plan.operator.expressions().flat_map(|condition| condition.clone().conjuncts());
        above.iter().cloned().chain(own.filter(Expr::can_fail)).collect::<Vec<_>>()
    };
    let for_inputs = match &plan.operator {
        Operator::Filter(_) => vec![with_own(above)],
        Operator::Join(join) => match join.kind {
            JoinKind::Inner | JoinKind::Semi => vec![with_own(above); 2],
            JoinKind::Left | JoinKind::Anti | JoinKind::Mark(_) => {
                vec![above.to_vec(), with_own(&[])]
            }
            JoinKind::Right | JoinKind::Full => Vec::new(),
        },
        Operator::Project(_) | Operator::Hint(_) => vec![above.to_vec()],
        _ => Vec::new(),
    };
    if let Operator::Scan(scan) = &mut plan.operator {
        prune(scan, &mut above.to_vec());
    }
    let mut for_inputs = for_inputs.into_iter();
    for input in &mut plan.inputs {
        prune_by_terms_above(input, &for_inputs.next().unwrap_or_default());
    }
}

/// The column, if the term is `column IS NOT NULL`.
fn null_rejected(term: &Expr) -> Option<&Field> {
    let is_not_null = term.op == Op::Not && term.args[0].op == Op::IsNull;
    if is_not_null { term.args[0].args[0].as_column() } else { None }
}

/// Tests the terms that read only partition columns on each partition's key, drops the partitions
/// that they reject, and removes those terms. A term that is an error here is kept for the rows
/// that reach it, if any do.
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
        Column::from_scalars(
            &field.data_type,
            scan.partitions.iter().map(|partition| &partition.key[place]),
        )
    };
    let mut keys =
        Batch::new(fields.iter().zip(&places).map(values).collect(), scan.partitions.len());
    // Prunes by one term, and says whether that has dealt with it.
    let mut apply = |term: &Expr| {
        if keys.rows == 0 {
            return true;
        }
        let Ok(kept) =
            Predicate::new(term, &fields).and_then(|mut predicate| predicate.select(&keys))
        else {
            return false;
        };
        scan.partitions = scan.partitions.select(&kept);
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
