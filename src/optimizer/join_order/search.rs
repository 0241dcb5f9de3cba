//! Finds the cheapest tree of joins, bushy ones included.
//!
//! The exact search is dynamic programming over pairs of connected sets (Moerkotte and Neumann's
//! DPccp). For the chain `a - b - c` it weighs these pairs, the smaller unions first, and keeps the
//! best way to make each union:
//!
//! ```text
//! {a} {b}    {b} {c}    {a} {b, c}    {a, b} {c}
//! ```
//!
//! The number of pairs is exponential at worst. So while a graph has too many, a greedy step joins
//! the two neighbours whose join is smallest, and they become one *node*. A node is thus a set of
//! relations; at the start each relation is one.

use hashbrown::HashMap;

use super::graph::{JoinGraph, JoinRelation, RelationSet, members};
use crate::base::cold_sort::ColdSort;

/// The most pairs that an exact search may weigh: a star of 11 tables, a clique of 9 or a chain of
/// 39.
const MAX_PAIRS: usize = 10_000;
/// A graph that had too many pairs is not counted again until it is down to this many nodes.
const RETRY_NODES: usize = 11;

/// The cost of putting a row in a hash table, where that of probing with one or of producing one is
/// 1.
const BUILD_COST: f64 = 3.0;
/// The cost of a row that a run-time filter drops before it probes.
const FILTERED_COST: f64 = 0.25;
/// The share of the cost that is left when matching buckets can be joined directly.
const BUCKETED_SHARE: f64 = 0.6;

/// The best known way to join each set.
pub struct BestJoins(HashMap<RelationSet, BestJoin>);

/// The cheapest way found so far to join one set of relations.
#[derive(Clone, Copy)]
struct BestJoin {
    rows: f64,
    cost: f64,
    /// The relations that the set shares a condition with, and a key with.
    neighbours: RelationSet,
    key_neighbours: RelationSet,
    /// The left and right input of its top join, unless the set is one relation.
    inputs: Option<(RelationSet, RelationSet)>,
}

/// Finds a way to join all the relations of the graph, and each set that is needed on the way.
pub fn cheapest(graph: &JoinGraph) -> BestJoins {
    let alone = graph.relations.iter().enumerate().map(|(index, relation)| {
        let JoinRelation { rows, neighbours, key_neighbours, .. } = *relation;
        (1 << index, BestJoin { rows, cost: 0.0, neighbours, key_neighbours, inputs: None })
    });
    let mut search =
        JoinSearch { graph, choices: BestJoins(alone.collect()), rows: HashMap::new() };
    let mut nodes: Vec<RelationSet> = (0..graph.relations.len()).map(|index| 1 << index).collect();
    while nodes.len() > 1 {
        let is_worth_trying = nodes.len() == graph.relations.len() || nodes.len() <= RETRY_NODES;
        if is_worth_trying && search.search_exactly(&nodes) {
            break;
        }
        search.join_smallest(&mut nodes);
    }
    search.choices
}

impl BestJoins {
    /// The left and right input, unless the set is one relation.
    pub fn inputs_of(&self, set: RelationSet) -> Option<(RelationSet, RelationSet)> {
        self.0[&set].inputs
    }
}

struct JoinSearch<'g> {
    graph: &'g JoinGraph,
    choices: BestJoins,
    /// The estimates made so far.
    rows: HashMap<RelationSet, f64>,
}

