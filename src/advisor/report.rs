//! Writes the advice as a script, with the reasons in its comments.

use std::collections::BTreeSet;

use super::search::{Choice, ChosenStep};
use super::sketch::add_new;
use super::sql::{relay, table_name, unused};
use super::step::{Change, NewView};
use super::workload::Workload;
use crate::base::error::Result;
use crate::base::memory::format_bytes;
use crate::base::settings::Emulation;
use crate::sql::TableName;
use crate::statement::StatementContext;

/// A step's comment names at most this many of the queries that it helps.
const MAX_LISTED_QUERIES: usize = 8;

pub fn script(
    context: &StatementContext,
    workload: &Workload,
    choice: &Choice,
    budget: f64,
) -> Result<String> {
    let budget = format_bytes(budget as u64);
    if choice.steps.is_empty() {
        return Ok(comment(&format!(
            "No layout or view within {budget} would speed this workload up."
        )));
    }
    let logs = choice.before.iter().zip(&choice.after).map(|(before, after)| (before / after).ln());
    let mean = (logs.sum::<f64>() / choice.before.len() as f64).exp();
    let total = choice.before.iter().sum::<f64>() / choice.after.iter().sum::<f64>();
    let bytes = format_bytes(choice.steps.iter().map(|it| it.step.bytes).sum::<f64>() as u64);
    let mut script = comment("All figures are the optimizer's estimates.");
    script +=
        &comment(&format!("Gain: {} in geometric mean, {} in total.", times(mean), times(total)));
    script += &comment(&format!("Space: {bytes}, of a budget of {budget}."));
    // A view serves only the queries to which its SQL means the same.
    if context.settings().emulate != Emulation::Off {
        script += &format!("SET emulate={};\n", context.settings().emulate.name());
    }

    // The views go last, into the space that the tables' old rows leave.
    let (views, layouts): (Vec<_>, Vec<_>) =
        choice.steps.iter().partition(|it| it.step.view().is_some());
    let mut taken = BTreeSet::new();
    for chosen in layouts.iter().chain(&views) {
        script += "\n";
        script += &reasons(chosen, workload);
        match &chosen.step.change {
            Change::Layouts(tables) => script.extend(tables.iter().map(|table| relay(table))),
            Change::View(view) => script += &create(view, workload, &mut taken)?,
        }
    }
    if !layouts.is_empty() {
        script += "\n";
        script += &comment("Gives back the space of the tables' old rows.");
        script += "VACUUM;\n";
    }
    Ok(script)
}

fn reasons(ChosenStep { step, speedups }: &ChosenStep, workload: &Workload) -> String {
    let gain = |(&query, &speedup): (&usize, &f64)| {
        format!("{} for line {}", times(speedup), workload.queries[query].line)
    };
    let mut gains: Vec<_> = speedups.iter().take(MAX_LISTED_QUERIES).map(gain).collect();
    if speedups.len() > MAX_LISTED_QUERIES {
        gains.push(format!("and {} more", speedups.len() - MAX_LISTED_QUERIES));
    }
    let bytes = format_bytes(step.bytes as u64);
    let slower = (100.0 * step.write_share).ceil();
    let (space, writes) = match &step.change {
        Change::Layouts(tables) => (
            format!("{bytes} more at most, and room for a second copy while it is rewritten"),
            format!("loading {} takes {slower}% longer, to sort the rows", tables[0].name),
        ),
        Change::View(view) => {
            let mut tables = Vec::new();
            let members = view.offered.star.members.iter();
            add_new(&mut tables, members.map(|member| member.scan.table.name.to_string()));
            let (fact, all) = (&tables[0], tables.join(", "));
            (
                format!("{bytes}, in {:.0} rows", view.rows),
                format!("loading {fact} takes {slower}% longer. It follows every change to {all}"),
            )
        }
    };
    let lines = [
        format!("Gain: {}.", gains.join(", ")),
        format!("Space: {space}."),
        format!("Writes: {writes}."),
    ];
    lines.iter().map(|line| comment(line)).collect()
}

/// `taken` has the names of the new views so far.
fn create(view: &NewView, workload: &Workload, taken: &mut BTreeSet<String>) -> Result<String> {
    let database = view.offered.table.name.database.clone();
    taken.extend(workload.snapshot.tables(&database)?.iter().map(|table| table.name.name.clone()));
    let name = table_name(&TableName { database, name: unused(&view.name, taken) });
    Ok(format!("CREATE MATERIALIZED VIEW {name}{};\n", view.definition))
}

fn times(speedup: f64) -> String {
    format!("{speedup:.*}x", usize::from(speedup < 10.0))
}

/// One line, even if a name in it has a line break.
fn comment(text: &str) -> String {
    format!("-- {}\n", text.replace(char::is_control, " "))
}
