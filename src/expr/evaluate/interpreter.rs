//! Computes the nodes of a program for one batch.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::dictionary::{DictionaryCache, MAX_ENTRIES, Results, State};
use super::frame::Frame;
use super::program::{Node, NodeId, Program, Reads, Step};
use crate::base::dialect::OnLoss;
use crate::base::error::Result;
use crate::expr::Tally;
use crate::expr::kernels::merge::{Piece, merge};
use crate::expr::kernels::{arithmetic, compare, conversion};
use crate::types::{Batch, Column, Data, set_positions};

/// An evaluator at work.
pub struct Run<'a> {
    pub program: &'a Program,
    pub dictionaries: &'a mut [DictionaryCache],
    /// What has counted against the allowance.
    pub made_bytes: usize,
    pub tally: Tally,
}

impl Run<'_> {
    pub fn value(&mut self, id: NodeId, frame: &Frame) -> Result<Column> {
        let node = &self.program.nodes[id];
        match &node.step {
            Step::Input(position) => return Ok(frame.input(id, *position)),
            Step::Constant(value) => return Ok(resized(value, frame.rows)),
            _ if frame.rows == 0 => return Ok(Column::from_scalars(&node.data_type, [])),
            _ => {}
        }
        if let Some(known) = node.is_shared.then(|| frame.recall(id)).flatten() {
            return Ok(known);
        }
        let column = match self.through_dictionary(id, frame) {
            Some(column) => column,
            None => self.compute(node, frame)?,
        };
        if node.is_shared {
            frame.remember(id, &column);
        }
        Ok(column)
    }

    fn compute(&mut self, node: &Node, frame: &Frame) -> Result<Column> {
        match node.step {
            Step::And => return self.connective(&node.args, false, frame),
            Step::Or => return self.connective(&node.args, true, frame),
            Step::Case => return self.case(node, frame),
            Step::Coalesce => return self.coalesce(node, frame),
            _ => {}
        }
        let args = node.args.iter().map(|&arg| self.value(arg, frame)).collect::<Result<_>>()?;
        let args = Batch::new(args, frame.rows);
        let is_uniform = |arg: &Column| {
            matches!(arg.data(), Data::Constant { .. })
                && arg.null_count().is_multiple_of(args.rows)
        };
        if args.rows > 1 && !node.is_volatile && args.columns.iter().all(is_uniform) {
            let (value, lost) = self.apart(|run| run.apply(node, &args.slice(0, 1)));
            self.tally.add(lost, args.rows);
            return Ok(value?.repeat(0, args.rows));
        }
        self.apply(node, &args)
    }

    /// Does some work, and gives its losses to the caller rather than counting them.
    fn apart<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Tally) {
        let before = std::mem::take(&mut self.tally);
        let result = work(self);
        (result, std::mem::replace(&mut self.tally, before))
    }

    fn apply(&mut self, node: &Node, batch: &Batch) -> Result<Column> {
        let args = &batch.columns;
        let arg_type = |index: usize| &self.program.nodes[node.args[index]].data_type;
        Ok(match &node.step {
            Step::Cast { conversion, source } => {
                let types = [arg_type(0), &node.data_type];
                conversion::convert(
                    &args[0],
                    types,
                    conversion,
                    source.as_deref(),
                    &mut self.tally,
                )?
            }
            Step::Compare(comparison) => compare::compare(*comparison, &args[0], &args[1]),
            Step::Arithmetic(op) => {
                let types = [arg_type(0), arg_type(1)];
                arithmetic::apply(*op, args, types, &node.data_type, OnLoss::Fail, &mut self.tally)?
            }
            Step::Not => Column::from(!&args[0].bools()).with_more_nulls(args[0].nulls()),
            Step::IsNull => args[0]
                .nulls()
                .map_or_else(|| BooleanBuffer::new_unset(batch.rows), |n| !n.inner())
                .into(),
            Step::In(set) => set.test(&args[0]),
            Step::Call(function) => {
                let result = function.invoke(batch, &mut self.tally)?;
                if let Some(allowance) = function.traits.allowance {
                    self.made_bytes += result.held_bytes();
                    allowance.check_batch(self.made_bytes)?;
                }
                result
            }
            _ => unreachable!("the other steps compute their own arguments"),
        })
    }
}

