//! The logical plan: what a statement computes, with no word on how.
//!
//! Invariant: a field is introduced by exactly one operator in a plan. Operators above it refer to
//! it by id, so the order of an operator's columns matters only at the root.

use super::operators::{
    Aggregate, Delete, Expand, Export, FileScan, Generate, JoinKind, Limit, Numbers, Project,
    Recursive, Scan, Script, SharedId, SharedScan, SortKey, Union, Values, Window, Write,
};
use crate::expr::{ColumnSet, Expr, Field};
use crate::sql::HintKind;
use crate::types::Batch;

/// An operator and its inputs. A join or a subquery has two, left then right.
#[derive(Clone, Debug)]
pub struct Plan {
    pub operator: Operator,
    pub inputs: Vec<Plan>,
}

#[derive(Clone, Debug)]
pub enum Operator {
    Scan(Scan),
    FileScan(FileScan),
    Values(Values),
    Numbers(Numbers),
    Filter(Expr),
    Project(Project),
    Join(Join),
    /// Its right input reads columns of its left. The optimizer turns it into ordinary
    /// joins.
    Subquery(Subquery),
    Aggregate(Aggregate),
    Expand(Expand),
    Window(Window),
    Generate(Generate),
    Script(Script),
    Sort(Vec<SortKey>),
    Limit(Limit),
    Union(Union),
    Recursive(Recursive),
    /// The first input is a subplan that the second reads through `SharedScan`s. It outputs the
    /// second.
    With(SharedId),
    SharedScan(SharedScan),
    /// Passes its input through, and tells the joins above how the user wants it treated.
    Hint(Hint),
    Write(Write),
    Delete(Delete),
    Export(Export),
}

#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    /// A pair matches if every term is true.
    pub condition: Vec<Expr>,
}

/// What becomes of the rows that a subquery gives for one left row. Except under `Lateral`, the
/// output is the left input's columns and `result`.
///
/// Nothing reads `result` in a left row for which `guard` is not true, so the subquery must not
/// fail for such a row. The binder leaves `guard` TRUE, and the optimizer works it out for the
/// subqueries that may fail.
#[derive(Clone, Debug)]
pub enum Subquery {
    /// `result` is `value` in the only row, NULL if there is none, and an error if there are
    /// several.
    Scalar {
        result: Field,
        value: Field,
        guard: Expr,
    },
    Exists {
        result: Field,
        guard: Expr,
    },
    /// IN and ANY: `result` is the three-valued OR of `test` over the rows. ALL is the negation of
    /// a negated test.
    Any {
        result: Field,
        test: Expr,
        guard: Expr,
    },
    /// A join, inner or left, whose right side is correlated.
    Lateral(Join),
}

/// A hint on how to join one table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    pub kind: HintKind,
    /// The table or alias, as the user named it.
    pub table: String,
}

impl Plan {
    pub fn new(operator: Operator, inputs: Vec<Plan>) -> Self {
        Self { operator, inputs }
    }

    pub fn scan(scan: Scan) -> Self {
        Self::new(Operator::Scan(scan), Vec::new())
    }

    /// One row of no columns: the input of a SELECT without FROM.
    pub fn single_row() -> Self {
        Self::new(
            Operator::Values(Values { fields: Vec::new(), rows: Batch::new(Vec::new(), 1) }),
            Vec::new(),
        )
    }

    /// Puts an operator with one input on top.
    pub fn then(self, operator: Operator) -> Self {
        Self::new(operator, vec![self])
    }

    /// Keeps the rows that meet every term.
    pub fn filter(self, terms: impl IntoIterator<Item = Expr>) -> Self {
        let condition = Expr::all(terms);
        if condition == Expr::boolean(true) { self } else { self.then(Operator::Filter(condition)) }
    }

    pub fn project(self, columns: Vec<(Field, Expr)>) -> Self {
        self.then(Operator::Project(Project { columns }))
    }

    /// Keeps every column and adds these.
    pub fn extend(self, columns: impl IntoIterator<Item = (Field, Expr)>) -> Self {
        let kept = self.fields().into_iter().map(|field| (field.clone(), field.expr()));
        self.project(kept.chain(columns).collect())
    }

    pub fn join(self, kind: JoinKind, right: Plan, condition: Vec<Expr>) -> Self {
        Self::new(Operator::Join(Join { kind, condition }), vec![self, right])
    }

