//! Walking and rewriting logical plans.
//!
//! An operator mentions a column in one of three ways: it introduces it, it reads it in an
//! expression, or it names it directly, as a `Union` names its branches' columns. The walkers here
//! are the only code that lists them all. An operator *declares* the columns that it
//! introduces and those that it passes through by name.

use std::collections::BTreeMap;

use super::logical::{Join, Operator, Plan, Subquery};
use super::operators::{
    Aggregate, Delete, Expand, FileScan, Generate, JoinKind, Numbers, PartitionValue, Recursive,
    Scan, SharedId, Union, Values, Window, Write,
};
use crate::base::error::Result;
use crate::expr::{ColumnId, ColumnSet, Expr, Field, Op};

/// For each column that is replaced, the one that takes its place.
pub type Renaming = BTreeMap<ColumnId, Field>;

/// Lists an operator's expressions, by shared or by mutable reference.
macro_rules! expressions {
    ($operator:expr, $iter:ident, $($mut:tt)?) => {
        match $operator {
            Operator::Scan(Scan { filters, .. }) | Operator::FileScan(FileScan { filters, .. }) => {
                filters.$iter().collect()
            }
            Operator::Filter(condition) => vec![condition],
            Operator::Subquery(Subquery::Scalar { guard, .. } | Subquery::Exists { guard, .. }) => {
                vec![guard]
            }
            Operator::Subquery(Subquery::Any { guard, test, .. }) => vec![guard, test],
            Operator::Project(project) => project.columns.$iter().map(|(_, expr)| expr).collect(),
            Operator::Join(join) | Operator::Subquery(Subquery::Lateral(join)) => {
                join.condition.$iter().collect()
            }
            Operator::Aggregate(Aggregate { keys, aggregates }) => {
                let calls = aggregates
                    .$iter()
                    .flat_map(|(_, call)| call.args.$iter().chain(call.filter.$iter()));
                keys.$iter().map(|(_, expr)| expr).chain(calls).collect()
            }
            Operator::Expand(expand) => expand.variants.$iter().flatten().collect(),
            Operator::Window(Window { partition_by, order_by, functions, .. }) => {
                let calls = functions
                    .$iter()
                    .flat_map(|(_, call, _)| call.args.$iter().chain(call.filter.$iter()));
                let sort_keys = order_by.$iter().map(|key| &$($mut)? key.expr);
                partition_by.$iter().chain(sort_keys).chain(calls).collect()
            }
            Operator::Generate(generate) => generate.generator.args.$iter().collect(),
            Operator::Sort(keys) => keys.$iter().map(|key| &$($mut)? key.expr).collect(),
            _ => Vec::new(),
        }
    };
}

/// Lists the columns that an operator names directly and does not introduce.
macro_rules! named_fields {
    ($operator:expr, $iter:ident) => {
        match $operator {
            Operator::Subquery(Subquery::Scalar { value, .. }) => vec![value],
            Operator::Union(union) | Operator::Recursive(Recursive { union, .. }) => {
                union.branches.$iter().flatten().collect()
            }
            Operator::Write(Write { columns, partition, .. }) => {
                let dynamic = partition.$iter().filter_map(|value| match value {
                    PartitionValue::Dynamic(field) => Some(field),
                    PartitionValue::Static(_) => None,
                });
                columns.$iter().chain(dynamic).collect()
            }
            Operator::Delete(Delete { row_id, .. }) => vec![row_id],
            Operator::Script(script) => script.inputs.$iter().collect(),
            Operator::Export(export) => export.columns.$iter().collect(),
            _ => Vec::new(),
        }
    };
}

