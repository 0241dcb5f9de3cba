//! An expression's value must not depend on the form of its input, on which rows share its batch,
//! or on what the evaluator saw before. So random batches are compared with the same rows computed
//! alone.

use std::sync::Arc;

use arrow_buffer::NullBuffer;
use fastrand::Rng;

use super::{Evaluator, Predicate};
use crate::base::dialect::Dialect;
use crate::base::error::ErrorKind;
use crate::base::settings::Emulation;
use crate::expr::{CallContext, CastKind, Expr, Field, call, coercion};
use crate::sql::{Arithmetic, Comparison};
use crate::types::{Batch, Column, ColumnData, DataType, Scalar};

const WORDS: [&str; 10] = [
    "",
    "a",
    "ab",
    "é",
    "12",
    "twelve bytes",
    "thirteen byte",
    "a long string with ab in it",
    "a long string with é",
    "abab",
];

fn fields() -> Vec<Field> {
    let decimal = |precision, scale| DataType::Decimal { precision, scale };
    let types = [
        DataType::BigInt,
        DataType::Int,
        decimal(15, 2),
        decimal(38, 4),
        DataType::Double,
        DataType::String,
    ];
    types
        .into_iter()
        .chain([DataType::String, DataType::Boolean])
        .map(|data_type| Field::new("c", data_type))
        .collect()
}

fn value(random: &mut Rng, data_type: &DataType) -> Scalar {
    match data_type {
        DataType::Boolean => random.bool().into(),
        DataType::Double => [0.0, -0.0, 1.5, -2.0, f64::NAN, 1e300][random.usize(..6)].into(),
        DataType::String => WORDS[random.usize(..WORDS.len())].into(),
        DataType::Decimal { precision, .. } if random.u8(..40) == 0 => {
            Scalar::Int(10i128.pow((*precision).into()) - 1)
        }
        _ => random.i64(-9..10).into(),
    }
}

fn expression(random: &mut Rng, fields: &[Field], depth: u8) -> Expr {
    let field = &fields[random.usize(..fields.len())];
    if depth == 0 {
        return if random.u8(..4) == 0 {
            Expr::literal(value(random, &field.data_type), field.data_type.clone())
        } else {
            field.expr()
        };
    }
    let text = |text: &str| Expr::literal(text, DataType::String);
    // Most random conversions lose a value, which by default would leave nothing to compare but
    // errors.
    let dialect =
        Dialect::emulating(if random.u8(..8) == 0 { Emulation::Off } else { Emulation::Hive4 });
    let named = |name, args| call(name, args, &CallContext::default(), dialect);
    loop {
        let [a, b, c] = [(); 3].map(|()| {
            let depth = random.u8(..depth);
            expression(random, fields, depth)
        });
        let comparisons = [
            Comparison::Equal,
            Comparison::Less,
            Comparison::GreaterOrEqual,
            Comparison::NullSafeEqual,
        ];
        let operators =
            [Arithmetic::Add, Arithmetic::Multiply, Arithmetic::Divide, Arithmetic::Remainder];
        let conditions =
            || [&a, &b, &c].map(|term| coercion::condition(term.clone(), dialect).unwrap());
        let built = match random.u8(..12) {
            0 | 1 => coercion::compare(comparisons[random.usize(..4)], a, b, dialect),
            2 => coercion::arithmetic(operators[random.usize(..4)], a, b, dialect),
            3 => Ok(Expr::all(conditions())),
            4 => Ok(Expr::any(conditions())),
            5 => coercion::case(vec![(a, b)], Some(c), dialect),
            6 => named("coalesce", vec![a, b, c]),
            7 => {
                let list = (0..random.usize(1..30)).map(|_| {
                    Expr::literal(value(random, &field.data_type), field.data_type.clone())
                });
                coercion::in_list(field.expr(), list.collect(), dialect)
            }
            8 => named(
                "like",
                vec![
                    a,
                    text(["%ab%", "a%", "%é", "a l%with%i%", "%t%e%", "_b%"][random.usize(..6)]),
                ],
            ),
            9 => named("substr", vec![a, fields[1].expr(), fields[0].expr()]),
            10 => Ok(a.null_test().negated()),
            _ => coercion::cast(a, &field.data_type, CastKind::Written, dialect),
        };
        if let Ok(expr) = built {
            return expr;
        }
    }
}

fn column(random: &mut Rng, data_type: &DataType, dictionary: &Arc<Column>, rows: usize) -> Column {
    let flat = Column::from_scalars(
        data_type,
        &(0..rows + 3).map(|_| value(random, data_type)).collect::<Vec<_>>(),
    );
    let column = match random.u8(..5) {
        0 => flat.repeat(0, rows + 3),
        1 | 2 => Column::dictionary(
            (0..rows + 3).map(|_| random.u32(..dictionary.len() as u32)).collect(),
            dictionary,
        ),
        _ => flat,
    };
    let nulls = random.bool().then(|| (0..rows + 3).map(|_| random.u8(..4) > 0).collect());
    column.with_nulls(nulls).slice(3, rows)
}

