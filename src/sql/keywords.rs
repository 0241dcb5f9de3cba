//! Which words are not names, and how to write a name or a string so that it reads back.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::types::format;

/// Words that begin or continue a clause or an expression, so that a column of that name needs
/// backticks. They are in alphabetical order, for a binary search.
const RESERVED: &[&str] = &[
    "all",
    "and",
    "as",
    "between",
    "by",
    "case",
    "cross",
    "distinct",
    "else",
    "end",
    "except",
    "exists",
    "false",
    "from",
    "full",
    "group",
    "having",
    "in",
    "inner",
    "insert",
    "intersect",
    "into",
    "is",
    "join",
    "lateral",
    "left",
    "like",
    "not",
    "null",
    "on",
    "or",
    "order",
    "right",
    "select",
    "then",
    "true",
    "union",
    "using",
    "when",
    "where",
    "with",
];

/// Words that may name a column, but are an alias only after AS.
const NOT_BARE_ALIASES: &[&str] = &[
    "anti",
    "asof",
    "cluster",
    "distribute",
    "fetch",
    "isnull",
    "limit",
    "minus",
    "natural",
    "notnull",
    "offset",
    "outer",
    "positional",
    "qualify",
    "semi",
    "set",
    "sort",
    "tablesample",
    "window",
];

/// Words with a meaning of their own at the start of an expression or of a column's definition.
const SPECIAL: &[&str] = &[
    "check",
    "constraint",
    "current_date",
    "current_timestamp",
    "default",
    "foreign",
    "primary",
    "table",
    "unique",
    "values",
];

/// The remaining words of the grammar. They are ordinary names wherever a name may stand.
const OTHERS: &str = "add after alter analyze array asc begin bigint binary boolean bucket buckets \
    cascade cast change char clustered collection column columns comment commit compact \
    concatenate copy create cube current data database databases date day decimal delete delimited \
    desc describe directory div double drop escape escaped exclude exclusive explain export \
    extended external extract fields filter first float following format formatted function \
    functions grouping hour if ilike import inpath int interval items keys last lines load local \
    location lock locks map matched materialized merge minute month msck nulls over overwrite \
    partition partitioned partitions preceding range rebuild regexp rename repair replace reset \
    rewrite rlike rollback rollup row rows second serde serdeproperties sets shared show skewed \
    smallint sorted stored string struct summarize tables tblproperties temporary terminated \
    timestamp tinyint to transactions truncate unbounded unlock update use vacuum varchar view \
    views year";

/// The words that Hive reserves besides [`RESERVED`].
const RESERVED_IN_HIVE: &str = "alter array authorization bigint binary boolean both cast char \
    column commit conf constraint create cube current cursor database \
    date decimal delete describe div double drop exchange extended \
    external extract fetch float floor following for foreign function \
    grant grouping if import int interval less local macro map merge \
    minus more none of only out outer over partition percent preceding \
    precision preserve primary procedure range reads reduce references \
    regexp revoke rlike rollback rollup row rows set smallint start \
    table tablesample timestamp to transform trigger truncate unbounded \
    uniquejoin update user values varchar window";

/// `word`, if Hive takes it for a name only in backticks.
pub(super) fn reserved_in_hive(word: &str) -> Option<&'static str> {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| RESERVED_IN_HIVE.split(' ').chain(RESERVED.iter().copied()).collect());
    WORDS.get(word).copied()
}

pub(super) fn is_reserved(word: &str) -> bool {
    RESERVED.binary_search(&word).is_ok()
}

pub(super) fn may_be_bare_alias(word: &str) -> bool {
    !is_reserved(word) && !NOT_BARE_ALIASES.contains(&word)
}

/// The words of the grammar, in lower case, for completion and highlighting.
pub fn keywords() -> impl Iterator<Item = &'static str> {
    [RESERVED, NOT_BARE_ALIASES, SPECIAL].into_iter().flatten().copied().chain(OTHERS.split(' '))
}

/// A name as SQL: in backticks, unless it reads the same without them here and in Hive.
pub fn quote_name(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    let is_keyword = SPECIAL.contains(&name) || reserved_in_hive(name).is_some();
    if is_plain && may_be_bare_alias(name) && !is_keyword {
        return name.into();
    }
    format::backticked(name)
}

/// A string literal that reads back as `text`, also after [`substitute`](super::substitute).
pub fn quote_string(text: &str) -> String {
    format::quote(text).replace("${", "$\\{")
}
