//! The relations of a tree of joins, the conditions between them, and the rows that any set of them gives.
//!
//! Invariant: the estimate for a set does not depend on the order in which it is joined, so that two orders of the same
//! set are compared on their costs alone.

use hashbrown::HashMap;

use super::estimated::{Estimated, filtered};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::expr::{ColumnId, Expr, Op};
use crate::optimizer::estimate::join::{
    Key, align, match_share, matches, pick_columns, residual_share,
};
use crate::optimizer::estimate::{Estimate, Estimator};
use crate::optimizer::terms::{equated, ids};
use crate::plan::{Join, Operator, Plan, ScanColumn};
use crate::sql::Comparison;

/// A set of relations, one bit each.
pub type Set = u128;

pub fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}

pub struct Graph {
    pub relations: Vec<Relation>,
    classes: Vec<Class>,
    predicates: Vec<Predicate>,
}

#[derive(Default)]
pub struct Relation {
    pub rows: f64,
    /// The relations that share a condition with it.
    pub neighbours: Set,
    /// Those of them that it shares a key with, and those that it is bucketed alike with on that key.
    pub keyed: Set,
    pub bucketed_alike: Set,
    attachment: Option<Attachment>,
    /// The classes that it is in, with the size of its key's domain.
    links: Vec<(usize, f64)>,
    /// The earlier relations that it shares several classes with, most classes first.
    compounds: Vec<Compound>,
}

/// A left, semi, anti or mark join treats each left row on its own, so it commutes with inner joins and with its like.
/// Its right input stays whole, and can be joined to any set that has what its condition needs.
pub struct Attachment {
    pub join: Join,
    pub needs: Set,
    /// The rows out for each left row.
    growth: f64,
}

/// Expressions of different relations that must all be equal. Any two of them make a join key, written or not.
struct Class {
    relations: Set,
    /// Smallest domain first.
    members: Vec<Member>,
}

struct Member {
    expr: Expr,
    relation: usize,
    key: Key,
}

struct Compound {
    other: usize,
    classes: Vec<usize>,
    share: f64,
}

/// Any other condition. It is applied as soon as what it needs has been joined.
struct Predicate {
    term: Expr,
    needs: Set,
    share: f64,
}

/// The relation that each column comes from.
struct Owners(HashMap<ColumnId, usize>);

impl Owners {
    fn of(&self, expr: &Expr) -> Set {
        expr.fields()
            .filter_map(|field| self.0.get(&field.id))
            .fold(0, |set, relation| set | 1 << relation)
    }

    fn only(&self, expr: &Expr) -> Option<usize> {
        Some(self.of(expr)).filter(|set| set.is_power_of_two()).and_then(|set| members(set).next())
    }
}

