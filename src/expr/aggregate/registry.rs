//! The table of aggregate and window functions. An entry has the function's names and description,
//! how many arguments it takes, the rule that types them, and how to make its accumulator.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::choose::{AnyValue, Extreme, LastKnown};
use super::collect::Collect;
use super::count::Count;
use super::distinct_estimate::DistinctEstimate;
use super::exact_percentile::exact_percentile;
use super::fold::{Fold, FoldOperation};
use super::histogram::histogram;
use super::moments::{Bivariate, HigherMoments, Univariate, moments};
use super::ngrams::Ngrams;
use super::signature::{self, Rule};
use super::sum::{Average, Sum};
use super::{Accumulator, AggregateCall, AggregateFunction, WindowFunction};
use crate::base::dialect::Dialect;
use crate::base::error::{Result, error};
use crate::expr::{Expr, FunctionInfo, FunctionKind, Losses, refusals};
use crate::types::DataType;

type NewAccumulator = fn(&AggregateCall) -> Box<dyn Accumulator>;

struct Definition {
    function: WindowFunction,
    info: FunctionInfo,
    arguments: RangeInclusive<usize>,
    rule: Rule,
    /// `None` for a function that only a window can compute.
    accumulator: Option<NewAccumulator>,
}

const fn aggregate(
    function: AggregateFunction,
    (names, usage, summary): (&'static [&'static str], &'static str, &'static str),
    arguments: RangeInclusive<usize>,
    rule: Rule,
    accumulator: NewAccumulator,
) -> Definition {
    let info = FunctionInfo { names, kind: FunctionKind::Aggregate, usage, summary };
    Definition {
        function: WindowFunction::Aggregate(function),
        info,
        arguments,
        rule,
        accumulator: Some(accumulator),
    }
}

const fn window(
    function: WindowFunction,
    (names, usage, summary): (&'static [&'static str], &'static str, &'static str),
    arguments: RangeInclusive<usize>,
    rule: Rule,
) -> Definition {
    Definition {
        function,
        info: FunctionInfo { names, kind: FunctionKind::Window, usage, summary },
        arguments,
        rule,
        accumulator: None,
    }
}

const ANY_NUMBER: RangeInclusive<usize> = 0..=usize::MAX;

