//! A tree of joins as a flat list, which is the same whatever order and syntax they were written in.
//!
//! The rows of the tree are those of its leaves, joined in order, that meet every term. A leaf with no attachment is
//! joined to all rows, since its condition is among the terms.

use hashbrown::HashMap;

use crate::expr::{ColumnId, Expr, Op};
use crate::plan::{Join, JoinKind, Operator, Plan, Scan};

/// Substituting through a stack of projections can double an expression at each.
const LARGEST_EXPRESSION: usize = 2000;

#[derive(Default)]
pub struct Joins<'p> {
    pub leaves: Vec<Leaf<'p>>,
    /// In the order in which they were to be tested.
    pub terms: Vec<Expr>,
    /// What the projections between the joins compute, from the leaves' columns.
    computed: HashMap<ColumnId, Expr>,
}

pub struct Leaf<'p> {
    plan: &'p Plan,
    /// If the leaf is a stored table. Its filters are then among the terms, or in its attachment.
    pub scan: Option<&'p Scan>,
    /// The left, semi, anti or mark join whose right input it is.
    pub attachment: Option<Join>,
}

/// Whether the operator is one that [`Joins`] looks through.
pub fn is_flattened(operator: &Operator) -> bool {
    let is_suited = match operator {
        Operator::Join(join) => join.kind != JoinKind::Full,
        Operator::Filter(_) | Operator::Project(_) => true,
        _ => false,
    };
    is_suited && !operator.expressions().any(Expr::is_volatile)
}

impl<'p> Joins<'p> {
    /// `None` if its expressions would grow too large.
    pub fn of(plan: &'p Plan) -> Option<Self> {
        let mut joins = Self::default();
        joins.add(plan).map(|()| joins)
    }

    /// An expression of the tree's output, as one of the leaves' columns.
    pub fn expanded(&self, expr: &Expr) -> Option<Expr> {
        let definitions = expr.fields().filter_map(|field| self.computed.get(&field.id));
        if definitions.flat_map(Expr::nodes).nth(LARGEST_EXPRESSION).is_some() {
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

    fn add(&mut self, plan: &'p Plan) -> Option<()> {
        match &plan.operator {
            Operator::Scan(scan) => {
                self.leaves.push(Leaf { plan, scan: Some(scan), attachment: None });
                self.terms.extend(self.expanded_terms(&scan.filters)?);
            }
            operator if !is_flattened(operator) => {
                self.leaves.push(Leaf { plan, scan: None, attachment: None })
            }
            Operator::Join(join) if join.kind != JoinKind::Inner => {
                let preserved = usize::from(join.kind == JoinKind::Right);
                self.add(&plan.inputs[preserved])?;
                let kind = if preserved == 1 { JoinKind::Left } else { join.kind.clone() };
                self.attach(
                    &plan.inputs[1 - preserved],
                    Join { kind, condition: self.expanded_terms(&join.condition)? },
                );
            }
            Operator::Project(project) => {
                self.add(&plan.inputs[0])?;
                for (field, expr) in &project.columns {
                    if !matches!(&expr.op, Op::Column(same) if same == field) {
                        self.computed.insert(field.id, self.expanded(expr)?);
                    }
                }
            }
            operator => {
                plan.inputs.iter().try_for_each(|input| self.add(input))?;
                self.terms.extend(self.expanded_terms(operator.expressions())?);
            }
        }
        Some(())
    }

    fn attach(&mut self, plan: &'p Plan, mut join: Join) {
        let (mut source, mut filters) = (plan, Vec::new());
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
                self.leaves.push(Leaf { plan: source, scan: Some(scan), attachment: Some(join) });
            }
            _ => self.leaves.push(Leaf { plan, scan: None, attachment: Some(join) }),
        }
    }
}

impl Leaf<'_> {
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