/// Lists the columns that an operator declares, which for a projection or a grouping includes those
/// passed through.
macro_rules! declared_fields {
    ($operator:expr, $iter:ident) => {
        match $operator {
            Operator::Scan(scan) => scan.columns.$iter().map(|(field, _)| field).collect(),
            Operator::FileScan(scan) => scan.columns.$iter().map(|(field, _)| field).collect(),
            Operator::SharedScan(scan) => scan.columns.$iter().map(|(field, _)| field).collect(),
            Operator::Project(project) => project.columns.$iter().map(|(field, _)| field).collect(),
            Operator::Aggregate(Aggregate { keys, aggregates }) => keys
                .$iter()
                .map(|(field, _)| field)
                .chain(aggregates.$iter().map(|(field, _)| field))
                .collect(),
            Operator::Window(window) => window.functions.$iter().map(|(field, ..)| field).collect(),
            Operator::Script(script) => script.fields.$iter().collect(),
            Operator::Values(Values { fields, .. })
            | Operator::Union(Union { fields, .. })
            | Operator::Recursive(Recursive { union: Union { fields, .. }, .. })
            | Operator::Expand(Expand { fields, .. })
            | Operator::Generate(Generate { fields, .. }) => fields.$iter().collect(),
            Operator::Join(Join { kind: JoinKind::Mark(result), .. })
            | Operator::Numbers(Numbers { field: result, .. })
            | Operator::Subquery(
                Subquery::Scalar { result, .. }
                | Subquery::Exists { result, .. }
                | Subquery::Any { result, .. },
            ) => vec![result],
            _ => Vec::new(),
        }
    };
}

impl Operator {
    /// Every expression that the operator computes.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let all: Vec<&Expr> = expressions!(self, iter,);
        all.into_iter()
    }

    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let all: Vec<&mut Expr> = expressions!(self, iter_mut, mut);
        all.into_iter()
    }

    /// The columns that it reads, in expressions or by name, once per mention. A scan reads its own
    /// in its filters.
    pub fn fields_read(&self) -> impl Iterator<Item = &Field> {
        let named: Vec<&Field> = named_fields!(self, iter);
        self.expressions().flat_map(Expr::fields).chain(named)
    }

    pub fn columns_read(&self) -> ColumnSet {
        self.fields_read().map(|field| field.id).collect()
    }

    /// The columns that exist because of this operator.
    pub fn fields_introduced(&self) -> Vec<&Field> {
        match self {
            Self::Project(project) => computed(&project.columns).collect(),
            Self::Aggregate(aggregate) => computed(&aggregate.keys)
                .chain(aggregate.aggregates.iter().map(|(field, _)| field))
                .collect(),
            _ => declared_fields!(self, iter),
        }
    }

    /// Replaces columns wherever the operator mentions them.
    pub fn rename(&mut self, renaming: &Renaming) {
        let rename = |field: &mut Field| {
            if let Some(replacement) = renaming.get(&field.id) {
                field.clone_from(replacement);
            }
        };
        for expr in self.expressions_mut() {
            expr.rename(renaming);
        }
        let named: Vec<&mut Field> = named_fields!(self, iter_mut);
        for field in named {
            rename(field);
        }
        let declared: Vec<&mut Field> = declared_fields!(self, iter_mut);
        for field in declared {
            rename(field);
        }
        // Shared subplans and columns draw their ids from one counter, so one renaming covers both.
        let rename_id = |id: &mut SharedId| *id = renaming.get(id).map_or(*id, |field| field.id);
        match self {
            Self::With(id) | Self::Recursive(Recursive { id, .. }) => rename_id(id),
            Self::SharedScan(scan) => {
                rename_id(&mut scan.id);
                for (_, source) in &mut scan.columns {
                    rename(source);
                }
            }
            _ => {}
        }
    }
}

/// The fields of the entries that do not just pass a column through.
fn computed(columns: &[(Field, Expr)]) -> impl Iterator<Item = &Field> {
    columns.iter().filter(|(field, expr)| expr.as_column() != Some(field)).map(|(field, _)| field)
}

impl Expr {
    /// Replaces columns by others of the same type.
    pub fn rename(&mut self, renaming: &Renaming) {
        if let Op::Column(field) = &mut self.op
            && let Some(replacement) = renaming.get(&field.id)
        {
            field.clone_from(replacement);
        }
        for arg in &mut self.args {
            arg.rename(renaming);
        }
    }

