//! The rows for which a subquery is evaluated, and a second way to read them for a subquery that
//! needs their values.

use crate::expr::{ColumnSet, Expr, Field};
use crate::optimizer::gate::gated;
use crate::optimizer::shared::SharedSubplan;
use crate::optimizer::terms::{ids, null_unless};
use crate::plan::{Join, JoinKind, Operator, Plan, SharedId, SharedScan};
use crate::types::DataType;

/// Whether a reader of the outer rows may also give values that no outer row has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExtraValues {
    Allowed,
    Forbidden,
}

/// The left input of a subquery, to which unnesting adds joins and columns.
pub(super) struct OuterRows {
    plan: Plan,
    /// Shared subplans that go around both the rows and the subquery, outermost first.
    definitions: Vec<(SharedId, Plan)>,
    /// The column that is true in the rows that ask for the subquery, unless all do.
    guard: Option<Field>,
}

impl OuterRows {
    /// Only the rows that meet `guard` ask for the subquery.
    pub fn new(plan: Plan, guard: Expr) -> Self {
        if guard == Expr::boolean(true) {
            return Self { plan, definitions: Vec::new(), guard: None };
        }
        let asks = Field::new("asks", DataType::Boolean);
        let plan = plan.extend([(asks.clone(), null_unless(Some(guard), Expr::boolean(true)))]);
        Self { plan, definitions: Vec::new(), guard: Some(asks) }
    }

    /// The test that a row asks for the subquery, unless all do.
    pub fn guard(&self) -> Option<Expr> {
        self.guard.as_ref().map(Field::expr)
    }

    /// Replaces the plan by one that is built on it.
    pub fn rewrite(&mut self, add: impl FnOnce(Plan) -> Plan) {
        self.plan = add(self.plan.take());
    }

    /// The plan, inside the definitions of the subplans that it now shares.
    pub fn finish(self) -> Plan {
        let define = |body, (id, definition)| Plan::new(Operator::With(id), vec![definition, body]);
        self.definitions.into_iter().rev().fold(self.plan, define)
    }

    /// A plan with the values that the asking rows have in `fields`, and the columns in which it
    /// has them.
    pub fn reader(&mut self, fields: &[Field], extra: ExtraValues) -> (Plan, Vec<Field>) {
        let Some(guard) = self.guard.clone() else { return self.reader_of_all(fields, extra) };
        let (reader, mut columns) = self.reader_of_all(&[fields, &[guard]].concat(), extra);
        let asks = columns.pop().map(|guard| guard.expr());
        (reader.filter(asks), columns)
    }

    /// The rows of `plan` if any row asks for the subquery, and otherwise none, and no error.
    pub fn gate(&mut self, plan: Plan) -> Plan {
        gated(plan, self.reader(&[], ExtraValues::Forbidden).0)
    }

    /// Like [`Self::reader`], for all the rows.
    ///
    /// It reads from below the joins that earlier subqueries have added, so that all the subqueries
    /// of one SELECT share one subplan, rather than each sharing the result of the last.
    fn reader_of_all(&mut self, fields: &[Field], extra: ExtraValues) -> (Plan, Vec<Field>) {
        let wanted = ids(fields);
        let extra = if starts_from_reader(&self.plan) { extra } else { ExtraValues::Forbidden };

        // Go down to the lowest subplan that has the values. A `With` on the way moves to the top,
        // where the new reader is in its scope too.
        let mut source = &mut self.plan;
        loop {
            if let Operator::With(id) = source.operator {
                self.definitions.push((id, source.inputs.remove(0)));
                *source = source.inputs.remove(0);
            } else if passes_on(source, &wanted, extra) {
                source = &mut source.inputs[0];
            } else {
                break;
            }
        }
        // Share that subplan, unless it is a reader of a shared one already.
        let scan = loop {
            if let Operator::SharedScan(scan) = &source.operator {
                break scan;
            }
            let shared = SharedSubplan::new(source.take());
            *source = shared.first_reader();
            self.definitions.push(shared.into_definition());
        };
        let copy = |field: &Field| {
            scan.columns
                .iter()
                .find(|(own, _)| own == field)
                .map(|(_, shared)| (field.fresh_copy(), shared.clone()))
        };
        let columns: Vec<_> = fields.iter().filter_map(copy).collect();
        let copies = columns.iter().map(|(copy, _)| copy.clone()).collect();
        (Plan::new(Operator::SharedScan(SharedScan { id: scan.id, columns }), Vec::new()), copies)
    }
}

/// Whether the operator's first input has the same values in the columns `wanted` as its output, or
/// more of them if that is allowed.
fn passes_on(plan: &Plan, wanted: &ColumnSet, extra: ExtraValues) -> bool {
    let keeps_values = match &plan.operator {
        Operator::Project(_) | Operator::Join(Join { kind: JoinKind::Mark(_), .. }) => true,
        Operator::Join(Join { kind: JoinKind::Left, .. }) => {
            plan.inputs[1].columns().is_disjoint(wanted)
        }
        // A filter directly on a reader was written for it, and is worth keeping.
        Operator::Filter(_) => extra == ExtraValues::Allowed && !plan.inputs[0].inputs.is_empty(),
        _ => false,
    };
    keeps_values
        && !plan.operator.fields_introduced().iter().any(|field| wanted.contains(&field.id))
}

/// Whether the plan's leftmost leaf, leaving definitions aside, reads a shared subplan.
fn starts_from_reader(mut plan: &Plan) -> bool {
    while let Some(input) = plan.inputs.get(usize::from(matches!(plan.operator, Operator::With(_))))
    {
        plan = input;
    }
    matches!(plan.operator, Operator::SharedScan(_))
}
