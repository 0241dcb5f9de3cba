//! Names for people: an unnamed column is headed by its expression.

use crate::sql::{self, Body, DataStatement, Query, SelectItem, Statement};

/// For each of the `count` columns of the query `sql`, its expression, if it has no name.
pub(super) fn headings(sql: &str, count: usize) -> Vec<Option<String>> {
    let mut headings = vec![None; count];
    let Ok(Statement::Data(DataStatement::Query(query))) =
        sql::parse(sql, sql::START).map(|it| it.statement)
    else {
        return headings;
    };
    let of_item = |item: &SelectItem| match item {
        SelectItem::Expression { heading, .. } => Some(
            heading.as_deref().map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")),
        ),
        SelectItem::Star { .. } => None,
    };
    // A star stands for any number of columns, so items are matched from both ends up to one.
    let items = first_select_list(&query);
    let is_one_each = items.len() == count;
    if is_one_each || items.iter().any(|item| of_item(item).is_none()) {
        headings
            .iter_mut()
            .zip(items.iter().map_while(of_item))
            .for_each(|(slot, heading)| *slot = heading);
        headings
            .iter_mut()
            .rev()
            .zip(items.iter().rev().map_while(of_item))
            .for_each(|(slot, heading)| *slot = heading);
    }
    headings
}

fn first_select_list(query: &Query) -> &[SelectItem] {
    match &query.body {
        Body::Select(select) if select.transform.is_none() => &select.items,
        Body::Nested(first) | Body::SetOperations(first, _) => first_select_list(first),
        _ => &[],
    }
}
