//! What `fuzz/` and the tests check of the decoder of requests.

use thrift::protocol::TType;

use super::limits::GREETING_BYTES;
use super::wire::{Record, Request, Wire};

fn call(fields: Record) -> Vec<u8> {
    Request { method: "ExecuteStatement".into(), sequence: 7, fields }.encode()
}

/// A request with a value of every kind.
pub fn seeds() -> Vec<Vec<u8>> {
    let overlay = Wire::Map(TType::String, vec![(b"key".into(), "value".into())]);
    let handle = Record::new().with(1, Record::new().with(1, &[7; 16][..]).with(2, 0.5));
    let fields = Record::new().with(1, handle).with(2, "SELECT 1").with(3, overlay);
    vec![call(fields.with(4, true).with(5, 9i64).with(6, Wire::texts(["a", "b"])))]
}

/// Any bytes are refused, or else are a request that reads the same once it is written again.
/// Returns whether they were one.
pub fn run(bytes: &[u8]) -> bool {
    let Ok(request) = Request::read(bytes, GREETING_BYTES) else { return false };
    let written = request.encode();
    let again = Request::read(&written[..], written.len()).expect("what was written can be read");
    assert_eq!(again.encode(), written);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_requests_are_refused_or_read() {
        let sound = seeds().remove(0);
        assert!(run(&sound));

        let mut random = fastrand::Rng::with_seed(21);
        let mut read = 0;
        for _ in 0..50_000 {
            let mut bytes = sound.clone();
            for _ in 0..random.usize(1..4) {
                let place = random.usize(..bytes.len());
                match random.u8(..4) {
                    0 => bytes[place] = random.u8(..),
                    1 => bytes[place] = random.u8(..17),
                    2 => bytes.insert(place, random.u8(..17)),
                    _ => drop(bytes.remove(place)),
                }
            }
            read += usize::from(run(&bytes));
        }
        assert!((1000..49_000).contains(&read), "{read} were read");
    }

    #[test]
    fn a_request_past_a_limit_is_refused_with_its_cause() {
        let deep = (0..20).fold(Record::new(), |inner, _| Record::new().with(1, inner));
        let many = Wire::Encoded { item: TType::Bool, count: 60_000, bytes: vec![1; 60_000] };
        let long = Record::new().with(1, vec![0; 40_000]).with(2, vec![0; 40_000]);
        let cases = [(deep, "nested"), (Record::new().with(1, many), "values"), (long, "larger")];
        for (fields, cause) in cases {
            let reason = Request::read(&call(fields)[..], GREETING_BYTES).unwrap_err();
            assert!(reason.contains(cause), "{reason}");
        }
    }
}