#[rustfmt::skip]
static DEFINITIONS: &[Definition] = &[
    aggregate(AggregateFunction::Count,
        (&["count"], "count(* | x, ...)",
            "The number of rows, or of rows in which no argument is NULL."),
        ANY_NUMBER, |_, _| Ok(DataType::BigInt), |_| Box::new(Count::default())),
    aggregate(AggregateFunction::CountIf,
        (&["count_if", "countif"], "count_if(condition)",
            "The number of rows for which the condition is true."),
        1..=1, signature::count_if, |_| Box::new(Count::default())),
    aggregate(AggregateFunction::Sum,
        (&["sum"], "sum(x)",
            "The total: BIGINT for integers, ten more digits for a DECIMAL, otherwise DOUBLE."),
        1..=1, signature::sum, |call| Box::new(Sum::new(call))),
    aggregate(AggregateFunction::Avg,
        (&["avg", "mean"], "avg(x)",
            "The mean: four more decimal places for a DECIMAL, otherwise DOUBLE."),
        1..=1, signature::average, |call| Box::new(Average::new(call))),
    aggregate(AggregateFunction::Min,
        (&["min"], "min(x)", "The least value."),
        1..=1, signature::as_first, |call| extreme(call, FoldOperation::Min, Ordering::Less)),
    aggregate(AggregateFunction::Max,
        (&["max"], "max(x)", "The greatest value."),
        1..=1, signature::as_first, |call| extreme(call, FoldOperation::Max, Ordering::Greater)),
    aggregate(AggregateFunction::MinBy,
        (&["min_by", "arg_min", "argmin"], "min_by(x, key)", "The value of x in the row with the least key."),
        2..=2, signature::as_first, |call| Box::new(Extreme::new(call, Ordering::Less))),
    aggregate(AggregateFunction::MaxBy,
        (&["max_by", "arg_max", "argmax"], "max_by(x, key)",
            "The value of x in the row with the greatest key."),
        2..=2, signature::as_first, |call| Box::new(Extreme::new(call, Ordering::Greater))),
    aggregate(AggregateFunction::AnyValue,
        (&["any_value"], "any_value(x)", "One of the values that are not NULL."),
        1..=1, signature::as_first, |call| Box::new(AnyValue::new(call))),
    aggregate(AggregateFunction::LastKnown,
        (&["last_known"], "last_known(x)", "The last value to arrive that is not NULL."),
        1..=1, signature::as_first, |call| Box::new(LastKnown::new(call))),
    aggregate(AggregateFunction::Skewness,
        (&["skewness"], "skewness(x)", "The population skewness; NULL if x never varies."),
        1..=1, signature::moments, |call| moments(call, HigherMoments::skewness)),
    aggregate(AggregateFunction::Kurtosis,
        (&["kurtosis", "kurtosis_pop"], "kurtosis(x)", "The population kurtosis, less that of a normal distribution."),
        1..=1, signature::moments, |call| moments(call, HigherMoments::kurtosis)),
    aggregate(AggregateFunction::BoolAnd,
        (&["bool_and", "every"], "bool_and(condition)", "Whether every value is true."),
        1..=1, signature::boolean, |call| Box::new(Fold::new(FoldOperation::Min, &call.data_type))),
    aggregate(AggregateFunction::BoolOr,
        (&["bool_or", "any", "some"], "bool_or(condition)", "Whether any value is true."),
        1..=1, signature::boolean, |call| Box::new(Fold::new(FoldOperation::Max, &call.data_type))),
    aggregate(AggregateFunction::BitAnd,
        (&["bit_and"], "bit_and(n)", "The bits that are set in every integer."),
        1..=1, signature::integer, |call| Box::new(Fold::new(FoldOperation::And, &call.data_type))),
    aggregate(AggregateFunction::BitOr,
        (&["bit_or"], "bit_or(n)", "The bits that are set in any integer."),
        1..=1, signature::integer, |call| Box::new(Fold::new(FoldOperation::Or, &call.data_type))),
    aggregate(AggregateFunction::BitXor,
        (&["bit_xor"], "bit_xor(n)", "The bits that are set in an odd number of the integers."),
        1..=1, signature::integer, |call| Box::new(Fold::new(FoldOperation::Xor, &call.data_type))),
    aggregate(AggregateFunction::ApproxCountDistinct,
        (&["approx_count_distinct", "approx_distinct"], "approx_count_distinct(x)",
            "The number of distinct values: exact up to 4,096, then within about 3%."),
        1..=1, |_, _| Ok(DataType::BigInt), |_| Box::new(DistinctEstimate::default())),

    aggregate(AggregateFunction::Variance,
        (&["variance", "var_pop"], "variance(x)", "The population variance."),
        1..=1, signature::moments, |call| moments(call, Univariate::population_variance)),
    aggregate(AggregateFunction::VarSamp,
        (&["var_samp"], "var_samp(x)", "The sample variance; NULL for a single value."),
        1..=1, signature::sample_moments, |call| moments(call, sample_variance(call))),
    aggregate(AggregateFunction::StddevPop,
        (&["stddev_pop", "stddev", "std"], "stddev_pop(x)", "The population standard deviation."),
        1..=1, signature::moments,
        |call| moments(call, |x: Univariate| x.population_variance().map(f64::sqrt))),
    aggregate(AggregateFunction::StddevSamp,
        (&["stddev_samp"], "stddev_samp(x)",
            "The sample standard deviation; NULL for a single value."),
        1..=1, signature::sample_moments, |call| moments(call, sample_deviation(call))),
    aggregate(AggregateFunction::CovarPop,
        (&["covar_pop"], "covar_pop(y, x)", "The population covariance."),
        2..=2, signature::moments,
        |call| moments(call, |pairs: Bivariate| Some(pairs.products / pairs.x.count))),
    aggregate(AggregateFunction::CovarSamp,
        (&["covar_samp"], "covar_samp(y, x)", "The sample covariance; NULL for a single pair."),
        2..=2, signature::moments, |call| moments(call, Bivariate::sample_covariance)),
    aggregate(AggregateFunction::Corr,
        (&["corr"], "corr(y, x)", "Pearson's correlation; NULL if either argument never varies."),
        2..=2, signature::moments, |call| moments(call, Bivariate::correlation)),
    aggregate(AggregateFunction::RegrCount,
        (&["regr_count"], "regr_count(y, x)",
            "The number of rows in which neither argument is NULL."),
        2..=2, |args, dialect| signature::doubles(args, dialect).map(|_| DataType::BigInt),
        |_| Box::new(Count::default())),
    aggregate(AggregateFunction::RegrAvgx,
        (&["regr_avgx"], "regr_avgx(y, x)", "The mean of x where y is not NULL."),
        2..=2, signature::moments, |call| moments(call, |pairs: Bivariate| Some(pairs.x.mean()))),
    aggregate(AggregateFunction::RegrAvgy,
        (&["regr_avgy"], "regr_avgy(y, x)", "The mean of y where x is not NULL."),
        2..=2, signature::moments, |call| moments(call, |pairs: Bivariate| Some(pairs.y.mean()))),
    aggregate(AggregateFunction::RegrSlope,
        (&["regr_slope"], "regr_slope(y, x)", "The slope of the least-squares line."),
        2..=2, signature::moments, |call| moments(call, Bivariate::slope)),
    aggregate(AggregateFunction::RegrIntercept,
        (&["regr_intercept"], "regr_intercept(y, x)",
            "The value of the least-squares line at x = 0."),
        2..=2, signature::moments, |call| moments(call, Bivariate::intercept)),
    aggregate(AggregateFunction::RegrR2,
        (&["regr_r2"], "regr_r2(y, x)",
            "The share of y's variance that the least-squares line explains."),
        2..=2, signature::moments, |call| moments(call, Bivariate::determination)),
    aggregate(AggregateFunction::RegrSxx,
        (&["regr_sxx"], "regr_sxx(y, x)",
            "The sum of the squares of x's deviations from its mean."),
        2..=2, signature::moments, |call| moments(call, |pairs: Bivariate| Some(pairs.x.squares))),
    aggregate(AggregateFunction::RegrSyy,
        (&["regr_syy"], "regr_syy(y, x)",
            "The sum of the squares of y's deviations from its mean."),
        2..=2, signature::moments, |call| moments(call, |pairs: Bivariate| Some(pairs.y.squares))),
    aggregate(AggregateFunction::RegrSxy,
        (&["regr_sxy"], "regr_sxy(y, x)", "The sum of the products of x's and y's deviations."),
        2..=2, signature::moments, |call| moments(call, |pairs: Bivariate| Some(pairs.products))),

    aggregate(AggregateFunction::Percentile,
        (&["percentile"], "percentile(x, p | array(p, ...))",
            "The exact percentiles, for p from 0 to 1, interpolated between values."),
        2..=2, signature::percentile, exact_percentile),
    aggregate(AggregateFunction::Median,
        (&["median"], "median(x)", "percentile(x, 0.5)."),
        1..=1, signature::doubles, exact_percentile),
    aggregate(AggregateFunction::PercentileCont,
        (&["percentile_cont", "quantile_cont"], "percentile_cont(p) WITHIN GROUP (ORDER BY x)",
            "percentile(x, p). It may be written percentile_cont(x, p)."),
        2..=2, signature::percentile, exact_percentile),
    aggregate(AggregateFunction::PercentileDisc,
        (&["percentile_disc"], "percentile_disc(p) WITHIN GROUP (ORDER BY x)",
            "The first value by which a share p of the values is reached, as a DOUBLE."),
        2..=2, signature::percentile, exact_percentile),
    aggregate(AggregateFunction::PercentileApprox,
        (&["percentile_approx", "approx_percentile", "approx_quantile"], "percentile_approx(x, p | array(p, ...)[, bins])",
            "Percentiles from a histogram of 10,000 bins, or as many as given."),
        2..=3, signature::percentile, histogram),
    aggregate(AggregateFunction::HistogramNumeric,
        (&["histogram_numeric"], "histogram_numeric(x, bins)",
            "An array of the centres x and heights y of unevenly spaced bins."),
        2..=2, signature::histogram, histogram),

    aggregate(AggregateFunction::CollectList,
        (&["collect_list", "array_agg", "list"], "collect_list(x [ORDER BY key, ...])",
            "An array of the values that are not NULL."),
        1..=1, signature::collect, |call| Box::new(Collect::new(call))),
    aggregate(AggregateFunction::CollectSet,
        (&["collect_set"], "collect_set(x [ORDER BY key, ...])",
            "An array of the distinct values that are not NULL."),
        1..=1, signature::collect, |call| Box::new(Collect::new(call))),
    aggregate(AggregateFunction::StringAgg,
        (&["string_agg", "listagg"], "string_agg(s[, separator] [ORDER BY key, ...])",
            "The strings joined, with the separator between them."),
        1..=2, signature::string_agg, |call| Box::new(Collect::new(call))),
    aggregate(AggregateFunction::Ngrams,
        (&["ngrams"], "ngrams(sentences, n, k[, precision])",
            "The k commonest runs of n words, with estimates of their frequencies."),
        3..=4, signature::ngrams, |call| Box::new(Ngrams::new(call))),
    aggregate(AggregateFunction::ContextNgrams,
        (&["context_ngrams"], "context_ngrams(sentences, context, k[, precision])",
            "The k commonest ways in which the NULLs in an array of words are filled."),
        3..=4, signature::context_ngrams, |call| Box::new(Ngrams::new(call))),

    window(WindowFunction::RowNumber,
        (&["row_number"], "row_number()", "The row's place in its partition, from 1."),
        0..=0, |_, _| Ok(DataType::Int)),
    window(WindowFunction::Rank,
        (&["rank"], "rank()", "One more than the number of rows that sort before this one."),
        ANY_NUMBER, |args, _| signature::ranking(args, DataType::Int)),
    window(WindowFunction::DenseRank,
        (&["dense_rank"], "dense_rank()",
            "One more than the number of distinct keys that sort before this row's."),
        ANY_NUMBER, |args, _| signature::ranking(args, DataType::Int)),
    window(WindowFunction::PercentRank,
        (&["percent_rank"], "percent_rank()",
            "(rank - 1) / (rows in the partition - 1), or 0 for a lone row."),
        ANY_NUMBER, |args, _| signature::ranking(args, DataType::Double)),
    window(WindowFunction::CumeDist,
        (&["cume_dist"], "cume_dist()",
            "The share of the partition's rows that do not sort after this one."),
        ANY_NUMBER, |args, _| signature::ranking(args, DataType::Double)),
    window(WindowFunction::Ntile,
        (&["ntile"], "ntile(n)",
            "Which of n nearly equal parts of the partition the row is in, from 1."),
        1..=1, signature::ntile),
    window(WindowFunction::Lag,
        (&["lag"], "lag(x[, offset[, default]])",
            "The value of x one row, or offset rows, earlier."),
        1..=3, signature::shift),
    window(WindowFunction::Lead,
        (&["lead"], "lead(x[, offset[, default]])",
            "The value of x one row, or offset rows, later."),
        1..=3, signature::shift),
    window(WindowFunction::FirstValue,
        (&["first_value"], "first_value(x[, ignore_nulls])",
            "The value of x in the frame's first row."),
        1..=2, signature::as_first),
    window(WindowFunction::LastValue,
        (&["last_value"], "last_value(x[, ignore_nulls])",
            "The value of x in the frame's last row."),
        1..=2, signature::as_first),
    window(WindowFunction::NthValue,
        (&["nth_value"], "nth_value(x, n)", "The value of x in the frame's nth row, from 1."),
        2..=2, signature::nth_value),
];

