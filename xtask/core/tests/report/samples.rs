//! Reports to render. The tests under `outside::` hold the same ones to their schemas.

use jiff::Timestamp;
use onehost_core::audit::report::{Format, Options};
use onehost_core::audit::{
    Basis, Collected, Evidence, HostEvidence, Judgement, Note, PrincipalAccess, Report, Scope,
    Status,
};
use onehost_core::model::checks::Check;
use onehost_core::model::config::AuditWaiver;
use onehost_core::provision::parse_config;

pub const FORMATS: [Format; 7] = [
    Format::Text,
    Format::Json,
    Format::Sarif,
    Format::Junit,
    Format::Asff,
    Format::Csv,
    Format::Html,
];
pub const FLEET: &str = "version: 1\nname: demo\nregion: us-east-1\n";

pub fn now() -> Timestamp {
    "2030-06-15T12:00:00Z".parse().unwrap()
}

pub fn host(index: usize) -> String {
    format!("i-{index:017x}")
}

pub fn evidence(hosts: usize) -> Evidence {
    let host = |index| HostEvidence {
        id: Some(host(index).parse().unwrap()),
        ..HostEvidence::default()
    };
    Evidence {
        hosts: (0..hosts).map(host).collect(),
        ..Evidence::new(&parse_config(FLEET).unwrap(), "123456789012", now())
    }
}

pub fn note(check: Check, resource: &str, status: Status, message: &str) -> Note {
    let basis = if check.needs_guest() {
        Basis::Guest
    } else {
        Basis::ControlPlane
    };
    Note {
        basis,
        ..Note::new(check, resource, Judgement::new(status, message))
    }
}

pub fn waiver(check: Check, resource: &str, expires: &str) -> AuditWaiver {
    AuditWaiver {
        check,
        resource: resource.into(),
        document: None,
        principal: None,
        reason: "agreed with security".into(),
        expires: expires.parse().unwrap(),
    }
}

/// Every status, with `text` wherever a host's, an account's or a user's words can stand.
pub fn saying(text: &str) -> Report {
    let mut evidence = evidence(3);
    evidence.notice = Some(text.into());
    evidence.not_examined = vec![text.into()];
    evidence.hosts[0].collected = Some(Collected {
        by: text.into(),
        at: now() - jiff::SignedDuration::from_mins(34),
    });
    evidence.waivers = [
        (host(1), "2030-06-15"),
        (format!("old/{text}"), "2030-06-14"),
        (format!("new/{text}"), "2031-01-01"),
    ]
    .map(|(resource, date)| AuditWaiver {
        reason: text.into(),
        ..waiver(Check::Imdsv2, &resource, date)
    })
    .into();
    let notes = vec![
        note(Check::OneContainer, &host(0), Status::Fail, text),
        note(Check::OneContainer, &host(0), Status::Fail, "and more"),
        note(Check::OneContainer, &host(0), Status::Unknown, text),
        note(Check::Imdsv2, &host(1), Status::Fail, text),
        note(Check::OneContainer, &host(2), Status::Deferred, text),
        note(Check::NeverReused, &host(2), Status::Pass, text),
        note(Check::NeverReused, &format!("{text}/x"), Status::Fail, text),
    ];
    let entrant = PrincipalAccess {
        principal: text.into(),
        own: false,
        can: vec![text.into()],
        assumed_by: vec![text.into()],
        other_accounts: Vec::new(),
        trust_gap: None,
    };
    Report {
        access: vec![entrant],
        ..Report::new(&evidence, notes)
    }
}

/// A finding of each check for each host, each with a message of its own.
pub fn of_fleet(hosts: usize, status: impl Fn(usize) -> Status) -> Report {
    let checks = || {
        Check::ALL
            .iter()
            .filter(|it| matches!(it.entry().scope, Scope::Guest | Scope::Account))
    };
    let notes = (0..hosts).flat_map(|index| {
        let status = status(index);
        checks().map(move |&check| {
            note(
                check,
                &host(index),
                status,
                &format!("what {check} saw on host {index}"),
            )
        })
    });
    Report::new(&evidence(hosts), notes.collect())
}

pub fn render(format: Format, report: &Report, all: bool) -> String {
    let mut bytes = Vec::new();
    format
        .write(
            report,
            &Options {
                all,
                ..Options::default()
            },
            &mut bytes,
        )
        .unwrap();
    String::from_utf8(bytes).unwrap()
}
