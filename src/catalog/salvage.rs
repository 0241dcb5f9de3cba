//! Lists the databases, tables and partitions that can still be found in a damaged file.
//!
//! Intact nodes are read as usual. For the keys beneath a damaged one, the file's bytes are
//! searched: the rest of that node, its children, and the copies that earlier commits left in free
//! space.
//!
//! Invariant: a table that is incomplete, or rests on a record that no checksum vouches for, is
//! named in `losses`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::change::{Sources, describe};
use super::database::{DEFAULT_DATABASE, DatabaseDefinition};
use super::key;
use super::records::{Build, Contents, PartitionEntry, Record};
use super::table::{Partition, Table, TableColumn, TableId, TableKind};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::sql::{FileFormat, TableName};
use crate::storage::tree::{Gap, Remains, find_entries};
use crate::storage::{DATA_START, ExtentReader, RootDamage, record};
use crate::types::{DataType, Scalar};

/// What is left of a catalog.
#[derive(Default)]
pub struct Inventory {
    /// Every table's database is among them.
    pub databases: Vec<DatabaseDefinition>,
    /// Ascending by id, and no two have one name.
    pub tables: Vec<SalvagedTable>,
    /// A sentence for the user about each thing that is lost or in doubt.
    pub losses: Vec<String>,
}

pub struct SalvagedTable {
    pub table: Arc<Table>,
    pub partitions: Vec<Partition>,
    /// Whether it is certain to be just as it was last committed.
    pub is_whole: bool,
    /// For a materialized view, unless they are lost. Some of the tables may be.
    pub sources: Option<Sources>,
}

/// How far a record can be trusted. A later one is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RecordOrigin {
    /// Found in free space, or where nothing says whether the space is free.
    EarlierCommit,
    /// Found in space that the last commit uses.
    Unverified,
    /// Read from an intact node.
    Verified,
}

struct FoundRecord<T> {
    record: Arc<T>,
    origin: RecordOrigin,
}

/// The best record found for each database and table of the main tree.
#[derive(Default)]
struct FoundRecords {
    databases: BTreeMap<String, FoundRecord<DatabaseDefinition>>,
    definitions: BTreeMap<TableId, FoundRecord<Table>>,
    contents: BTreeMap<TableId, FoundRecord<Contents>>,
    builds: BTreeMap<TableId, FoundRecord<Build>>,
    gaps: Vec<Gap>,
}

impl Inventory {
    /// Lists what can be found through `reader`, which salvages.
    pub fn take(reader: &ExtentReader, root: &RootDamage) -> Result<Self> {
        let records = FoundRecords::read(reader, root)?;
        let mut inventory = Self::default();
        if !records.gaps.is_empty() {
            let loss = "part of the catalog is damaged, and any table that was recorded \
             only there is lost unnamed";
            inventory.losses.push(loss.into());
        }

        let mut names = BTreeSet::new();
        inventory.add_defined_tables(&records, &mut names, reader)?;
        inventory.add_undefined_tables(&records, &mut names, reader)?;
        inventory.tables.cold_sort_by_key(|salvaged| salvaged.table.id);
        inventory.add_databases(&records);
        Ok(inventory)
    }

    /// Adds the tables whose definitions were found. `names` has the names that are taken.
    fn add_defined_tables(
        &mut self,
        records: &FoundRecords,
        names: &mut BTreeSet<TableName>,
        reader: &ExtentReader,
    ) -> Result<()> {
        // If several tables have had one name, it goes to the most trusted, and then to the
        // youngest.
        let mut definitions: Vec<_> =
            records.definitions.values().filter(|it| !records.was_dropped(it)).collect();
        definitions
            .cold_sort_by_key(|definition| Reverse((definition.origin, definition.record.id)));

        for definition in definitions {
            if names.insert(definition.record.name.clone()) {
                self.add_table(definition, records, reader)?;
            }
        }
        Ok(())
    }

