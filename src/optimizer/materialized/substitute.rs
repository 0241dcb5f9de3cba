//! Builds the plan that reads a view in place of the tables that it has been matched with.

use super::joins::FlatJoins;
use super::matching::ViewMatch;
use super::premises::{Equivalences, Premises};
use super::reader::ViewReader;
use super::regroup::{Lack, Regrouper};
use super::view::OfferedView;
use crate::expr::{Expr, Field};
use crate::optimizer::keys::treats_equals_alike;
use crate::plan::{Aggregate, JoinKind, Plan};

/// What the query makes of its joined rows, in the columns of their leaves.
pub enum Wanted {
    Columns(Vec<(Field, Expr)>),
    /// This is for a view that groups.
    Groups(Aggregate),
}

/// A plan that scans the view, joins the query's other tables to it, and outputs what is `wanted`.
pub fn substitute(
    view: &OfferedView,
    found: &ViewMatch,
    joins: &FlatJoins,
    wanted: &Wanted,
) -> Result<Plan, Lack> {
    let equivalences = Equivalences::of(found.star.terms());
    let mut reader = ViewReader::new(view, found, joins, &equivalences);
    let mut terms = remaining_terms(found, joins, &mut reader)?;

    // The leaves that did not pair up are joined as before, but to the view's columns.
    let mut unpaired = Vec::new();
    for (number, leaf) in joins.leaves.iter().enumerate() {
        if found.partners.iter().flatten().any(|partner| partner.leaf == number) {
            continue;
        }
        let condition = leaf.non_inner_join.iter().flat_map(|join| &join.condition);
        let condition: Vec<_> =
            condition.map(|term| reader.read_guarded(term)).collect::<Result<_, _>>()?;
        let kind = leaf.non_inner_join.as_ref().map_or(JoinKind::Inner, |join| join.kind.clone());
        unpaired.push((kind, leaf.to_plan(), condition));
    }
    let repeats_rows = unpaired.iter().any(|(kind, ..)| kind.outputs_right());
    // Only at the end is it known which of the view's columns are read.
    let rows = |reader: ViewReader, terms| {
        let join = |plan: Plan, (kind, leaf, condition)| plan.join(kind, leaf, condition);
        unpaired.into_iter().fold(reader.into_scan(), join).filter(terms)
    };

    match (wanted, &found.star.grouping) {
        (Wanted::Columns(wanted), None) => {
            let mut columns = Vec::new();
            for (field, expr) in wanted {
                columns.push((field.clone(), reader.read_guarded(expr)?));
            }
            Ok(rows(reader, terms).project(columns))
        }
        (Wanted::Groups(wanted), Some(grouping)) => {
            let regrouper = Regrouper::new(&view.table, &found.star, grouping, &mut reader);
            let regrouping = regrouper.regroup(wanted, &mut terms, repeats_rows)?;
            let plan = regrouping.over(rows(reader, terms));
            // A key of the view stands for both 0.0 and -0.0.
            let has_float_key = grouping.keys.iter().any(|(key, _)| key.data_type.is_floating());
            if has_float_key && !plan.nodes().all(|node| treats_equals_alike(&node.operator)) {
                return Err(Lack::Other("it groups by a floating-point number".into()));
            }
            Ok(plan)
        }
        _ => Err(Lack::Other("it holds groups, and the query needs rows".into())),
    }
}

/// What the query asks of a row beyond what the view's rows meet already, in the view's columns.
fn remaining_terms(
    found: &ViewMatch,
    joins: &FlatJoins,
    reader: &mut ViewReader,
) -> Result<Vec<Expr>, Lack> {
    let mut terms = Vec::new();
    let mut already_met: Vec<_> = found.star.terms().collect();
    for (number, (member, partner)) in found.star.members.iter().zip(&found.partners).enumerate() {
        let is_inner_in_query = partner
            .as_ref()
            .is_some_and(|partner| joins.leaves[partner.leaf].non_inner_join.is_none());
        if member.is_optional && is_inner_in_query {
            // The view kept the rows that found no match, and the query does not.
            let unknown = || Lack::Other("its groups include rows that found no match".into());
            terms.push(reader.has_match(number).ok_or_else(unknown)?);
            already_met.extend(&member.condition);
        }
    }
    let already_met = Premises::new(reader.equivalences, already_met);
    for term in &joins.terms {
        let term = reader.guarded(term);
        if !already_met.has(&term) {
            terms.push(reader.read(&term)?);
        }
    }
    Ok(terms)
}
