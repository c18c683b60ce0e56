//! Takes its input for all that a host sends on a manager's own connection, in answer to one task.

#![no_main]

use libfuzzer_sys::fuzz_target;
use onehost_core::model::ids::JobId;
use onehost_core::sandbox::work::frames::{Answer, Frame};
use onehost_core::sandbox::work::wire::TaskReply;
use onehost_core::sandbox::work::{Batch, Offsets, Output};

const LIMIT: u64 = 64;

fn read(mut input: &[u8]) -> Option<(TaskReply, Vec<u8>)> {
    let (mut answer, mut body) = (Answer::new(LIMIT), Vec::new());
    loop {
        let header = input.split_off(..5)?.try_into().ok()?;
        match answer.next(header).ok()? {
            Frame::Body(length) => assert!(length <= LIMIT),
            Frame::Data(length) => body.extend(input.split_off(..length)?),
            // Its length is passed over, or nearly every change to the JSON would end here.
            Frame::Result(_) => return Some((answer.finish(input).ok()?, body)),
        }
        assert!(body.len() as u64 <= LIMIT);
    }
}

fuzz_target!(|input: &[u8]| {
    let Some((TaskReply::Done(done), body)) = read(input) else {
        return;
    };
    let Some(job) = done.job(&JobId::of(&"request".parse().unwrap())) else {
        return;
    };
    let (asked, length) = (
        Offsets {
            stdout: 1,
            stderr: 0,
        },
        body.len(),
    );
    if let Some(output) = Output::split(job.clone(), asked, body.clone()) {
        assert_eq!(output.stdout.len() + output.stderr.len(), length);
    }
    if let Some(batch) = done.batch.and_then(|it| Batch::split(job, asked, it, body)) {
        assert_eq!(batch.stdout.len() + batch.stderr.len(), length);
        assert!(batch.next.stdout >= asked.stdout);
        let advance = u128::from(batch.next.stdout - asked.stdout) + u128::from(batch.next.stderr);
        assert!(batch.gap || advance == length as u128);
    }
});
