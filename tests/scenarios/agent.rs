//! An SSM agent that sleeps, drops a command, or takes one late.

use std::time::Duration;

use jiff::SignedDuration;
use onehost_fake::{Defect, Effect};

use crate::harness::{Site, minutes, text};

const COMPLAINT: &str = "its console says: SSM Agent unable to acquire credentials";

/// Its host has answered one command.
fn with_used_sandbox() -> (Site, String, String) {
    let (site, id, host) = Site::with_sandbox();
    site.ok(&format!("sandbox exec {id} -- true"));
    (site, id, host)
}

#[test]
fn the_console_says_why_a_builder_or_a_host_never_answered() {
    let site = Site::baked("pool: {warm: 1}");
    for image in site.account().images.values_mut() {
        image.defect = Some(Defect::AgentDenied);
    }
    for line in ["image build", "pool run --once", "sandbox create"] {
        site.run(line).exits(4).says(COMPLAINT);
        site.ok("pool resume");
    }
    assert_eq!(site.running_instances(), [""; 0]);
}

#[test]
fn the_console_of_a_host_that_has_had_an_owner_is_never_read() {
    let (site, id, host) = with_used_sandbox();
    site.ok(&format!("sandbox stop {id}"));
    site.machine(&host, |it| it.guest.defect = Some(Defect::AgentDenied));
    site.run(&format!("sandbox resume {id}")).exits(4);
    assert_eq!(site.account().count("ec2:GetConsoleOutput"), 0);
}

#[test]
fn a_first_command_that_is_dropped_costs_neither_a_build_nor_a_host() {
    let site = Site::applied("pool: {warm: 1}");
    site.inject("ssm:SendCommand", Some(2), Effect::Silence);
    site.ok("image build --promote");
    site.inject("ssm:SendCommand", Some(1), Effect::Silence);
    site.ok("pool run --once");
    assert_eq!(site.account().count("ec2:RunInstances"), 2);
}

#[test]
fn an_undelivered_command_is_given_up_cancelled_and_refused_if_it_still_arrives() {
    let (site, id, host) = with_used_sandbox();
    site.inject("ssm:SendCommand", Some(1), Effect::DeliverLate(minutes(5)));
    let exec = site.start(&format!("sandbox exec {id} -- touch late"));
    site.sleep(Duration::from_secs(100));
    assert!(exec.has_ended());
    exec.wait().exits(4).says("did not take exec within 90 s");
    assert_eq!(site.account().count("ssm:CancelCommand"), 1);
    site.sleep(minutes(5));
    assert!(site.machine(&host, |it| it.guest.files.is_empty()));
}

#[test]
fn a_caller_who_still_waits_is_served_whatever_the_hosts_clock_says() {
    let (site, id, host) = with_used_sandbox();
    site.inject(
        "ssm:SendCommand",
        Some(1),
        Effect::DeliverLate(Duration::from_secs(70)),
    );
    for ahead in [0, 3, -3] {
        site.machine(&host, |it| it.guest.skew = SignedDuration::from_mins(ahead));
        let result = site.json(&format!("sandbox exec {id} -- echo hello"), 0);
        assert_eq!(text(&result["stdout"]), "hello\n");
    }
}
