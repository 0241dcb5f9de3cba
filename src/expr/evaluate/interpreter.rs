//! Computes the nodes of a program for one batch, by recursion from the results down to the inputs.
//!
//! Most nodes compute all their arguments and then apply a kernel. CASE, COALESCE, AND and OR
//! short-circuit instead: they keep a bitmap of the rows that are still *undecided*, and a later
//! argument matters only for those.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::dictionary::{CacheState, DictionaryCache, EntryResults, MAX_ENTRIES};
use super::program::{NodeId, OperationKind, Program, ProgramNode, Reads};
use super::selection::RowSelection;
use crate::base::dialect::OnLoss;
use crate::base::error::Result;
use crate::expr::LossTally;
use crate::expr::kernels::lanes::null_rows;
use crate::expr::kernels::merge::{Branch, merge};
use crate::expr::kernels::{arithmetic, compare, conversion};
use crate::types::{Batch, Column, ColumnData, set_positions};

/// The state of an evaluator while it works on one batch.
pub struct Interpreter<'a> {
    pub program: &'a Program,
    /// One for each node.
    dictionaries: &'a mut [DictionaryCache],
    /// The size of the results that count against the allowance.
    pub allocated_bytes: usize,
    pub tally: LossTally,
}

#[derive(Clone, Copy, PartialEq)]
enum Connective {
    And,
    Or,
}

impl<'a> Interpreter<'a> {
    pub fn new(program: &'a Program, dictionaries: &'a mut [DictionaryCache]) -> Self {
        Self { program, dictionaries, allocated_bytes: 0, tally: LossTally::default() }
    }

    /// A node's value for the selected rows, by the cheapest way that there is.
    pub fn value(&mut self, id: NodeId, selection: &RowSelection) -> Result<Column> {
        let node = &self.program.nodes[id];
        match &node.kind {
            OperationKind::Input(position) => return Ok(selection.input(id, *position)),
            OperationKind::Constant(value) => return Ok(resized(value, selection.rows)),
            _ if selection.rows == 0 => return Ok(Column::from_scalars(&node.data_type, [])),
            _ => {}
        }
        if node.is_shared
            && let Some(column) = selection.cached(id)
        {
            return Ok(column);
        }
        let column = match self.through_dictionary(id, selection) {
            Some(column) => column,
            None => self.compute(node, selection)?,
        };
        if node.is_shared {
            selection.remember(id, &column);
        }
        Ok(column)
    }

    /// Computes a node from its arguments.
    fn compute(&mut self, node: &ProgramNode, selection: &RowSelection) -> Result<Column> {
        match node.kind {
            OperationKind::And => return self.connective(Connective::And, &node.args, selection),
            OperationKind::Or => return self.connective(Connective::Or, &node.args, selection),
            OperationKind::Case => return self.case(node, selection),
            OperationKind::Coalesce => return self.coalesce(node, selection),
            _ => {}
        }
        let args =
            node.args.iter().map(|&arg| self.value(arg, selection)).collect::<Result<_>>()?;
        let args = Batch::new(args, selection.rows);
        // If every row has the same arguments, one row stands for all, and so does its loss.
        if args.rows > 1 && !node.is_volatile && args.columns.iter().all(is_uniform) {
            let (value, lost) = self.with_own_tally(|this| this.apply(node, &args.slice(0, 1)));
            self.tally.add(lost, args.rows);
            return Ok(value?.repeat(0, args.rows));
        }
        self.apply(node, &args)
    }

    /// Does some work, and gives its losses to the caller rather than counting them.
    fn with_own_tally<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, LossTally) {
        let before = std::mem::take(&mut self.tally);
        let result = work(self);
        (result, std::mem::replace(&mut self.tally, before))
    }

    /// Runs a node's kernel on the values of its arguments.
    fn apply(&mut self, node: &ProgramNode, batch: &Batch) -> Result<Column> {
        let args = &batch.columns;
        let arg_type = |index: usize| &self.program.nodes[node.args[index]].data_type;
        Ok(match &node.kind {
            OperationKind::Cast { conversion, source } => {
                let types = [arg_type(0), &node.data_type];
                conversion::convert(
                    &args[0],
                    types,
                    conversion,
                    source.as_deref(),
                    &mut self.tally,
                )?
            }
            OperationKind::Compare(comparison) => compare::compare(*comparison, &args[0], &args[1]),
            OperationKind::Arithmetic(op) => {
                let types = [arg_type(0), arg_type(1)];
                arithmetic::apply(*op, args, types, &node.data_type, OnLoss::Fail, &mut self.tally)?
            }
            OperationKind::Not => Column::from(!&args[0].bools()).with_more_nulls(args[0].nulls()),
            OperationKind::IsNull => null_rows(&args[0]).into(),
            OperationKind::In(set) => set.test(&args[0]),
            OperationKind::Call(function) => {
                let result = function.invoke(batch, &mut self.tally)?;
                if let Some(allowance) = function.traits.allowance {
                    self.allocated_bytes += result.held_bytes();
                    allowance.check_batch(self.allocated_bytes)?;
                }
                result
            }
            _ => unreachable!("the other steps compute their own arguments"),
        })
    }
}

