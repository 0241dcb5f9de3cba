//! Expressions as a graph of numbered nodes, in which equal subexpressions are one node.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::base::error::{Result, error};
use crate::expr::kernels::membership::ValueSet;
use crate::expr::{Conversion, Expr, Field, Function, Op};
use crate::sql::{Arithmetic, Comparison};
use crate::types::{Column, DataType};

pub type NodeId = usize;

pub struct Program {
    /// Each after its arguments.
    pub nodes: Vec<Node>,
    /// The node of each expression that was compiled.
    pub results: Vec<NodeId>,
}

pub struct Node {
    pub step: Step,
    pub args: Vec<NodeId>,
    pub data_type: DataType,
    /// Whether it has several users, so that its value is worth keeping.
    pub is_shared: bool,
    // The rest describe the node together with everything below it.
    pub reads: Reads,
    pub is_volatile: bool,
    /// Whether it can fail or count a lost value, either of which only a row that reaches it may
    /// cause.
    pub can_fail: bool,
    /// Whether computing it for a row costs more than picking that row out of a batch.
    pub is_costly: bool,
}

pub enum Step {
    /// The column at this position of the batch.
    Input(usize),
    /// A constant column of one row.
    Constant(Column),
    Cast {
        conversion: Conversion,
        /// The name of the column that is converted, if the argument is one.
        source: Option<Arc<str>>,
    },
    Compare(Comparison),
    Arithmetic(Arithmetic),
    And,
    Or,
    Not,
    IsNull,
    In(ValueSet),
    Case,
    Coalesce,
    Call(Function),
}

/// The input columns that a node depends on.
#[derive(Clone, Copy, PartialEq)]
pub enum Reads {
    Nothing,
    One(NodeId),
    Several,
}

impl Reads {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}

impl Program {
    pub fn compile(exprs: &[Expr], input: &[Field]) -> Result<Self> {
        let mut compiler = Compiler { input, nodes: Vec::new(), known: HashMap::new() };
        let results: Vec<_> = exprs.iter().map(|expr| compiler.add(expr)).collect::<Result<_>>()?;
        let mut nodes = compiler.nodes;
        let mut users = vec![0; nodes.len()];
        nodes.iter().flat_map(|node| &node.args).chain(&results).for_each(|&used| users[used] += 1);
        nodes.iter_mut().zip(users).for_each(|(node, users)| node.is_shared = users > 1);
        Ok(Self { nodes, results })
    }
}

struct Compiler<'a> {
    input: &'a [Field],
    nodes: Vec<Node>,
    known: HashMap<(&'a Op, &'a DataType, Vec<NodeId>), NodeId>,
}

impl<'a> Compiler<'a> {
    fn add(&mut self, expr: &'a Expr) -> Result<NodeId> {
        let args: Vec<_> = expr.args.iter().map(|arg| self.add(arg)).collect::<Result<_>>()?;
        let key = (&expr.op, &expr.data_type, args);
        if let Some(&known) = self.known.get(&key) {
            return Ok(known);
        }
        let (id, node) = (self.nodes.len(), self.node(expr, key.2.clone())?);
        if !node.is_volatile {
            self.known.insert(key, id);
        }
        self.nodes.push(node);
        Ok(id)
    }

    fn node(&self, expr: &Expr, args: Vec<NodeId>) -> Result<Node> {
        let step = self.step(expr)?;
        let below = || args.iter().map(|&arg| &self.nodes[arg]);
        let is_costly = match &step {
            Step::Call(_) | Step::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder) => true,
            Step::Cast { .. } => expr.data_type.is_text() != expr.args[0].data_type.is_text(),
            _ => false,
        };
        let own_input =
            if let Step::Input(_) = step { Reads::One(self.nodes.len()) } else { Reads::Nothing };
        Ok(Node {
            reads: below().fold(own_input, |reads, arg| reads.and(arg.reads)),
            is_volatile: matches!(&step, Step::Call(f) if f.is_volatile())
                || below().any(|arg| arg.is_volatile),
            can_fail: expr.can_itself_fail()
                || expr.counts_losses()
                || below().any(|arg| arg.can_fail),
            is_costly: is_costly || below().any(|arg| arg.is_costly),
            is_shared: false,
            data_type: expr.data_type.clone(),
            step,
            args,
        })
    }

    fn step(&self, expr: &Expr) -> Result<Step> {
        Ok(match &expr.op {
            Op::Column(field) => {
                let position = self.input.iter().position(|input| input == field);
                Step::Input(
                    position.ok_or_else(|| {
                        error!(Internal, "column {} is not in the input", field.name)
                    })?,
                )
            }
            Op::Literal(value) => Step::Constant(Column::constant(&value.0, &expr.data_type, 1)),
            Op::Cast(conversion) => {
                let source = expr.args[0].as_column().map(|field| field.name.clone());
                Step::Cast { conversion: conversion.clone(), source }
            }
            Op::Compare(comparison) => Step::Compare(*comparison),
            Op::Arithmetic(op) => Step::Arithmetic(*op),
            Op::And => Step::And,
            Op::Or => Step::Or,
            Op::Not => Step::Not,
            Op::IsNull => Step::IsNull,
            Op::In(list) => Step::In(ValueSet::new(list)),
            Op::Case => Step::Case,
            Op::Coalesce => Step::Coalesce,
            Op::Call(function) => Step::Call(function.clone()),
        })
    }
}
