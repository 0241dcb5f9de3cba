//! Finds the star joins within the workload's queries.

use std::collections::BTreeSet;

use super::roles::{JoinKey, RoleId, Roles};
use super::workload::Workload;
use crate::base::error::Result;
use crate::catalog::TableKind;
use crate::expr::{ColumnSet, Expr, Op};
use crate::optimizer::estimate::Estimate;
use crate::optimizer::{FlatJoins, in_leaves, is_flattened};
use crate::plan::{Aggregate, JoinKind, Operator, Plan, Renaming, Scan};
use crate::sql::Comparison;

/// Distinct values are estimated, so columns are taken for a key unless they clearly repeat.
const MIN_DISTINCT_SHARE: f64 = 0.9;

/// A fact table of one query, the dimensions that it is joined to, and what is done with their rows.
/// Expressions are in the columns of the roles, but for those of other tables.
pub struct Block {
    /// The query's place in the workload.
    pub query: usize,
    /// The fact table is the first.
    pub members: BTreeSet<RoleId>,
    /// What the rows must meet, besides the members' keys.
    pub terms: Vec<Expr>,
    /// The conditions of outer and semi-joins with other tables.
    pub conditions: Vec<Expr>,
    pub outputs: Vec<Expr>,
    pub aggregate: Option<Aggregate>,
}

pub fn find(workload: &Workload, roles: &mut Roles) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    for (query, it) in workload.queries.iter().enumerate() {
        let plan = &it.staged.plan;
        let mut needed = plan.columns();
        for node in plan.nodes() {
            if let Operator::SharedScan(scan) = &node.operator {
                needed.extend(scan.columns.iter().map(|(_, source)| source.id));
            }
        }
        Finder { query, roles, needed, blocks: &mut blocks }.visit(plan)?;
    }
    Ok(blocks)
}

struct Finder<'a, 'r> {
    query: usize,
    roles: &'a mut Roles<'r>,
    /// The columns that the operators so far read.
    needed: ColumnSet,
    blocks: &'a mut Vec<Block>,
}

/// A stored table in a tree of joins.
struct StoredLeaf<'p> {
    /// Its place among the leaves.
    place: usize,
    scan: &'p Scan,
    estimate: Estimate,
    /// The condition of its LEFT JOIN, if it has one.
    optional: Option<&'p [Expr]>,
}

impl Finder<'_, '_> {
    fn visit(&mut self, plan: &Plan) -> Result<()> {
        let is_tree = is_flattened(&plan.operator) || matches!(plan.operator, Operator::Scan(_));
        let (tree, aggregate) = match &plan.operator {
            Operator::Aggregate(aggregate) => (Some(&plan.inputs[0]), Some(aggregate)),
            _ => (is_tree.then_some(plan), None),
        };
        if !is_tree {
            self.needed.extend(plan.operator.columns_read());
        }
        let Some((tree, joins)) = tree.and_then(|tree| Some((tree, FlatJoins::of(tree)?))) else {
            return plan.inputs.iter().try_for_each(|input| self.visit(input));
        };
        let fields = tree.fields().into_iter().filter(|field| self.needed.contains(&field.id));
        let outputs: Vec<_> = fields.filter_map(|field| joins.expanded(&field.expr())).collect();
        let aggregate = aggregate.and_then(|aggregate| in_leaves(aggregate, &joins));
        self.add_stars(&joins, &outputs, aggregate.as_ref())?;

        let conditions = joins.leaves.iter().flat_map(|leaf| &leaf.non_inner_join);
        let read = conditions.flat_map(|join| &join.condition).chain(&joins.terms).chain(&outputs);
        self.needed.extend(read.flat_map(Expr::columns));
        let mut others = joins.leaves.iter().filter(|leaf| leaf.scan.is_none());
        others.try_for_each(|leaf| self.visit(leaf.plan()))
    }

    /// Takes the largest table for a fact table, then the largest that is not its dimension, and so on.
    fn add_stars(
        &mut self,
        joins: &FlatJoins,
        outputs: &[Expr],
        aggregate: Option<&Aggregate>,
    ) -> Result<()> {
        let mut free = Vec::new();
        for (place, leaf) in joins.leaves.iter().enumerate() {
            let optional = leaf.non_inner_join.as_ref();
            if let Some(scan) = leaf.scan.filter(|scan| scan.table.kind == TableKind::Managed)
                && optional.is_none_or(|join| join.kind == JoinKind::Left)
            {
                let estimate = self.roles.whole_table(scan)?;
                let optional = optional.map(|join| &join.condition[..]);
                free.push(StoredLeaf { place, scan, estimate, optional });
            }
        }
        free.sort_by(|a, b| a.estimate.rows.total_cmp(&b.estimate.rows));
        while let Some(largest) = free.iter().rposition(|leaf| leaf.optional.is_none()) {
            let fact = free.remove(largest);
            let mut star = Star { terms: joins.terms.clone(), ..Star::default() };
            star.add(self.roles.of(fact.scan, false, &[])?, &fact, self.roles);
            while let Some(dimension) = self.add_dimension(&mut star, &free)? {
                free.remove(dimension);
            }
            self.blocks.push(star.into_block(self.query, joins, outputs, aggregate));
        }
        Ok(())
    }

