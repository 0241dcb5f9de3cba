//! Chooses layouts and materialized views for a workload, with the optimizer's own cost model.
//!
//! | file | job |
//! |---|---|
//! | `workload` | the queries, each ready to be costed many times |
//! | `roles`, `blocks` | the star joins within them, in columns that all queries share |
//! | `sketch` | the views that would serve such a join, whatever its constants |
//! | `survey` | the figures of the data that statistics do not give |
//! | `views`, `tables` | the candidates: a new view, or a new layout for tables |
//! | `step`, `sql` | what a candidate is, and its SQL |
//! | `search` | picks candidates, within a budget of space |
//! | `report` | the advice, as a script |
//!
//! Nothing here changes the database. A bad guess can only make the advice worse: whether a view may
//! answer a query is for the optimizer to say, when the query runs.

mod blocks;
mod report;
mod roles;
mod search;
mod sketch;
mod sql;
mod step;
mod survey;
mod tables;
mod views;
mod workload;

pub use workload::Workload;

use self::roles::Roles;
use self::survey::Survey;
use crate::base::error::{Result, bail};
use crate::base::settings::keys::ADVICE_BUDGET;
use crate::catalog::{Snapshot, TableKind};
use crate::statement::StatementContext;

/// A script that lays the tables out for the workload.
pub fn advise(context: &StatementContext, workload: &Workload) -> Result<String> {
    let snapshot = &workload.snapshot;
    let budget = match context.settings().value(ADVICE_BUDGET) {
        Some(..0) => bail!(Invalid, "{ADVICE_BUDGET} cannot be negative"),
        Some(bytes) => bytes as f64,
        None => default_budget(snapshot)? as f64,
    };
    let mut roles = Roles::new(snapshot);
    let blocks = blocks::find(workload, &mut roles)?;
    let survey = Survey::new(context, snapshot, &roles);
    let mut candidates = tables::candidates(&blocks, &survey);
    candidates.extend(views::candidates(&blocks, &survey, budget)?);
    let choice = search::choose(context, workload, &candidates, budget)?;
    report::script(context, workload, &choice, budget)
}

/// Half of what the tables take, less what their views take already.
fn default_budget(snapshot: &Snapshot) -> Result<u64> {
    let (mut in_tables, mut in_views) = (0, 0);
    for database in snapshot.databases()? {
        for table in snapshot.tables(&database.name)? {
            let total = match table.kind {
                TableKind::Managed => &mut in_tables,
                TableKind::MaterializedView(_) => &mut in_views,
                _ => continue,
            };
            *total += snapshot.partitions(&table)?.iter().map(|it| it.bytes()).sum::<u64>();
        }
    }
    Ok((in_tables / 2).saturating_sub(in_views))
}
