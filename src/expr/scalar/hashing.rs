//! Hashes, digests and identifiers.

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use twox_hash::XxHash64;

use super::search::item_type;
use super::{Builtin, function};
use crate::base::dialect::values::Masks;
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Bytes, Integer};
use crate::expr::binding::ScalarCall;
use crate::types::bucket::{HiveVersion, hive_hash, spark_hash};
use crate::types::format::{LetterCase, write_hex};
use crate::types::{Column, DataType, Scalar};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["hash"],
        "hash(a, ...)",
        "Hive's hash, which is also that of its version 1 buckets.",
        |call| {
            bucket_hash(call, |columns, types, rows| {
                hive_hash(columns, types, rows, HiveVersion::V1)
            })
        },
    ),
    function(
        &["murmur_hash"],
        "murmur_hash(a, ...)",
        "The hash of Hive's version 2 buckets.",
        |call| {
            bucket_hash(call, |columns, types, rows| {
                hive_hash(columns, types, rows, HiveVersion::V2)
            })
        },
    ),
    function(
        &["spark_hash"],
        "spark_hash(a, ...)",
        "Spark's `hash`. `pmod(spark_hash(key), n)` is a row's bucket.",
        |call| bucket_hash(call, spark_hash),
    ),
    function(
        &["xxhash64"],
        "xxhash64(a, ...)",
        "A well-mixed 64-bit hash. As in Spark, NULLs are skipped.",
        xxhash64,
    ),
    function(&["crc32"], "crc32(bytes)", "The CRC-32, as a BIGINT.", |call| {
        call.takes(&[Bytes])?
            .ints(DataType::BigInt, |row| Some(crc32fast::hash(row.bytes(0)).into()))
    }),
    function(&["md5"], "md5(bytes)", "The MD5 digest, in hexadecimal.", |call| {
        call.takes(&[Bytes])?.strings(|row, out| digest::<Md5>(row.bytes(0), out))
    }),
    function(&["sha1", "sha"], "sha1(bytes)", "The SHA-1 digest.", |call| {
        call.takes(&[Bytes])?.strings(|row, out| digest::<Sha1>(row.bytes(0), out))
    }),
    function(
        &["mask_hash"],
        "mask_hash(bytes)",
        "The SHA-256 digest, to stand in for a secret.",
        mask_hash,
    ),
    function(&["sha256"], "sha256(bytes)", "The SHA-256 digest.", |call| {
        call.takes(&[Bytes])?.strings(|row, out| digest::<Sha256>(row.bytes(0), out))
    }),
    function(
        &["sha2"],
        "sha2(bytes, bits)",
        "The SHA-2 digest of 224, 256 (or 0), 384 or 512 bits; otherwise NULL.",
        sha2_digest,
    ),
    function(
        &["uuid", "gen_random_uuid"],
        "uuid()",
        "A random UUID. It is unique, but not fit to be a secret.",
        uuid,
    ),
];

fn xxhash64(call: ScalarCall) -> Result<Expr> {
    let call = call.takes_many(1, &[Any])?.seeing_nulls();
    let types: Vec<_> = call.args.iter().map(|arg| arg.data_type.clone()).collect();
    call.ints(DataType::BigInt, move |row| {
        let add = |seed, (arg, data_type): (usize, &DataType)| match row.with(arg) {
            Some(row) if data_type.is_text() => hash_bytes(row.bytes(arg), seed),
            _ => hash_value(&row.scalar(arg), data_type, seed),
        };
        // Each hash seeds the next, from Spark's seed.
        Some(types.iter().enumerate().fold(42, add) as i64)
    })
}

fn sha2_digest(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Bytes, Integer])?.strings(|row, out| match row.int(1) {
        224 => digest::<Sha224>(row.bytes(0), out),
        0 | 256 => digest::<Sha256>(row.bytes(0), out),
        384 => digest::<Sha384>(row.bytes(0), out),
        512 => digest::<Sha512>(row.bytes(0), out),
        _ => None,
    })
}