/// The accumulator of `min` or `max`: values of a fixed width are folded, and others are kept
/// aside.
fn extreme(
    call: &AggregateCall,
    operation: FoldOperation,
    better: Ordering,
) -> Box<dyn Accumulator> {
    if call.data_type.is_text() || call.data_type.is_nested() {
        return Box::new(Extreme::new(call, better));
    }
    Box::new(Fold::new(operation, &call.data_type))
}

/// The aggregate and window functions' part of the registry.
pub fn functions() -> Vec<FunctionInfo> {
    DEFINITIONS.iter().map(|definition| definition.info).collect()
}

fn find(name: &str) -> Option<&'static Definition> {
    DEFINITIONS.iter().find(|definition| definition.info.names.contains(&name))
}

fn definition_of(function: WindowFunction) -> &'static Definition {
    let found = DEFINITIONS.iter().find(|definition| definition.function == function);
    found.expect("every function has an entry in the registry")
}

impl WindowFunction {
    /// The function that has this lower-case name or synonym.
    pub fn named(name: &str) -> Option<Self> {
        find(name).map(|definition| definition.function)
    }

    /// The canonical lower-case name.
    pub fn name(self) -> &'static str {
        definition_of(self).info.names[0]
    }
}

impl AggregateFunction {
    /// The aggregate that has this lower-case name or synonym.
    pub fn named(name: &str) -> Option<Self> {
        WindowFunction::named(name)?.as_aggregate()
    }

