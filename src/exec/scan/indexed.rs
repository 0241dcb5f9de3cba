//! Reads a view of the indexed layout, whose rows hold links to dimension rows in place of their
//! values.
//!
//! The conditions on one dimension are run once on its rows, and become a bitmap that the links are
//! tested against while still encoded. Values are looked up last, for the rows that are left.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::dimension::DimensionLookup;
use super::row_tests::ExtraFilters;
use super::stored::start_stored;
use crate::base::error::{Result, error};
use crate::catalog::{Partition, Table};
use crate::exec::OperatorContext;
use crate::exec::adapters::{cursor_from, map_parts};
use crate::exec::fields::positions;
use crate::exec::parallel::drain;
use crate::exec::source::SourceRef;
use crate::expr::{ColumnId, ColumnSet, Expr, Field, Predicate};
use crate::plan::{Scan, ScanColumn, ScanParts};
use crate::types::filter::{ColumnFilter, KeyBitmap, KeyFilter, KeyMembers};
use crate::types::{Batch, Column, DataType, Scalar};

/// A dimension of which the scan reads something.
struct Dimension {
    /// The view's own copy of the dimension table.
    copy: Arc<Table>,
    partition: Arc<Partition>,
    link: Field,
    columns: Vec<(Field, ScanColumn)>,
}

pub fn start(
    scan: &Scan,
    parts: ScanParts,
    output: &[Field],
    join_filters: &[(ColumnId, ColumnFilter)],
    context: &OperatorContext,
) -> Result<SourceRef> {
    let (mut own, dimensions) = divide(scan, context)?;
    let own_columns: ColumnSet = own.columns.iter().map(|(field, _)| field.id).collect();
    let mut terms: Vec<_> =
        scan.filters.iter().flat_map(|filter| filter.clone().conjuncts()).collect();
    own.filters = terms.extract_if(.., |term| term.reads_only(&own_columns)).collect();
    // The conditions on a single dimension become a filter on its link.
    let mut linked = Vec::new();
    for dimension in &dimensions {
        let columns = dimension.columns.iter().map(|(field, _)| field.id).collect();
        let terms: Vec<_> = terms.extract_if(.., |term| term.reads_only(&columns)).collect();
        let join_filters: Vec<_> =
            join_filters.iter().filter(|(id, _)| columns.contains(id)).cloned().collect();
        if !terms.is_empty() || !join_filters.is_empty() {
            linked
                .push((dimension.link.id, dimension.passing_links(terms, &join_filters, context)?));
        }
    }

    // What is left of the conditions reads several tables, so it waits for their values.
    let condition = Expr::all(terms);
    let mut tested: Vec<Field> = Vec::new();
    for field in condition.fields() {
        if !tested.contains(field) {
            tested.push(field.clone());
        }
    }

    // Read the wanted columns of the view's own rows, and the link to each dimension that has one.
    let is_wanted = |field: &Field| output.contains(field) || tested.contains(field);
    let links = dimensions
        .iter()
        .filter(|it| it.columns.iter().any(|(field, _)| is_wanted(field)))
        .map(|it| &it.link);
    let mut read: Vec<_> =
        own.columns.iter().map(|(field, _)| field).filter(|it| is_wanted(it)).cloned().collect();
    read.extend(links.filter(|link| !is_wanted(link)).cloned());
    let join_filters: Vec<_> =
        join_filters.iter().filter(|(id, _)| own_columns.contains(id)).cloned().collect();
    let filters = ExtraFilters { required: &linked, optional: &join_filters };
    let rows = start_stored(&own, parts, &read, filters, None, context)?;
    let predicate =
        (!tested.is_empty()).then(|| context.predicate(&condition, &tested)).transpose()?;
    let plan = LinkPlan::new(&read, dimensions, [&tested, output], predicate, context)?;
    Ok(map_parts(rows, move |mut rows| {
        let shared = plan.clone();
        let mut resolver = None;
        Ok(cursor_from(move || {
            let Some(batch) = rows.next().transpose()? else {
                shared.idle.lock().extend(resolver.take());
                return Ok(None);
            };
            let resolver = match &mut resolver {
                Some(resolver) => resolver,
                None => resolver.insert(shared.resolver()?),
            };
            resolver.fill(&shared, batch).map(Some)
        }))
    }))
}

