//! What root on a host can make a manager read on its own connection.

use onehost_core::sandbox::work::frames::{Answer, Frame};
use proptest::prelude::*;

use crate::seeded;

const DONE: &[u8] = br#"{"done":{}}"#;

fn header(kind: u8, length: u32) -> [u8; 5] {
    let [a, b, c, d] = length.to_be_bytes();
    [kind, a, b, c, d]
}

fn read(limit: u64, frames: &[(u8, u32)], result: &[u8]) -> Result<(), &'static str> {
    let mut answer = Answer::new(limit);
    for (kind, length) in frames {
        answer.next(header(*kind, *length))?;
    }
    answer.finish(result).map(drop)
}

#[test]
fn a_task_succeeds_only_with_the_whole_body_that_it_announced() {
    assert_eq!(read(9, &[(b'B', 9), (b'D', 4), (b'D', 5)], DONE), Ok(()));
    assert_eq!(read(0, &[], DONE), Ok(()));
    let problem = br#"{"problem":{"kind":"conflict","message":""}}"#;
    assert_eq!(read(9, &[(b'B', 9), (b'D', 4)], problem), Ok(()));
    let crumbs = [vec![(b'B', 100)], vec![(b'D', 1); 100]].concat();
    for (frames, why) in [
        (&[(b'B', 101)][..], "over the limit"),
        (&[(b'B', 9), (b'D', 10)], "longer than it announced"),
        (&[(b'B', 9), (b'D', 8)], "cut short"),
        (&[], "missing"),
        (&[(b'D', 1)], "out of its place"),
        (&[(b'B', 0), (b'B', 9)], "out of its place"),
        (&[(b'B', 0), (b'R', 1 << 20)], "malformed"),
        (&crumbs, "too many pieces"),
    ] {
        assert!(read(100, frames, DONE).unwrap_err().contains(why), "{why}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_frames_make_a_manager_take_more_than_the_limit(
        limit in 0..200_u64,
        frames in prop::collection::vec((prop::sample::select(&b"BDDDRX"[..]), prop_oneof![0..100_u32, any::<u32>()]), 0..20),
    ) {
        let (mut answer, mut taken) = (Answer::new(limit), 0);
        for (kind, length) in frames {
            match answer.next(header(kind, length)) {
                Ok(Frame::Body(length)) => prop_assert!(length <= limit),
                Ok(Frame::Data(length)) => taken += length as u64,
                Ok(Frame::Result(length)) => prop_assert!(length <= 16 << 10),
                Err(_) => break,
            }
        }
        prop_assert!(taken <= limit);
    }
}
