//! Pairs the members of a view's star with the tables of a query, or says why the view's rows are
//! not the query's.
//!
//! A member is *even* if each row before it is known to meet exactly one of its rows or, under LEFT
//! JOIN, at most one.
//!
//! | view's join | query's join | they pair if the query's condition implies the view's, and |
//! |---|---|---|
//! | JOIN | JOIN | always |
//! | LEFT JOIN | JOIN | always: the rows that found no match are filtered out |
//! | LEFT JOIN | LEFT JOIN | the conditions are the same, or it is even |
//! | JOIN | LEFT JOIN | it is even |
//!
//! A member with no partner has to be even, so that the view has the same rows with it as without.

use std::collections::BTreeSet;

use super::joins::{FlatJoins, JoinLeaf};
use super::premises::{Equivalences, Premises};
use super::star::{StarJoin, StarTable};
use super::view::OfferedView;
use crate::expr::{ColumnSet, Expr};
use crate::optimizer::terms::reads_any;
use crate::plan::{Renaming, Scan};

/// How the tables of a view correspond to those of a query.
pub struct ViewMatch {
    /// The view's star, in the query's columns wherever the query has them.
    pub star: StarJoin,
    /// For each member of the star, the query's table that it pairs with, if any.
    pub partners: Vec<Option<Partner>>,
}

pub struct Partner {
    /// Its place among the query's leaves.
    pub leaf: usize,
    /// What the query's LEFT JOIN asks beyond the view's. Where it is not true, the member's
    /// columns are NULL.
    pub guard: Vec<Expr>,
}

/// The query's side of a match.
struct QueryFacts<'q> {
    joins: &'q FlatJoins<'q>,
    /// The leaf that is to pair with the view's fact table.
    fact_leaf: usize,
    equivalences: &'q Equivalences,
    /// The terms that all of its rows meet.
    premises: &'q Premises<'q>,
}

impl ViewMatch {
    /// The fact table pairs with `fact_leaf`. The members in `excluded` are left without a partner.
    pub fn new(
        view: &OfferedView,
        joins: &FlatJoins,
        fact_leaf: usize,
        excluded: &BTreeSet<usize>,
    ) -> Result<Self, String> {
        // An equality with a column that a join may pad is not used to put one column in place of
        // another.
        let attached = joins.leaves.iter().filter(|leaf| leaf.non_inner_join.is_some());
        let padded: ColumnSet = attached.flat_map(|leaf| leaf.plan().columns()).collect();
        let equivalences =
            Equivalences::of(joins.terms.iter().filter(|term| !reads_any(term, &padded)));
        let premises = Premises::new(&equivalences, &joins.terms);
        let query =
            QueryFacts { joins, fact_leaf, equivalences: &equivalences, premises: &premises };

        let mut found = Self { star: StarJoin::clone(&view.star), partners: Vec::new() };
        for number in 0..view.star.members.len() {
            // A member can pair only if the query sees the members that its condition reads just as
            // the view does.
            let can_pair = !excluded.contains(&number)
                && view
                    .star
                    .members_read_by_condition(number)
                    .all(|needed| found.is_paired_unguarded(needed));
            let partner = if can_pair { found.find_partner(&query, view, number) } else { None };
            let member = &view.star.members[number];
            match &partner {
                Some((_, renaming)) => found.star.rename(renaming),
                None if number == 0 => return Err(too_few_rows(&member.condition)),
                // The view has the same rows with this member as without.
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
        // The view must not have filtered out a row that the query needs.
        let is_implied = |term: &Expr| {
            found.star.read_by(term).all(|member| found.is_paired_unguarded(member))
                && premises.imply(term)
        };
        if found.star.filters.iter().all(is_implied) {
            Ok(found)
        } else {
            Err(too_few_rows(&view.star.filters))
        }
    }

    /// The first free leaf that pairs with member `number`, and the renaming from the member's
    /// columns to the leaf's.
    fn find_partner(
        &self,
        query: &QueryFacts,
        view: &OfferedView,
        number: usize,
    ) -> Option<(Partner, Renaming)> {
        let member = &self.star.members[number];
        let is_free = |&place: &usize| {
            (number > 0 || place == query.fact_leaf)
                && self.partners.iter().flatten().all(|partner| partner.leaf != place)
        };
        (0..query.joins.leaves.len()).filter(is_free).find_map(|place| {
            let leaf = &query.joins.leaves[place];
            let renaming = renaming(member, leaf.scan?)?;
            let condition: Vec<_> =
                member.condition.iter().map(|term| term.renamed(&renaming)).collect();
            let guard = if leaf.non_inner_join.is_some() {
                self.guard(view, number, &condition, leaf, query.equivalences)?
            } else if condition.iter().all(|term| query.premises.imply(term)) {
                Vec::new()
            } else {
                return None;
            };
            Some((Partner { leaf: place, guard }, renaming))
        })
    }

    /// Whether the query sees the member's columns just as the view holds them.
    fn is_paired_unguarded(&self, member: usize) -> bool {
        self.partners
            .get(member)
            .and_then(Option::as_ref)
            .is_some_and(|partner| partner.guard.is_empty())
    }

    /// For a leaf that the query joins by LEFT JOIN, what it asks beyond `condition`, if the two
    /// can pair.
    fn guard(
        &self,
        view: &OfferedView,
        number: usize,
        condition: &[Expr],
        leaf: &JoinLeaf,
        equivalences: &Equivalences,
    ) -> Option<Vec<Expr>> {
        let asked = &leaf.non_inner_join.as_ref().filter(|_| number > 0)?.condition;
        let by_query = Premises::new(equivalences, asked);
        let by_view = Premises::new(equivalences, condition);
        let guard: Vec<_> = asked.iter().filter(|term| !by_view.has(term)).cloned().collect();
        // The guard will be tested on the view's rows, so it may read only what those have.
        let mut known = leaf.plan().columns();
        for member in (0..number).filter(|&member| self.is_paired_unguarded(member)) {
            known.extend(self.star.members[member].scan.columns.iter().map(|(field, _)| field.id));
        }
        let view_has_every_match = condition.iter().all(|term| by_query.imply(term));
        let can_test_guard = guard.iter().all(|term| term.reads_only(&known) && !term.can_fail());
        let is_same_left_join = guard.is_empty() && self.star.members[number].is_optional;
        let has_same_rows = view.is_even(number) || is_same_left_join;
        (view_has_every_match && can_test_guard && has_same_rows).then_some(guard)
    }
}

/// From the member's columns to the scan's, if they are of one table.
fn renaming(member: &StarTable, scan: &Scan) -> Option<Renaming> {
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