    /// The canonical lower-case name.
    pub fn name(self) -> &'static str {
        WindowFunction::Aggregate(self).name()
    }
}

/// A second argument, which only binding adds, marks that a single value has a variance of zero.
fn sample_variance(call: &AggregateCall) -> fn(Univariate) -> Option<f64> {
    match call.args.len() {
        1 => Univariate::sample_variance,
        _ => |x| x.sample_variance().or(Some(0.0)),
    }
}

fn sample_deviation(call: &AggregateCall) -> fn(Univariate) -> Option<f64> {
    match call.args.len() {
        1 => |x| x.sample_variance().map(f64::sqrt),
        _ => |x| Some(x.sample_variance().map_or(0.0, f64::sqrt)),
    }
}

/// Checks and coerces the arguments. It returns the function that is named, and the result's type.
pub fn check(
    name: &str,
    args: &mut Vec<Expr>,
    distinct: bool,
    dialect: Dialect,
) -> Result<(WindowFunction, DataType)> {
    let names = DEFINITIONS.iter().flat_map(|definition| definition.info.names);
    let unknown =
        || error!(NotFound, "no aggregate or window function \"{name}\"").suggesting(name, names);
    let Definition { function, info, arguments, rule, accumulator } =
        find(name).ok_or_else(unknown)?;
    refusals::check_name(name, dialect)?;
    refusals::check_arguments(name, args, dialect)?;
    let usage = || format!("write {}", info.usage);
    if !arguments.contains(&args.len()) {
        let plural = if args.len() == 1 { "" } else { "s" };
        return Err(error!(Invalid, "{name} cannot take {} argument{plural}", args.len())
            .with_hint(usage()));
    }
    if distinct && (accumulator.is_none() || args.is_empty()) {
        return Err(
            error!(Invalid, "DISTINCT has no meaning in this call of {name}").with_hint(usage())
        );
    }
    let data_type = rule(args, dialect).map_err(|error| error.context(name).with_hint(usage()))?;
    Ok((*function, data_type))
}

impl AggregateCall {
    /// The types of the columns that hold a partial result.
    pub fn state_types(&self) -> Vec<DataType> {
        self.accumulator().state_types()
    }

    pub fn accumulator(&self) -> Box<dyn Accumulator> {
        let definition = definition_of(WindowFunction::Aggregate(self.function));
        let new_accumulator = definition.accumulator.expect("every aggregate has an accumulator");
        new_accumulator(self)
    }

    /// An accumulator that adds any results that it loses to a statement's count.
    pub fn counting_accumulator(&self, losses: &Losses) -> Box<dyn Accumulator> {
        let mut accumulator = self.accumulator();
        accumulator.count_losses_in(losses);
        accumulator
    }
}