    /// Adds to the star a table of which each of its rows joins one row, and returns its index.
    fn add_dimension(&mut self, star: &mut Star, free: &[StoredLeaf]) -> Result<Option<usize>> {
        let known = self.roles.columns(&star.members);
        for (index, leaf) in free.iter().enumerate().rev() {
            let own = leaf.scan.columns.iter().map(|(field, _)| field.id).collect();
            let terms = leaf.optional.map_or_else(|| star.terms.clone(), |it| star.renamed(it));
            let keys: Vec<_> = terms.iter().filter_map(|it| as_key(it, &own, &known)).collect();
            let Some(keys) = unique_among(keys, &leaf.estimate) else { continue };
            if leaf.optional.is_some() && keys.len() < terms.len() {
                continue;
            }
            let role = self.roles.of(leaf.scan, leaf.optional.is_some(), &keys)?;
            if !star.members.contains(&role) {
                star.terms
                    .retain(|it| as_key(it, &own, &known).is_none_or(|it| !keys.contains(&it)));
                star.add(role, leaf, self.roles);
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

/// A block that is being put together.
#[derive(Default)]
struct Star {
    members: BTreeSet<RoleId>,
    /// The members' places among the leaves.
    places: Vec<usize>,
    /// From the query's columns to the members'.
    renaming: Renaming,
    terms: Vec<Expr>,
}

impl Star {
    fn add(&mut self, role: RoleId, leaf: &StoredLeaf, roles: &Roles) {
        self.members.insert(role);
        self.places.push(leaf.place);
        self.renaming.extend(roles.get(role).renaming(leaf.scan));
        self.terms = self.renamed(&self.terms);
    }

    fn renamed(&self, exprs: &[Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| expr.renamed(&self.renaming)).collect()
    }

    fn into_block(
        self,
        query: usize,
        joins: &FlatJoins,
        outputs: &[Expr],
        aggregate: Option<&Aggregate>,
    ) -> Block {
        let others = joins.leaves.iter().enumerate().filter(|(it, _)| !self.places.contains(it));
        let other_joins = others.flat_map(|(_, leaf)| &leaf.non_inner_join);
        let conditions = other_joins.flat_map(|join| self.renamed(&join.condition)).collect();
        let mut aggregate = aggregate.cloned();
        if let Some(Aggregate { keys, aggregates }) = &mut aggregate {
            let calls = aggregates.iter_mut();
            let inputs = calls.flat_map(|(_, call)| call.args.iter_mut().chain(&mut call.filter));
            for expr in keys.iter_mut().map(|(_, key)| key).chain(inputs) {
                expr.rename(&self.renaming);
            }
        }
        let outputs = self.renamed(outputs);
        Block { query, members: self.members, terms: self.terms, conditions, outputs, aggregate }
    }
}

/// The term as a join key, if it equates one of a table's `own` columns with one that is `known`.
fn as_key(term: &Expr, own: &ColumnSet, known: &ColumnSet) -> Option<JoinKey> {
    let (Op::Compare(Comparison::Equal), [a, b]) = (&term.op, &term.args[..]) else { return None };
    let is_among = |side: &Expr, columns: &ColumnSet| {
        side.as_unchanged_column().is_some_and(|field| columns.contains(&field.id))
    };
    let mut sides = [(a, b), (b, a)].into_iter();
    let (own, other) = sides.find(|(a, b)| is_among(a, own) && is_among(b, known))?;
    Some(JoinKey { own: own.clone(), other: other.clone() })
}

/// One of the keys, or else all of them, if that tells the table's rows apart.
fn unique_among(keys: Vec<JoinKey>, table: &Estimate) -> Option<Vec<JoinKey>> {
    let is_unique = |keys: &Vec<JoinKey>| {
        !keys.is_empty()
            && table.groups(keys.iter().map(|key| &key.own)) >= MIN_DISTINCT_SHARE * table.rows
    };
    let singles: Vec<_> = keys.iter().map(|key| vec![key.clone()]).collect();
    singles.into_iter().chain([keys]).find(is_unique)
}
