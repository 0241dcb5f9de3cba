//! Finds the cheapest tree of joins, bushy ones included.
//!
//! Dynamic programming over pairs of connected sets (Moerkotte and Neumann's DPccp) is exact, and exponential at worst.
//! So while a graph has too many such pairs, the two neighbours whose join is smallest are joined and become one node.

use hashbrown::HashMap;

use super::graph::{Graph, Set, members};
use crate::base::cold_sort::ColdSort;

/// The most pairs that an exact search may weigh: a star of 11 tables, a clique of 9 or a chain of 39.
const MOST_PAIRS: usize = 10_000;
/// A graph that had too many pairs is not counted again until it is down to this many nodes.
const RETRY_NODES: usize = 11;

/// The cost of putting a row in a hash table, where that of probing with one or of producing one is 1.
const BUILD: f64 = 3.0;
/// The cost of a row that a run-time filter drops before it probes.
const FILTERED: f64 = 0.25;
/// The share of the cost that is left when matching buckets can be joined directly.
const BUCKETED: f64 = 0.6;

/// The best known way to join each set.
pub struct Choices(HashMap<Set, Choice>);

#[derive(Clone, Copy)]
struct Choice {
    rows: f64,
    cost: f64,
    /// The relations that the set shares a condition with, and a key with.
    neighbours: Set,
    keyed: Set,
    halves: Option<(Set, Set)>,
}

pub fn cheapest(graph: &Graph) -> Choices {
    let alone = graph.relations.iter().enumerate().map(|(index, relation)| {
        let (neighbours, keyed) = (relation.neighbours, relation.keyed);
        (1 << index, Choice { rows: relation.rows, cost: 0.0, neighbours, keyed, halves: None })
    });
    let mut search = Search { graph, choices: Choices(alone.collect()), rows: HashMap::new() };
    let mut nodes: Vec<Set> = (0..graph.relations.len()).map(|index| 1 << index).collect();
    while nodes.len() > 1 {
        let is_worth_trying = nodes.len() == graph.relations.len() || nodes.len() <= RETRY_NODES;
        if is_worth_trying && search.exactly(&nodes) {
            break;
        }
        search.join_smallest(&mut nodes);
    }
    search.choices
}

impl Choices {
    /// The left and right input, unless the set is one relation.
    pub fn halves(&self, set: Set) -> Option<(Set, Set)> {
        self.0[&set].halves
    }
}

struct Search<'g> {
    graph: &'g Graph,
    choices: Choices,
    rows: HashMap<Set, f64>,
}

