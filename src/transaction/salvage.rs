//! `skep salvage`: copies all that can be read of a damaged file into a new database.
//!
//! Invariants:
//! 1. The damaged file is only read.
//! 2. A row is saved with all of its values, and only if it is known not to have been deleted from
//!    its run.
//! 3. Each run is verified before the new file refers to it, so that file passes its check.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::StatementRequest;
use super::compaction::Compactor;
use super::new_file::NewFile;
use super::warehouse::{OpenMode, open_file};
use crate::base::error::{Error, ErrorKind, Result, bail, error};
use crate::base::memory::{MemoryBudget, default_limit};
use crate::catalog::{
    self, Catalog, Change, ConflictPolicy, Inventory, Partition, SalvagedTable, Sources, Table,
    TableId, TableKind, describe,
};
use crate::exec;
use crate::storage::columnar::{Excerpt, Run};
use crate::storage::device::FileDevice;
use crate::storage::{ExtentReader, RootDamage, Store};

/// What `salvage` saved, and what it could not.
#[derive(Default)]
pub struct SalvageFindings {
    pub losses: Vec<String>,
    pub repairs: Vec<String>,
    pub tables: u64,
    pub rows: u64,
}

/// Writes what can be read of `damaged` to a database at `new`, which must not exist.
pub fn salvage(damaged: &Path, new: &Path) -> Result<SalvageFindings> {
    let unreadable = |error: Error| error.context(format!("cannot salvage {}", damaged.display()));
    let unwritable = |error: Error| error.context(format!("cannot write {}", new.display()));
    let (file, _) = open_file(damaged, OpenMode::ReadOnly).map_err(unreadable)?;
    let mut copy =
        NewFile::create(new, Some(&file), MemoryBudget::new(default_limit()), &Default::default())
            .map_err(unwritable)?;
    let device = FileDevice::new(file).map_err(|error| unreadable(error.into()))?;
    let (source, root) = Store::salvage_reader(Arc::new(device)).map_err(unreadable)?;
    let inventory = Inventory::take(&source, &root).map_err(unreadable)?;
    if root.intact_slots == 0 && inventory.tables.is_empty() {
        let error = error!(NotADatabase, "no part of a skep database can be found in it");
        return Err(unreadable(error));
    }

    let request = StatementRequest {
        sql: "".into(),
        settings: Arc::default(),
        cancel: Default::default(),
        report: Arc::default(),
    };
    let mut report = fill(&copy, inventory, &source, &request).map_err(unwritable)?;
    // Runs that were written and then rejected or rewritten have left bytes behind.
    copy.transactor.vacuum(&request).map_err(unwritable)?;
    copy.publish().map_err(unwritable)?;
    report.repairs = repairs(&root, &source);
    Ok(report)
}

/// Describes the damage from which no data was lost.
fn repairs(root: &RootDamage, source: &ExtentReader) -> Vec<String> {
    let mut repairs = Vec::new();
    if !root.is_header_intact {
        repairs.push("the header was damaged".into());
    }
    if root.intact_slots == 1 {
        repairs
            .push("one of the two copies of the root was damaged, and the other was used".into());
    }
    if source.used_space().is_err() {
        repairs.push("the free list was damaged".into());
    }
    let corrected =
        |offset| format!("one flipped bit was corrected in the bytes from offset {offset}");
    repairs.extend(source.repaired_offsets().into_iter().map(corrected));
    repairs
}

/// Copies the inventory's tables, and commits them.
fn fill(
    copy: &NewFile,
    inventory: Inventory,
    source: &ExtentReader,
    request: &StatementRequest,
) -> Result<SalvageFindings> {
    let connection = &copy.transactor.connection;
    let writer = connection.take_write_lock(request.settings.lock_timeout, &request.cancel)?;
    let mut target = Catalog::new(writer.store().reader()?);
    target.include(&writer);
    let compactor = Compactor { connection, request, writer: &writer };
    let mut salvager = Salvager { source, target: &target, compactor, losses: inventory.losses };

    let mut tables = BTreeMap::new();
    for mut salvaged in inventory.tables {
        salvager.copy_table(&mut salvaged)?;
        tables.insert(salvaged.table.id, salvaged);
    }
    salvager.pair_views_with_copies(&mut tables);
    salvager.disable_doubtful_keys(&mut tables);

    let mut report = SalvageFindings::default();
    let mut changes: Vec<Change> =
        inventory.databases.into_iter().map(Change::PutDatabase).collect();
    for SalvagedTable { table, partitions, .. } in tables.values() {
        changes.push(Change::CreateTable(table.clone()));
        for partition in partitions {
            changes.push(Change::Overwrite { table: table.clone(), partition: partition.clone() });
        }
        // An indexed view's copy of a dimension is not a table to the user.
        if !matches!(table.kind, TableKind::Dimension { .. }) {
            report.tables += 1;
            report.rows += partitions.iter().map(Partition::rows).sum::<u64>();
        }
    }
    for view in tables.values().filter(|salvaged| salvaged.table.materialized().is_some()) {
        changes.push(Change::Build {
            view: view.table.clone(),
            sources: salvager.sources_of(view, &tables),
        });
    }
    catalog::commit(&writer, &target, &changes, &ConflictPolicy::default())?;
    Ok(SalvageFindings { losses: salvager.losses, ..report })
}

struct Salvager<'a> {
    source: &'a ExtentReader,
    /// The new database, which is empty but sees what has been written to it.
    target: &'a Catalog,
    compactor: Compactor<'a>,
    losses: Vec<String>,
}

