//! A tree of joins as a flat list, which is the same whatever order and syntax they were written
//! in.
//!
//! The rows of the tree are those of its leaves, joined in order, that meet every term. A leaf with
//! no join of its own is joined to all rows, since its condition is among the terms.

use hashbrown::HashMap;

use crate::expr::{ColumnId, Expr};
use crate::plan::{Join, JoinKind, Operator, Plan, Scan};

/// Substituting through a stack of projections can double an expression at each.
const MAX_EXPRESSION_NODES: usize = 2000;

#[derive(Default)]
pub struct FlatJoins<'p> {
    pub leaves: Vec<JoinLeaf<'p>>,
    /// In the order in which they were to be tested.
    pub terms: Vec<Expr>,
    /// What the projections between the joins compute, from the leaves' columns.
    computed: HashMap<ColumnId, Expr>,
}

pub struct JoinLeaf<'p> {
    plan: &'p Plan,
    /// If the leaf is a stored table. Its filters are then among the terms, or in the condition of
    /// its own join.
    pub scan: Option<&'p Scan>,
    /// The left, semi, anti or mark join whose right input it is.
    pub non_inner_join: Option<Join>,
}

/// Whether the operator is one that [`FlatJoins`] looks through.
pub fn is_flattened(operator: &Operator) -> bool {
    let is_suited = match operator {
        Operator::Join(join) => join.kind != JoinKind::Full,
        Operator::Filter(_) | Operator::Project(_) => true,
        _ => false,
    };
    is_suited && !operator.expressions().any(Expr::is_volatile)
}

impl<'p> FlatJoins<'p> {
    /// `None` if its expressions would grow too large.
    pub fn of(plan: &'p Plan) -> Option<Self> {
        let mut joins = Self::default();
        joins.add(plan).map(|()| joins)
    }

    /// Restates an expression of the tree's output in the leaves' columns. `None` if it would grow
    /// too large.
    pub fn expanded(&self, expr: &Expr) -> Option<Expr> {
        let definitions = expr.fields().filter_map(|field| self.computed.get(&field.id));
        if definitions.flat_map(Expr::nodes).nth(MAX_EXPRESSION_NODES).is_some() {
            return None;
        }
        let mut expr = expr.clone();
        expr.substitute(&|field| self.computed.get(&field.id).cloned());
        Some(expr)
    }

    fn expanded_terms<'e>(&self, terms: impl IntoIterator<Item = &'e Expr>) -> Option<Vec<Expr>> {
        let terms =
            terms.into_iter().map(|term| self.expanded(term)).collect::<Option<Vec<_>>>()?;
        Some(terms.into_iter().flat_map(Expr::conjuncts).collect())
    }

    /// Adds the plan's leaves and terms. `None` if an expression would grow too large.
    fn add(&mut self, plan: &'p Plan) -> Option<()> {
        match &plan.operator {
            Operator::Scan(scan) => {
                self.leaves.push(JoinLeaf { plan, scan: Some(scan), non_inner_join: None });
                self.terms.extend(self.expanded_terms(&scan.filters)?);
            }
            operator if !is_flattened(operator) => {
                self.leaves.push(JoinLeaf { plan, scan: None, non_inner_join: None })
            }
            Operator::Join(join) if join.kind != JoinKind::Inner => {
                // A right join is a left join with its inputs swapped.
                let preserved = usize::from(join.kind == JoinKind::Right);
                self.add(&plan.inputs[preserved])?;
                let kind = if preserved == 1 { JoinKind::Left } else { join.kind.clone() };
                self.add_non_inner(
                    &plan.inputs[1 - preserved],
                    Join { kind, condition: self.expanded_terms(&join.condition)? },
                );
            }
            Operator::Project(project) => {
                self.add(&plan.inputs[0])?;
                for (field, expr) in project.computed() {
                    self.computed.insert(field.id, self.expanded(expr)?);
                }
            }
            operator => {
                // An inner join or a filter.
                for input in &plan.inputs {
                    self.add(input)?;
                }
                self.terms.extend(self.expanded_terms(operator.expressions())?);
            }
        }
        Some(())
    }

    /// Adds the right input of a non-inner join as one leaf. Under a left join, filtering a table
    /// is the same as adding to the join's condition, so its filters move there and leave a bare
    /// table that a view can match.
    fn add_non_inner(&mut self, plan: &'p Plan, mut join: Join) {
        let mut source = plan;
        let mut filters = Vec::new();
        while let Operator::Filter(condition) = &source.operator
            && is_flattened(&source.operator)
        {
            filters.push(condition);
            source = &source.inputs[0];
        }
        match &source.operator {
            Operator::Scan(scan) if join.kind == JoinKind::Left => {
                let terms = scan
                    .filters
                    .iter()
                    .chain(filters.into_iter().rev())
                    .cloned()
                    .flat_map(Expr::conjuncts);
                join.condition.splice(..0, terms);
                self.leaves.push(JoinLeaf {
                    plan: source,
                    scan: Some(scan),
                    non_inner_join: Some(join),
                });
            }
            _ => self.leaves.push(JoinLeaf { plan, scan: None, non_inner_join: Some(join) }),
        }
    }
}

impl JoinLeaf<'_> {
    /// The leaf alone, without the filters that were taken from it.
    pub fn to_plan(&self) -> Plan {
        match self.scan {
            Some(scan) => {
                Plan::new(Operator::Scan(Scan { filters: Vec::new(), ..scan.clone() }), Vec::new())
            }
            None => self.plan.clone(),
        }
    }

    pub fn plan(&self) -> &Plan {
        self.plan
    }
}
