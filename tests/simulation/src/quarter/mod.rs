//! Measures the report of a busy quarter. Its records are made up as they are asked for, so that the process's memory is
//! the report's own.

mod records;
mod services;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use jiff::SignedDuration;
use onehost_core::audit::report::Format;
use onehost_core::model::ledger::{CheckedSpan, FleetHistory, Review, Stored};
use onehost_core::period::{self, Span};
use onehost_engine::cloud::Cloud;
use onehost_engine::period::{Sources, report};

use self::records::Quarter;
use self::services::Served;

/// Two days more than CloudTrail keeps, so that both it and the stored results are read.
const LENGTH: SignedDuration = SignedDuration::from_hours(92 * 24);

/// What one report took.
pub struct Figures {
    /// To read, judge and write in all four formats, without the time that making up the records took.
    pub time: Duration,
    /// The most memory that the process has had.
    pub peak_bytes: u64,
    pub incidents: usize,
    /// How many CloudTrail served, and how long that takes at its rate.
    pub events: u64,
    pub simulated: Duration,
}

/// Reports a quarter of this many sandboxes, and panics unless the report has them all and no gap but the one planted.
pub fn measure(sandboxes: u32, html: Option<&Path>) -> Figures {
    crate::run("", async |sim| {
        let process = sim.process("auditor").await;
        let (fleet, now) = (&process.fleet, process.fleet.now());
        let to = now - SignedDuration::from_hours(1);
        let span = Span {
            from: to - LENGTH,
            to,
        };
        let reviews = CheckedSpan {
            first: span.from,
            ..CheckedSpan::at(now, 130)
        };
        let history = Some(FleetHistory {
            began: span.from,
            reviews,
            episodes: Vec::new(),
            waivers: None,
        });
        let review = Stored::first(Review {
            history,
            ..Review::default()
        })
        .put()
        .0;
        sim.account().ledger.insert(review.key.clone(), review);

        let subnet = sim.account().resources.id("subnet/hosts-1");
        let served = Arc::new(Served::new(
            Quarter {
                span,
                sandboxes,
                subnet,
            },
            fleet,
            process.cloud(),
        ));
        let fleet = fleet.with_cloud(Cloud {
            ledger: served.clone(),
            trail: served.clone(),
            objects: served.clone(),
            ..process.cloud()
        });
        let (begun, before) = (Instant::now(), sim.account().elapsed());
        let sources = Sources {
            keys: &[served.public_key()],
            prefer_stored: false,
        };
        let report = report(&fleet, span, sources).await.expect("nothing fails");
        for format in [Format::Text, Format::Json, Format::Csv, Format::Html] {
            let mut out: Box<dyn Write> = match html.filter(|_| format == Format::Html) {
                Some(path) => Box::new(BufWriter::new(
                    File::create(path).expect("the page can be written"),
                )),
                None => Box::new(io::sink()),
            };
            period::write(format, &report, true, &mut out).expect("the report can be written");
        }
        let time =
            begun.elapsed() - Duration::from_nanos(served.nanoseconds.load(Ordering::Relaxed));
        assert_eq!(
            (report.sandboxes.len(), report.gaps.len()),
            (sandboxes as usize, 1),
            "{:?}",
            report.gaps.first()
        );
        Figures {
            time,
            peak_bytes: peak_bytes(),
            incidents: report.incidents.len(),
            events: served.events.load(Ordering::Relaxed),
            simulated: sim.account().elapsed() - before,
        }
    })
}

fn peak_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").expect("this is Linux");
    let kib = status.lines().find_map(|it| {
        it.strip_prefix("VmHWM:")?
            .trim()
            .strip_suffix(" kB")?
            .parse::<u64>()
            .ok()
    });
    kib.expect("Linux gives the peak") * 1024
}
