//! CASE, COALESCE, AND and OR: the nodes whose later arguments matter only for the rows that earlier ones left open.

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::Run;
use super::frame::Frame;
use super::program::{Node, NodeId, Step};
use crate::base::error::Result;
use crate::expr::kernels::merge::{Piece, merge};
use crate::types::{Column, Data, set_positions};

impl Run<'_> {
    /// A node's value for the `wanted` rows. Computing it for all rows is quicker unless it is costly.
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
    pub(super) fn connective(
        &mut self,
        terms: &[NodeId],
        decider: bool,
        frame: &Frame,
    ) -> Result<Column> {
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

    /// The `wanted` rows for which a condition is true. NULL is as good as FALSE here, so it ends an AND as well.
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

    pub(super) fn case(&mut self, node: &Node, frame: &Frame) -> Result<Column> {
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

    pub(super) fn coalesce(&mut self, node: &Node, frame: &Frame) -> Result<Column> {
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
