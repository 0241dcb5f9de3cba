//! Runs a prepared statement for many rows of parameters.
//!
//! An `INSERT INTO ... VALUES` of one row takes them in large groups, each as one statement. Any
//! other statement is run once for each row.

use super::Params;
use super::state::ConnectionState;
use crate::base::error::Result;
use crate::binder::ParameterUses;
use crate::session::Prepared;
use crate::types::{DataType, Scalar};

/// A group is closed once its values take this much memory.
const GROUP_BYTES: usize = 64 << 20;

type Values = Vec<(Scalar, DataType)>;

pub(super) fn execute_many(
    state: &ConnectionState,
    prepared: &Prepared,
    rows: &mut dyn Iterator<Item = Params>,
) -> Result<u64> {
    let Some(first) = rows.next() else { return Ok(0) };
    let uses = state.with_session(|session| first.uses_in(prepared, session))?;
    let mut groups = Groups {
        rows: &mut [first].into_iter().chain(rows).map(|row| row.bind_as(prepared, &uses)),
        uses: &uses,
        carried: None,
        most_bytes: GROUP_BYTES.min(state.inspect_session().memory_limit() / 8),
    };
    // One token serves all the statements, so that a cancel between two of them stops the rest.
    let cancel = state.cancel.token();
    let run = |values: Values| {
        state
            .run(cancel.clone(), |session, control| session.execute(prepared, &values, control))?
            .finish()
    };

    // One statement is atomic by itself, and may be one that no transaction can hold.
    let first = groups.next()?.unwrap_or_default();
    if groups.carried.is_none() {
        return run(first);
    }
    state.atomically(|| {
        let mut changed = run(first)?;
        while let Some(group) = groups.next()? {
            changed += run(group)?;
        }
        Ok(changed)
    })
}

/// Joins neighbouring rows of parameters that one statement can take.
struct Groups<'a> {
    rows: &'a mut dyn Iterator<Item = Result<Values>>,
    uses: &'a ParameterUses,
    /// The row that did not fit the last group. `None` after the last row.
    carried: Option<Values>,
    most_bytes: usize,
}

impl Groups<'_> {
    /// The values of a group's rows, one row after another.
    fn next(&mut self) -> Result<Option<Values>> {
        let first = self.carried.take().map(Ok).or_else(|| self.rows.next());
        let Some(mut group) = first.transpose()? else { return Ok(None) };
        let mut bytes = 0;
        while let Some(row) = self.rows.next().transpose()? {
            let agrees = |&index: &usize| {
                row[index].0.is_identical(&group[index].0) && row[index].1 == group[index].1
            };
            let can_join =
                self.uses.shared_by_rows.as_ref().is_some_and(|all| all.iter().all(agrees));
            if !can_join || row.is_empty() || bytes >= self.most_bytes {
                self.carried = Some(row);
                break;
            }
            bytes += row.iter().map(|value| size_of_val(value) + value.0.bytes()).sum::<usize>();
            group.extend(row);
        }
        Ok(Some(group))
    }
}