    /// `UNION ALL` of plans whose columns become `fields`, in order.
    pub fn union(fields: Vec<Field>, inputs: Vec<Plan>) -> Self {
        let branches = inputs.iter().map(Plan::fields).collect();
        Self::new(Operator::Union(Union { fields, branches }), inputs)
    }

    /// The output columns.
    pub fn fields(&self) -> Vec<Field> {
        fn firsts<T>(pairs: &[(Field, T)]) -> Vec<Field> {
            pairs.iter().map(|(field, _)| field.clone()).collect()
        }
        let input_and = |more: Vec<Field>| [self.inputs[0].fields(), more].concat();
        match &self.operator {
            Operator::Scan(scan) => firsts(&scan.columns),
            Operator::FileScan(scan) => firsts(&scan.columns),
            Operator::SharedScan(scan) => firsts(&scan.columns),
            Operator::Project(project) => firsts(&project.columns),
            Operator::Numbers(numbers) => vec![numbers.field.clone()],
            Operator::Values(Values { fields, .. })
            | Operator::Union(Union { fields, .. })
            | Operator::Recursive(Recursive { union: Union { fields, .. }, .. })
            | Operator::Script(Script { fields, .. }) => fields.clone(),
            Operator::Aggregate(aggregate) => {
                [firsts(&aggregate.keys), firsts(&aggregate.aggregates)].concat()
            }
            Operator::Join(join) | Operator::Subquery(Subquery::Lateral(join)) => {
                match &join.kind {
                    JoinKind::Mark(mark) => input_and(vec![mark.clone()]),
                    kind if kind.outputs_right() => input_and(self.inputs[1].fields()),
                    _ => self.inputs[0].fields(),
                }
            }
            Operator::Subquery(
                Subquery::Scalar { result, .. }
                | Subquery::Exists { result, .. }
                | Subquery::Any { result, .. },
            ) => input_and(vec![result.clone()]),
            Operator::Expand(Expand { fields, .. })
            | Operator::Generate(Generate { fields, .. }) => input_and(fields.clone()),
            Operator::Window(window) => {
                input_and(window.functions.iter().map(|(field, ..)| field.clone()).collect())
            }
            Operator::Filter(_) | Operator::Sort(_) | Operator::Limit(_) | Operator::Hint(_) => {
                self.inputs[0].fields()
            }
            Operator::With(_) => self.inputs[1].fields(),
            Operator::Write(_) | Operator::Delete(_) | Operator::Export(_) => Vec::new(),
        }
    }

    /// The ids of the output columns.
    pub fn columns(&self) -> ColumnSet {
        self.fields().iter().map(|field| field.id).collect()
    }

    /// Whether the physical plan made from this one may be run more than once, given the same
    /// snapshot and settings.
    ///
    /// It cannot speak for what the binder has turned into constants: the time, parameters, and
    /// `rand()` in VALUES.
    pub fn can_run_again(&self) -> bool {
        self.nodes().all(|node| match &node.operator {
            // These hold what was found in the file system when they were bound, and no snapshot
            // covers that.
            Operator::FileScan(_) | Operator::Export(_) | Operator::Script(_) => false,
            operator => !operator.expressions().any(Expr::is_stateful),
        })
    }

    /// Whether it has a reader of the shared subplan `id`.
    pub fn reads_shared(&self, id: SharedId) -> bool {
        self.nodes()
            .any(|node| matches!(&node.operator, Operator::SharedScan(scan) if scan.id == id))
    }

    /// This plan and all within it, each before its inputs.
    pub fn nodes(&self) -> impl Iterator<Item = &Plan> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let plan = pending.pop()?;
            pending.extend(plan.inputs.iter().rev());
            Some(plan)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::dialect::Dialect;
    use crate::expr::{CallContext, call};
    use crate::types::DataType;

    fn select(value: Expr) -> Plan {
        let field = Field::new("value", value.data_type.clone());
        Plan::single_row().project(vec![(field, value)])
    }

    fn rand(args: Vec<Expr>) -> Expr {
        call("rand", args, &CallContext::default(), Dialect::default()).unwrap()
    }

    #[test]
    fn a_plan_with_a_seeded_generator_cannot_run_again() {
        let seeded = rand(vec![Expr::literal(7, DataType::Int)]);
        assert!(!select(seeded.or_null_on_failure().unwrap()).can_run_again());
        assert!(!select(seeded).can_run_again());
        assert!(select(rand(Vec::new())).can_run_again());
    }
}
