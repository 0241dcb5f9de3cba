//! Pairs the members of a view's star with the tables of a query, or says why the view's rows are not the query's.
//!
//! A member is *even* if each row before it is known to meet exactly one of its rows or, under LEFT JOIN, at most one.
//!
//! | the view joins it by | the query, by | they pair if the query's condition implies the view's, and |
//! |---|---|---|
//! | JOIN | JOIN | always |
//! | LEFT JOIN | JOIN | always: the rows that found no match are filtered out |
//! | LEFT JOIN | LEFT JOIN | the conditions are the same, or it is even |
//! | JOIN | LEFT JOIN | it is even |
//!
//! A member with no partner has to be even, so that the view has the same rows with it as without.

use std::collections::BTreeSet;

use super::joins::{Joins, Leaf};
use super::premises::{Equivalences, Premises};
use super::star::{Member, StarJoin};
use super::view::View;
use crate::expr::{ColumnSet, Expr};
use crate::optimizer::terms::reads_any;
use crate::plan::{Renaming, Scan};

pub struct Match {
    /// The view's star, in the query's columns wherever the query has them.
    pub star: StarJoin,
    /// By member.
    pub partners: Vec<Option<Partner>>,
}

pub struct Partner {
    pub leaf: usize,
    /// What the query's LEFT JOIN asks beyond the view's. Where it is not true, the member's columns are NULL.
    pub guard: Vec<Expr>,
}

impl Match {
    /// The fact table pairs with `fact_leaf`. The members in `shunned` are left without a partner.
    pub fn new(
        view: &View,
        joins: &Joins,
        fact_leaf: usize,
        shunned: &BTreeSet<usize>,
    ) -> Result<Self, String> {
        let attached = joins.leaves.iter().filter(|leaf| leaf.attachment.is_some());
        let padded: ColumnSet = attached.flat_map(|leaf| leaf.plan().columns()).collect();
        let equivalences =
            Equivalences::of(joins.terms.iter().filter(|term| !reads_any(term, &padded)));
        let premises = Premises::new(&equivalences, &joins.terms);
        let mut found = Self { star: view.star.clone(), partners: Vec::new() };
        for number in 0..view.star.members.len() {
            let is_free = |&leaf: &usize| {
                (number > 0 || leaf == fact_leaf)
                    && found.partners.iter().flatten().all(|partner| partner.leaf != leaf)
            };
            let is_reachable =
                !shunned.contains(&number) && view.star.needs(number).all(|it| found.is_plain(it));
            let partner =
                (0..joins.leaves.len()).filter(is_free).filter(|_| is_reachable).find_map(|leaf| {
                    let member = &found.star.members[number];
                    let renaming = renaming(member, joins.leaves[leaf].scan?)?;
                    let condition: Vec<_> =
                        member.condition.iter().map(|term| term.renamed(&renaming)).collect();
                    let guard = match &joins.leaves[leaf].attachment {
                        None => condition.iter().all(|term| premises.imply(term)).then(Vec::new)?,
                        Some(_) => found.guard(
                            view,
                            number,
                            &condition,
                            &joins.leaves[leaf],
                            &equivalences,
                        )?,
                    };
                    Some((Partner { leaf, guard }, renaming))
                });
            let member = &view.star.members[number];
            match &partner {
                Some((_, renaming)) => found.star.rename(renaming),
                None if number == 0 => return Err(too_few_rows(&member.condition)),
                None if view.is_even(number) => {}
                None => {
                    let name = &member.scan.table.name;
                    return Err(format!(
                        "its join with {name} drops or repeats rows, and the query has no such join"
                    ));
                }
            }
            found.partners.push(partner.map(|(partner, _)| partner));
        }
        let is_implied = |term: &Expr| {
            found.star.read_by(term).all(|it| found.is_plain(it)) && premises.imply(term)
        };
        if found.star.filters.iter().all(is_implied) {
            Ok(found)
        } else {
            Err(too_few_rows(&view.star.filters))
        }
    }

    /// Whether the query sees the member's columns just as the view holds them.
    fn is_plain(&self, member: usize) -> bool {
        self.partners
            .get(member)
            .and_then(Option::as_ref)
            .is_some_and(|partner| partner.guard.is_empty())
    }

    /// For a leaf that the query joins by LEFT JOIN, what it asks beyond `condition`, if the two can pair.
    fn guard(
        &self,
        view: &View,
        number: usize,
        condition: &[Expr],
        leaf: &Leaf,
        equivalences: &Equivalences,
    ) -> Option<Vec<Expr>> {
        let asked = &leaf.attachment.as_ref().filter(|_| number > 0)?.condition;
        let (by_query, by_view) =
            (Premises::new(equivalences, asked), Premises::new(equivalences, condition));
        let guard: Vec<_> = asked.iter().filter(|term| !by_view.has(term)).cloned().collect();
        let mut known = leaf.plan().columns();
        for member in (0..number).filter(|&member| self.is_plain(member)) {
            known.extend(self.star.members[member].scan.columns.iter().map(|(field, _)| field.id));
        }
        let pairs = condition.iter().all(|term| by_query.imply(term))
            && guard.iter().all(|term| term.reads_only(&known) && !term.can_fail())
            && (view.is_even(number)
                || (guard.is_empty() && self.star.members[number].is_optional));
        pairs.then_some(guard)
    }
}

/// From the member's columns to the scan's, if they are of one table.
fn renaming(member: &Member, scan: &Scan) -> Option<Renaming> {
    let pairs = member.scan.columns.iter().filter_map(|(own, column)| {
        scan.columns
            .iter()
            .find(|(_, other)| other == column)
            .map(|(field, _)| (own.id, field.clone()))
    });
    (member.scan.table.id == scan.table.id).then(|| pairs.collect())
}

fn too_few_rows(terms: &[Expr]) -> String {
    format!("it has only the rows where {}", Expr::all(terms.iter().cloned()))
}
