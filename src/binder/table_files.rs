//! What follows from a table's being kept in files: really, if it is external, or in imitation of
//! Hive.

use std::sync::Arc;

use super::errors::At;
use super::files::{FileRequest, FileSource};
use super::rows::{BoundQuery, column_for, scan_files};
use super::state::Binder;
use crate::base::dialect::{BucketingVersion, TableFiles};
use crate::base::error::{Position, Result, bail};
use crate::catalog::{Partition, Table, default_partition_name};
use crate::expr::{Expr, Field, Op, coercion};
use crate::files::{FileSet, FileTarget, TextRows, name_before_load, table_folder};
use crate::plan::{Limit, Operator, PartitionValue, Plan, SortKey, Write, WriteRoute};
use crate::sql::{Arithmetic, Comparison};
use crate::types::{DataType, SortOrder};

/// The virtual column that names the file of each row.
pub(super) const FILE_NAME: &str = "input__file__name";

impl Binder<'_> {
    /// Every column of some files, which `open` opens unless the statement has done so already.
    pub(super) fn scan_opened_once(
        &mut self,
        source: FileSource,
        open: impl FnOnce() -> Result<FileSet>,
    ) -> Result<BoundQuery> {
        if let Some((_, files)) = self.opened_files.iter().find(|(opened, _)| *opened == source) {
            return Ok(scan_files(files.clone()));
        }
        let files = Arc::new(open()?);
        self.opened_files.push((source, files.clone()));
        Ok(scan_files(files))
    }

    /// The rows of an external table, and the field that names their files.
    pub(super) fn external_rows(
        &mut self,
        table: &Arc<Table>,
        position: Position,
    ) -> Result<(BoundQuery, Field)> {
        let files = self.files(position)?;
        let partitions = &self.context.snapshot.partitions(table)?;
        let dialect = self.dialect;
        let mut rows =
            self.scan_opened_once(FileSource::Table(table.name.clone(), dialect), || {
                let mut set = files.open(FileRequest::External { table, partitions, dialect })?;
                let location = set.to_string();
                set.add_file_names(FILE_NAME, |file| {
                    let name = file.file_name().unwrap_or_default().to_string_lossy();
                    files.paths().name_of(&file.with_file_name(name_before_load(&name)), &location)
                });
                Ok(set)
            })?;
        if let Operator::FileScan(scan) = &mut rows.plan.operator {
            scan.table = Some(table.clone());
        }
        let Some((_, file_name)) = rows.columns.pop() else {
            bail!(Internal, "a scan has no columns")
        };
        self.partition_keys.add(rows.columns[table.columns.len()..].iter().map(|(_, field)| field));
        Ok((rows, file_name))
    }

    /// A table's rows as Hive would read them from its partitions' folders.
    pub(super) fn as_read_by_hive(
        &mut self,
        mut rows: BoundQuery,
        table: &Table,
    ) -> Result<BoundQuery> {
        if self.dialect.table_files == TableFiles::Hidden
            || table.partition_columns.is_empty()
            || table.query().is_some()
        {
            return Ok(rows);
        }
        let partitions = self.context.snapshot.partitions(table)?;
        let keys = rows.fields().split_off(table.columns.len());
        let mut computed = Vec::new();
        for (place, (column, (_, field))) in table.all_columns().zip(&mut rows.columns).enumerate()
        {
            let value = match place.checked_sub(table.columns.len()) {
                None => null_where_undeclared(field, column.id, &keys, &partitions),
                Some(key) => self.with_default_name(field, key, &partitions),
            };
            if let Some(value) = value {
                *field = Field::new(column.name.as_str(), column.data_type.clone());
                computed.push((field.clone(), value));
                if place >= table.columns.len() {
                    self.partition_keys.named.insert(field.id);
                }
            }
        }
        if !computed.is_empty() {
            rows.plan = rows.plan.extend(computed);
        }
        Ok(rows)
    }

    /// A partition column of text, with the default partition's name for NULL. `None` if no key at
    /// `place` is NULL.
    fn with_default_name(
        &self,
        field: &Field,
        place: usize,
        partitions: &[Arc<Partition>],
    ) -> Option<Expr> {
        let has_default = partitions.iter().any(|partition| partition.key[place].is_null());
        if !has_default || !self.reads_default_name(&field.data_type) {
            return None;
        }
        let name = default_partition_name(&self.context.call.settings);
        let args = vec![field.expr(), Expr::literal(name, DataType::String)];
        Some(Expr::new(Op::Coalesce, args, DataType::String))
    }

    /// Completes the write of `rows` to an external table, in Hive's buckets and order.
    pub(super) fn write_to_files(&mut self, mut rows: Plan, mut write: Write) -> Result<Plan> {
        let table = write.table.clone();
        let paths = self.files(crate::sql::START)?.paths();
        let folder = table_folder(&table, paths)?;
        let declared = self.files(crate::sql::START)?.with_schema(&table)?;
        let target = FileTarget::for_external(folder, &declared, self.dialect.on_loss)?;
        write.route = WriteRoute::Files(Arc::new(target));
        let value_of = |id: u32| {
            let place = table.columns.iter().position(|column| column.id == id);
            place.map(|place| write.columns[place].expr())
        };
        let mut order = Vec::new();
        for key in &table.layout.sorted_by {
            let direction = SortOrder::stored(key.descending);
            order.extend(value_of(key.column).map(|expr| SortKey { expr, order: direction }));
        }
        if let Some(bucketing) = &table.layout.bucketing {
            let keys = bucketing.columns.iter().filter_map(|id| value_of(*id)).collect();
            let (field, number) =
                column_for("bucket", self.hive_bucket(keys, bucketing.count, Some(&table))?);
            rows = rows.extend([(field.clone(), number)]);
            write.columns.push(field);
        }
        if !order.is_empty() {
            rows = rows.then(Operator::Sort(order));
        }
        Ok(rows.then(Operator::Write(write)))
    }

    /// The bucket, from 0, that Hive would put a row of `table` in: `(hash & MAX_INT) % buckets`.
    pub(super) fn hive_bucket(
        &mut self,
        keys: Vec<Expr>,
        buckets: u32,
        table: Option<&Table>,
    ) -> Result<Expr> {
        // Hive 3 brought a second hash, and tables that say which of the two they have.
        let version = table.and_then(|table| table.properties.get("bucketing_version"));
        let has_first_hash = match version {
            Some(version) => version == "1",
            None => self.dialect.bucket_hash == BucketingVersion::First,
        };
        let integer = |value: u32| Expr::literal(i64::from(value), DataType::Int);
        // Hive 2 has no function for the second hash, though a table may ask for it.
        let outer = std::mem::take(&mut self.dialect);
        let hash = self.function(if has_first_hash { "hash" } else { "murmur_hash" }, keys);
        self.dialect = outer;
        let positive = self.function("&", vec![hash?, integer(i32::MAX as u32)])?;
        coercion::arithmetic(Arithmetic::Remainder, positive, integer(buckets), self.dialect)
    }

    /// Makes the plan of an INSERT change values as Hive's writing of a text table does.
    pub(super) fn as_written_by_hive(&self, mut plan: Plan, position: Position) -> Result<Plan> {
        let Operator::Write(write) = &mut plan.operator else { return Ok(plan) };
        let table = &write.table;
        let is_text = table.file_format.is_delimited_text() && !table.is_transactional();
        let is_imitated = self.dialect.table_files == TableFiles::Imitated;
        if !is_imitated || !is_text || !table.is_stored() || table.query().is_some() {
            return Ok(plan);
        }
        let lines = TextRows::new(table, self.dialect.on_loss).at(position)?;
        // Hive writes no header, but skips the first lines of each file all the same.
        let header = table.properties.get("skip.header.line.count");
        let is_one_file = write.partition.iter().all(|it| matches!(it, PartitionValue::Static(_)));
        let offset = header.and_then(|lines| lines.trim().parse().ok()).filter(|_| is_one_file);
        write.route = WriteRoute::ThroughText(Arc::new(lines));
        Ok(match offset {
            Some(offset) => plan
                .map_inputs(&mut |rows| rows.then(Operator::Limit(Limit { offset, count: None }))),
            None => plan,
        })
    }
}

/// The column, or NULL in a partition that it was never added to. `None` if there is none such.
fn null_where_undeclared(
    field: &Field,
    id: u32,
    keys: &[Field],
    partitions: &[Arc<Partition>],
) -> Option<Expr> {
    let mut tests = Vec::new();
    for partition in partitions.iter().filter(|it| it.undeclared_columns.contains(&id)) {
        let terms = keys.iter().zip(&partition.key).map(|(key, value)| {
            let value = Expr::literal(value.clone(), key.data_type.clone());
            key.expr().compare(Comparison::NullSafeEqual, value)
        });
        tests.push(Expr::all(terms));
    }
    let data_type = field.data_type.clone();
    let null = Expr::null(data_type.clone());
    (!tests.is_empty())
        .then(|| Expr::new(Op::Case, vec![Expr::any(tests), null, field.expr()], data_type))
}
