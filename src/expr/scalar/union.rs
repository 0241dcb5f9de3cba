//! Making unions and taking them apart. [`DataType::union_of`] says how one is held.

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::collection::field_access;
use super::{Builtin, function};
use crate::base::error::{Result, bail};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Integer};
use crate::expr::binding::ScalarCall;
use crate::expr::kernels::cast::own_items;
use crate::types::{Column, ColumnData, DataType, Lists, StructField};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["create_union"],
        "create_union(tag, a, ...)",
        "A UNIONTYPE of the other arguments' types, which holds the one that `tag` counts to from 0.",
        create_union,
    ),
    function(
        &["extract_union"],
        "extract_union(x[, tag])",
        "`x` with each union in it as a struct of `tag_0`, `tag_1` and so on; or one member of a union.",
        extract_union,
    ),
];

fn create_union(call: ScalarCall) -> Result<Expr> {
    let call = call.takes_many(2, &[Integer, Any])?;
    let member_count = call.args.len() - 1;
    if member_count > DataType::MAX_UNION_MEMBERS {
        bail!(Limit, "a union has at most {} members", DataType::MAX_UNION_MEMBERS);
    }
    let result = DataType::union_of(call.args[1..].iter().map(|arg| arg.data_type.clone()));
    call.seeing_nulls().fallible().columns(result, move |args| {
        let tag_column = &args.columns[0];
        let tags = tag_column.ints();
        let is_stray = |row: &usize| {
            !tag_column.is_null(*row) && !(0..member_count as i64).contains(&tags[*row])
        };
        if let Some(row) = (0..args.rows).find(is_stray) {
            bail!(Data, "the union has no member with the tag {}", tags[row]);
        }
        // Each member is NULL but in the rows that have its tag.
        let mut fields = vec![tag_column.clone()];
        for (tag, member) in (0..).zip(&args.columns[1..]) {
            let is_chosen = BooleanBuffer::collect_bool(args.rows, |row| tags[row] == tag);
            fields.push(member.clone().with_more_nulls(Some(&NullBuffer::new(is_chosen))));
        }
        let unions = Column::new(ColumnData::Struct(fields.into()), None);
        Ok(unions.with_more_nulls(tag_column.nulls()))
    })
}

fn extract_union(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_some(1, &[Any, Integer])?;
    let given = call.type_of(0).clone();
    if call.args.len() == 2 {
        let members = given.union_members().ok_or_else(|| call.expected(0, "a union"))?;
        let tag = call.constant(1)?.as_int().and_then(|tag| usize::try_from(tag).ok());
        let (Some(tag), DataType::Struct(fields)) = (tag.filter(|&it| it < members.len()), &given)
        else {
            bail!(Invalid, "{given} has no member with the tag {}", call.args[1]);
        };
        return field_access(call.args.swap_remove(0), &fields[tag + 1].name);
    }
    let result = type_without_tags(&given);
    if result == given {
        return Err(call.expected(0, "a union, or a value that holds one"));
    }
    call.columns(result, move |args| Ok(without_tags(&args.columns[0], &given)))
}

/// The type with a plain struct in place of each union.
fn type_without_tags(data_type: &DataType) -> DataType {
    let field =
        |name: String, of: &DataType| StructField { name, data_type: type_without_tags(of) };
    if let Some(members) = data_type.union_members() {
        let fields = members.iter().enumerate().map(|(tag, of)| field(format!("tag_{tag}"), of));
        return DataType::Struct(fields.collect());
    }
    match data_type {
        DataType::Array(element) => DataType::Array(type_without_tags(element).into()),
        DataType::Map(key, value) => DataType::Map(key.clone(), type_without_tags(value).into()),
        DataType::Struct(fields) => DataType::Struct(
            fields.iter().map(|it| field(it.name.clone(), &it.data_type)).collect(),
        ),
        other => other.clone(),
    }
}

/// The values of [`type_without_tags`].
fn without_tags(column: &Column, data_type: &DataType) -> Column {
    let data = if let DataType::Struct(fields) = data_type {
        let tag_fields = usize::from(data_type.union_members().is_some());
        let values = column.fields();
        let kept = values.iter().zip(fields.iter()).skip(tag_fields);
        ColumnData::Struct(kept.map(|(it, field)| without_tags(it, &field.data_type)).collect())
    } else if let Some(item_type) = data_type.list_item() {
        let lists = own_items(&column.lists());
        ColumnData::List(Lists { items: without_tags(&lists.items, &item_type).into(), ..lists })
    } else {
        return column.clone();
    };
    Column::new(data, None).with_more_nulls(column.nulls())
}