/// CASE, COALESCE, AND and OR: the nodes whose later arguments matter only for the rows that
/// earlier ones left undecided.
impl Interpreter<'_> {
    /// A node's value for the `wanted` rows.
    fn branch(
        &mut self,
        id: NodeId,
        wanted: &BooleanBuffer,
        selection: &RowSelection,
    ) -> Result<Branch> {
        let node = &self.program.nodes[id];
        let wanted_count = wanted.count_set_bits();
        // Picking rows out has a cost, so a node is computed for all of them unless it can fail, or
        // is costly and at least a quarter of its work would be wasted.
        let saves_work = node.is_costly && wanted_count * 4 < selection.rows * 3;
        let picks_rows = wanted_count < selection.rows && (node.can_fail || saves_work);
        if !picks_rows {
            return Ok(Branch {
                rows: wanted.clone(),
                values: self.value(id, selection)?,
                positions: None,
            });
        }
        let picked = RowSelection::within(selection, set_positions(wanted));
        let values = self.value(id, &picked)?;
        Ok(Branch { rows: wanted.clone(), values, positions: Some(picked.positions().to_vec()) })
    }

    /// AND, which any FALSE decides, or OR, which any TRUE does, in three-valued logic.
    fn connective(
        &mut self,
        connective: Connective,
        terms: &[NodeId],
        selection: &RowSelection,
    ) -> Result<Column> {
        let is_or = connective == Connective::Or;
        let mut undecided = BooleanBuffer::new_set(selection.rows);
        let mut saw_null = BooleanBuffer::new_unset(selection.rows);
        for &term in terms {
            let branch = self.branch(term, &undecided, selection)?;
            let mut decides_nothing =
                if is_or { !&branch.values.bools() } else { branch.values.bools() };
            // A NULL decides nothing either: `NULL AND FALSE` is FALSE.
            if let Some(nulls) = branch.values.nulls() {
                let is_null = !nulls.inner();
                saw_null = &saw_null | &branch.rows_where(&is_null);
                decides_nothing = &decides_nothing | &is_null;
            }
            undecided = branch.rows_where(&decides_nothing);
            if undecided.count_set_bits() == 0 {
                break;
            }
        }
        // A row that no term decided is TRUE for AND and FALSE for OR, unless some term was NULL.
        let nulls = NullBuffer::new(!&(&undecided & &saw_null));
        let values = if is_or { !&undecided } else { undecided };
        Ok(Column::new(ColumnData::Bool(values), Some(nulls)))
    }

    /// The `wanted` rows for which a condition is true. NULL is as good as FALSE here, so it ends
    /// an AND as well.
    fn rows_satisfying(
        &mut self,
        condition: NodeId,
        wanted: &BooleanBuffer,
        selection: &RowSelection,
    ) -> Result<BooleanBuffer> {
        let node = &self.program.nodes[condition];
        match node.kind {
            // `connective` goes on after a NULL, so a later term could fail on a row that is
            // already out. Conditions that can fail are therefore taken apart here.
            OperationKind::And if node.can_fail => {
                let mut passed = wanted.clone();
                for &term in &node.args {
                    passed = self.rows_satisfying(term, &passed, selection)?;
                }
                Ok(passed)
            }
            OperationKind::Or if node.can_fail => {
                let mut undecided = wanted.clone();
                for &term in &node.args {
                    // XOR takes a subset of the rows away.
                    undecided = &undecided ^ &self.rows_satisfying(term, &undecided, selection)?;
                }
                Ok(wanted ^ &undecided)
            }
            _ if wanted.count_set_bits() == 0 => Ok(wanted.clone()),
            _ => {
                let branch = self.branch(condition, wanted, selection)?;
                Ok(branch.rows_where(&branch.values.trues()))
            }
        }
    }

    fn case(&mut self, node: &ProgramNode, selection: &RowSelection) -> Result<Column> {
        let mut undecided = BooleanBuffer::new_set(selection.rows);
        let mut branches = Vec::new();
        // Each arm is a condition and a value. The last is the ELSE, a value alone.
        for arm in node.args.chunks(2) {
            let taken = match *arm {
                [condition, _] => self.rows_satisfying(condition, &undecided, selection)?,
                _ => undecided.clone(),
            };
            if taken.count_set_bits() > 0 {
                let value = arm[arm.len() - 1];
                branches.push(self.branch(value, &taken, selection)?);
                undecided = &undecided ^ &taken;
                if undecided.count_set_bits() == 0 {
                    break;
                }
            }
        }
        Ok(merge(branches, &node.data_type))
    }

    fn coalesce(&mut self, node: &ProgramNode, selection: &RowSelection) -> Result<Column> {
        let mut undecided = BooleanBuffer::new_set(selection.rows);
        let mut branches = Vec::new();
        for &arg in &node.args {
            let branch = self.branch(arg, &undecided, selection)?;
            let still_null = branch.values.nulls().map(|nulls| branch.rows_where(&!nulls.inner()));
            // The branch keeps its NULL rows. Later branches overwrite them in the merge.
            branches.push(branch);
            match still_null {
                Some(rows) if rows.count_set_bits() > 0 => undecided = rows,
                _ => break,
            }
        }
        Ok(merge(branches, &node.data_type))
    }
}