/// The scan of what the view's own rows hold, links included, and the dimensions that hold the
/// rest.
fn divide(scan: &Scan, context: &OperatorContext) -> Result<(Scan, Vec<Dimension>)> {
    let mut own = Scan { columns: Vec::new(), filters: Vec::new(), ..scan.clone() };
    let mut by_member = BTreeMap::<usize, Vec<_>>::new();
    for (field, column) in scan.columns.iter().cloned() {
        match column {
            ScanColumn::Linked { member, column } => {
                by_member.entry(member).or_default().push((field, ScanColumn::Stored(column)))
            }
            _ => own.columns.push((field, column)),
        }
    }
    let mut dimensions = Vec::new();
    for (member, columns) in by_member {
        let link = scan.table.star().and_then(|star| star.members[member].link);
        let stored = context.execution.snapshot.dimension(&scan.table, member)?;
        let (Some((copy, partition)), Some(link)) = (stored, link) else {
            return Err(error!(
                Corrupt,
                "materialized view {} has lost a dimension", scan.table.name
            ));
        };
        if own.columns.iter().all(|(_, column)| *column != ScanColumn::Stored(link)) {
            own.columns.push((Field::new("link", DataType::BigInt), ScanColumn::Stored(link)));
        }
        let found = own.columns.iter().find(|(_, column)| *column == ScanColumn::Stored(link));
        dimensions.push(Dimension {
            copy,
            partition,
            link: found.expect("it was just added").0.clone(),
            columns,
        });
    }
    Ok((own, dimensions))
}

impl Dimension {
    /// The links to the rows that meet the terms, and 0 if a row of NULLs does.
    fn passing_links(
        &self,
        terms: Vec<Expr>,
        join_filters: &[(ColumnId, ColumnFilter)],
        context: &OperatorContext,
    ) -> Result<ColumnFilter> {
        let fields: Vec<_> = self.columns.iter().map(|(field, _)| field.clone()).collect();
        // A link of 0 stands for a row of NULLs.
        let nulls = Batch::new(
            fields.iter().map(|field| Column::all_null(&field.data_type, 1)).collect(),
            1,
        );
        let passes_nulls =
            !Predicate::new(&Expr::all(terms.clone()), &fields)?.select(&nulls)?.is_empty();

        let row = Field::new("row", DataType::BigInt);
        let columns =
            self.columns.iter().cloned().chain([(row.clone(), ScanColumn::RowId)]).collect();
        let scan = Scan {
            table: self.copy.clone(),
            partitions: vec![self.partition.clone()].into(),
            columns,
            filters: terms,
        };
        let filters = ExtraFilters { required: &[], optional: join_filters };
        let rows = start_stored(&scan, ScanParts::Morsels, &[row], filters, None, context)?;
        // A link is a row's number plus one.
        let new_bitmap = || KeyBitmap::new(0, self.partition.rows() as i64);
        let bitmaps = drain(context, &*rows, new_bitmap, |bitmap, _, batch| {
            for row in batch.columns[0].ints().iter() {
                bitmap.insert(row + 1);
            }
            Ok(())
        })?;
        let mut links = new_bitmap();
        links.words[0] = passes_nulls.into();
        for bitmap in bitmaps {
            for (all, some) in links.words.iter_mut().zip(bitmap.words) {
                *all |= some;
            }
        }
        Ok(as_filter(links))
    }
}

/// Consecutive links, as a range of dates has, are quicker to test as a range.
fn as_filter(links: KeyBitmap) -> ColumnFilter {
    let words = || links.words.iter().enumerate().filter(|(_, word)| **word != 0);
    let least =
        words().next().map(|(index, word)| 64 * index as i64 + i64::from(word.trailing_zeros()));
    let greatest =
        words().next_back().map(|(index, word)| 64 * index as i64 + i64::from(word.ilog2()));
    let Some((least, greatest)) = least.zip(greatest) else {
        return ColumnFilter::OneOf([].into());
    };
    let is_range =
        words().map(|(_, word)| i64::from(word.count_ones())).sum::<i64>() == greatest - least + 1;
    let members = if is_range { KeyMembers::Unknown } else { KeyMembers::Bitmap(links.into()) };
    ColumnFilter::Keys(Arc::new(KeyFilter {
        bounds: Some((Scalar::from(least), Scalar::from(greatest))),
        members,
    }))
}

/// Where a column's values are.
#[derive(Clone, Copy)]
enum ValueSource {
    /// At this position among the columns read.
    Read(usize),
    /// In a dimension. `link` is the link's position among the columns read, and `lookup` is a
    /// place in [`LinkPlan::lookups`].
    Linked { link: usize, lookup: usize },
}