impl Salvager<'_> {
    /// Replaces the table's runs with copies of their intact rows.
    fn copy_table(&mut self, salvaged: &mut SalvagedTable) -> Result<()> {
        for partition in &mut salvaged.partitions {
            // The counts may come from a record that no checksum vouches for.
            let live_rows = |run: &Run| run.rows.saturating_sub(run.deleted_rows);
            let rows = partition.runs.iter().map(live_rows).fold(0, u64::saturating_add);
            for run in std::mem::take(&mut partition.runs) {
                match self.copy_run(&salvaged.table, partition, &run) {
                    // A damaged run is left out, and its rows are counted as lost below.
                    Err(error) if error.kind() == ErrorKind::Corrupt => {}
                    copy => partition.runs.extend(copy?),
                }
            }
            if partition.rows() != rows {
                let lost = rows.saturating_sub(partition.rows());
                self.losses.push(format!(
                    "{} has lost {lost} of its {rows} rows",
                    describe(&salvaged.table, &partition.key)
                ));
                salvaged.is_whole = false;
            }
        }
        Ok(())
    }

    /// Copies the row groups of one of the partition's runs that are intact, if any are.
    fn copy_run(
        &self,
        table: &Arc<Table>,
        partition: &Partition,
        run: &Run,
    ) -> Result<Option<Run>> {
        let column_ids: Vec<_> = table.columns.iter().map(|column| column.id).collect();
        let groups = run.intact_groups(&column_ids, self.source)?;
        let mut excerpt = Excerpt::new(run, &groups, &column_ids, self.source)?;
        excerpt.copy_values(self.source, self.compactor.writer)?;
        let Some(copy) = excerpt.write(self.compactor.writer)? else { return Ok(None) };

        // Verify the copy as `skep check` would, before anything refers to it.
        copy.check(self.target.reader())?;
        if copy.rows == run.rows && copy.deleted_rows != run.deleted_rows {
            bail!(Corrupt, "a run's delete vector is not its own");
        }
        let alone = Partition { runs: vec![copy.clone()], ..partition.clone() };
        exec::check_layout(table, &alone, self.target.reader())?;

        // Dictionaries and sketches still hold the values of deleted rows, even of those in row
        // groups that were left out.
        if run.deleted_rows > 0 {
            self.compactor.rewrite(self.target, table, partition, copy)
        } else {
            Ok(Some(copy))
        }
    }

    /// An indexed view's rows are row numbers in its copies of the dimensions, so neither is of use
    /// without the other.
    fn pair_views_with_copies(&mut self, tables: &mut BTreeMap<TableId, SalvagedTable>) {
        let mut copies_in_use = BTreeSet::new();
        let views: Vec<_> = tables
            .values()
            .map(|salvaged| salvaged.table.clone())
            .filter(|table| table.copies().count() > 0)
            .collect();
        for view in views {
            let copy_of = |id| {
                tables.get(&id).filter(|salvaged| {
                    salvaged.table.kind == TableKind::Dimension { view: view.id }
                })
            };
            let Some(copies) = view.copies().map(copy_of).collect::<Option<Vec<_>>>() else {
                let query = view.query().map_or("", |(sql, _)| sql);
                self.losses.push(format!(
                    "materialized view {} is lost; its query was {query}",
                    view.name
                ));
                tables.remove(&view.id);
                continue;
            };
            // If either side has lost rows, the row numbers no longer match. Only the definitions
            // stay.
            if !(tables[&view.id].is_whole && copies.iter().all(|copy| copy.is_whole)) {
                self.losses.push(format!("materialized view {} has lost all its rows", view.name));
                for id in view.copies().chain([view.id]) {
                    if let Some(salvaged) = tables.get_mut(&id) {
                        salvaged.partitions.clear();
                        salvaged.is_whole = false;
                    }
                }
            }
            copies_in_use.extend(view.copies());
        }
        // A copy whose view is lost goes too.
        tables.retain(|id, salvaged| {
            !matches!(salvaged.table.kind, TableKind::Dimension { .. })
                || copies_in_use.contains(id)
        });
    }

    /// Queries rely on an enforced key, and a table with losses may break its own or its children's.
    fn disable_doubtful_keys(&mut self, tables: &mut BTreeMap<TableId, SalvagedTable>) {
        let whole = tables.values().filter(|salvaged| salvaged.is_whole);
        let whole: BTreeSet<_> = whole.map(|salvaged| salvaged.table.name.clone()).collect();
        for SalvagedTable { table, is_whole, .. } in tables.values_mut() {
            let Table { name, constraints, .. } = Arc::make_mut(table);
            for key in constraints.iter_mut().filter(|constraint| constraint.is_enforced) {
                let is_doubtful = match key.reference() {
                    Some(reference) => !*is_whole || !whole.contains(&reference.parent),
                    None => !*is_whole && key.is_key(),
                };
                if is_doubtful {
                    key.is_enforced = false;
                    self.losses.push(format!("{} of table {name} is no longer enforced", key.name));
                }
            }
        }
    }

    /// A view that differs from its tables, through its losses or theirs, must not answer queries
    /// in their place.
    fn sources_of(
        &mut self,
        view: &SalvagedTable,
        tables: &BTreeMap<TableId, SalvagedTable>,
    ) -> Sources {
        let mut sources = view.sources.clone().unwrap_or_default();
        let is_whole = |id: &TableId| tables.get(id).is_some_and(|salvaged| salvaged.is_whole);
        if view.sources.is_some() && view.is_whole && sources.tables.iter().all(is_whole) {
            return sources;
        }
        let name = &view.table.name;
        self.losses.push(format!(
            "materialized view {name} is stale until ALTER MATERIALIZED VIEW {name} REBUILD"
        ));
        sources.tables.retain(|id| tables.contains_key(id));
        sources.is_outdated = true;
        // With no table left to be compared with, it would otherwise count as fresh.
        sources.has_unversioned |= sources.tables.is_empty();
        sources
    }
}
