//! How a materialized view of a star join is stored.
//!
//! Its [`Table`] describes what is in the file, so that writing, compacting and checking treat it as any other. That
//! differs from what was declared in three ways:
//! - It is also partitioned by the fact table's partition columns, after any declared ones.
//! - It has a *link* column for each dimension that is under LEFT JOIN or has a copy.
//! - In the indexed layout, a column whose values are a dimension's is stored only in a *copy* of that dimension.

use std::borrow::Cow;

use super::{Catalog, Partition, Table, TableColumn, TableId, TableKind};
use crate::base::error::{Result, bail};
use crate::storage::columnar::column_statistics;
use crate::types::{DataType, Scalar};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Star {
    /// The declared columns, but for the partition columns.
    pub columns: Vec<TableColumn>,
    pub declared_partition_columns: usize,
    /// For each partition column of the fact table, its place among the view's.
    pub fact_partition: Vec<usize>,
    /// The fact table, and then the dimensions in the order in which they are joined.
    pub members: Vec<StarMember>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StarMember {
    /// Its place among the tables of the query's FROM clause.
    pub place: usize,
    pub table: TableId,
    /// A BIGINT column of the view. It is 0 where the member had no row, and with a copy, that row's number from 1.
    pub link: Option<u32>,
    /// A table of one run. Rows are only ever added, at its end.
    pub copy: Option<TableId>,
    /// Each column of the view that is in the copy, and its id there.
    pub columns: Vec<(u32, u32)>,
}

impl StarMember {
    pub fn new(place: usize, table: TableId) -> Self {
        Self { place, table, link: None, copy: None, columns: Vec::new() }
    }
}

impl Star {
    /// What `SELECT *` gives.
    pub fn declared_columns<'a>(
        &'a self,
        view: &'a Table,
    ) -> impl Iterator<Item = &'a TableColumn> + Clone {
        self.columns.iter().chain(&view.partition_columns[..self.declared_partition_columns])
    }

    /// The member whose copy has a column of the view, and the column's id there.
    pub fn linked(&self, column: u32) -> Option<(usize, u32)> {
        let id_in = |member: &StarMember| {
            member.columns.iter().find(|(own, _)| *own == column).map(|(_, id)| *id)
        };
        self.members.iter().enumerate().find_map(|(number, member)| Some((number, id_in(member)?)))
    }

    /// The members that read a table, ascending.
    pub fn members_of(&self, table: TableId) -> Vec<usize> {
        (0..self.members.len()).filter(|&member| self.members[member].table == table).collect()
    }

    /// Whether every place and id in it is one that the view has.
    pub(super) fn fits(&self, view: &Table) -> bool {
        let stored = |id: u32| view.columns.iter().find(|column| column.id == id);
        let is_sound = |member: &StarMember| {
            member
                .link
                .is_none_or(|id| stored(id).is_some_and(|link| link.data_type == DataType::BigInt))
                && (member.columns.is_empty() || member.link.and(member.copy).is_some())
                && member.columns.iter().all(|(id, _)| view.column_by_id(*id).is_none())
        };
        !self.members.is_empty()
            && self.members.iter().all(is_sound)
            && self.declared_partition_columns <= view.partition_columns.len()
            && self.fact_partition.iter().all(|&place| place < view.partition_columns.len())
            && self
                .columns
                .iter()
                .all(|column| stored(column.id) == Some(column) || self.linked(column.id).is_some())
    }
}

impl Catalog {
    /// Verifies that no link of a view's partition leads past its dimension. The chunks' bounds are checked elsewhere.
    pub fn check_links(&self, view: &Table, partition: &Partition) -> Result<()> {
        let members = view.star().into_iter().flat_map(|star| &star.members);
        for (link, copy) in members.filter_map(|member| member.link.zip(member.copy)) {
            let copy = self
                .table_by_id(copy)?
                .map(|copy| self.partition(&copy, &[]))
                .transpose()?
                .flatten();
            let rows = copy.map_or(0, |copy| copy.rows()).into();
            let links = column_statistics(
                self.reader(),
                &Vec::from_iter(&partition.runs),
                link,
                &DataType::BigInt,
            )?;
            let is_row = |bound: &Option<Scalar>| {
                bound.as_ref().and_then(Scalar::as_int).is_some_and(|it| (0..=rows).contains(&it))
            };
            if !partition.runs.is_empty()
                && (links.nulls > 0 || !is_row(&links.min) || !is_row(&links.max))
            {
                bail!(Corrupt, "a row links to none of its dimension");
            }
        }
        Ok(())
    }
}

impl Table {
    pub fn star(&self) -> Option<&Star> {
        self.materialized()?.star.as_ref()
    }

    /// The copies of its dimensions, if it is a view that has any.
    pub fn copies(&self) -> impl Iterator<Item = TableId> {
        self.star().into_iter().flat_map(|star| &star.members).filter_map(|member| member.copy)
    }

    /// The table with the columns that a user sees. It is for showing: its partitions' keys may be longer.
    pub fn declared(&self) -> Cow<'_, Self> {
        let Some(star) = self.star() else { return Cow::Borrowed(self) };
        let partition_columns = self.partition_columns[..star.declared_partition_columns].to_vec();
        let mut declared =
            Self { columns: star.columns.clone(), partition_columns, ..self.clone() };
        if let TableKind::MaterializedView(view) = &mut declared.kind {
            view.star = None;
        }
        Cow::Owned(declared)
    }
}
