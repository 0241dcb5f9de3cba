//! What to write in place of the clauses and statements of other engines that skep lacks.

/// Each entry has some phrases, with ` | ` between them, and their advice. In a phrase, `^` is the
/// start of the statement and `_` any token.
const ADVICE: &[(&str, &str)] = &[
    ("select top _ | distinct top _", "write LIMIT at the end of the query"),
    ("cross apply", "write LATERAL VIEW, or CROSS JOIN LATERAL (query)"),
    ("outer apply", "write LATERAL VIEW OUTER, or LEFT JOIN LATERAL (query) ON true"),
    ("similar to", "write regexp_full_match(s, regex), or LIKE"),
    ("glob", "write LIKE, with % and _, or RLIKE"),
    ("~ | ! ~", "write s RLIKE regex"),
    ("using sample", "write TABLESAMPLE (10 PERCENT) after the table, or ORDER BY rand() LIMIT 10"),
    ("limit _ % _", "write QUALIFY percent_rank() OVER (ORDER BY key) <= 0.1"),
    ("positional join", "give each side a row_number() OVER (), and join on that"),
    ("collate", "strings compare by their bytes: write lower(s) to ignore case"),
    ("with ties", "write QUALIFY rank() OVER (ORDER BY key) <= n"),
    ("^ select _ into", "write CREATE TABLE name AS SELECT ..."),
    ("for update", "write LOCK TABLE name EXCLUSIVE within a transaction"),
    ("start with | connect by", "write WITH RECURSIVE"),
    ("* rename", "write * EXCLUDE (old), old AS new"),
    ("match_recognize ( _ _", "write window functions, such as lag and lead"),
    ("| >", "write a subquery or WITH for each step"),
    ("@ > | < @", "write list_has_all(a, b)"),
    ("any ( _", "for an array, write array_contains(array, x) or exists(array, x -> ...)"),
    ("select _ : | , _ :", "write value AS name"),
    (
        "time ' | as time | :: time",
        "there is no TIME type: write a TIMESTAMP, an interval or a string",
    ),
    ("as json | :: json | :: jsonb | as variant | as uuid | :: uuid", "keep it as a STRING"),
    ("as hugeint | :: hugeint | as ubigint | :: ubigint", "write DECIMAL(38, 0)"),
    ("^ create sequence", "number rows with row_number() OVER (), or write uuid()"),
    ("^ create type", "write the type out, and STRING for an enum"),
    ("^ create macro", "write CREATE TEMPORARY MACRO name(x INT) expression"),
    ("^ pragma", "write DESCRIBE, SHOW or SET"),
    ("^ attach", "a connection has one file: move tables between files with EXPORT and IMPORT"),
    ("^ install", "there are no extensions: every file format is built in"),
    ("^ insert or | ^ replace into", "write INSERT OR IGNORE, INSERT OR REPLACE or ON CONFLICT"),
    ("on duplicate | conflict on constraint", "write ON CONFLICT (columns) DO UPDATE SET ..."),
    ("autoincrement | auto_increment", "number rows with row_number() OVER (), or write uuid()"),
    (
        "drop primary key | drop foreign key",
        "write DROP CONSTRAINT name; SHOW CREATE TABLE has the name",
    ),
    ("^ declare", "write SET hivevar:name=value, and use it as ${name}"),
];

/// The advice for a phrase that has the token `at`, where parsing has failed.
pub fn advice(words: &[&str], at: usize) -> Option<&'static str> {
    let is_here = |phrase: &str| {
        let (phrase, last_start) = phrase.strip_prefix("^ ").map_or((phrase, at), |rest| (rest, 0));
        let wanted: Vec<_> = phrase.split(' ').collect();
        let begins_at = |start: usize| {
            let mut pairs = wanted.iter().zip(&words[start..]);
            start + wanted.len() <= words.len()
                && pairs.all(|(wanted, word)| *wanted == "_" || wanted == word)
        };
        ((at + 1).saturating_sub(wanted.len())..=last_start).any(begins_at)
    };
    ADVICE.iter().find(|(phrases, _)| phrases.split(" | ").any(is_here)).map(|(_, advice)| *advice)
}
