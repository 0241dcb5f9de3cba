//! The relations of a tree of joins, the conditions between them, and the rows that any set of them
//! gives.
//!
//! Each term of a condition ends up in one of three places:
//!
//! | term | example | becomes |
//! |---|---|---|
//! | reads one relation | `a.x > 5` | a filter on that relation |
//! | equates two relations | `a.k = b.k`, `b.k = c.k` | the equivalence class `{a.k, b.k, c.k}` |
//! | any other | `a.x < b.y` | a predicate, applied once `a` and `b` are joined |
//!
//! A term that may fail is always a predicate, and also waits for the joins that may be guarding
//! it.
//!
//! Invariant: the estimate for a set does not depend on the order in which it is joined, so that
//! two orders of the same set are compared on their costs alone.

use hashbrown::HashMap;

use super::estimated::{Estimated, filtered};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::expr::{ColumnId, Expr, Op};
use crate::optimizer::estimate::join::{
    KeyEstimate, align, match_share, matches, pick_columns, residual_share,
};
use crate::optimizer::estimate::{Estimate, Estimator};
use crate::optimizer::terms::join_key_sides;
use crate::plan::{Join, JoinKind, Operator, Plan, ScanColumn};
use crate::sql::Comparison;

/// A set of relations, one bit each.
pub type RelationSet = u128;

/// The positions of the set's bits, ascending.
pub fn members(mut set: RelationSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}

/// A term of an inner join or a filter, and the relations that were below it as the query was
/// written.
pub struct WrittenTerm {
    pub term: Expr,
    pub below: RelationSet,
}

/// A left, semi, anti or mark join, and the relations that were in its left input as the query was
/// written.
pub struct WrittenJoin {
    pub join: Join,
    pub below: RelationSet,
}

/// The input of the search. A relation's place in `relations` is its bit in a [`RelationSet`].
pub struct JoinGraph {
    pub relations: Vec<JoinRelation>,
    classes: Vec<EquivalenceClass>,
    predicates: Vec<JoinPredicate>,
}

#[derive(Default)]
pub struct JoinRelation {
    pub rows: f64,
    /// The relations that share a condition with it.
    pub neighbours: RelationSet,
    /// The neighbours with which it shares a join key.
    pub key_neighbours: RelationSet,
    /// The relations that are bucketed on the same join key as it is.
    pub bucketed_alike: RelationSet,
    /// The join whose right input it is, unless that is an inner join.
    non_inner_join: Option<NonInnerJoin>,
    /// The classes that it is in, with the size of its key's domain.
    links: Vec<(usize, f64)>,
    /// The earlier relations that it shares several classes with, most classes first.
    compounds: Vec<CompoundKey>,
}

/// A left, semi, anti or mark join treats each left row on its own, so it commutes with inner joins
/// and with its like. Its right input stays whole, and can be joined to any set that has what its
/// condition needs.
pub struct NonInnerJoin {
    pub join: Join,
    /// The relations that must be in its left input.
    pub needs: RelationSet,
    /// The rows out for each left row.
    growth: f64,
}

/// Expressions of different relations that must all be equal. Any two of them make a join key,
/// written or not.
struct EquivalenceClass {
    relations: RelationSet,
    /// Smallest domain first.
    members: Vec<ClassMember>,
}

struct ClassMember {
    expr: Expr,
    relation: usize,
    key: KeyEstimate,
}

/// Several classes that two relations share. They are estimated together, since the columns of one
/// key are not independent.
struct CompoundKey {
    other: usize,
    classes: Vec<usize>,
    selectivity: f64,
}

/// Any other condition. It is applied as soon as what it needs has been joined.
struct JoinPredicate {
    term: Expr,
    needs: RelationSet,
    selectivity: f64,
}

/// What connects two relations.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    /// An equality, on which they can be hashed.
    JoinKey,
    OtherCondition,
}

/// The relation that each column comes from.
struct ColumnOwners(HashMap<ColumnId, usize>);

impl ColumnOwners {
    fn new(inputs: &[Estimated], joins: &[Option<WrittenJoin>]) -> Self {
        let mut owners = HashMap::new();
        for (index, (input, written)) in inputs.iter().zip(joins).enumerate() {
            owners.extend(input.plan.columns().into_iter().map(|id| (id, index)));
            // A mark exists once its join's right input has been joined, so it counts as a column
            // of that input.
            if let Some(written) = written
                && let JoinKind::Mark(mark) = &written.join.kind
            {
                owners.insert(mark.id, index);
            }
        }
        Self(owners)
    }