#[test]
fn a_value_depends_only_on_its_own_row() {
    let (seed, fields) = (fastrand::u64(..), fields());
    println!("seed {seed}");
    let random = &mut Rng::with_seed(seed);
    for _ in 0..300 {
        let expr = expression(random, &fields, 3);
        let condition =
            coercion::condition(expr.clone(), Dialect::emulating(Emulation::Hive4)).unwrap();
        let exprs = [expr, condition.clone()];
        let fresh = Evaluator::new(&exprs, &fields).unwrap();
        let (mut evaluator, mut predicate) =
            (fresh.clone(), Predicate::new(&condition, &fields).unwrap());
        let mut entries = |field: &Field| {
            (0..random.usize(1..100)).map(|_| value(random, &field.data_type)).collect::<Vec<_>>()
        };
        let dictionaries: Vec<_> = fields
            .iter()
            .map(|field| Arc::new(Column::from_scalars(&field.data_type, &entries(field))))
            .collect();
        for rows in [70, 1, 140] {
            let columns = fields
                .iter()
                .zip(&dictionaries)
                .map(|(field, entries)| column(random, &field.data_type, entries, rows));
            let batch = Batch::new(columns.collect(), rows);
            let by_itself = |row: usize| {
                let own = fields.iter().zip(&batch.columns).map(|(field, column)| {
                    Column::from_scalars(&field.data_type, [&column.scalar(row)])
                });
                fresh.clone().evaluate(&Batch::new(own.collect(), 1))
            };
            let Ok(together) = evaluator.evaluate(&batch) else {
                assert!(
                    (0..rows).any(|row| by_itself(row).is_err()),
                    "{} fails for no row alone",
                    exprs[0]
                );
                continue;
            };
            let selected = predicate.select(&batch).unwrap();
            for row in 0..rows {
                let alone = by_itself(row).unwrap();
                assert_eq!(
                    together[0].scalar(row),
                    alone[0].scalar(0),
                    "{} in row {row}",
                    exprs[0]
                );
                assert_eq!(
                    selected.contains(&(row as u32)),
                    alone[1].trues().value(0),
                    "{condition} in row {row}"
                );
            }
        }
    }
}

#[test]
fn only_a_value_that_a_row_has_can_overflow() {
    let field = Field::new("c", DataType::BigInt);
    let doubled =
        coercion::arithmetic(Arithmetic::Add, field.expr(), field.expr(), Dialect::default())
            .unwrap();
    let values = Column::from(vec![2, i64::MAX]);
    let evaluate = |column: Column| {
        let rows = column.len();
        Evaluator::new(std::slice::from_ref(&doubled), std::slice::from_ref(&field))?
            .evaluate(&Batch::new(vec![column], rows))
    };
    let under_null = values.with_nulls(Some(NullBuffer::from(vec![true, false])));
    let unused_entry = Column::dictionary(vec![0; 10].into(), &Arc::new(values.clone()));
    for column in [under_null, unused_entry] {
        assert_eq!(evaluate(column).unwrap()[0].scalar(0), Scalar::Int(4));
    }
    assert_eq!(evaluate(values).unwrap_err().kind(), ErrorKind::Data);
}

#[test]
fn decimals_give_the_same_answers_in_64_bits_as_in_128() {
    let seed = fastrand::u64(..);
    println!("seed {seed}");
    let random = &mut Rng::with_seed(seed);
    for _ in 0..2000 {
        let types = [(); 3].map(|()| {
            let precision = random.u8(19..=38);
            DataType::Decimal { precision, scale: random.u8(..=precision) / random.u8(1..8) }
        });
        let fields = [0, 1].map(|side| Field::new("c", types[side].clone()));
        let operators =
            [Arithmetic::Add, Arithmetic::Subtract, Arithmetic::Multiply, Arithmetic::Divide];
        let results = operators.map(|op| {
            coercion::arithmetic(
                op,
                fields[0].expr(),
                fields[1].expr(),
                Dialect::emulating(Emulation::Hive4),
            )
            .unwrap()
        });
        let exprs = [&results[..], &[fields[0].expr().cast(&types[2])]].concat();
        let values = [(); 2].map(|()| random.i64(..) >> random.u32(..64));
        let wide = |value: i64| Column::new(ColumnData::Wide(vec![i128::from(value)].into()), None);
        let [narrow, wide] =
            [values.map(|value| vec![value].into()), values.map(wide)].map(|columns| {
                let results = Evaluator::new(&exprs, &fields)
                    .unwrap()
                    .evaluate(&Batch::new(columns.into(), 1))
                    .unwrap();
                results.iter().map(|result| result.scalar(0)).collect::<Vec<_>>()
            });
        assert_eq!(narrow, wide, "{values:?} as {types:?}");
    }
}
