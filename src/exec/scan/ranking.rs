//! For a scan right below a top-N: picks the best rows of a segment by their sort keys alone, so that
//! the other columns are decoded for only those.

use super::row_tests::ColumnPlaces;
use super::tested::TestedColumns;
use crate::base::error::Result;
use crate::exec::sort::first_rows;
use crate::exec::top_rows::Ranking;
use crate::expr::{Evaluator, Field};
use crate::storage::columnar::SelectedRows;
use crate::types::{BATCH_ROWS, DataType, SortOrder};

pub struct Ranker {
    /// The columns that the keys read.
    columns: Vec<usize>,
    keys: Evaluator,
    types: Vec<DataType>,
    orders: Vec<SortOrder>,
    limit: usize,
}

impl Ranker {
    /// `None` if it would spare the scan little.
    pub fn new(ranking: &Ranking, output: &[Field], places: &ColumnPlaces) -> Result<Option<Self>> {
        let (keys, orders): (Vec<_>, Vec<_>) = ranking.keys.iter().cloned().unzip();
        let is_read =
            |field: &&Field| keys.iter().any(|key| key.fields().any(|read| read == *field));
        let read: Vec<_> = output.iter().filter(is_read).cloned().collect();
        if read.len() == output.len() || ranking.limit > BATCH_ROWS {
            return Ok(None);
        }
        Ok(Some(Self {
            columns: places.of_all(&read)?,
            // The projections above compute the keys again, and count any values that they lose.
            keys: Evaluator::new(&keys, &read)?,
            types: keys.into_iter().map(|key| key.data_type).collect(),
            orders,
            limit: ranking.limit,
        }))
    }

    /// Cuts ascending `rows` down to those that can be among the first. `batch_rows` is how many to
    /// decode at once.
    pub fn keep_best(
        &self,
        group: &mut impl TestedColumns,
        rows: &mut Vec<u32>,
        batch_rows: usize,
    ) -> Result<()> {
        if rows.len() <= 2 * self.limit {
            return Ok(());
        }
        let mut evaluator = self.keys.clone();
        let keys = rows
            .chunks(batch_rows)
            .map(|rows| evaluator.evaluate(&group.batch(&self.columns, SelectedRows::of(rows))?));
        let best = first_rows(keys, &self.types, &self.orders, self.limit)?;
        *rows = best.into_iter().map(|place| rows[place]).collect();
        rows.sort_unstable();
        Ok(())
    }
}
