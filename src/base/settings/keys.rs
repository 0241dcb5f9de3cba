//! The dotted keys that have a meaning in skep, most of them Hive's. Any other dotted key is kept
//! and does nothing.
//!
//! Each is declared here once, with its type and its default, and read with
//! [`Settings::value`](super::Settings::value). A key whose type is an `Option` has no default:
//! while it is unset, skep decides for itself, for instance by cost. An imitated engine has some
//! defaults of its own, which are listed at the end.

use super::key::{Declaration, SettingKey, SettingValue};

/// Makes a constant for each key, and lists them all in `DECLARATIONS`.
macro_rules! keys {
    ($(
        $constant:ident: $type:ty = $default:expr $(, one of [$($choice:literal),+])?;
        $name:literal,
        $purpose:literal;
    )+) => {
        $(
            #[doc = $purpose]
            pub const $constant: SettingKey<$type> = SettingKey { name: $name, default: $default };
        )+

        pub(super) const DECLARATIONS: &[Declaration] = &[$(
            Declaration {
                name: $constant.name,
                kind: <$type as SettingValue>::KIND,
                choices: &[$($($choice),+)?],
                purpose: $purpose,
            },
        )+];
    };
}

keys! {
    AUTO_CONVERT_JOIN: bool = true;
        "hive.auto.convert.join",
        "Allow map joins";
    MAP_JOIN_UNCONDITIONAL: bool = true;
        "hive.auto.convert.join.noconditionaltask",
        "If false, limit map joins by smalltable.filesize";
    MAP_JOIN_UNCONDITIONAL_SIZE: Option<i64> = None;
        "hive.auto.convert.join.noconditionaltask.size",
        "The size limit of a map join's small side";
    SORT_MERGE_JOIN: Option<bool> = None;
        "hive.auto.convert.sortmerge.join",
        "Allow sort-merge bucket joins";
    SORT_MERGE_BIG_TABLE_POLICY: Option<&str> = None;
        "hive.auto.convert.sortmerge.join.bigtable.selection.policy",
        "Which side of a merge streams";
    SORT_MERGE_UNCONDITIONAL: Option<bool> = None;
        "hive.auto.convert.sortmerge.join.noconditionaltask",
        "Ask for sort-merge bucket joins";
    IGNORE_ERRORS: bool = false;
        "hive.cli.errors.ignore",
        "The shell goes on after an error, as with --continue";
    PRINT_HEADER: bool = false;
        "hive.cli.print.header",
        "Print column names above tsv output";
    ANSWER_FROM_STATISTICS: bool = true;
        "hive.compute.query.using.stats",
        "Answer counts from statistics where they are exact";
    DEFAULT_FILE_FORMAT: &str = "TextFile";
        "hive.default.fileformat",
        "The format of a new table without STORED AS";
    NULLS_LAST: bool = true;
        "hive.default.nulls.last",
        "Sort NULL as the greatest value";
    REQUIRE_PARTITIONS: bool = false;
        "hive.error.on.empty.partition",
        "Fail an insert into dynamic partitions that has no rows";
    DEFAULT_PARTITION_NAME: &str = "__HIVE_DEFAULT_PARTITION__";
        "hive.exec.default.partition.name",
        "The name of the partition for NULL and empty values";
    DROP_IGNORES_MISSING: bool = true;
        "hive.exec.drop.ignorenonexistent",
        "Let DROP of something missing pass with a warning";
    DYNAMIC_PARTITIONS: bool = true;
        "hive.exec.dynamic.partition",
        "Allow dynamic partitions";
    DYNAMIC_PARTITION_MODE: &str = "nonstrict";
        "hive.exec.dynamic.partition.mode",
        "strict needs one static value; any other word does not";
    MAX_DYNAMIC_PARTITIONS: i64 = 1_000_000;
        "hive.exec.max.dynamic.partitions",
        "The most partitions that one statement may write";
    MAX_PARTITIONS_PER_NODE: i64 = 100;
        "hive.exec.max.dynamic.partitions.pernode",
        "Under emulate, a second such limit, since there is one node";
    GROUP_BY_POSITIONS: bool = true;
        "hive.groupby.position.alias",
        "A number in GROUP BY is a position";
    ALL_POSITIONS: bool = false;
        "hive.groupby.orderby.position.alias",
        "A number in GROUP BY or ORDER BY is a position, whatever their own settings say";
    IGNORE_MAP_JOIN_HINT: bool = false;
        "hive.ignore.mapjoin.hint",
        "Ignore MAPJOIN hints";
    SHORT_BOOLEANS: Option<bool> = None;
        "hive.lazysimple.extended_boolean_literal",
        "LOAD DATA reads t, f, 1 and 0 as booleans";
    DATETIME_FORMATTER: Option<&str> = None;
        "hive.datetime.formatter",
        "Under emulate=hive4, which of Java's classes reads date patterns: DATETIME or SIMPLE";
    TIME_ZONE: Option<&str> = None;
        "hive.local.time.zone",
        "The time zone of the clock and of Unix times";
    LOCK_RETRIES: Option<i64> = None;
        "hive.lock.numretries",
        "Under Hive's lock managers, how often a lock is tried";
    LOCK_RETRY_PAUSE: &str = "60s";
        "hive.lock.sleep.between.retries",
        "The pause between those tries";
    SMALL_TABLE_SIZE: i64 = 25_000_000;
        "hive.mapjoin.smalltable.filesize",
        "The other size limit of a map join's small side";
    MAPRED_MODE: Option<&str> = None;
        "hive.mapred.mode",
        "Under emulate, strict turns every strict check on, and any other word off";
    VIEW_REWRITING: bool = true;
        "hive.materializedview.rewriting",
        "Answer queries from materialized views";
    REFUSE_LOSSY_TYPE_CHANGES: bool = true;
        "hive.metastore.disallow.incompatible.col.type.changes",
        "Refuse an ALTER that loses values";
    WAREHOUSE_FOLDER: &str = "/user/hive/warehouse";
        "hive.metastore.warehouse.dir",
        "Under fs_root, where external tables without a LOCATION are";
    BUCKET_MAP_JOIN: Option<bool> = None;
        "hive.optimize.bucketmapjoin",
        "Allow bucket map joins";
    BUCKET_MAP_JOIN_SORTED_MERGE: Option<bool> = None;
        "hive.optimize.bucketmapjoin.sortedmerge",
        "Allow sort-merge bucket joins";
    OPTIMIZE_CORRELATION: bool = true;
        "hive.optimize.correlation",
        "Share one shuffle among operators with the same key";
    SKEW_JOIN: Option<bool> = None;
        "hive.optimize.skewjoin",
        "Allow skew joins";
    SKEW_JOIN_COMPILE_TIME: Option<bool> = None;
        "hive.optimize.skewjoin.compiletime",
        "Treat SKEWED BY values as hot keys";
    ORDER_BY_POSITIONS: bool = true;
        "hive.orderby.position.alias",
        "A number in ORDER BY is a position";
    SKEW_JOIN_KEY_ROWS: i64 = 100_000;
        "hive.skewjoin.key",
        "The rows that make a key hot";
    STRICT_BUCKETING: bool = true;
        "hive.strict.checks.bucketing",
        "Under hive2, refuse LOAD DATA into a bucketed table";
    STRICT_CARTESIAN_PRODUCT: bool = false;
        "hive.strict.checks.cartesian.product",
        "Under emulate, refuse a join without an equality";
    STRICT_LARGE_QUERY: bool = false;
        "hive.strict.checks.large.query",
        "Under hive2, stands for the next two";
    STRICT_PARTITION_FILTER: bool = false;
        "hive.strict.checks.no.partition.filter",
        "Under hive4, refuse to read a partitioned table without a filter";
    STRICT_ORDER_BY: bool = false;
        "hive.strict.checks.orderby.no.limit",
        "Under hive4, refuse ORDER BY without LIMIT";
    STRICT_TYPE_SAFETY: bool = false;
        "hive.strict.checks.type.safety",
        "Under emulate, refuse to compare a BIGINT with a STRING or a DOUBLE";
    SUPPORT_CONCURRENCY: bool = false;
        "hive.support.concurrency",
        "Lock as hive.txn.manager would";
    QUOTED_IDENTIFIERS: &str = "column", one of ["column", "none", "standard"];
        "hive.support.quoted.identifiers",
        "What quotes mean";
    RESERVE_KEYWORDS: bool = true;
        "hive.support.sql11.reserved.keywords",
        "Under emulate, refuse Hive's reserved words as names";
    FIXED_TIME: &str = "";
        "hive.test.currenttimestamp",
        "A fixed time for the clock to give";
    TRANSACTION_MANAGER: &str = "DummyTxnManager";
        "hive.txn.manager",
        "DummyTxnManager or DbTxnManager";
    EXCLUSIVE_WRITE_LOCKS: bool = true;
        "hive.txn.write.xlock",
        "Under DbTxnManager, whether writers lock exclusively";
    SUBSTITUTE_VARIABLES: bool = true;
        "hive.variable.substitute",
        "Replace ${name} in statements";
    TASK_TIMEOUT: i64 = 600_000;
        "mapreduce.task.timeout",
        "The milliseconds that a script may neither read nor write; 0 is for ever";
    DISABLED_PASSES: &str = "";
        "skep.optimizer.disabled",
        "The rewrites to leave out, or all";
    ADVICE_BUDGET: Option<i64> = None;
        "skep.advise.budget",
        "The most bytes that advice may add; by default, half of what the tables take";
    MAX_ROUNDS: i64 = 100_000;
        "skep.recursion.max.rounds",
        "The most rounds that WITH RECURSIVE may take";
    SPARK_ANSI: bool = true;
        "spark.sql.ansi.enabled",
        "Under spark, fail where a value would be lost";
    SPARK_TIME_ZONE: Option<&str> = None;
        "spark.sql.session.timezone",
        "Spark's name for hive.local.time.zone";
    PARTITION_OVERWRITE_MODE: Option<&str> = None, one of ["static", "dynamic"];
        "spark.sql.sources.partitionoverwritemode",
        "With static, INSERT OVERWRITE also drops the partitions that get no rows";
    USER_NAME: Option<&str> = None;
        "user.name",
        "What current_user() gives";
}

/// Keys and the text of their defaults.
pub(super) type Defaults = &'static [(&'static str, &'static str)];

pub(super) const HIVE2_DEFAULTS: Defaults = &[
    (DYNAMIC_PARTITION_MODE.name, "strict"),
    (GROUP_BY_POSITIONS.name, "false"),
    (MAX_DYNAMIC_PARTITIONS.name, "1000"),
    (NULLS_LAST.name, "false"),
    (STRICT_CARTESIAN_PRODUCT.name, "true"),
    (STRICT_TYPE_SAFETY.name, "true"),
];

pub(super) const HIVE4_DEFAULTS: Defaults =
    &[(GROUP_BY_POSITIONS.name, "false"), (MAX_DYNAMIC_PARTITIONS.name, "1000")];

pub(super) const SPARK_DEFAULTS: Defaults =
    &[(NULLS_LAST.name, "false"), (PARTITION_OVERWRITE_MODE.name, "static")];
