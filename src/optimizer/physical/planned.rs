//! A physical subplan while the operators above it are still being chosen.

use std::collections::BTreeMap;

use crate::expr::{Expr, Field};
use crate::optimizer::estimate::Estimate;
use crate::plan::{Hint, PhysicalOperator, PhysicalPlan, PhysicalProperties, Project, Scheme};

/// A subplan, and what the operators above need to know in order to choose.
pub struct Planned {
    pub plan: PhysicalPlan,
    pub estimate: Estimate,
    /// Hints for the next join above.
    pub hints: Vec<Hint>,
    /// Whether its rows may differ between the rounds of a recursion around it.
    pub varies: bool,
}

impl Planned {
    /// An operator over its inputs. It inherits the hints that no join has taken yet.
    pub fn new(
        operator: PhysicalOperator,
        inputs: Vec<Planned>,
        fields: Vec<Field>,
        estimate: Estimate,
        properties: PhysicalProperties,
    ) -> Self {
        let (inputs, hints): (Vec<_>, Vec<_>) =
            inputs.into_iter().map(|input| (input.plan, input.hints)).unzip();
        let plan = PhysicalPlan { properties, ..PhysicalPlan::new(operator, inputs, fields) };
        Self { plan, estimate, hints: hints.concat(), varies: false }.with_estimated_size()
    }

    /// Copies the estimate into the plan.
    pub fn with_estimated_size(mut self) -> Self {
        self.plan.estimated_rows = self.estimate.rows;
        self.plan.estimated_bytes = self.estimate.bytes(&self.plan.fields).round() as u64;
        self
    }

    /// Puts an operator on top that outputs as many rows as it is given.
    pub fn then(
        self,
        operator: PhysicalOperator,
        fields: Vec<Field>,
        properties: PhysicalProperties,
    ) -> Self {
        let plan = PhysicalPlan { properties, ..self.plan.then(operator, fields) };
        Self { plan, ..self }
    }

    pub fn project(self, columns: Vec<(Field, Expr)>) -> Self {
        let properties = renamed(&self.plan.properties, &columns);
        let fields = columns.iter().map(|(field, _)| field.clone()).collect();
        self.then(PhysicalOperator::Project(Project { columns }), fields, properties)
    }

    /// A column for each expression, added to the output if need be.
    pub fn with_columns<'a>(self, exprs: impl Iterator<Item = &'a Expr>) -> (Self, Vec<Field>) {
        let mut added = BTreeMap::new();
        let mut column = |expr: &Expr| {
            expr.as_unchanged_column().cloned().unwrap_or_else(|| {
                let field = Field::new(expr.to_string(), expr.data_type.clone());
                added.insert(field.id, (field.clone(), expr.clone()));
                field
            })
        };
        let fields = exprs.map(&mut column).collect();
        if added.is_empty() {
            return (self, fields);
        }
        let kept: Vec<_> =
            self.plan.fields.iter().map(|field| (field.clone(), field.expr())).collect();
        (self.project(kept.into_iter().chain(added.into_values()).collect()), fields)
    }

    pub fn shuffle(self, keys: &[Field], scheme: Scheme, parts: u32) -> Self {
        let fields = self.plan.fields.clone();
        self.then(
            PhysicalOperator::Shuffle(keys.to_vec()),
            fields,
            PhysicalProperties::partitioned(keys, scheme, parts),
        )
    }
}

/// The properties, with the new names that `columns` give to their keys.
pub fn renamed(properties: &PhysicalProperties, columns: &[(Field, Expr)]) -> PhysicalProperties {
    let mut properties = properties.clone();
    for (field, expr) in columns {
        if let Some(original) = expr.as_unchanged_column() {
            properties.equate(original.id, field.id);
        }
    }
    properties
}