impl JoinSearch<'_> {
    fn rows(&mut self, set: RelationSet) -> f64 {
        *self.rows.entry(set).or_insert_with(|| self.graph.rows(set))
    }

    /// The two sets as a left and a right input, if they can be joined. Inner joins keep the order
    /// that was written.
    fn oriented(&self, a: RelationSet, b: RelationSet) -> Option<(RelationSet, RelationSet)> {
        match (self.graph.non_inner_join(a), self.graph.non_inner_join(b)) {
            (None, None) => {
                Some(if a.trailing_zeros() < b.trailing_zeros() { (a, b) } else { (b, a) })
            }
            (None, Some(non_inner_join)) => (non_inner_join.needs & !a == 0).then_some((a, b)),
            (Some(non_inner_join), None) => (non_inner_join.needs & !b == 0).then_some((b, a)),
            (Some(_), Some(_)) => None,
        }
    }

    /// Records the join of `a` and `b` if it is the cheapest way yet to make their union. `None` if
    /// the two cannot be joined, or if no way to make one of them is known.
    fn consider(&mut self, a: RelationSet, b: RelationSet) -> Option<()> {
        let (left_set, right_set) = self.oriented(a, b)?;
        let left = *self.choices.0.get(&left_set)?;
        let right = *self.choices.0.get(&right_set)?;
        let rows = self.rows(a | b);
        let smaller = left.rows.min(right.rows);
        let larger = left.rows.max(right.rows);
        let mut work = if left.key_neighbours & right_set == 0 {
            // Without a key, it is a nested loop.
            smaller * larger
        } else {
            // The smaller side is hashed. A row of the larger pays for a whole probe only if it
            // gets past the run-time filter.
            BUILD_COST * smaller + FILTERED_COST * larger + (1.0 - FILTERED_COST) * larger.min(rows)
        };
        let are_single_relations = a.is_power_of_two() && b.is_power_of_two();
        if are_single_relations
            && self.graph.relations[a.trailing_zeros() as usize].bucketed_alike & b != 0
        {
            work *= BUCKETED_SHARE;
        }
        let choice = BestJoin {
            rows,
            cost: left.cost + right.cost + work + rows,
            neighbours: left.neighbours | right.neighbours,
            key_neighbours: left.key_neighbours | right.key_neighbours,
            inputs: Some((left_set, right_set)),
        };
        let best = self.choices.0.entry(a | b).or_insert(choice);
        if choice.cost < best.cost {
            *best = choice;
        }
        Some(())
    }

    /// The greedy step: merges the two nodes whose join has the fewest rows. It prefers a join with
    /// a key to one with another condition, and that to a cross product.
    fn join_smallest(&mut self, nodes: &mut Vec<RelationSet>) {
        let mut best_rank = u8::MAX;
        let mut best_rows = f64::INFINITY;
        let mut best_pair = (0, 0);
        for (first, &a) in nodes.iter().enumerate() {
            let BestJoin { neighbours, key_neighbours, .. } = self.choices.0[&a];
            for (second, &b) in nodes.iter().enumerate().skip(first + 1) {
                // 0 with a key, 1 with another condition, 2 with none.
                let rank = u8::from(key_neighbours & b == 0) + u8::from(neighbours & b == 0);
                if rank <= best_rank && self.oriented(a, b).is_some() {
                    let rows = self.rows(a | b);
                    if (rank, rows) < (best_rank, best_rows) {
                        best_rank = rank;
                        best_rows = rows;
                        best_pair = (first, second);
                    }
                }
            }
        }
        let (first, second) = best_pair;
        self.consider(nodes[first], nodes[second]);
        let merged = nodes.remove(second);
        nodes[first] |= merged;
    }

    /// Weighs every connected pair of sets of nodes, unless there are too many. Says whether it
    /// found a way to join all the nodes.
    fn search_exactly(&mut self, nodes: &[RelationSet]) -> bool {
        let Some(mut pairs) = PairEnumerator::connected_pairs(self.adjacency(nodes)) else {
            return false;
        };
        // Smaller unions first, so that the best way to make each side of a pair is known by then.
        pairs.sort_by_key(|(a, b)| (a | b).count_ones());
        // The bits of a pair stand for nodes. Turn them into relations.
        let relations = |set: RelationSet| members(set).fold(0, |all, node| all | nodes[node]);
        for (a, b) in pairs {
            self.consider(relations(a), relations(b));
        }
        self.choices.0.contains_key(&nodes.iter().fold(0, |all, node| all | node))
    }

    /// For each node, the nodes next to it. Components with no condition between them are linked by
    /// their smallest nodes.
    fn adjacency(&self, nodes: &[RelationSet]) -> Vec<RelationSet> {
        let choice = |node: usize| &self.choices.0[&nodes[node]];
        let next_to = |node| {
            (0..nodes.len())
                .filter(move |&other| other != node && choice(node).neighbours & nodes[other] != 0)
        };
        let mut adjacent: Vec<RelationSet> = (0..nodes.len())
            .map(|node| next_to(node).fold(0, |set, other| set | 1 << other))
            .collect();
        let mut smallest_first: Vec<usize> = (0..nodes.len())
            .filter(|&node| self.graph.non_inner_join(nodes[node]).is_none())
            .collect();
        smallest_first.cold_sort_by(|&a, &b| choice(a).rows.total_cmp(&choice(b).rows));
        // A node that has not been reached starts a new component. An edge to the smallest node of
        // all lets the search make the cross product.
        let mut reached: RelationSet = 0;
        for &node in &smallest_first {
            if reached != 0 && reached & 1 << node == 0 {
                adjacent[node] |= 1 << smallest_first[0];
                adjacent[smallest_first[0]] |= 1 << node;
            }
            // Flood the node's component.
            let mut fringe: RelationSet = 1 << node & !reached;
            while fringe != 0 {
                reached |= fringe;
                fringe = members(fringe).fold(0, |set, member| set | adjacent[member]) & !reached;
            }
        }
        adjacent
    }
}

/// Lists each pair of disjoint, connected and adjacent sets of nodes once.
struct PairEnumerator {
    adjacent: Vec<RelationSet>,
}

impl PairEnumerator {
    /// `None` if there are too many.
    fn connected_pairs(adjacent: Vec<RelationSet>) -> Option<Vec<(RelationSet, RelationSet)>> {
        let up_to = |node: usize| RelationSet::MAX >> (RelationSet::BITS as usize - 1 - node);
        let graph = Self { adjacent };
        let mut pairs = Vec::new();
        // Each pair is found from its lowest node, `first`, which is in the left set. Excluding the
        // lower nodes is what keeps it from being found twice.
        for first in 0..graph.adjacent.len() {
            graph.grow(1 << first, up_to(first), &mut |left| {
                let taken = left | up_to(first);
                // The right set grows from a neighbour of the left: the lowest that it contains.
                let starts = graph.around(left) & !taken;
                members(starts).try_for_each(|start| {
                    graph.grow(1 << start, taken | (starts & up_to(start)), &mut |right| {
                        pairs.push((left, right));
                        (pairs.len() <= MAX_PAIRS).then_some(())
                    })
                })
            })?;
        }
        Some(pairs)
    }

    /// The nodes next to any node of the set.
    fn around(&self, set: RelationSet) -> RelationSet {
        members(set).fold(0, |all, node| all | self.adjacent[node])
    }

    /// Visits `set`, and every connected superset that avoids `excluded`, until `visit` gives
    /// `None`.
    fn grow(
        &self,
        set: RelationSet,
        excluded: RelationSet,
        visit: &mut dyn FnMut(RelationSet) -> Option<()>,
    ) -> Option<()> {
        visit(set)?;
        let fringe = self.around(set) & !(excluded | set);
        // Count through the non-empty subsets of `fringe`, starting from its lowest bit.
        let mut subset = fringe & fringe.wrapping_neg();
        while subset != 0 {
            self.grow(set | subset, excluded | fringe, visit)?;
            subset = subset.wrapping_sub(fringe) & fringe;
        }
        Some(())
    }
}
