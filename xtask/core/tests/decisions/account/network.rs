//! What security groups and routes let through.

use onehost_core::audit::Status::{Fail, Pass, Unknown};
use onehost_core::audit::survey::GroupRule;
use onehost_core::audit::{Evidence, Seen};
use onehost_core::model::checks::Check;
use onehost_core::provision::resource::{Direction, Rule};

use super::{healthy, instance, judged, route, seen, selected};
use crate::samples::config;

#[test]
fn a_rule_is_judged_by_what_it_lets_through() {
    use Direction::{Egress, Ingress};
    let judge = |evidence, direction, protocol: &str, ports, peer: &str| {
        judged(evidence, Check::SecurityGroups, |it| {
            let rule = Rule {
                direction,
                protocol: protocol.into(),
                ports,
                peer: peer.into(),
                why: "harmless".into(),
            };
            let group = instance(it).security_groups[0].clone();
            seen(&mut it.survey.rules).push(GroupRule {
                id: "sgr-1".into(),
                group,
                rule,
            });
            it.survey.prefix_lists.insert(
                "pl-1".into(),
                Seen::Value(vec!["10.0.0.0/8".into(), "203.0.113.0/24".into()]),
            );
        })
    };
    for (protocol, ports, peer, status, opens_ssh) in [
        ("tcp", Some((22, 22)), "0.0.0.0/1", Fail, true),
        ("6", Some((0, 65535)), "128.0.0.0/1", Fail, true),
        ("-1", None, "::/0", Fail, true),
        ("tcp", Some((21, 23)), "pl-1", Fail, true),
        ("47", None, "0.0.0.0/0", Fail, false),
        ("udp", Some((22, 22)), "0.0.0.0/0", Fail, false),
        ("tcp", Some((22, 22)), "10.0.0.0/8", Pass, false),
        ("tcp", Some((22, 22)), "pl-2", Unknown, false),
    ] {
        let (judged, message) = judge(selected(), Ingress, protocol, ports, peer);
        assert_eq!(
            (judged, message.contains("SSH")),
            (status, opens_ssh),
            "{message}"
        );
    }
    assert_eq!(
        judge(healthy(), Ingress, "tcp", Some((80, 80)), "10.0.0.0/8").0,
        Fail
    );

    let allowing = || Evidence {
        config: Some(config("network: {allow_cidrs: [10.9.0.0/16]}")),
        ..healthy()
    };
    for (peer, status) in [
        ("10.9.1.0/24", Pass),
        ("10.8.0.0/15", Fail),
        ("sg-other", Fail),
        ("pl-1", Fail),
    ] {
        assert_eq!(
            judge(allowing(), Egress, "-1", None, peer).0,
            status,
            "{peer}"
        );
    }
}

#[test]
fn a_route_passes_only_where_the_configuration_leads() {
    for (settings, destination, target, status) in [
        ("egress: none", "0.0.0.0/0", "nat-1", Fail),
        ("egress: internet", "0.0.0.0/0", "nat-1", Pass),
        ("egress: internet", "0.0.0.0/0", "igw-1", Fail),
        ("egress: internet", "::/0", "eigw-1", Fail),
        ("allow_cidrs: [10.9.0.0/16]", "10.0.0.0/8", "tgw-1", Pass),
        ("allow_cidrs: [10.9.0.0/16]", "0.0.0.0/0", "tgw-1", Fail),
    ] {
        let evidence = Evidence {
            config: Some(config(&format!("network: {{{settings}}}"))),
            ..healthy()
        };
        assert_eq!(
            judged(evidence, Check::Routes, |it| route(it, destination, target)).0,
            status,
            "{settings} {destination} {target}"
        );
    }
}