    /// The relations that the expression reads.
    fn of(&self, expr: &Expr) -> RelationSet {
        expr.fields()
            .filter_map(|field| self.0.get(&field.id))
            .fold(0, |set, relation| set | 1 << relation)
    }

    /// The relation that the expression reads, if it reads exactly one.
    fn only(&self, expr: &Expr) -> Option<usize> {
        Some(self.of(expr)).filter(|set| set.is_power_of_two()).and_then(|set| members(set).next())
    }
}

impl JoinGraph {
    /// `joins` has, for each input, the non-inner join whose right input it is. Terms that read one
    /// relation are applied to it here, in `inputs`.
    pub fn new(
        inputs: &mut [Estimated],
        joins: Vec<Option<WrittenJoin>>,
        terms: Vec<WrittenTerm>,
        estimator: &mut Estimator,
    ) -> Result<Self> {
        let owners = ColumnOwners::new(inputs, &joins);
        let mut non_inner: RelationSet = 0;
        for (index, join) in joins.iter().enumerate() {
            non_inner |= RelationSet::from(join.is_some()) << index;
        }
        let ClassifiedTerms { equalities, predicates, mut local } =
            classify(terms, non_inner, &owners, inputs, estimator);
        let classes = equivalence_classes(equalities, &owners, &mut local);

        // Filter the relations first, so that everything else is estimated from the rows that are
        // left.
        for (input, terms) in inputs.iter_mut().zip(local) {
            if !terms.is_empty() {
                *input = filtered(input.take(), terms, estimator)?;
            }
        }
        let relations = inputs.iter().map(|input| JoinRelation {
            rows: input.estimate.rows.max(1.0),
            ..JoinRelation::default()
        });
        let mut graph =
            Self { relations: relations.collect(), classes: Vec::new(), predicates: Vec::new() };

        for class in classes {
            graph.add_class(class, inputs);
        }
        graph.find_compound_keys();
        for (index, written) in joins.into_iter().enumerate() {
            let Some(WrittenJoin { mut join, below }) = written else { continue };
            // A join's own condition sees its right input before any padding.
            let unpadded = !non_inner | 1 << index;
            for term in &mut join.condition {
                without_null_safety(term, unpadded, &owners, inputs);
            }
            let needs = needed_on_left(&join, below, &owners, estimator);
            graph.add_non_inner_join(index, join, needs, inputs);
        }
        for (term, needs) in predicates {
            graph.add_predicate(term, needs, &owners, inputs);
        }
        Ok(graph)
    }

    /// Makes every two relations of the set neighbours.
    fn connect(&mut self, set: RelationSet, edge: Edge) {
        for index in members(set) {
            let others = set & !(1 << index);
            let relation = &mut self.relations[index];
            relation.neighbours |= others;
            if edge == Edge::JoinKey {
                relation.key_neighbours |= others;
            }
        }
    }

    /// Adds a class, given as expressions with the relation that each one reads.
    fn add_class(&mut self, class: Vec<(usize, Expr)>, inputs: &[Estimated]) {
        let mut keys: Vec<KeyEstimate> =
            class.iter().map(|(relation, expr)| inputs[*relation].estimate.key(expr)).collect();
        align(&mut keys);
        let mut all: Vec<_> = class
            .into_iter()
            .zip(keys)
            .map(|((relation, expr), key)| ClassMember { expr, relation, key })
            .collect();
        all.cold_sort_by(|a, b| a.key.domain.total_cmp(&b.key.domain));
        let set_of = |members: &mut dyn Iterator<Item = &ClassMember>| {
            members.fold(0, |set: RelationSet, member| set | 1 << member.relation)
        };
        let bucketed = set_of(
            &mut all
                .iter()
                .filter(|member| is_bucketed_by(&inputs[member.relation].plan, &member.expr)),
        );
        for index in members(bucketed) {
            self.relations[index].bucketed_alike |= bucketed;
        }
        for member in &all {
            self.relations[member.relation].links.push((self.classes.len(), member.key.domain));
        }
        let relations = set_of(&mut all.iter());
        self.connect(relations, Edge::JoinKey);
        self.classes.push(EquivalenceClass { relations, members: all });
    }