fn mask_hash(mut call: ScalarCall) -> Result<Expr> {
    if call.rules().masks == Masks::Current {
        return call.takes(&[Bytes])?.strings(|row, out| digest::<Sha256>(row.bytes(0), out));
    }
    let call = call.takes(&[Any])?;
    if !call.type_of(0).is_string() {
        return Ok(Expr::null(call.type_of(0).clone()));
    }
    call.strings(|row, out| digest::<Md5>(row.bytes(0), out))
}

fn uuid(call: ScalarCall) -> Result<Expr> {
    call.takes(&[])?.volatile().strings(|_, out| {
        random_uuid(out);
        Some(())
    })
}

pub fn random_uuid(out: &mut Vec<u8>) {
    // The standard library keys its hashers from the system's randomness, so processes do not repeat
    // each other.
    let half = || u128::from(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()));
    write_uuid(out, (half() << 64 | half()).to_le_bytes(), 4);
}

/// Writes the bytes as a UUID, with the bits that mark its version and its variant.
pub fn write_uuid(out: &mut Vec<u8>, mut bytes: [u8; 16], version: u8) {
    bytes[6] = bytes[6] & 0x0f | version << 4;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    let start = out.len();
    write_hex(out, &bytes, LetterCase::Lower);
    for position in [20, 16, 12, 8] {
        out.insert(start + position, b'-');
    }
}

fn bucket_hash(
    call: ScalarCall,
    hash: fn(&[Column], &[DataType], usize) -> Vec<i32>,
) -> Result<Expr> {
    let types: Vec<_> = call.args.iter().map(|arg| arg.data_type.clone()).collect();
    call.seeing_nulls().columns(DataType::Int, move |args| {
        Ok(hash(&args.columns, &types, args.rows)
            .into_iter()
            .map(i64::from)
            .collect::<Vec<_>>()
            .into())
    })
}

fn digest<D: Digest>(bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    write_digest::<D>(out, bytes);
    Some(())
}

pub fn write_digest<D: Digest>(out: &mut Vec<u8>, bytes: &[u8]) {
    write_hex(out, &D::digest(bytes), LetterCase::Lower);
}

/// Hashes the bytes that Spark does. Equal values hash alike, so both zeros do, and every NaN.
fn hash_value(value: &Scalar, data_type: &DataType, seed: u64) -> u64 {
    use DataType::{BigInt, Decimal, Float, IntervalDayTime, Struct, Timestamp};
    let canonical = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
    match (value, data_type) {
        (Scalar::Bool(value), _) => hash_bytes(&i32::from(*value).to_le_bytes(), seed),
        (Scalar::Int(value), BigInt | Decimal { precision: ..=18, .. }) => {
            hash_bytes(&(*value as i64).to_le_bytes(), seed)
        }
        (Scalar::Int(value), Decimal { .. }) => {
            // Java's BigInteger leaves out the leading bytes that only repeat the sign.
            let sign_bytes = ((value ^ value >> 127).leading_zeros() - 1) / 8;
            hash_bytes(&value.to_be_bytes()[sign_bytes as usize..], seed)
        }
        (Scalar::Int(nanos), Timestamp | IntervalDayTime) => {
            hash_bytes(&(nanos.div_euclid(1000) as i64).to_le_bytes(), seed)
        }
        (Scalar::Int(value), _) => hash_bytes(&(*value as i32).to_le_bytes(), seed),
        (Scalar::Float(value), Float) => {
            hash_bytes(&(canonical(*value) as f32).to_le_bytes(), seed)
        }
        (Scalar::Float(value), _) => hash_bytes(&canonical(*value).to_le_bytes(), seed),
        (Scalar::Text(bytes), _) => hash_bytes(bytes, seed),
        (Scalar::Struct(values), Struct(fields)) => values
            .iter()
            .zip(fields.iter())
            .fold(seed, |seed, (value, field)| hash_value(value, &field.data_type, seed)),
        (Scalar::List(items), _) => {
            let item_type = item_type(data_type);
            items.iter().fold(seed, |seed, item| hash_value(item, &item_type, seed))
        }
        _ => seed,
    }
}

fn hash_bytes(bytes: &[u8], seed: u64) -> u64 {
    XxHash64::oneshot(seed, bytes)
}