/// How to get from the columns read to the values wanted. The cursors share it.
struct LinkPlan {
    dimensions: Vec<Dimension>,
    /// For each lookup: its dimension, and its place among that one's columns.
    lookups: Vec<(usize, usize)>,
    tested: Vec<ValueSource>,
    output: Vec<ValueSource>,
    predicate: Option<Predicate>,
    idle: Mutex<Vec<LinkResolver>>,
    context: OperatorContext,
}

/// Turns links into values, on one thread.
struct LinkResolver {
    lookups: Vec<Option<DimensionLookup>>,
    predicate: Option<Predicate>,
}

impl LinkPlan {
    /// `wanted` has the columns that `predicate` reads, and then those to output.
    fn new(
        read: &[Field],
        dimensions: Vec<Dimension>,
        wanted: [&[Field]; 2],
        predicate: Option<Predicate>,
        context: &OperatorContext,
    ) -> Result<Arc<Self>> {
        let mut lookups = Vec::new();
        let mut source = |field: &Field| {
            let place_in =
                |dimension: &Dimension| dimension.columns.iter().position(|(own, _)| own == field);
            let found = dimensions
                .iter()
                .enumerate()
                .find_map(|(number, it)| Some((number, place_in(it)?)));
            let Some(found) = found else {
                return Ok(ValueSource::Read(positions(std::slice::from_ref(field), read)?[0]));
            };
            let lookup =
                lookups.iter().position(|lookup| *lookup == found).unwrap_or(lookups.len());
            if lookup == lookups.len() {
                lookups.push(found);
            }
            let (dimension, _) = found;
            let link = positions(std::slice::from_ref(&dimensions[dimension].link), read)?[0];
            Ok(ValueSource::Linked { link, lookup })
        };
        let [tested, output] =
            wanted.map(|fields| fields.iter().map(&mut source).collect::<Result<Vec<_>>>());
        let idle = Mutex::default();
        let context = context.clone();
        Ok(Arc::new(Self {
            dimensions,
            lookups,
            tested: tested?,
            output: output?,
            predicate,
            idle,
            context,
        }))
    }

    /// An idle resolver, whose caches are warm, or else a new one.
    fn resolver(&self) -> Result<LinkResolver> {
        if let Some(resolver) = self.idle.lock().pop() {
            return Ok(resolver);
        }
        let limit_bytes = self.context.memory_per_thread() / self.lookups.len().max(1);
        let lookup = |&(dimension, place): &(usize, usize)| {
            let Dimension { copy, partition, columns, .. } = &self.dimensions[dimension];
            let (field, ScanColumn::Stored(id)) = &columns[place] else { return Ok(None) };
            DimensionLookup::new(copy, partition, *id, &field.data_type, limit_bytes, &self.context)
        };
        Ok(LinkResolver {
            lookups: self.lookups.iter().map(lookup).collect::<Result<_>>()?,
            predicate: self.predicate.clone(),
        })
    }
}

impl LinkResolver {
    /// Drops the rows that fail the remaining condition, and looks up the output's values for the
    /// others.
    fn fill(&mut self, plan: &LinkPlan, mut batch: Batch) -> Result<Batch> {
        if self.predicate.is_some() {
            let tested = self.columns(plan, &plan.tested, &batch)?;
            batch =
                batch.select(&self.predicate.as_mut().expect("it was just seen").select(&tested)?);
        }
        if batch.rows == 0 { Ok(batch) } else { self.columns(plan, &plan.output, &batch) }
    }

    fn columns(&mut self, plan: &LinkPlan, wanted: &[ValueSource], batch: &Batch) -> Result<Batch> {
        let column = |source: &ValueSource| match *source {
            ValueSource::Read(position) => Ok(batch.columns[position].clone()),
            ValueSource::Linked { link, lookup: number } => {
                let (dimension, place) = plan.lookups[number];
                let Dimension { copy, columns, .. } = &plan.dimensions[dimension];
                let field = &columns[place].0;
                let Some(lookup) = &mut self.lookups[number] else {
                    return Ok(Column::all_null(&field.data_type, batch.rows));
                };
                let values = lookup.values(&batch.columns[link].ints());
                values.map_err(|error| {
                    error.context(format_args!("column {} of table {}", field.name, copy.name))
                })
            }
        };
        Ok(Batch::new(wanted.iter().map(column).collect::<Result<_>>()?, batch.rows))
    }
}
