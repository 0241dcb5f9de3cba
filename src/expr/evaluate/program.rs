//! Expressions as a graph of numbered nodes, in which equal subexpressions are one node.
//!
//! ```text
//! a * b + 1, a * b > 9
//!
//! 0: input a     2: 0 * 1 (shared)     4: 2 + 3          6: 2 > 5
//! 1: input b     3: constant 1         5: constant 9     results: 4, 6
//! ```
//!
//! Invariant: a node comes after all its arguments.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::base::error::{Result, error};
use crate::expr::kernels::membership::ValueSet;
use crate::expr::{BoundFunction, Conversion, Expr, Field, Op};
use crate::sql::{Arithmetic, Comparison};
use crate::types::{Column, DataType};

pub type NodeId = usize;

pub struct Program {
    pub nodes: Vec<ProgramNode>,
    /// The node of each expression that was compiled.
    pub results: Vec<NodeId>,
}

pub struct ProgramNode {
    pub kind: OperationKind,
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

/// What a node computes: an [`Op`], with its columns resolved and its constants prepared.
pub enum OperationKind {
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
    Call(BoundFunction),
}

/// The input columns that a node depends on.
#[derive(Clone, Copy, PartialEq)]
pub enum Reads {
    Nothing,
    /// The node of that input.
    One(NodeId),
    Several,
}

impl Reads {
    fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}

impl Program {
    pub fn compile(exprs: &[Expr], input: &[Field]) -> Result<Self> {
        let mut compiler = Compiler { input, nodes: Vec::new(), interned: HashMap::new() };
        let results: Vec<_> = exprs.iter().map(|expr| compiler.add(expr)).collect::<Result<_>>()?;
        let mut nodes = compiler.nodes;
        let mut use_counts = vec![0; nodes.len()];
        for &used in nodes.iter().flat_map(|node| &node.args).chain(&results) {
            use_counts[used] += 1;
        }
        for (node, use_count) in nodes.iter_mut().zip(use_counts) {
            node.is_shared = use_count > 1;
        }
        Ok(Self { nodes, results })
    }
}

struct Compiler<'a> {
    input: &'a [Field],
    nodes: Vec<ProgramNode>,
    /// The node that already computes an operator, of a result type, on some arguments.
    interned: HashMap<(&'a Op, &'a DataType, Vec<NodeId>), NodeId>,
}

impl<'a> Compiler<'a> {
    /// The node for `expr`, which is added unless an equal one is there.
    fn add(&mut self, expr: &'a Expr) -> Result<NodeId> {
        let args: Vec<_> = expr.args.iter().map(|arg| self.add(arg)).collect::<Result<_>>()?;
        let key = (&expr.op, &expr.data_type, args);
        if let Some(&existing) = self.interned.get(&key) {
            return Ok(existing);
        }
        let id = self.nodes.len();
        let (_, _, args) = &key;
        debug_assert!(args.iter().all(|&arg| arg < id));
        let node = self.node(expr, args.clone())?;
        // Two calls of `rand()` are two values, so a volatile node is never reused.
        if !node.is_volatile {
            self.interned.insert(key, id);
        }
        self.nodes.push(node);
        Ok(id)
    }

    fn node(&self, expr: &Expr, args: Vec<NodeId>) -> Result<ProgramNode> {
        let kind = self.kind(expr)?;
        let below = || args.iter().map(|&arg| &self.nodes[arg]);
        let is_costly = match &kind {
            OperationKind::Call(_)
            | OperationKind::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder) => true,
            // It parses or prints.
            OperationKind::Cast { .. } => {
                expr.data_type.is_text() != expr.args[0].data_type.is_text()
            }
            _ => false,
        };
        let own_input = if let OperationKind::Input(_) = kind {
            Reads::One(self.nodes.len())
        } else {
            Reads::Nothing
        };
        Ok(ProgramNode {
            reads: below().fold(own_input, |reads, arg| reads.union(arg.reads)),
            is_volatile: matches!(&kind, OperationKind::Call(f) if f.is_volatile())
                || below().any(|arg| arg.is_volatile),
            can_fail: expr.can_itself_fail()
                || expr.counts_losses()
                || below().any(|arg| arg.can_fail),
            is_costly: is_costly || below().any(|arg| arg.is_costly),
            is_shared: false,
            data_type: expr.data_type.clone(),
            kind,
            args,
        })
    }

    fn kind(&self, expr: &Expr) -> Result<OperationKind> {
        Ok(match &expr.op {
            Op::Column(field) => {
                let position = self.input.iter().position(|input| input == field);
                OperationKind::Input(
                    position.ok_or_else(|| {
                        error!(Internal, "column {} is not in the input", field.name)
                    })?,
                )
            }
            Op::Literal(value) => {
                OperationKind::Constant(Column::constant(&value.0, &expr.data_type, 1))
            }
            Op::Cast(conversion) => {
                let source = expr.args[0].as_column().map(|field| field.name.clone());
                OperationKind::Cast { conversion: conversion.clone(), source }
            }
            Op::Compare(comparison) => OperationKind::Compare(*comparison),
            Op::Arithmetic(op) => OperationKind::Arithmetic(*op),
            Op::And => OperationKind::And,
            Op::Or => OperationKind::Or,
            Op::Not => OperationKind::Not,
            Op::IsNull => OperationKind::IsNull,
            Op::In(list) => OperationKind::In(ValueSet::new(list)),
            Op::Case => OperationKind::Case,
            Op::Coalesce => OperationKind::Coalesce,
            Op::Call(function) => OperationKind::Call(function.clone()),
        })
    }
}