    pub fn renamed(&self, renaming: &Renaming) -> Expr {
        let mut copy = self.clone();
        copy.rename(renaming);
        copy
    }
}

impl Plan {
    /// Moves the plan out, and leaves a placeholder to be overwritten.
    pub fn take(&mut self) -> Plan {
        std::mem::replace(self, Plan::new(Operator::Sort(Vec::new()), Vec::new()))
    }

    /// Rewrites each input, in order.
    pub fn map_inputs(mut self, rewrite: &mut dyn FnMut(Plan) -> Plan) -> Plan {
        for input in &mut self.inputs {
            *input = rewrite(input.take());
        }
        self
    }

    pub fn try_map_inputs(mut self, rewrite: &mut dyn FnMut(Plan) -> Result<Plan>) -> Result<Plan> {
        for input in &mut self.inputs {
            *input = rewrite(input.take())?;
        }
        Ok(self)
    }

    /// Rewrites every node, inputs first.
    pub fn transform(self, rewrite: &mut dyn FnMut(Plan) -> Plan) -> Plan {
        let plan = self.map_inputs(&mut |input| input.transform(rewrite));
        rewrite(plan)
    }

    pub fn try_transform(self, rewrite: &mut dyn FnMut(Plan) -> Result<Plan>) -> Result<Plan> {
        let plan = self.try_map_inputs(&mut |input| input.try_transform(rewrite))?;
        rewrite(plan)
    }

    /// Visits every operator, each before those of its inputs.
    pub fn for_each_operator(&mut self, visit: &mut dyn FnMut(&mut Operator)) {
        let mut pending = vec![self];
        while let Some(plan) = pending.pop() {
            visit(&mut plan.operator);
            pending.extend(plan.inputs.iter_mut().rev());
        }
    }

    /// Replaces columns throughout the plan.
    pub fn rename(&mut self, renaming: &Renaming) {
        if !renaming.is_empty() {
            self.for_each_operator(&mut |operator| operator.rename(renaming));
        }
    }

    /// A copy that can stand in the same plan as the original, and for each column of the original
    /// the copy's. Columns and shared subplans that come from outside stay as they are.
    pub fn fresh_copy(&self) -> (Plan, Renaming) {
        let mut renaming = Renaming::new();
        for node in self.nodes() {
            renaming.extend(
                node.operator
                    .fields_introduced()
                    .into_iter()
                    .map(|field| (field.id, field.fresh_copy())),
            );
            if let Operator::With(id) | Operator::Recursive(Recursive { id, .. }) = node.operator {
                // This field is no column. It only supplies a new id.
                renaming.insert(id, Field::new("shared", crate::types::DataType::Null));
            }
        }
        let mut copy = self.clone();
        copy.rename(&renaming);
        (copy, renaming)
    }

    /// The columns that the plan reads and does not introduce, by ascending id: a subquery's
    /// correlation.
    pub fn outer_fields(&self) -> Vec<Field> {
        let read = self.nodes().flat_map(|node| node.operator.fields_read());
        let mut outer: BTreeMap<ColumnId, &Field> = read.map(|field| (field.id, field)).collect();
        for field in self.nodes().flat_map(|node| node.operator.fields_introduced()) {
            outer.remove(&field.id);
        }
        outer.into_values().cloned().collect()
    }

    /// Whether it must run exactly as often as written, because of `rand()` or `raise_error`. Ask
    /// this before copying or moving a plan.
    pub fn is_volatile(&self) -> bool {
        self.nodes().any(|node| node.operator.expressions().any(Expr::is_volatile))
    }

    /// Whether two runs may give different rows, because of a function such as `rand()`.
    pub fn is_random(&self) -> bool {
        self.nodes().any(|node| node.operator.expressions().any(Expr::is_random))
    }
}