    /// Adds the tables whose definitions are gone, but which their contents still name.
    fn add_undefined_tables(
        &mut self,
        records: &FoundRecords,
        names: &mut BTreeSet<TableName>,
        reader: &ExtentReader,
    ) -> Result<()> {
        for (&id, contents) in
            records.contents.iter().rev().filter(|(id, _)| !records.definitions.contains_key(id))
        {
            let name = contents.record.table_name();
            // Contents in free space count only if the table's definition would be in a gap, and
            // the search found nothing newer to go by.
            let may_exist = contents.origin > RecordOrigin::EarlierCommit
                || (records.is_in_gap(&key::table(&name)) && !records.finds_last_commit());
            if !may_exist || !names.insert(name.clone()) {
                continue;
            }
            let Some(table) = infer_definition(id, &contents.record, reader) else {
                self.losses.push(format!("table {name} is lost: its definition cannot be read"));
                continue;
            };
            let guess = "its columns are named _c0, _c1 and so on, in the order of their \
             creation, dropped ones included";
            self.losses.push(format!(
                "table {name} may differ, since its definition cannot be read: {guess}"
            ));
            let definition =
                FoundRecord { record: Arc::new(table), origin: RecordOrigin::Unverified };
            self.add_table(&definition, records, reader)?;
        }
        Ok(())
    }

    /// Adds the databases that were found, and makes up any other that a salvaged table is in.
    fn add_databases(&mut self, records: &FoundRecords) {
        for FoundRecord { record, origin } in records.databases.values() {
            if *origin != RecordOrigin::Verified {
                self.losses.push(format!(
                    "database {} may be out of date: {}",
                    record.name,
                    origin.doubt()
                ));
            }
            self.databases.push(DatabaseDefinition::clone(record));
        }
        let homes =
            self.tables.iter().filter(|it| !matches!(it.table.kind, TableKind::Dimension { .. }));
        let homes: BTreeSet<_> = homes.map(|salvaged| &salvaged.table.name.database).collect();
        for name in homes
            .into_iter()
            .filter(|name| *name != DEFAULT_DATABASE && !records.databases.contains_key(*name))
        {
            self.losses.push(format!("database {name} has lost its comment and properties"));
            self.databases.push(DatabaseDefinition { name: name.clone(), ..Default::default() });
        }
    }

    fn add_table(
        &mut self,
        definition: &FoundRecord<Table>,
        records: &FoundRecords,
        reader: &ExtentReader,
    ) -> Result<()> {
        let table = definition.record.clone();
        let contents = records.contents.get(&table.id);
        let earlier_losses = self.losses.len();
        let origin =
            contents.map_or(definition.origin, |contents| contents.origin.min(definition.origin));
        if origin != RecordOrigin::Verified {
            self.losses.push(format!(
                "table {} may be out of date: {}",
                table.name,
                origin.doubt()
            ));
        }
        let partitions = match contents {
            _ if matches!(table.kind, TableKind::View { .. }) => Vec::new(),
            Some(contents) => self.read_partitions(&table, &contents.record, reader)?,
            None => {
                self.losses.push(format!(
                    "table {} has lost all its rows: its contents cannot be read",
                    table.name
                ));
                Vec::new()
            }
        };
        let is_whole = self.losses.len() == earlier_losses;
        self.tables.push(SalvagedTable {
            sources: records.sources(table.id),
            table,
            partitions,
            is_whole,
        });
        Ok(())
    }

    fn read_partitions(
        &mut self,
        table: &Table,
        contents: &Contents,
        reader: &ExtentReader,
    ) -> Result<Vec<Partition>> {
        let types = || table.partition_columns.iter().map(|column| &column.data_type);
        let belongs = |key: &[u8], entry: &PartitionEntry| {
            Scalar::are_of(&entry.partition.key, types())
                && key::partition(&entry.partition.key) == key
        };
        let remains = Remains::of(contents.partitions, reader);
        let mut partitions = BTreeMap::new();
        for (key, value) in remains.entries {
            match PartitionEntry::from_value(value) {
                Ok(entry) if belongs(&key, &entry) => {
                    partitions.insert(key.to_vec(), entry.partition.clone());
                }
                _ => self.losses.push(format!(
                    "table {} has lost a partition whose record is malformed",
                    table.name
                )),
            }
        }

        for gap in &remains.gaps {
            let place = locate_gap(gap, table, &partitions);
            let what = if table.partition_columns.is_empty() { "rows" } else { "partitions" };
            self.losses.push(format!(
                "table {} may have lost {what}{place}: the list of them is damaged",
                table.name
            ));
        }

        // Damage seldom takes a whole node, and the runs that its other entries name have checksums
        // of their own.
        for gap in &remains.gaps {
            find_entries(reader, gap.node.map_or(0..0, |node| node.range()), |_, key, bytes| {
                if gap.contains(key)
                    && let Ok(entry) = PartitionEntry::from_bytes(bytes)
                    && belongs(key, &entry)
                {
                    partitions.entry(key.to_vec()).or_insert(entry.partition);
                }
            })?;
        }
        Ok(partitions.into_values().map(Arc::unwrap_or_clone).collect())
    }
}

