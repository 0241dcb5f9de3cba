//! Lists the partitions of each scan, so that a query on a few of them does not pay for the rest.

use super::context::PassContext;
use super::simplify::simplify_condition;
use crate::base::error::Result;
use crate::catalog::Snapshot;
use crate::expr::{Expr, Field};
use crate::plan::{
    JoinKind, Operator, PartitionList, Plan, Project, Scan, ScanColumn, partitions_meeting,
};

/// A larger term is not carried through a projection, where it may grow.
const MAX_TERM_NODES: usize = 100;

/// Lists the partitions that the conditions above each scan allow. This is safe because the rows of
/// the others would fail those conditions, which are still applied.
pub fn list_partitions(mut plan: Plan, context: &mut PassContext) -> Result<Plan> {
    let snapshot = context.estimator.snapshot();
    let is_partitioned = |node: &Plan| matches!(&node.operator, Operator::Scan(scan) if !scan.table.partition_columns.is_empty());
    let narrows = context.is_enabled("partitions") && plan.nodes().any(is_partitioned);
    list(&mut plan, narrows.then(Vec::new), snapshot)?;
    Ok(plan)
}

/// `above` has terms that every row of the plan has to meet, unless none are being gathered.
fn list(plan: &mut Plan, above: Option<Vec<Expr>>, snapshot: &Snapshot) -> Result<()> {
    if let Operator::Scan(scan) = &mut plan.operator {
        return list_for_scan(scan, above, snapshot);
    }
    for (place, input) in plan.inputs.iter_mut().enumerate() {
        let terms = above.as_deref().map(|above| terms_for_input(&plan.operator, place, above));
        list(input, terms, snapshot)?;
    }
    Ok(())
}

/// The terms without which a row of the operator's input at `place` is of no use.
fn terms_for_input(operator: &Operator, place: usize, above: &[Expr]) -> Vec<Expr> {
    let own = || operator.expressions().cloned().flat_map(Expr::conjuncts).filter(is_on_one_column);
    match (operator, place) {
        (Operator::Filter(_), _) => above.iter().cloned().chain(own()).collect(),
        (Operator::Join(join), _) => match (&join.kind, place) {
            (JoinKind::Inner | JoinKind::Semi, _) => above.iter().cloned().chain(own()).collect(),
            (JoinKind::Full, _) => Vec::new(),
            // This side's rows are kept with or without a match.
            (JoinKind::Right, 1) | (JoinKind::Left | JoinKind::Anti | JoinKind::Mark(_), 0) => {
                above.to_vec()
            }
            _ => own().collect(),
        },
        (Operator::Project(project), _) => {
            above.iter().flat_map(|term| below_projection(term, project)).collect()
        }
        (Operator::Hint(_) | Operator::Sort(_) | Operator::Generate(_), _)
        | (Operator::Subquery(_), 0)
        | (Operator::With(_), 1) => above.to_vec(),
        _ => Vec::new(),
    }
}

fn is_on_one_column(term: &Expr) -> bool {
    term.fields().count() == 1 && term.nodes().nth(MAX_TERM_NODES).is_none() && !term.is_volatile()
}

fn below_projection(term: &Expr, project: &Project) -> Vec<Expr> {
    let definition = |field: &Field| {
        project.computed().find(|(own, _)| own == field).map(|(_, value)| value.clone())
    };
    let mut restated = term.clone();
    restated.substitute(&definition);
    if !is_on_one_column(&restated) {
        return Vec::new();
    }
    simplify_condition(restated).conjuncts()
}

fn list_for_scan(scan: &mut Scan, above: Option<Vec<Expr>>, snapshot: &Snapshot) -> Result<()> {
    if !matches!(scan.partitions, PartitionList::All) {
        return Ok(());
    }
    let terms = above.map(|above| [above, scan.filters.clone()].concat()).unwrap_or_default();
    let field_at = |place| scan.field_of(ScanColumn::Partition(place));
    let columns: Vec<_> = (0..scan.table.partition_columns.len()).map(field_at).collect();
    let partitions = partitions_meeting(snapshot, &scan.table, &columns, &terms)?;
    scan.partitions = PartitionList::Stored(partitions.into());
    Ok(())
}
