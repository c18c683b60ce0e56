//! The timeline of the page, as positions in percent of the period.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{sandboxes, what, when};
use crate::audit::Status;
use crate::period::{FindingKind, HostRow, PeriodFinding, PeriodReport, Span, Spans};

/// Past this many sandboxes, only those that did not pass have a lane, and at most this many of those.
const MAX_LANES: usize = 30;
/// About one for each five pixels.
const COLUMNS: usize = 180;
const TICKS: i32 = 6;

struct Scale(Span);

impl Scale {
    fn percent(&self, at: Timestamp) -> f64 {
        let whole = self
            .0
            .to
            .duration_since(self.0.from)
            .as_secs_f64()
            .max(1e-9);
        at.clamp(self.0.from, self.0.to)
            .duration_since(self.0.from)
            .as_secs_f64()
            / whole
            * 100.0
    }

    /// A bar too short to see is drawn a few pixels wide, so none starts at the very edge.
    fn bar(&self, span: Span, status: Status, title: &str) -> Value {
        let (left, right) = (self.percent(span.from), self.percent(span.to));
        json!({ "left": format!("{:.2}", left.min(99.6)), "width": format!("{:.2}", right - left), "status": status, "title": title })
    }

    /// The worst are drawn last, and so on top. A great many are joined, so that the page stays small.
    fn bars(&self, mut findings: Vec<&PeriodFinding>) -> Vec<Value> {
        findings.sort_by_key(|it| std::cmp::Reverse(it.status));
        if findings.len() <= COLUMNS {
            let title = |it: &PeriodFinding| format!("{}: {}, {}", it.resource, what(it), when(it));
            return findings
                .iter()
                .map(|it| self.bar(it.span(), it.status, &title(it)))
                .collect();
        }
        let pixel = self.0.to.duration_since(self.0.from) / 2000;
        let joined = findings
            .chunk_by(|a, b| a.status == b.status)
            .flat_map(|same| {
                let spans = Spans::from_iter(same.iter().map(|it| it.span().widened(pixel)));
                Vec::from_iter(spans.iter().map(|it| self.bar(it, same[0].status, "")))
            });
        joined.collect()
    }
}

pub(super) fn values(report: &PeriodReport) -> Value {
    let period = Span {
        from: report.since,
        to: report.until,
    };
    let scale = Scale(period);
    let fleet = report.subject.name();
    let lane = |name: &str, under: Option<Value>, findings: Vec<&PeriodFinding>| json!({ "name": name, "is_id": name.starts_with("sb-"), "bars": Vec::from_iter(under.into_iter().chain(scale.bars(findings))) });
    let (of_trail, others): (Vec<_>, Vec<_>) = report
        .gaps
        .iter()
        .partition(|it| it.kind == FindingKind::Unwitnessed);
    let (of_fleet, of_hosts) = others
        .into_iter()
        .partition(|it| !it.resource.starts_with("i-") || it.resource == fleet);
    let witnessed = Span {
        to: report.witnessed_until,
        ..period
    };
    let mut lanes = vec![
        lane("Incidents", None, report.incidents.iter().collect()),
        lane("Waived failures", None, report.waivers.iter().collect()),
        lane(
            "Fleet checked",
            Some(scale.bar(period, Status::Pass, "")),
            of_fleet,
        ),
        lane(
            "Hosts checked",
            Some(scale.bar(period, Status::Pass, "")),
            of_hosts,
        ),
        lane(
            "CloudTrail matched",
            Some(scale.bar(witnessed, Status::Pass, "")),
            of_trail,
        ),
    ];
    let is_crowded = report.sandboxes.len() > MAX_LANES;
    let mut shown = Vec::from_iter(
        report
            .sandboxes
            .iter()
            .filter(|it| !is_crowded || it.status != Status::Pass),
    );
    let troubled = shown.len();
    shown.sort_by_key(|it| (is_crowded.then_some(it.status), it.span()));
    lanes.extend(shown.into_iter().take(MAX_LANES).map(|row| {
        let own = report
            .findings()
            .filter(|it| it.resource == row.instance_id.as_str());
        let name = row.sandbox.as_ref().map_or("", |it| it.as_str());
        lane(
            name,
            Some(scale.bar(row.span(), Status::Pass, row.instance_id.as_str())),
            own.collect(),
        )
    }));
    json!({
        "ticks": ticks(&scale),
        "lanes": lanes,
        "load": is_crowded.then(|| load(&report.sandboxes, &scale)),
        "note": is_crowded.then(|| format!(
            "Only a sandbox that did not pass has a lane here: {} of {}.", troubled.min(MAX_LANES), sandboxes(troubled)
        )),
    })
}

fn ticks(scale: &Scale) -> Value {
    let step = scale.0.to.duration_since(scale.0.from) / TICKS;
    let format = if step < SignedDuration::from_mins(5) {
        "%H:%M:%S"
    } else {
        "%H:%M"
    };
    let tick = |index| {
        let at = scale.0.from + step * index;
        json!({ "left": format!("{:.2}", scale.percent(at)), "day": at.strftime("%F").to_string(), "time": at.strftime(format).to_string() })
    };
    (0..TICKS).map(tick).collect()
}

/// How many sandboxes there were at some time in each column.
fn load(rows: &[HostRow], scale: &Scale) -> Value {
    let column = |at| ((scale.percent(at) / 100.0 * COLUMNS as f64) as usize).min(COLUMNS - 1);
    let mut counts = [0_usize; COLUMNS];
    for span in rows.iter().map(HostRow::span) {
        (column(span.from)..=column(span.to)).for_each(|index| counts[index] += 1);
    }
    let (most, width) = (
        counts.into_iter().fold(1, usize::max),
        100.0 / COLUMNS as f64,
    );
    let columns = counts.iter().enumerate().map(|(index, count)| {
        let left = format!("{:.3}", index as f64 * width);
        json!({ "left": left, "height": (count * 100).div_ceil(most), "title": sandboxes(*count) })
    });
    json!({ "most": most, "width": format!("{width:.3}"), "columns": Value::from_iter(columns) })
}