/// Says where a gap lies, by the intact partitions on either side of it.
fn locate_gap(gap: &Gap, table: &Table, partitions: &BTreeMap<Vec<u8>, Arc<Partition>>) -> String {
    let first_key = gap.first_key().to_vec();
    let bound = |word: &str, partition: &Arc<Partition>| {
        format!(" {word} {}", describe(table, &partition.key))
    };
    let after = partitions.range(..first_key.clone()).next_back().map(|(_, it)| bound("after", it));
    let before = partitions.range(first_key..).next().map(|(_, it)| bound("before", it));
    [after, before].into_iter().flatten().collect::<Vec<_>>().join(" and")
}

impl RecordOrigin {
    /// Why a record of this origin may be out of date.
    fn doubt(self) -> &'static str {
        match self {
            Self::EarlierCommit => {
                "it may be as an earlier commit left it, with what has been deleted \
                 or dropped since"
            }
            Self::Unverified | Self::Verified => {
                "its record was found in a damaged part of the catalog"
            }
        }
    }
}

impl FoundRecords {
    fn read(reader: &ExtentReader, root: &RootDamage) -> Result<Self> {
        let mut remains = Remains::of(reader.tree(), reader);
        // With no root, the whole tree is one gap.
        if root.intact_slots == 0 {
            remains.gaps.push(Gap::default());
        }
        let mut records = Self { gaps: remains.gaps, ..Self::default() };
        for (key, value) in &remains.entries {
            records.offer(key, value.bytes(), RecordOrigin::Verified, reader);
        }
        // Search the whole file for the keys that were beneath the damaged nodes.
        if !records.gaps.is_empty() {
            let used = reader.used_space().unwrap_or_default();
            find_entries(reader, DATA_START..u64::MAX, |offset, key, bytes| {
                if looks_like_entry(key, bytes) && records.is_in_gap(key) {
                    let origin = if used.contains(&(offset..offset + 1)) {
                        RecordOrigin::Unverified
                    } else {
                        RecordOrigin::EarlierCommit
                    };
                    records.offer(key, bytes, origin, reader);
                }
            })?;
        }
        Ok(records)
    }

    fn is_in_gap(&self, key: &[u8]) -> bool {
        self.gaps.iter().any(|gap| gap.contains(key))
    }

    /// Keeps a record if it belongs under its key, and is the best so far. Returns `None` if it is
    /// malformed.
    fn offer(
        &mut self,
        key: &[u8],
        bytes: &[u8],
        origin: RecordOrigin,
        reader: &ExtentReader,
    ) -> Option<()> {
        match key.split_at_checked(1)? {
            (key::DATABASES, _) => {
                let database = DatabaseDefinition::from_bytes(bytes)
                    .ok()
                    .filter(|it| key::database(&it.name) == key)?;
                keep_best(&mut self.databases, database.name.clone(), database, origin, |it| {
                    it.properties.len()
                });
            }
            (key::TABLES, _) => {
                let table =
                    Table::from_bytes(bytes).ok().filter(|it| key::table(&it.name) == key)?;
                // A definition has no date, but column ids only rise, and a column that is dropped
                // never returns.
                let age = |table: &Table| (table.next_column_id, Reverse(table.columns.len()));
                keep_best(&mut self.definitions, table.id, table, origin, age);
            }
            (key::CONTENTS, id) => {
                let id = TableId(u64::from_be_bytes(id.try_into().ok()?));
                let is_readable = |contents: &Contents| {
                    contents.partitions.is_some_and(|root| reader.read(root).is_ok())
                };
                let merit = |contents: &Contents| {
                    (is_readable(contents), contents.changed.max(contents.defined))
                };
                keep_best(&mut self.contents, id, Contents::from_bytes(bytes).ok()?, origin, merit);
            }
            (key::BUILDS, _) => {
                let build = Build::from_bytes(bytes)
                    .ok()
                    .filter(|it| key::build(TableId(it.view)) == key)?;
                keep_best(&mut self.builds, TableId(build.view), build, origin, |_| ());
            }
            _ => {}
        }
        Some(())
    }

