//! CREATE and ALTER MATERIALIZED VIEW.

use super::cursor::Parser;
use crate::base::error::Result;
use crate::sql::limits;
use crate::sql::{
    AlterAction, Clustering, CreateMaterializedView, CreateTable, ObjectKind, Statement,
};

impl Parser<'_> {
    pub(super) fn create_materialized_view(&mut self) -> Result<Statement> {
        let if_not_exists = self.eat("if not exists");
        let name = self.object_name()?;
        let mut table = CreateTable { if_not_exists, ..CreateTable::named(name) };
        let rewrite_enabled = !self.eat("disable rewrite");
        table.comment = self.after("comment", Self::string)?;
        table.partition_names = self.after("partitioned on", Self::names)?.unwrap_or_default();
        table.clustering = Some(self.view_clustering()?);
        while self.file_format_clause(&mut table.file_format)? {}
        table.location = self.after("location", Self::path)?;
        table.properties = self.properties_after("tblproperties")?;
        self.expect("as")?;
        let (query, sql) = self.with_text(Self::query)?;
        table.query = Some(query);
        Ok(Statement::CreateMaterializedView(Box::new(CreateMaterializedView {
            table,
            rewrite_enabled,
            sql,
        })))
    }

    /// `CLUSTERED ON (...)`, which both buckets and sorts, or `DISTRIBUTED ON` and `SORTED ON`.
    fn view_clustering(&mut self) -> Result<Clustering> {
        let mut clustering =
            Clustering { buckets: CreateMaterializedView::BUCKETS, ..Clustering::default() };
        if self.eat("clustered on") {
            clustering.columns = self.names()?;
            clustering.sorted_by =
                clustering.columns.iter().map(|name| (name.clone(), false)).collect();
        } else {
            clustering.columns = self.after("distributed on", Self::names)?.unwrap_or_default();
            clustering.sorted_by = self.after("sorted on", Self::sort_columns)?.unwrap_or_default();
        }
        if !clustering.columns.is_empty() && self.eat("into") {
            clustering.buckets = self.count(1, limits::BUCKETS)? as u32;
            self.expect("buckets")?;
        }
        Ok(clustering)
    }

    pub(super) fn alter_materialized_view(&mut self) -> Result<Statement> {
        let name = self.object_name()?;
        let action = if self.eat("rebuild") {
            AlterAction::Rebuild
        } else if self.eat("enable rewrite") {
            AlterAction::SetRewrite(true)
        } else if self.eat("disable rewrite") {
            AlterAction::SetRewrite(false)
        } else {
            return Err(self.expected("REBUILD, ENABLE REWRITE or DISABLE REWRITE"));
        };
        Ok(Statement::Alter {
            name,
            kind: ObjectKind::MaterializedView,
            partition: Vec::new(),
            action,
        })
    }
}