/// CASE, COALESCE, AND and OR: the nodes whose later arguments matter only for the rows that
/// earlier ones left open.
impl Run<'_> {
    /// A node's value for the `wanted` rows. Computing it for all rows is quicker unless it is
    /// costly.
    fn piece(&mut self, id: NodeId, wanted: &BooleanBuffer, frame: &Frame) -> Result<Piece> {
        let (node, count) = (&self.program.nodes[id], wanted.count_set_bits());
        let picks_rows =
            count < frame.rows && (node.can_fail || node.is_costly && count * 4 < frame.rows * 3);
        if !picks_rows {
            return Ok(Piece {
                rows: wanted.clone(),
                values: self.value(id, frame)?,
                positions: None,
            });
        }
        let within = Frame::within(frame, set_positions(wanted));
        let values = self.value(id, &within)?;
        Ok(Piece { rows: wanted.clone(), values, positions: Some(within.positions().to_vec()) })
    }

    /// AND, which any FALSE decides, or OR, which any TRUE does.
    fn connective(&mut self, terms: &[NodeId], decider: bool, frame: &Frame) -> Result<Column> {
        let mut open = BooleanBuffer::new_set(frame.rows);
        let mut unknown = BooleanBuffer::new_unset(frame.rows);
        for &term in terms {
            let piece = self.piece(term, &open, frame)?;
            let mut leaves_open =
                if decider { !&piece.values.bools() } else { piece.values.bools() };
            if let Some(nulls) = piece.values.nulls() {
                let nulls = !nulls.inner();
                unknown = &unknown | &piece.rows_where(&nulls);
                leaves_open = &leaves_open | &nulls;
            }
            open = piece.rows_where(&leaves_open);
            if open.count_set_bits() == 0 {
                break;
            }
        }
        let nulls = NullBuffer::new(!&(&open & &unknown));
        Ok(Column::new(Data::Bool(if decider { !&open } else { open }), Some(nulls)))
    }

    /// The `wanted` rows for which a condition is true. NULL is as good as FALSE here, so it ends
    /// an AND as well.
    fn rows_meeting(
        &mut self,
        condition: NodeId,
        wanted: &BooleanBuffer,
        frame: &Frame,
    ) -> Result<BooleanBuffer> {
        let node = &self.program.nodes[condition];
        match node.step {
            Step::And if node.can_fail => node
                .args
                .iter()
                .try_fold(wanted.clone(), |open, &term| self.rows_meeting(term, &open, frame)),
            Step::Or if node.can_fail => {
                let mut open = wanted.clone();
                for &term in &node.args {
                    open = &open ^ &self.rows_meeting(term, &open, frame)?;
                }
                Ok(wanted ^ &open)
            }
            _ if wanted.count_set_bits() == 0 => Ok(wanted.clone()),
            _ => {
                let piece = self.piece(condition, wanted, frame)?;
                Ok(piece.rows_where(&piece.values.trues()))
            }
        }
    }

    fn case(&mut self, node: &Node, frame: &Frame) -> Result<Column> {
        let mut open = BooleanBuffer::new_set(frame.rows);
        let mut pieces = Vec::new();
        for branch in node.args.chunks(2) {
            let taken = match *branch {
                [condition, _] => self.rows_meeting(condition, &open, frame)?,
                _ => open.clone(),
            };
            if taken.count_set_bits() > 0 {
                pieces.push(self.piece(branch[branch.len() - 1], &taken, frame)?);
                open = &open ^ &taken;
                if open.count_set_bits() == 0 {
                    break;
                }
            }
        }
        Ok(merge(pieces, &node.data_type))
    }

    fn coalesce(&mut self, node: &Node, frame: &Frame) -> Result<Column> {
        let mut open = BooleanBuffer::new_set(frame.rows);
        let mut pieces = Vec::new();
        for &arg in &node.args {
            let piece = self.piece(arg, &open, frame)?;
            let still_null = piece.values.nulls().map(|nulls| piece.rows_where(&!nulls.inner()));
            pieces.push(piece);
            match still_null {
                Some(rows) if rows.count_set_bits() > 0 => open = rows,
                _ => break,
            }
        }
        Ok(merge(pieces, &node.data_type))
    }
}

/// Computing a node once for each entry of a dictionary.
impl Run<'_> {
    /// The node's value, if its dictionary makes that cheap.
    fn through_dictionary(&mut self, id: NodeId, frame: &Frame) -> Option<Column> {
        let node = &self.program.nodes[id];
        let Reads::One(input) = node.reads else { return None };
        let Step::Input(position) = self.program.nodes[input].step else { return None };
        let Data::Dictionary { values, .. } = frame.whole_input(position).data() else {
            return None;
        };
        let tests_nulls_only = matches!(node.step, Step::IsNull) && node.args[0] == input;
        if node.is_volatile || tests_nulls_only || values.len() > MAX_ENTRIES {
            return None;
        }
        let cache = &mut self.dictionaries[id];
        if !cache.dictionary.as_ref().is_some_and(|cached| Arc::ptr_eq(cached, values)) {
            *cache =
                DictionaryCache { dictionary: Some(values.clone()), ..DictionaryCache::default() };
        }
        cache.rows_seen += frame.rows;
        if matches!(cache.state, State::Untried) && values.len() <= cache.rows_seen {
            self.dictionaries[id].state =
                match self.apart(|run| run.for_each_entry(id, input, values)) {
                    (Ok(results), lost) if lost.is_empty() => State::Ready(Arc::new(results)),
                    _ => State::Failed,
                };
        }
        let State::Ready(results) = &self.dictionaries[id].state else { return None };
        let column = frame.input(input, position);
        let Data::Dictionary { codes, .. } = column.data() else { return None };
        Some(results.look_up(codes, column.nulls()))
    }

    fn for_each_entry(&mut self, id: NodeId, input: NodeId, entries: &Column) -> Result<Results> {
        let null = Column::all_null(&self.program.nodes[input].data_type, 1);
        let for_null = self.value(id, &Frame::of_column(&null))?;
        let mut values = self.value(id, &Frame::of_column(entries))?.flatten();
        let code_for_null = (!for_null.is_null(0)).then_some(entries.len() as u32);
        if code_for_null.is_some() {
            values =
                Column::concat(&self.program.nodes[id].data_type, [&values, &for_null].into_iter());
        }
        let valid = values.nulls().map(|nulls| nulls.inner().clone());
        Ok(Results { values: Arc::new(values.with_nulls(None)), valid, code_for_null })
    }
}

/// A constant column at another length, sharing its value.
fn resized(constant: &Column, rows: usize) -> Column {
    match constant.data() {
        Data::Constant { value, .. } if constant.nulls().is_none() => {
            Column::new(Data::Constant { value: value.clone(), rows }, None)
        }
        _ => constant.repeat(0, rows),
    }
}
