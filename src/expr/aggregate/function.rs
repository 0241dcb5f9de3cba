//! The aggregate and window functions, as values to match on. Each has one entry in `registry`,
//! which names it.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AggregateFunction {
    Count,
    CountIf,
    Sum,
    Avg,
    Min,
    Max,
    MinBy,
    MaxBy,
    AnyValue,
    LastKnown,
    Skewness,
    Kurtosis,
    BoolAnd,
    BoolOr,
    BitAnd,
    BitOr,
    BitXor,
    ApproxCountDistinct,
    Variance,
    VarSamp,
    StddevPop,
    StddevSamp,
    CovarPop,
    CovarSamp,
    Corr,
    RegrCount,
    RegrAvgx,
    RegrAvgy,
    RegrSlope,
    RegrIntercept,
    RegrR2,
    RegrSxx,
    RegrSyy,
    RegrSxy,
    Percentile,
    Median,
    PercentileCont,
    PercentileDisc,
    PercentileApprox,
    HistogramNumeric,
    CollectList,
    CollectSet,
    StringAgg,
    Ngrams,
    ContextNgrams,
}

impl AggregateFunction {
    /// Whether a repeated row, and so DISTINCT, leaves the result unchanged.
    pub fn ignores_duplicates(self) -> bool {
        matches!(
            self,
            Self::Min
                | Self::Max
                | Self::MinBy
                | Self::MaxBy
                | Self::AnyValue
                | Self::BoolAnd
                | Self::BoolOr
                | Self::BitAnd
                | Self::BitOr
                | Self::CollectSet
                | Self::ApproxCountDistinct
        )
    }
}

/// A function that may be followed by OVER.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
    Lag,
    Lead,
    FirstValue,
    LastValue,
    NthValue,
    /// An aggregate, computed over each row's frame.
    Aggregate(AggregateFunction),
}

impl WindowFunction {
    pub fn as_aggregate(self) -> Option<AggregateFunction> {
        match self {
            Self::Aggregate(function) => Some(function),
            _ => None,
        }
    }
}
