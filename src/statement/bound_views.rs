//! Keeps the queries of materialized views as a connection last bound them. Every query on a view's
//! tables needs them, and binding takes longer than reading a small view does.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::binding_inputs::BindingInputs;
use crate::base::error::Result;
use crate::catalog::TableId;
use crate::optimizer::StarJoin;

/// `None` stands for a view that the connection cannot use.
type BoundView = Option<Arc<StarJoin>>;

#[derive(Default)]
pub struct BoundViews(Mutex<Option<(BindingInputs, BTreeMap<TableId, BoundView>)>>);

impl BoundViews {
    pub fn get_or_bind(
        &self,
        inputs: BindingInputs,
        view: TableId,
        bind: impl FnOnce() -> Result<BoundView>,
    ) -> Result<BoundView> {
        let mut cached = self.0.lock();
        cached.take_if(|(earlier, _)| *earlier != inputs);
        let (_, views) = cached.get_or_insert_with(|| (inputs, BTreeMap::new()));
        if let Some(known) = views.get(&view) {
            return Ok(known.clone());
        }
        let bound = bind()?;
        views.insert(view, bound.clone());
        Ok(bound)
    }
}