    /// Finds the pairs of relations that share more than one class. The later of the two records
    /// the pair.
    fn find_compound_keys(&mut self) {
        for index in 0..self.relations.len() {
            let relation = &self.relations[index];
            let compound = |other: usize| {
                let pair = |&(class, _): &(usize, f64)| {
                    let key = |relation| {
                        self.classes[class]
                            .members
                            .iter()
                            .find(|member| member.relation == relation)
                    };
                    Some((class, (key(other)?.key, key(index)?.key)))
                };
                let (classes, pairs): (Vec<_>, Vec<_>) =
                    relation.links.iter().filter_map(pair).unzip();
                (classes.len() > 1).then(|| CompoundKey {
                    other,
                    classes,
                    selectivity: match_share(&pairs),
                })
            };
            let earlier = if relation.links.len() > 1 {
                relation.key_neighbours & ((1 << index) - 1)
            } else {
                0
            };
            let mut compounds: Vec<_> = members(earlier).filter_map(compound).collect();
            compounds.cold_sort_by_key(|compound| std::cmp::Reverse(compound.classes.len()));
            self.relations[index].compounds = compounds;
        }
    }

    fn add_non_inner_join(
        &mut self,
        index: usize,
        join: Join,
        needs: RelationSet,
        inputs: &[Estimated],
    ) {
        let Estimated { plan: right_plan, estimate: right } = &inputs[index];
        let left = pick_columns(join.condition.iter(), &estimates(needs, inputs));
        let growth = matches(&join.condition, &left, right).rows(&join.kind, left.rows, right.rows)
            / left.rows;
        let right_columns = right_plan.columns();
        let is_keyed =
            join.condition.iter().any(|term| join_key_sides(term, &right_columns).is_some());
        let edge = if is_keyed { Edge::JoinKey } else { Edge::OtherCondition };
        for needed in members(needs) {
            self.connect(1 << index | 1 << needed, edge);
        }
        self.relations[index].non_inner_join =
            Some(NonInnerJoin { join, needs, growth: growth.max(1e-12) });
    }

    fn add_predicate(
        &mut self,
        term: Expr,
        mut needs: RelationSet,
        owners: &ColumnOwners,
        inputs: &[Estimated],
    ) {
        let reads = owners.of(&term);
        // The columns of a non-inner join's right input exist only once it has been joined.
        needs |= members(needs)
            .filter_map(|index| self.non_inner_join(1 << index))
            .fold(0, |set, non_inner_join| set | non_inner_join.needs);
        let selectivity = residual_share(vec![&term], &estimates(reads, inputs));
        let edge = if is_key(&term, owners) { Edge::JoinKey } else { Edge::OtherCondition };
        self.connect(reads, edge);
        self.predicates.push(JoinPredicate { term, needs, selectivity: selectivity.max(1e-12) });
    }

    /// The join that a set is the right input of, if it is nothing more than that.
    pub fn non_inner_join(&self, set: RelationSet) -> Option<&NonInnerJoin> {
        set.is_power_of_two()
            .then(|| self.relations[set.trailing_zeros() as usize].non_inner_join.as_ref())?
    }

    /// The rows of the join of two or more relations: the product of their rows and of the
    /// selectivities of their conditions. It sums logarithms, since a part of the product may be
    /// huge.
    pub fn rows(&self, set: RelationSet) -> f64 {
        let applied = self.predicates.iter().filter(|predicate| predicate.needs & !set == 0);
        let mut logarithm: f64 = applied.map(|predicate| predicate.selectivity.ln()).sum();
        // Always in the order of their numbers, which makes the result independent of the join
        // order.
        for index in members(set) {
            let earlier = set & ((1 << index) - 1);
            logarithm += self.growth(&self.relations[index], earlier).ln();
        }
        logarithm.exp().clamp(1.0, 1e60)
    }

    /// The factor by which joining `relation` multiplies the rows of the set `earlier`, predicates
    /// aside.
    fn growth(&self, relation: &JoinRelation, earlier: RelationSet) -> f64 {
        let mut factor = relation.non_inner_join.as_ref().map_or(relation.rows, |join| join.growth);
        let compound =
            relation.compounds.iter().find(|compound| earlier & 1 << compound.other != 0);
        factor *= compound.map_or(1.0, |compound| compound.selectivity);
        for &(number, domain) in &relation.links {
            let class = &self.classes[number];
            let is_counted = compound.is_some_and(|compound| compound.classes.contains(&number));
            if class.relations & earlier != 0 && !is_counted {
                // Two keys match one time in the larger of their domains. The earlier keys have
                // been cut down to the smallest of theirs.
                let smallest =
                    class.members.iter().find(|member| earlier & 1 << member.relation != 0);
                factor /= smallest.map_or(domain, |member| member.key.domain.max(domain));
            }
        }
        factor
    }