impl Search<'_> {
    fn rows(&mut self, set: Set) -> f64 {
        *self.rows.entry(set).or_insert_with(|| self.graph.rows(set))
    }

    /// The two sets as a left and a right input, if they can be joined. Inner joins keep the order that was written.
    fn oriented(&self, a: Set, b: Set) -> Option<(Set, Set)> {
        match (self.graph.attachment(a), self.graph.attachment(b)) {
            (None, None) => {
                Some(if a.trailing_zeros() < b.trailing_zeros() { (a, b) } else { (b, a) })
            }
            (None, Some(attachment)) => (attachment.needs & !a == 0).then_some((a, b)),
            (Some(attachment), None) => (attachment.needs & !b == 0).then_some((b, a)),
            (Some(_), Some(_)) => None,
        }
    }

    fn consider(&mut self, a: Set, b: Set) -> Option<()> {
        let (left_set, right_set) = self.oriented(a, b)?;
        let (left, right) = (*self.choices.0.get(&left_set)?, *self.choices.0.get(&right_set)?);
        let rows = self.rows(a | b);
        let (smaller, larger) = (left.rows.min(right.rows), left.rows.max(right.rows));
        let mut work = if left.keyed & right_set == 0 {
            smaller * larger
        } else {
            BUILD * smaller + FILTERED * larger + (1.0 - FILTERED) * larger.min(rows)
        };
        if a.is_power_of_two()
            && b.is_power_of_two()
            && self.graph.relations[a.trailing_zeros() as usize].bucketed_alike & b != 0
        {
            work *= BUCKETED;
        }
        let choice = Choice {
            rows,
            cost: left.cost + right.cost + work + rows,
            neighbours: left.neighbours | right.neighbours,
            keyed: left.keyed | right.keyed,
            halves: Some((left_set, right_set)),
        };
        let best = self.choices.0.entry(a | b).or_insert(choice);
        if choice.cost < best.cost {
            *best = choice;
        }
        Some(())
    }

    /// Prefers a join with a key to one with another condition, and that to a cross product.
    fn join_smallest(&mut self, nodes: &mut Vec<Set>) {
        let mut best = (u8::MAX, f64::INFINITY, 0, 0);
        for (first, &a) in nodes.iter().enumerate() {
            let Choice { neighbours, keyed, .. } = self.choices.0[&a];
            for (second, &b) in nodes.iter().enumerate().skip(first + 1) {
                let rank = u8::from(keyed & b == 0) + u8::from(neighbours & b == 0);
                if rank <= best.0 && self.oriented(a, b).is_some() {
                    let rows = self.rows(a | b);
                    if (rank, rows) < (best.0, best.1) {
                        best = (rank, rows, first, second);
                    }
                }
            }
        }
        let (.., first, second) = best;
        self.consider(nodes[first], nodes[second]);
        nodes[first] |= nodes.remove(second);
    }

    /// Says whether it found a way to join all the nodes.
    fn exactly(&mut self, nodes: &[Set]) -> bool {
        let Some(mut pairs) = Enumeration::connected_pairs(self.adjacency(nodes)) else {
            return false;
        };
        pairs.sort_by_key(|(a, b)| (a | b).count_ones());
        let relations = |set: Set| members(set).fold(0, |all, node| all | nodes[node]);
        for (a, b) in pairs {
            self.consider(relations(a), relations(b));
        }
        self.choices.0.contains_key(&nodes.iter().fold(0, |all, node| all | node))
    }

    /// For each node, the nodes next to it. Parts with no condition between them are linked by their smallest nodes.
    fn adjacency(&self, nodes: &[Set]) -> Vec<Set> {
        let choice = |node: usize| &self.choices.0[&nodes[node]];
        let next_to = |node| {
            (0..nodes.len())
                .filter(move |&other| other != node && choice(node).neighbours & nodes[other] != 0)
        };
        let mut adjacent: Vec<Set> = (0..nodes.len())
            .map(|node| next_to(node).fold(0, |set, other| set | 1 << other))
            .collect();
        let mut smallest_first: Vec<usize> =
            (0..nodes.len()).filter(|&node| self.graph.attachment(nodes[node]).is_none()).collect();
        smallest_first.cold_sort_by(|&a, &b| choice(a).rows.total_cmp(&choice(b).rows));
        let mut reached: Set = 0;
        for &node in &smallest_first {
            if reached != 0 && reached & 1 << node == 0 {
                adjacent[node] |= 1 << smallest_first[0];
                adjacent[smallest_first[0]] |= 1 << node;
            }
            let mut fringe: Set = 1 << node & !reached;
            while fringe != 0 {
                reached |= fringe;
                fringe = members(fringe).fold(0, |set, member| set | adjacent[member]) & !reached;
            }
        }
        adjacent
    }
}

/// Lists each pair of disjoint, connected and adjacent sets of nodes once.
struct Enumeration {
    adjacent: Vec<Set>,
}

impl Enumeration {
    /// `None` if there are too many.
    fn connected_pairs(adjacent: Vec<Set>) -> Option<Vec<(Set, Set)>> {
        let up_to = |node: usize| Set::MAX >> (Set::BITS as usize - 1 - node);
        let graph = Self { adjacent };
        let mut pairs = Vec::new();
        for first in 0..graph.adjacent.len() {
            graph.grow(1 << first, up_to(first), &mut |left| {
                let taken = left | up_to(first);
                let starts = graph.around(left) & !taken;
                members(starts).try_for_each(|start| {
                    graph.grow(1 << start, taken | (starts & up_to(start)), &mut |right| {
                        pairs.push((left, right));
                        (pairs.len() <= MOST_PAIRS).then_some(())
                    })
                })
            })?;
        }
        Some(pairs)
    }

    fn around(&self, set: Set) -> Set {
        members(set).fold(0, |all, node| all | self.adjacent[node])
    }

    /// Visits `set`, and every connected superset that avoids `excluded`, until `visit` gives `None`.
    fn grow(
        &self,
        set: Set,
        excluded: Set,
        visit: &mut dyn FnMut(Set) -> Option<()>,
    ) -> Option<()> {
        visit(set)?;
        let fringe = self.around(set) & !(excluded | set);
        let mut subset = fringe & fringe.wrapping_neg();
        while subset != 0 {
            self.grow(set | subset, excluded | fringe, visit)?;
            subset = subset.wrapping_sub(fringe) & fringe;
        }
        Some(())
    }
}
