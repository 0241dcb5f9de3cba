//! ALTER DATABASE, TABLE and VIEW.

use super::cursor::Parser;
use crate::base::dialect::Feature::Extension;
use crate::base::error::{Result, error};
use crate::sql::{
    AlterAction, Cascade, ColumnDefinition, ColumnPlace, CompactionKind, CreateView, Expression,
    ObjectKind, PartitionSpec, Statement, limits,
};

/// The actions on what skep does not keep, and which change no answer in Hive.
const WITHOUT_EFFECT: [&str; 6] = [
    "archive",
    "unarchive",
    "not stored as directories",
    "set owner",
    "set skewed location",
    "update statistics",
];

impl Parser<'_> {
    pub(super) fn alter(&mut self) -> Result<Statement> {
        if self.eat_any(&["database", "schema"]) {
            let name = self.name()?;
            if let Some(statement) =
                self.cluster_only(&["set owner", "set location", "set managedlocation"])
            {
                return Ok(statement);
            }
            self.expect("set dbproperties")?;
            return Ok(Statement::AlterDatabase { name, properties: self.properties()? });
        }
        if self.eat("materialized view") {
            return self.alter_materialized_view();
        }
        let is_view = self.eat("view");
        if !is_view {
            self.expect("table")?;
        }
        let name = self.object_name()?;
        if is_view && self.is("as") {
            let view =
                CreateView { or_replace: true, must_exist: true, ..self.view_definition(name)? };
            return Ok(Statement::CreateView(Box::new(view)));
        }
        if self.eat("recover partitions") {
            return Ok(Statement::Repair { table: name, add: true, drop: false });
        }
        self.refuse(&["partition column"])?;
        let mut partition = self.partition_spec()?;
        self.refuse(&["update columns"])?;
        let action = match self.column_action()? {
            Some(action) => action,
            None => self.table_action(&mut partition)?,
        };
        let kind = if is_view { ObjectKind::View } else { ObjectKind::Table };
        Ok(Statement::Alter { name, kind, partition, action })
    }

    /// An action on columns, if one comes next.
    fn column_action(&mut self) -> Result<Option<AlterAction>> {
        let is_own = ["add column", "rename column", "drop column"].iter().any(|it| self.is(it));
        self.note_if(is_own, Extension("ADD, RENAME or DROP COLUMN"));
        let action = if self.eat_any(&["add columns", "add column"]) {
            AlterAction::AddColumns(self.new_columns()?, self.cascade())
        } else if self.eat("replace columns") {
            AlterAction::ReplaceColumns(self.new_columns()?, self.cascade())
        } else if self.eat_any(&["change column", "change"]) {
            let old = self.any_name()?;
            let new = Box::new(self.column_definition()?);
            let place = match self.after("after", Self::any_name)? {
                Some(column) => Some(ColumnPlace::After(column)),
                None => self.eat("first").then_some(ColumnPlace::First),
            };
            AlterAction::ChangeColumn { old, new, place, cascade: self.cascade() }
        } else if self.eat("rename column") {
            let old = self.any_name()?;
            self.expect("to")?;
            AlterAction::RenameColumn { old, new: self.any_name()? }
        } else if self.eat("drop column") {
            AlterAction::DropColumn { if_exists: self.eat("if exists"), name: self.any_name()? }
        } else {
            return Ok(None);
        };
        // Renaming or dropping a column reaches every partition, whatever follows.
        self.cascade();
        Ok(Some(action))
    }

    fn cascade(&mut self) -> Cascade {
        if self.eat_opposite("restrict", "cascade") {
            Cascade::ToPartitions
        } else {
            Cascade::TableOnly
        }
    }

    fn new_columns(&mut self) -> Result<Vec<ColumnDefinition>> {
        if self.is("(") {
            self.enclosed_list(Self::column_definition)
        } else {
            self.list(Self::column_definition)
        }
    }

    /// Any other action. `partition` is the statement's PARTITION clause, which TOUCH has after it.
    fn table_action(&mut self, partition: &mut PartitionSpec) -> Result<AlterAction> {
        Ok(if self.eat_any(&WITHOUT_EFFECT) {
            self.skip_rest();
            AlterAction::Touch
        } else if self.eat("exchange") {
            let exchanged = self.partition_spec()?;
            self.expect("with table")?;
            AlterAction::ExchangePartition(exchanged, self.object_name()?)
        } else if self.eat("rename") {
            self.expect("to")?;
            if self.is("partition (") {
                AlterAction::RenamePartition(self.partition_spec()?)
            } else {
                AlterAction::Rename(self.object_name()?)
            }
        } else if self.eat("add") {
            match self.table_constraint()? {
                Some(constraint) => AlterAction::AddConstraint(Box::new(constraint)),
                None => self.add_partitions()?,
            }
        } else if self.eat("drop constraint") {
            AlterAction::DropConstraint { if_exists: self.eat("if exists"), name: self.any_name()? }
        } else if self.eat("drop") {
            let if_exists = self.eat("if exists");
            let predicates = self.list(Self::partition_predicate)?;
            self.eat("ignore protection");
            self.eat("purge");
            AlterAction::DropPartitions { predicates, if_exists }
        } else if self.eat("set") {
            self.set_action()?
        } else if self.eat("unset tblproperties") {
            AlterAction::UnsetProperties {
                if_exists: self.eat("if exists"),
                keys: self.enclosed_list(Self::string)?,
            }
        } else if self.eat("unset serdeproperties") {
            AlterAction::UnsetSerdeProperties(self.enclosed_list(Self::string)?)
        } else if self.eat("into") {
            let buckets = self.count(1, limits::BUCKETS)? as u32;
            self.expect("buckets")?;
            AlterAction::SetBuckets(buckets)
        } else if self.is("clustered") || self.is("sorted") {
            AlterAction::Cluster(self.clustering()?)
        } else if self.eat("not clustered") {
            AlterAction::NotClustered
        } else if self.eat("not sorted") {
            AlterAction::NotSorted
        } else if self.eat("skewed") {
            AlterAction::Skew(Some(self.skewed_by()?))
        } else if self.eat("not skewed") {
            AlterAction::Skew(None)
        } else if self.eat("concatenate") {
            AlterAction::Compact(CompactionKind::Major)
        } else if self.eat("compact") {
            self.compact()?
        } else if self.eat("touch") {
            partition.extend(self.partition_spec()?);
            AlterAction::Touch
        } else {
            return Err(self.expected("a change, such as ADD COLUMNS, DROP PARTITION or RENAME TO"));
        })
    }

    fn add_partitions(&mut self) -> Result<AlterAction> {
        let if_not_exists = self.eat("if not exists");
        let mut partitions = Vec::new();
        while self.is("partition") {
            let partition = self.partition_spec()?;
            let location = self.after("location", Self::path)?;
            partitions.push((partition, location));
            self.eat(",");
        }
        if partitions.is_empty() {
            return Err(self.expected("COLUMNS, PARTITION or a constraint"));
        }
        Ok(AlterAction::AddPartitions { partitions, if_not_exists })
    }

    /// The terms of `PARTITION (a = 1, b < 2)`.
    pub(super) fn partition_predicate(&mut self) -> Result<Vec<Expression>> {
        self.expect("partition")?;
        self.enclosed(Self::expressions)
    }

    fn set_action(&mut self) -> Result<AlterAction> {
        Ok(if self.eat("tblproperties") {
            AlterAction::SetProperties(self.properties()?)
        } else if self.eat("serdeproperties") {
            AlterAction::SetSerde { class: None, properties: self.properties()? }
        } else if self.eat("serde") {
            let class = Some(self.string()?);
            let properties = self.properties_after("with serdeproperties")?;
            AlterAction::SetSerde { class, properties }
        } else if self.eat("fileformat") {
            AlterAction::SetFileFormat(self.stored_as()?, self.after("serde", Self::string)?)
        } else if self.eat("location") {
            AlterAction::SetLocation(self.path()?)
        } else {
            return Err(
                self.expected("TBLPROPERTIES, SERDE, SERDEPROPERTIES, FILEFORMAT or LOCATION")
            );
        })
    }

    fn compact(&mut self) -> Result<AlterAction> {
        let mut kind = CompactionKind::Major;
        if self.is_string() {
            kind = match self.peek(0).value.to_lowercase().as_str() {
                "major" => CompactionKind::Major,
                "minor" => CompactionKind::Minor,
                _ => {
                    return Err(
                        error!(Invalid, "a compaction is 'major' or 'minor'").at(self.position())
                    );
                }
            };
            self.skip(1);
        }
        self.eat("and wait");
        self.properties_after("with overwrite tblproperties")?;
        Ok(AlterAction::Compact(kind))
    }
}