    /// Whether a definition is only what a table that no longer exists has left in free space.
    fn was_dropped(&self, definition: &FoundRecord<Table>) -> bool {
        if definition.origin > RecordOrigin::EarlierCommit {
            return false;
        }
        let id = definition.record.id;
        match self.contents.get(&id) {
            // Every table has contents, so if an intact node would hold them and does not, it is
            // gone.
            None => !self.is_in_gap(&key::contents(id)),
            Some(contents) if contents.origin > RecordOrigin::EarlierCommit => false,
            Some(_) => self.finds_last_commit(),
        }
    }

    /// Whether the search has found contents of the last commit. A table that has none among them
    /// is then gone.
    fn finds_last_commit(&self) -> bool {
        self.contents.values().any(|contents| contents.origin == RecordOrigin::Unverified)
    }

    fn sources(&self, view: TableId) -> Option<Sources> {
        let FoundRecord { record: build, origin } = self.builds.get(&view)?;
        let version =
            |base: u64| self.contents.get(&TableId(base)).map(|contents| contents.record.changed);
        let is_current =
            build.bases.iter().all(|&(base, built)| built.is_some() && built == version(base));
        Some(Sources {
            tables: build.tables().collect(),
            has_unversioned: build.has_unversioned,
            is_outdated: !is_current || *origin != RecordOrigin::Verified,
            uneven: build.uneven.clone(),
        })
    }
}

/// A definition made from the types that a table's runs record. The types of partition columns are
/// recorded nowhere else, so a table that has any gets none; nor does a view's copy of a dimension,
/// which is in no database.
fn infer_definition(id: TableId, contents: &Contents, reader: &ExtentReader) -> Option<Table> {
    let (_, only) = Remains::of(contents.partitions, reader).entries.pop()?;
    let partition = PartitionEntry::from_value(only).ok()?.partition.clone();

    // A column's type may have been widened between one run and the next.
    let mut types = BTreeMap::new();
    for (id, data_type) in
        partition.runs.iter().filter_map(|run| run.columns(reader).ok()).flatten()
    {
        if types.get(&id).is_none_or(|known: &DataType| known.widens_in_storage_to(&data_type)) {
            types.insert(id, data_type);
        }
    }
    let next_column_id = types.keys().next_back()?.checked_add(1)?;
    let column = |(place, (id, data_type))| TableColumn {
        id,
        name: format!("_c{place}"),
        data_type,
        not_null: false,
        default: None,
        comment: None,
    };
    let table = Table {
        id,
        name: contents.table_name(),
        kind: TableKind::Managed,
        columns: types.into_iter().enumerate().map(column).collect(),
        partition_columns: Vec::new(),
        next_column_id,
        layout: partition.layout.clone(),
        skew: None,
        constraints: Vec::new(),
        file_format: FileFormat::default(),
        comment: None,
        properties: BTreeMap::new(),
    };
    (partition.key.is_empty() && !contents.database.is_empty() && table.flaw().is_none())
        .then_some(table)
}

/// A quick test, which spares decoding nearly all the bytes that are not an entry of the main tree.
fn looks_like_entry(key: &[u8], bytes: &[u8]) -> bool {
    match key.split_at_checked(1) {
        Some((key::DATABASES, name)) => {
            !name.is_empty() && record::peek::<&[u8]>(bytes) == Some(name)
        }
        Some((key::TABLES, _)) => record::peek::<(u64, &str, &str)>(bytes)
            .is_some_and(|(.., name)| !name.is_empty() && key.ends_with(name.as_bytes())),
        // No real table id is large enough to use its top three bytes.
        Some((key::CONTENTS, [0, 0, 0, _, _, _, _, _])) => {
            record::peek::<(&str, &str)>(bytes).is_some_and(|(_, name)| !name.is_empty())
        }
        Some((key::BUILDS, [0, 0, 0, _, _, _, _, _])) => true,
        _ => false,
    }
}

/// Puts `record` under `key`, unless one of a better origin, or of the same and more merit, is
/// there.
fn keep_best<K: Ord, T, M: Ord>(
    best: &mut BTreeMap<K, FoundRecord<T>>,
    key: K,
    record: T,
    origin: RecordOrigin,
    merit: impl Fn(&T) -> M,
) {
    if best
        .get(&key)
        .is_none_or(|kept| (kept.origin, merit(&kept.record)) < (origin, merit(&record)))
    {
        best.insert(key, FoundRecord { record: Arc::new(record), origin });
    }
}
