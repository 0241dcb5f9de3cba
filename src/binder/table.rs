//! Binds one item of a FROM clause: a table, a view, a file, a table function or a subquery, and
//! its sample.

use std::sync::Arc;

use super::errors::without_position;
use super::files::{FileRequest, FileSource};
use super::join::Hints;
use super::level::Clause;
use super::rows::{BoundQuery, BoundRelation, field_for_column, named_fields, scan_files};
use super::scope::{Scope, ScopeColumn, rename_columns};
use super::state::Binder;
use super::table_files::FILE_NAME;
use crate::base::dialect::Feature;
use crate::base::error::{Position, Result, bail, error};
use crate::catalog::{Freshness, Table, TableKind};
use crate::expr::{Expr, Field, FunctionKind, coercion};
use crate::plan::{Limit, Operator, PartitionList, Plan, Scan, ScanColumn};
use crate::sql::{
    Comparison, Expression, FileOptions, Name, ObjectName, Sample, TableFactor, TableSource, limits,
};
use crate::types::{DataType, Scalar};

/// The functions that read files, and the format of each.
const READERS: [(&str, &str); 9] = [
    ("read_avro", "avro"),
    ("read_csv", "csv"),
    ("read_csv_auto", "csv"),
    ("read_json", "json"),
    ("read_json_auto", "json"),
    ("read_ndjson", "json"),
    ("read_orc", "orc"),
    ("read_parquet", "parquet"),
    ("read_xlsx", "xlsx"),
];

/// What a name in FROM stands for.
struct NamedRelation {
    rows: BoundQuery,
    /// What its columns may be qualified by, unless it has an alias.
    qualifier: Vec<String>,
    /// `None` for a CTE, a frame or a system table.
    table: Option<Arc<Table>>,
    /// For an external table, the field that names each row's file.
    file_name: Option<Field>,
}