impl Graph {
    /// Terms that read one relation are applied to it here.
    pub fn new(
        inputs: &mut [Estimated],
        joins: Vec<Option<(Join, Set)>>,
        mut terms: Vec<(Expr, Set)>,
        estimator: &mut Estimator,
    ) -> Result<Self> {
        let mut owners = Owners(HashMap::new());
        let mut attached: Set = 0;
        for (index, ((plan, _), join)) in inputs.iter().zip(&joins).enumerate() {
            let mark = join.as_ref().map(|(join, _)| {
                Operator::Join(Join { kind: join.kind.clone(), condition: Vec::new() })
            });
            let marks = ids(mark.iter().flat_map(Operator::fields_introduced));
            owners.0.extend(plan.columns().into_iter().chain(marks).map(|id| (id, index)));
            attached |= Set::from(join.is_some()) << index;
        }

        // A key that cannot fail guards the other terms of its join, wherever it was written among them.
        for of_one_join in terms.chunk_by_mut(|a, b| a.1 == b.1) {
            of_one_join
                .sort_by_cached_key(|(term, _)| !is_key(term, &owners) || estimator.may_fail(term));
        }

        let mut equalities = Vec::new();
        let mut others = Vec::new();
        let mut local = vec![Vec::new(); inputs.len()];
        // For each term so far, the relations that must have been joined before it can be applied.
        let mut earlier: Vec<Set> = Vec::new();
        for (mut term, below) in terms {
            without_null_safety(&mut term, !attached, &owners, inputs);
            let sides = (term.op == Op::Compare(Comparison::Equal))
                .then(|| (owners.only(&term.args[0]), owners.only(&term.args[1])));
            let reads = owners.of(&term);
            let known = others.len();
            match sides {
                // It waits for the earlier terms that could keep a row from it. Those link its relations, so it stays a key.
                _ if is_key(&term, &owners) && estimator.may_fail(&term) => {
                    others.push((term, linked(reads | attached & below, &earlier, below)));
                }
                Some((Some(a), Some(b))) if a != b && reads & attached == 0 => {
                    equalities.push(term)
                }
                // It keeps below it every join that might be guarding it.
                _ if reads == 0 || estimator.may_fail(&term) => others.push((term, below)),
                _ => match owners.only(&term).filter(|_| reads & attached == 0) {
                    Some(relation) => local[relation].push(term),
                    None => others.push((term, reads)),
                },
            }
            earlier.push(others.get(known).map_or(reads, |(_, needs)| *needs));
        }
        let classes = classes(equalities, &owners, &mut local);
        for (input, terms) in inputs.iter_mut().zip(local).filter(|(_, terms)| !terms.is_empty()) {
            *input = filtered((input.0.take(), std::mem::take(&mut input.1)), terms, estimator)?;
        }

        let relations = inputs
            .iter()
            .map(|(_, estimate)| Relation { rows: estimate.rows.max(1.0), ..Relation::default() });
        let mut graph =
            Self { relations: relations.collect(), classes: Vec::new(), predicates: Vec::new() };
        classes.into_iter().for_each(|class| graph.add_class(class, inputs));
        graph.find_compound_keys();
        for (index, (mut join, below)) in
            joins.into_iter().enumerate().filter_map(|(index, join)| Some((index, join?)))
        {
            join.condition.iter_mut().for_each(|term| {
                without_null_safety(term, !attached | 1 << index, &owners, inputs)
            });
            let is_guarded = join.condition.iter().any(|term| estimator.may_fail(term));
            let reads = join.condition.iter().fold(0, |set, term| set | owners.of(term)) & below;
            let needs = if is_guarded {
                below
            } else if reads == 0 {
                1 << below.trailing_zeros()
            } else {
                reads
            };
            graph.attach(index, join, needs, inputs);
        }
        others
            .into_iter()
            .for_each(|(term, needs)| graph.add_predicate(term, needs, &owners, inputs));
        Ok(graph)
    }

    fn connect(&mut self, set: Set, is_keyed: bool) {
        for index in members(set) {
            let relation = &mut self.relations[index];
            relation.neighbours |= set & !(1 << index);
            relation.keyed |= if is_keyed { set & !(1 << index) } else { 0 };
        }
    }