    /// The conditions that can be applied to the join of two sets and to neither alone: keys first,
    /// then the rest in the order in which they were written.
    pub fn terms_between(&self, left: RelationSet, right: RelationSet) -> Vec<Expr> {
        let key = |class: &EquivalenceClass| {
            // The largest relation is the one whose scan gains most from a filter on the key at run
            // time.
            let largest = |side: RelationSet| {
                let rows = |member: &ClassMember| self.relations[member.relation].rows;
                let present =
                    class.members.iter().filter(|member| side & 1 << member.relation != 0);
                present.max_by(|a, b| rows(a).total_cmp(&rows(b))).map(|member| member.expr.clone())
            };
            Some(largest(left)?.compare(Comparison::Equal, largest(right)?))
        };
        // A predicate is applied at the lowest join that has all that it needs, and never to a
        // relation alone.
        let is_applied =
            |needs: RelationSet, side: RelationSet| needs & !side == 0 && !side.is_power_of_two();
        let is_due = |needs| {
            is_applied(needs, left | right) && !is_applied(needs, left) && !is_applied(needs, right)
        };
        let rest = self
            .predicates
            .iter()
            .filter(|predicate| is_due(predicate.needs))
            .map(|predicate| predicate.term.clone());
        self.classes.iter().filter_map(key).chain(rest).collect()
    }
}

/// The terms of a tree of joins, sorted as the table at the head of this file says.
struct ClassifiedTerms {
    equalities: Vec<Expr>,
    /// Each with the relations that must be joined before it is applied.
    predicates: Vec<(Expr, RelationSet)>,
    /// For each relation, the terms that filter it alone.
    local: Vec<Vec<Expr>>,
}

/// `non_inner` is the right inputs of left, semi, anti and mark joins. A term that reads one of
/// them must be applied after its join, so it is always a predicate.
fn classify(
    mut terms: Vec<WrittenTerm>,
    non_inner: RelationSet,
    owners: &ColumnOwners,
    inputs: &[Estimated],
    estimator: &Estimator,
) -> ClassifiedTerms {
    // A key that cannot fail guards the other terms of its join, wherever it was written among
    // them. So such keys go first.
    for of_one_join in terms.chunk_by_mut(|a, b| a.below == b.below) {
        of_one_join.sort_by_cached_key(|WrittenTerm { term, .. }| {
            !is_key(term, owners) || estimator.may_fail(term)
        });
    }

    let mut equalities = Vec::new();
    let mut predicates = Vec::new();
    let mut local = vec![Vec::new(); inputs.len()];
    // For each term so far, the relations that must have been joined before it can be applied.
    let mut earlier: Vec<RelationSet> = Vec::new();
    for WrittenTerm { mut term, below } in terms {
        without_null_safety(&mut term, !non_inner, owners, inputs);
        let reads = owners.of(&term);
        let reads_only_inner = reads & non_inner == 0;
        let mut needs = reads;
        if is_key(&term, owners) && estimator.may_fail(&term) {
            // It waits for the earlier terms that could keep a row from it. Those link its
            // relations, so it stays a key.
            needs = connected_to(reads | (non_inner & below), &earlier, below);
            predicates.push((term, needs));
        } else if reads_only_inner && equates_two_relations(&term, owners) {
            equalities.push(term);
        } else if reads == 0 || estimator.may_fail(&term) {
            // It keeps below it every join that might be guarding it.
            needs = below;
            predicates.push((term, needs));
        } else if reads_only_inner && let Some(relation) = owners.only(&term) {
            local[relation].push(term);
        } else {
            predicates.push((term, needs));
        }
        earlier.push(needs);
    }
    ClassifiedTerms { equalities, predicates, local }
}

/// Whether the term is `=` between an expression of one relation and an expression of another.
fn equates_two_relations(term: &Expr, owners: &ColumnOwners) -> bool {
    if term.op != Op::Compare(Comparison::Equal) {
        return false;
    }
    matches!((owners.only(&term.args[0]), owners.only(&term.args[1])), (Some(a), Some(b)) if a != b)
}