/// Computing a node once for each entry of a dictionary.
impl Interpreter<'_> {
    /// The node's value, if its dictionary makes that cheap.
    fn through_dictionary(&mut self, id: NodeId, selection: &RowSelection) -> Option<Column> {
        let node = &self.program.nodes[id];
        let Reads::One(input) = node.reads else { return None };
        let OperationKind::Input(position) = self.program.nodes[input].kind else { return None };
        let ColumnData::Dictionary { values, .. } = selection.whole_input(position).data() else {
            return None;
        };
        // `column IS NULL` reads only the bitmap, so the entries would not make it cheaper.
        let tests_nulls_only = matches!(node.kind, OperationKind::IsNull) && node.args[0] == input;
        if node.is_volatile || tests_nulls_only || values.len() > MAX_ENTRIES {
            return None;
        }
        let cache = &mut self.dictionaries[id];
        cache.observe(values, selection.rows);
        if cache.is_worth_filling(values.len()) {
            let attempt = self.with_own_tally(|this| this.compute_entries(id, input, values));
            self.dictionaries[id].state = match attempt {
                (Ok(results), lost) if lost.is_empty() => CacheState::Ready(Arc::new(results)),
                _ => CacheState::Failed,
            };
        }
        let CacheState::Ready(results) = &self.dictionaries[id].state else { return None };
        let column = selection.input(input, position);
        let ColumnData::Dictionary { codes, .. } = column.data() else { return None };
        Some(results.look_up(codes, column.nulls()))
    }

    /// Computes node `id` for each of the `entries` of its one `input`, and for a NULL.
    fn compute_entries(
        &mut self,
        id: NodeId,
        input: NodeId,
        entries: &Column,
    ) -> Result<EntryResults> {
        let null = Column::all_null(&self.program.nodes[input].data_type, 1);
        let for_null = self.value(id, &RowSelection::of_column(&null))?;
        let mut values = self.value(id, &RowSelection::of_column(entries))?.flatten();
        let code_for_null = (!for_null.is_null(0)).then_some(entries.len() as u32);
        if code_for_null.is_some() {
            values =
                Column::concat(&self.program.nodes[id].data_type, [&values, &for_null].into_iter());
        }
        let valid = values.nulls().map(|nulls| nulls.inner().clone());
        Ok(EntryResults { values: Arc::new(values.with_nulls(None)), valid, code_for_null })
    }
}

/// Whether a column has the same value in every row, or NULL in every row, by its form alone.
fn is_uniform(column: &Column) -> bool {
    let null_count = column.null_count();
    matches!(column.data(), ColumnData::Constant { .. })
        && (null_count == 0 || null_count == column.len())
}

/// A constant column at another length, sharing its value.
fn resized(constant: &Column, rows: usize) -> Column {
    match constant.data() {
        ColumnData::Constant { value, .. } if constant.nulls().is_none() => {
            Column::new(ColumnData::Constant { value: value.clone(), rows }, None)
        }
        _ => constant.repeat(0, rows),
    }
}