    fn add_class(&mut self, class: Vec<(usize, Expr)>, inputs: &[Estimated]) {
        let mut keys: Vec<Key> =
            class.iter().map(|(relation, expr)| inputs[*relation].1.key(expr)).collect();
        align(&mut keys);
        let mut all: Vec<_> = class
            .into_iter()
            .zip(keys)
            .map(|((relation, expr), key)| Member { expr, relation, key })
            .collect();
        all.cold_sort_by(|a, b| a.key.domain.total_cmp(&b.key.domain));
        let set_of = |members: &mut dyn Iterator<Item = &Member>| {
            members.fold(0, |set: Set, member| set | 1 << member.relation)
        };
        let bucketed = set_of(
            &mut all
                .iter()
                .filter(|member| is_bucketed_by(&inputs[member.relation].0, &member.expr)),
        );
        members(bucketed).for_each(|index| self.relations[index].bucketed_alike |= bucketed);
        all.iter().for_each(|member| {
            self.relations[member.relation].links.push((self.classes.len(), member.key.domain))
        });
        let relations = set_of(&mut all.iter());
        self.connect(relations, true);
        self.classes.push(Class { relations, members: all });
    }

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
                (classes.len() > 1).then(|| Compound { other, classes, share: match_share(&pairs) })
            };
            let earlier =
                if relation.links.len() > 1 { relation.keyed & ((1 << index) - 1) } else { 0 };
            let mut compounds: Vec<_> = members(earlier).filter_map(compound).collect();
            compounds.cold_sort_by_key(|compound| std::cmp::Reverse(compound.classes.len()));
            self.relations[index].compounds = compounds;
        }
    }

    fn attach(&mut self, index: usize, join: Join, needs: Set, inputs: &[Estimated]) {
        let (right_plan, right) = &inputs[index];
        let left = pick_columns(join.condition.iter(), &estimates(needs, inputs));
        let growth = matches(&join.condition, &left, right).rows(&join.kind, left.rows, right.rows)
            / left.rows;
        let right_columns = right_plan.columns();
        let is_keyed = join.condition.iter().any(|term| equated(term, &right_columns).is_some());
        members(needs).for_each(|needed| self.connect(1 << index | 1 << needed, is_keyed));
        self.relations[index].attachment =
            Some(Attachment { join, needs, growth: growth.max(1e-12) });
    }

    fn add_predicate(&mut self, term: Expr, mut needs: Set, owners: &Owners, inputs: &[Estimated]) {
        let reads = owners.of(&term);
        // An attachment's columns exist only once it has been joined.
        needs |= members(needs)
            .filter_map(|index| self.attachment(1 << index))
            .fold(0, |set, attachment| set | attachment.needs);
        let share = residual_share(vec![&term], &estimates(reads, inputs));
        self.connect(reads, is_key(&term, owners));
        self.predicates.push(Predicate { term, needs, share: share.max(1e-12) });
    }

    /// The join that a set is the right input of, if it is nothing more than that.
    pub fn attachment(&self, set: Set) -> Option<&Attachment> {
        set.is_power_of_two()
            .then(|| self.relations[set.trailing_zeros() as usize].attachment.as_ref())?
    }

    /// The rows of the join of two or more relations. It sums logarithms, since a part of the product may be huge.
    pub fn rows(&self, set: Set) -> f64 {
        let applied = self.predicates.iter().filter(|predicate| predicate.needs & !set == 0);
        let mut logarithm: f64 = applied.map(|predicate| predicate.share.ln()).sum();
        for index in members(set) {
            let (relation, earlier) = (&self.relations[index], set & ((1 << index) - 1));
            let mut factor =
                relation.attachment.as_ref().map_or(relation.rows, |attachment| attachment.growth);
            let compound =
                relation.compounds.iter().find(|compound| earlier & 1 << compound.other != 0);
            factor *= compound.map_or(1.0, |compound| compound.share);
            for &(class, domain) in &relation.links {
                if self.classes[class].relations & earlier != 0
                    && compound.is_none_or(|compound| !compound.classes.contains(&class))
                {
                    let smallest = self.classes[class]
                        .members
                        .iter()
                        .find(|member| earlier & 1 << member.relation != 0);
                    factor /= smallest.map_or(domain, |member| member.key.domain.max(domain));
                }
            }
            logarithm += factor.ln();
        }
        logarithm.exp().clamp(1.0, 1e60)
    }

    /// The conditions that can be applied to the join of two sets and to neither alone: keys first, then the rest in the
    /// order in which they were written.
    pub fn terms_between(&self, left: Set, right: Set) -> Vec<Expr> {
        let key = |class: &Class| {
            // The largest relation is the one whose scan gains most from a filter on the key at run time.
            let largest = |side: Set| {
                let rows = |member: &Member| self.relations[member.relation].rows;
                let present =
                    class.members.iter().filter(|member| side & 1 << member.relation != 0);
                present.max_by(|a, b| rows(a).total_cmp(&rows(b))).map(|member| member.expr.clone())
            };
            Some(largest(left)?.compare(Comparison::Equal, largest(right)?))
        };
        let is_applied = |needs: Set, side: Set| needs & !side == 0 && !side.is_power_of_two();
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

fn estimates(set: Set, inputs: &[Estimated]) -> Vec<&Estimate> {
    members(set).map(|index| &inputs[index].1).collect()
}

/// `set`, and every relation within `among` that some of `links` connect to it.
fn linked(set: Set, links: &[Set], among: Set) -> Set {
    let grown =
        links.iter().filter(|&link| link & set != 0).fold(set, |set, link| set | link & among);
    if grown == set { set } else { linked(grown, links, among) }
}

fn is_key(term: &Expr, owners: &Owners) -> bool {
    matches!(term.op, Op::Compare(Comparison::Equal | Comparison::NullSafeEqual)) && {
        let (a, b) = (owners.of(&term.args[0]), owners.of(&term.args[1]));
        a != 0 && b != 0 && a & b == 0
    }
}

/// `<=>` is `=` if one side is never NULL. Only the relations in `unpadded` are as their estimates describe them.
fn without_null_safety(term: &mut Expr, unpadded: Set, owners: &Owners, inputs: &[Estimated]) {
    let is_never_null = |side: &Expr| {
        owners
            .only(side)
            .is_some_and(|index| unpadded & 1 << index != 0 && !inputs[index].1.may_be_null(side))
    };
    if term.op == Op::Compare(Comparison::NullSafeEqual)
        && !term.args[0].data_type.is_nested()
        && term.args.iter().any(is_never_null)
    {
        term.op = Op::Compare(Comparison::Equal);
    }
}

/// Groups the sides of equalities into classes, each with at most one expression per relation. Where a relation has two,
/// their equality is added to its `local` terms.
fn classes(
    equalities: Vec<Expr>,
    owners: &Owners,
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