impl Binder<'_> {
    pub(super) fn factor(
        &mut self,
        factor: &TableFactor,
        hints: &mut Hints,
    ) -> Result<BoundRelation> {
        if matches!(factor.source, TableSource::Query { .. }) && factor.alias.is_none() {
            self.allow(Feature::Extension("a subquery in FROM without an alias"))?;
        }
        let mut table = None;
        let mut file_name = None;
        let (rows, qualifier) = match &factor.source {
            TableSource::Query { query, .. } => (self.query(query), Vec::new()),
            TableSource::Table(name) => {
                let named = self.named_rows(name)?;
                table = named.table;
                file_name = named.file_name;
                (Ok(named.rows), named.qualifier)
            }
            TableSource::File(path) => (
                self.file_rows(std::slice::from_ref(path), None, &Vec::new(), factor.position),
                file_alias(path),
            ),
            TableSource::Function { name, args, options } => {
                (self.table_function(name, args, options), vec![name.text.clone()])
            }
            TableSource::Nested(_) | TableSource::UniqueJoin(_) => {
                return self.joins_as_factor(factor, hints);
            }
        };
        let mut input = self.named_input(rows?, qualifier, factor, table.as_deref())?;
        if let Some((field, last)) = file_name.zip(input.scope.columns.last()) {
            let column = ScopeColumn::new(&last.table, FILE_NAME.into(), field);
            input.scope.columns.push(ScopeColumn { is_virtual: true, ..column });
        }
        Ok(input)
    }

    /// Applies what follows an item of FROM: its alias, its column names and its sample.
    pub(super) fn named_input(
        &mut self,
        mut rows: BoundQuery,
        name: Vec<String>,
        factor: &TableFactor,
        table: Option<&Table>,
    ) -> Result<BoundRelation> {
        rename_columns(&mut rows.columns, &factor.columns)?;
        let name = factor.alias.as_ref().map_or(name, |alias| vec![alias.text.clone()]);
        let input = BoundRelation { plan: rows.plan, scope: Scope::new(name, rows.columns) };
        match &factor.sample {
            Some(sample) => self.sample(input, sample, table),
            None => Ok(input),
        }
    }

    /// Joins in parentheses, or a UNIQUEJOIN.
    fn joins_as_factor(
        &mut self,
        factor: &TableFactor,
        hints: &mut Hints,
    ) -> Result<BoundRelation> {
        self.descend(limits::QUERY_LEVELS, factor.position)?;
        let input = match &factor.source {
            TableSource::UniqueJoin(inputs) => self.unique_join(inputs, hints)?,
            TableSource::Nested(relation) => self.relation(relation, hints)?,
            _ => bail!(Internal, "this is not a join"),
        };
        self.depth -= limits::QUERY_LEVELS;
        if factor.alias.is_none() && factor.sample.is_none() {
            return Ok(input);
        }
        let columns = input
            .scope
            .within(&[])
            .map(|column| (column.name.clone(), column.field.clone()))
            .collect();
        self.named_input(BoundQuery { plan: input.plan, columns }, Vec::new(), factor, None)
    }

    /// Looks for a CTE of that name, then for a temporary view, a registered frame, a table or view, and last a system
    /// table.
    fn named_rows(&mut self, name: &ObjectName) -> Result<NamedRelation> {
        let cte = if name.database.is_none() { self.cte(&name.name)? } else { None };
        let declared = if cte.is_some() { cte } else { self.temporary_view_rows(name)? };
        let unstored = if declared.is_some() { declared } else { self.frame_rows(name)? };
        if let Some(rows) = unstored {
            return Ok(NamedRelation {
                rows,
                qualifier: vec![name.name.clone()],
                table: None,
                file_name: None,
            });
        }
        let qualified = name.qualified(&self.database);
        let mut file_name = None;
        let (rows, table) = match self.context.snapshot.table(&qualified)? {
            None if let Some(values) = (self.context.system_table)(&qualified)? => {
                self.has_read_system_table = true;
                (BoundQuery::of(Plan::new(Operator::Values(values), Vec::new())), None)
            }
            found => {
                // If there is none, `table` makes the error.
                let table = found.map_or_else(|| self.table(name), Ok)?;
                let rows = self.table_rows(&table, name.position, &mut file_name)?;
                let keys = &rows.fields()[table.declared().columns.len()..];
                self.expect_partition_filter(keys, name.position);
                (self.as_read_by_hive(rows, &table)?, Some(table))
            }
        };
        Ok(NamedRelation {
            rows,
            qualifier: vec![qualified.database, qualified.name],
            table,
            file_name,
        })
    }

    /// The rows of the registered frame of that name. A stored query must go on meaning the table
    /// that it was written for, so there a frame hides none.
    fn frame_rows(&mut self, name: &ObjectName) -> Result<Option<BoundQuery>> {
        let Some(frame) = self.context.declarations.frame(name) else { return Ok(None) };
        let is_stored = self.stored_views > 0 || self.naming_query.is_some();
        if (is_stored || (self.new_view.is_some() && !self.makes_temporary_view))
            && self.context.snapshot.table(&name.qualified(&self.database))?.is_some()
        {
            if is_stored {
                return Ok(None);
            }
            let error = error!(Invalid, "{name} is both a registered frame and a table");
            return Err(error.with_hint("register the frame under another name").at(name.position));
        }
        Ok(Some(scan_files(frame.clone())))
    }

    /// An external table also sets `file_name`.
    fn table_rows(
        &mut self,
        table: &Arc<Table>,
        position: Position,
        file_name: &mut Option<Field>,
    ) -> Result<BoundQuery> {
        table.file_format.require_known()?;
        if !self.views.is_empty() {
            self.count_expansion(table.columns.len())?;
        }
        self.tables_read.push(table.clone());
        self.readers.push(self.views.last().cloned());
        match &table.kind {
            TableKind::Managed | TableKind::Temporary | TableKind::Dimension { .. } => {
                self.scan(table, None)
            }
            TableKind::MaterializedView(_) => {
                if self.context.snapshot.freshness(table)? == Freshness::Stale {
                    self.warn(
                        position,
                        format!(
                            "the materialized view {} is stale: its rows are those of its last \
                             build",
                            table.name
                        ),
                    );
                }
                self.scan(table, None)
            }
            TableKind::External { .. } => {
                let (rows, field) = self.external_rows(table, position)?;
                *file_name = Some(field);
                Ok(rows)
            }
            TableKind::View { sql, database } => {
                let is_outermost = self.views.is_empty();
                // An error names the view that the user wrote, and not those within it.
                self.view(table, sql, database).map_err(|error| {
                    if is_outermost {
                        without_position(&error, format!("in the view {}", table.name))
                    } else {
                        error
                    }
                })
            }
        }
    }

    /// Every column of a stored table, and last, if it is wanted, the row's id.
    pub(super) fn scan(
        &mut self,
        table: &Arc<Table>,
        row_id: Option<&Field>,
    ) -> Result<BoundQuery> {
        let declared = table.declared();
        let sources = declared.all_columns().map(|column| ScanColumn::of(table, column.id));
        let fields: Vec<Field> = declared.all_columns().map(field_for_column).collect();
        self.partition_keys.add(&fields[declared.columns.len()..]);
        let columns = fields
            .into_iter()
            .zip(sources)
            .chain(row_id.map(|field| (field.clone(), ScanColumn::RowId)))
            .collect();
        let partitions = PartitionList::All;
        let scan = Scan { table: table.clone(), partitions, columns, filters: Vec::new() };
        Ok(BoundQuery::of(Plan::new(Operator::Scan(scan), Vec::new())))
    }

    fn file_rows(
        &mut self,
        patterns: &[String],
        format: Option<&str>,
        options: &FileOptions,
        position: Position,
    ) -> Result<BoundQuery> {
        let files = self.files(position)?;
        let source =
            FileSource::Paths(patterns.to_vec(), format.map(String::from), options.clone());
        self.scan_opened_once(source, || {
            files.open(FileRequest::Query { patterns, format, options })
        })
    }

    fn table_function(
        &mut self,
        name: &Name,
        args: &[Expression],
        options: &FileOptions,
    ) -> Result<BoundQuery> {
        if let Some((_, format)) = READERS.iter().find(|(reader, _)| *reader == name.text) {
            let paths = self.paths(args)?;
            return self.file_rows(&paths, Some(format), options, name.position);
        }
        let is_range = name.text == "range" || name.text == "generate_series";
        if !is_range && !self.is_table_function(&name.text)? {
            let generators = crate::expr::functions()
                .into_iter()
                .filter(|function| function.kind == FunctionKind::Table);
            let known = generators
                .map(|function| function.names[0])
                .chain(READERS.map(|(reader, _)| reader));
            let error = error!(NotFound, "there is no table function {}", name.text);
            return Err(error.suggesting(&name.text, known.chain(["range", "generate_series"])));
        }
        if let Some((option, _)) = options.first() {
            bail!(Invalid, "{} has no option {option}", name.text);
        }
        if is_range {
            return self.range(&name.text, args);
        }
        self.allow(Feature::Extension("a table function in FROM without LATERAL VIEW"))?;
        let (generate, level) =
            self.with_level(Scope::default(), Clause::PerRow("FROM"), |binder| {
                binder.generate(name, args, &[])
            })?;
        let columns = named_fields(&generate.fields);
        Ok(BoundQuery {
            plan: level.pending.attach(Plan::single_row())?.then(Operator::Generate(generate)),
            columns,
        })
    }

    fn paths(&mut self, args: &[Expression]) -> Result<Vec<String>> {
        let [arg] = args else {
            bail!(
                Invalid,
                "expected a path or an array of paths, and then options such as header = true"
            )
        };
        let paths = match self.constant(arg, "a path")?.0 {
            Scalar::List(paths) => paths,
            path => [path].into(),
        };
        let paths =
            paths.iter().map(|path| path.as_str().map(String::from)).collect::<Option<Vec<_>>>();
        paths
            .filter(|paths| !paths.is_empty())
            .ok_or_else(|| error!(Invalid, "a path must be a string").at(arg.position))
    }

    /// TABLESAMPLE
    fn sample(
        &mut self,
        input: BoundRelation,
        sample: &Sample,
        table: Option<&Table>,
    ) -> Result<BoundRelation> {
        let BoundRelation { plan, scope } = input;
        match sample {
            Sample::Rows(rows) => {
                let limit = Limit { offset: 0, count: Some(*rows) };
                Ok(BoundRelation { plan: plan.then(Operator::Limit(limit)), scope })
            }
            Sample::Percent(percent) => {
                let share = Expr::literal(percent / 100.0, DataType::Double);
                let test = self.function("rand", Vec::new())?.compare(Comparison::Less, share);
                Ok(BoundRelation { plan: plan.filter([test]), scope })
            }
            Sample::Bucket { bucket, of, on } => {
                let (test, mut level) =
                    self.with_level(scope, Clause::PerRow("TABLESAMPLE"), |binder| {
                        binder.bucket_test(*bucket, *of, on, table)
                    })?;
                Ok(BoundRelation { plan: level.pending.filter(plan, test)?, scope: level.scope })
            }
        }
    }

    /// `BUCKET bucket OUT OF of ON on`: tests whether Hive would have put the row in that bucket.
    /// The stored buckets use Spark's hash, so they are of no help.
    fn bucket_test(
        &mut self,
        bucket: u32,
        of: u32,
        on: &[Expression],
        table: Option<&Table>,
    ) -> Result<Expr> {
        // The result depends on the table's definition, which may change while its rows do not. So
        // the query is marked as not repeatable.
        self.context.call.mark_context_dependent();
        let mut keys = self.expressions(on)?;
        if keys.is_empty() {
            let Some((table, bucketing)) =
                table.and_then(|table| Some((table, table.layout.bucketing.as_ref()?)))
            else {
                bail!(Invalid, "TABLESAMPLE needs ON, since this is not a bucketed table");
            };
            let table = table.declared();
            let place = |id: &u32| table.columns.iter().position(|column| column.id == *id);
            let scope = &self.level().scope;
            keys = bucketing
                .columns
                .iter()
                .filter_map(place)
                .map(|place| scope.columns[place].field.expr())
                .collect();
        }
        // Buckets count from 1 in SQL.
        let wanted = Expr::literal(i64::from(bucket - 1), DataType::Int);
        let number = self.hive_bucket(keys, of, table)?;
        coercion::compare(Comparison::Equal, number, wanted, self.dialect)
    }
}

/// `FROM 'data/users.csv'` is known as `users`.
fn file_alias(path: &str) -> Vec<String> {
    let stem =
        path.trim_end_matches('/').rsplit('/').next().and_then(|name| name.split('.').next());
    stem.filter(|stem| !stem.is_empty() && !stem.contains(['*', '?']))
        .map(str::to_lowercase)
        .into_iter()
        .collect()
}