/// The relations that a non-inner join must have in its left input, of those that were `below` it.
fn needed_on_left(
    join: &Join,
    below: RelationSet,
    owners: &ColumnOwners,
    estimator: &Estimator,
) -> RelationSet {
    if join.condition.iter().any(|term| estimator.may_fail(term)) {
        // Any of them may be guarding the condition.
        return below;
    }
    let reads = join.condition.iter().fold(0, |set, term| set | owners.of(term)) & below;
    // A condition that reads nothing on the left still needs some left input: take the first.
    if reads == 0 { 1 << below.trailing_zeros() } else { reads }
}

fn estimates(set: RelationSet, inputs: &[Estimated]) -> Vec<&Estimate> {
    members(set).map(|index| &inputs[index].estimate).collect()
}

/// `set`, and every relation within `among` that some of `links` connect to it.
fn connected_to(set: RelationSet, links: &[RelationSet], among: RelationSet) -> RelationSet {
    let grown =
        links.iter().filter(|&link| link & set != 0).fold(set, |set, link| set | link & among);
    if grown == set { set } else { connected_to(grown, links, among) }
}

/// Whether the term is an equality whose sides read different relations, so that a join could hash
/// on it.
fn is_key(term: &Expr, owners: &ColumnOwners) -> bool {
    if !matches!(term.op, Op::Compare(Comparison::Equal | Comparison::NullSafeEqual)) {
        return false;
    }
    let left = owners.of(&term.args[0]);
    let right = owners.of(&term.args[1]);
    left != 0 && right != 0 && left & right == 0
}

/// `<=>` is `=` if one side is never NULL. Only the relations in `unpadded` are as their estimates
/// describe them.
fn without_null_safety(
    term: &mut Expr,
    unpadded: RelationSet,
    owners: &ColumnOwners,
    inputs: &[Estimated],
) {
    let is_never_null = |side: &Expr| {
        owners.only(side).is_some_and(|index| {
            unpadded & 1 << index != 0 && !inputs[index].estimate.may_be_null(side)
        })
    };
    if term.op == Op::Compare(Comparison::NullSafeEqual)
        && !term.args[0].data_type.is_nested()
        && term.args.iter().any(is_never_null)
    {
        term.op = Op::Compare(Comparison::Equal);
    }
}

/// Groups the sides of equalities into classes, each with at most one expression per relation.
/// Where a relation has two, their equality is added to its `local` terms.
fn equivalence_classes(
    equalities: Vec<Expr>,
    owners: &ColumnOwners,
    local: &mut [Vec<Expr>],
) -> Vec<Vec<(usize, Expr)>> {
    let mut classes: Vec<Vec<Expr>> = Vec::new();
    for Expr { args: sides, .. } in equalities {
        let mut merged: Vec<Expr> = classes
            .extract_if(.., |class| sides.iter().any(|side| class.contains(side)))
            .flatten()
            .collect();
        for side in sides {
            if !merged.contains(&side) {
                merged.push(side);
            }
        }
        classes.push(merged);
    }
    let one_per_relation = |class: Vec<Expr>| {
        let mut kept: Vec<(usize, Expr)> = Vec::new();
        for (relation, expr) in
            class.into_iter().filter_map(|expr| Some((owners.only(&expr)?, expr)))
        {
            match kept.iter().find(|(other, _)| *other == relation) {
                Some((_, first)) => {
                    local[relation].push(first.clone().compare(Comparison::Equal, expr))
                }
                None => kept.push((relation, expr)),
            }
        }
        kept
    };
    classes.into_iter().map(one_per_relation).collect()
}

/// Whether the plan reads one table whose first bucket column is `key`.
fn is_bucketed_by(plan: &Plan, key: &Expr) -> bool {
    match &plan.operator {
        Operator::Filter(_) | Operator::Project(_) | Operator::Hint(_) => {
            is_bucketed_by(&plan.inputs[0], key)
        }
        Operator::Scan(scan) => scan.table.layout.bucketing.as_ref().is_some_and(|bucketing| {
            let first = bucketing.columns.first().map(|&id| ScanColumn::Stored(id));
            scan.columns
                .iter()
                .any(|(field, column)| Some(*column) == first && key.as_column() == Some(field))
        }),
        _ => false,
    }
}
