//! One change to a healthy fleet of three hosts opens the expected paths and no others.

use onehost_core::audit::Seen;
use onehost_core::audit::blast::Path;
use onehost_core::audit::survey::{Interface, Volume};
use onehost_core::provision::resource::Direction::{Egress, Ingress};
use serde_json::json;

use crate::scene::*;

const ANYWHERE: &str = "0.0.0.0/0";
const OTHER: &str = "arn:aws:iam::123456789012:role/other";

/// Wraps the statements of a change.
macro_rules! with {
    ($scene:ident => $($step:expr);*) => {
        (|$scene: &mut Scene| { $(let _ = $step;)* }) as fn(&mut Scene)
    };
}

/// What is new: kinds from the container, kinds as root, the two counts, and all that is said to open them.
fn opened(change: fn(&mut Scene)) -> (String, String) {
    let mut scene = Scene::new("", 3);
    let before = scene.radius();
    change(&mut scene);
    let after = scene.radius();
    assert_eq!(after.gaps, []);
    let new = |before: &[Path], after: &[Path]| -> Vec<Path> {
        let old = |path: &&Path| {
            before
                .iter()
                .any(|it| (&it.to, it.certainty) == (&path.to, path.certainty))
        };
        after.iter().filter(|it| !old(it)).cloned().collect()
    };
    let container = new(&before.container.paths, &after.container.paths);
    let root = new(&before.host_root.paths, &after.host_root.paths);
    let both = container.iter().chain(&root);
    assert!(
        both.clone()
            .all(|it| !it.closed_by.is_empty() && !it.opened_by.is_empty())
    );
    let counts = (after.container.sandboxes, after.host_root.sandboxes);
    let summary = format!("{} | {} | {counts:?}", kinds(&container), kinds(&root));
    (
        summary.trim().into(),
        both.map(Path::describe).collect::<Vec<_>>().join("\n"),
    )
}

fn database(scene: &mut Scene) -> &mut Scene {
    value(&mut scene.survey().interfaces).push(Interface {
        id: "eni-db".into(),
        vpc: VPC.into(),
        subnet: SUBNETS[1].into(),
        instance: Some("i-000000db".parse().unwrap()),
        groups: vec!["sg-db".into()],
        addresses: vec!["10.80.32.250".into()],
        ..Interface::default()
    });
    scene.add_rule("sg-db", rule(Ingress, "tcp", Some((5432, 5432)), HOSTS))
}

fn from_a_bastion<'a>(scene: &'a mut Scene, protocol: &str) -> &'a mut Scene {
    let admitted = rule(Ingress, protocol, Some((22, 22)), "192.168.0.0/24");
    scene.out(HOSTS).add_rule(HOSTS, admitted)
}

fn dual_stack(scene: &mut Scene) -> &mut Scene {
    value(&mut scene.survey().vpcs)
        .iter_mut()
        .find(|it| it.id == VPC)
        .unwrap()
        .ranges
        .push("2001:db8::/56".into());
    scene.interface(0).addresses.push("2001:db8::1".into());
    scene.interface(2).addresses.push("2001:db8::2".into());
    scene.route("2001:db8::/56", "local")
}

fn public(scene: &mut Scene) -> &mut Scene {
    for index in 0..3 {
        scene
            .interface(index)
            .public_addresses
            .push(format!("198.51.100.{index}"));
    }
    scene.out("198.51.100.0/24")
}

#[rustfmt::skip]
#[test]
fn each_change_opens_exactly_its_path() {
    let cases = [
        (with!(s => s.out(HOSTS).ssh_in(HOSTS)), "| neighbour | (0, 2)", "sgr-ingress \"tcp/22 from <security-group/hosts>\""),
        (with!(s => s.out(ANYWHERE).list("10.80.0.0/16").ssh_in("pl-1")), "| neighbour | (0, 2)", "tcp/22 from pl-1"),
        (with!(s => s.out(HOSTS).ssh_in(HOSTS).deny(false, ANYWHERE)), "| neighbour | (0, 2)", "by tcp/22"),
        (with!(s => s.out("10.80.32.11/32").ssh_in("10.80.0.10/32")), "| neighbour | (0, 1)", "all to 10.80.32.11/32"),
        (with!(s => dual_stack(s).out("::/0").ssh_in("::/0")), "| neighbour | (0, 1)", "tcp/22 from ::/0"),
        (with!(s => s.out(HOSTS).ssh_in(HOSTS).probe("firewall-flushed")), "neighbour endpoint | neighbour | (2, 2)", "sgr-ingress"),
        (with!(s => public(s).route(ANYWHERE, "igw-1").ssh_in(ANYWHERE)), "neighbour internet | neighbour internet | (2, 2)", "at their public addresses"),
        (with!(s => from_a_bastion(s, "udp").interface(0).any_source = true), "| neighbour? | (0, 2)", "source/destination check"),
        (with!(s => s.grant(json!([allow("ssm:SendCommand", "*"), {"Effect": "Deny", "Action": "*", "Resource": "*", "Condition": {"Null": {"ec2:ResourceTag/team": false}}}])); (0..3).for_each(|it| drop(s.instance(it).tags.insert("team".into(), "red".into())))), "| command? permission? | (0, 2)", "ssm:SendCommand"),
        (with!(s => s.probe("intruder")), "same-kernel | same-kernel | (1, 1)", "2 containers"),
        (with!(s => database(s).out("sg-db")), "| instance | (0, 0)", "i-000000db, by tcp/5432"),
        (with!(s => s.out(ANYWHERE).route(ANYWHERE, "nat-1")), "internet | internet | (0, 0)", "route 0.0.0.0/0 to nat-1"),
        (with!(s => dual_stack(s).out("::/0").route("::/0", "eigw-1"); value(&mut s.survey().network_acls).iter_mut().flat_map(|it| &mut it.entries).for_each(|it| it.range = "::/0".into())), "| internet | (0, 0)", "eigw-1"),
        (with!(s => s.peer().out("10.9.1.0/24").route("10.9.0.0/16", "pcx-1")), "private-network? | private-network? | (0, 0)", "vpc-2 of account 210987654321 at 10.9.1.0/24"),
        (with!(s => s.out("10.0.0.0/9").route("10.9.0.0/16", "tgw-1")), "private-network? | private-network? | (0, 0)", "tgw-1 at 10.9.0.0/16"),
        (with!(s => s.s3(None).out("pl-1")), "endpoint open-endpoint | endpoint open-endpoint | (0, 0)", "the lack of a policy on vpce-s3"),
        (with!(s => s.s3(Some(policy(allow("s3:*", "arn:aws:s3:::acme-*/*")))).out("pl-1")), "endpoint open-endpoint | endpoint open-endpoint | (0, 0)", "statement Added of the policy of vpce-s3"),
        (with!(s => s.s3(Some(policy(allow("s3:*", "arn:aws:s3:::acme/*")))).out("pl-1")), "endpoint | endpoint | (0, 0)", "route pl-1 to vpce-s3"),
        (with!(s => value(&mut s.survey().endpoints)[1].policy.take()), "| open-endpoint | (0, 0)", "<endpoint/ssm>"),
        (with!(s => s.resolver().rules.pop()), "open-resolver | open-resolver | (0, 0)", "no rule blocks every name"),
        (with!(s => s.resolver().rules[1].query_type.insert("A".into())), "open-resolver | open-resolver | (0, 0)", "no rule blocks every name"),
        (with!(s => s.resolver().rules[0].domains.insert(vec!["*.example.com.".into()])), "open-resolver? | open-resolver? | (0, 0)", "rule 100 (ALLOW)"),
        (with!(s => s.resolver().fail_open = true), "open-resolver? | open-resolver? | (0, 0)", "impaired"),
        (with!(s => s.probe("firewall-flushed").instance(0).metadata.hop_limit.insert(2)), "endpoint metadata agent |  | (0, 0)", "the hop limit of 2"),
        (with!(s => s.probe("firewall-flushed").instance(0).metadata.tokens.insert("optional".into())), "endpoint metadata agent |  | (0, 0)", "tokens that are optional"),
        (with!(s => s.grant(allow("ssm:GetParameter", "*"))), "| permission | (0, 0)", "ssm:GetParameter, opened by statement Added"),
        (with!(s => s.role().inline.insert("p".into(), policy(allow("s3:GetObject", "*")))), "| permission? | (0, 0)", "s3:GetObject"),
        (with!(s => s.grant(allow("ssm:SendCommand", "*"))), "| command permission | (0, 2)", "AWS's API: ssm:SendCommand"),
        (with!(s => s.grant(allow("ssm:Start*", "arn:aws:ec2:*:*:instance/i-00000001"))), "| command permission | (0, 1)", "ssm:StartSession"),
        (with!(s => s.grant(allow("iam:PutRolePolicy", ROLE))), "| command? permission | (0, 2)", "iam:PutRolePolicy"),
        (with!(s => s.grant(allow("ec2:CopyVolumes", "*"))), "| command? permission | (0, 2)", "ec2:CopyVolumes"),
        (with!(s => s.grant(allow(["s3:GetObject", "s3:PutObject"], "arn:aws:s3:::b/*"))), "| permission shared-store | (0, 0)", "s3:PutObject on arn:aws:s3:::b/*"),
        (with!(s => s.grant(json!([allow("s3:GetObject", "arn:aws:s3:::a/*"), allow("s3:PutObject", "arn:aws:s3:::b/*")]))), "| permission | (0, 0)", "s3:PutObject"),
        (with!(s => s.grant(json!([])).other_role(json!({"AWS": ROLE}), allow("ssm:SendCommand", "*"))), "| command role | (0, 2)", "the trust policy of other"),
        (with!(s => s.grant(allow("iam:PassRole", OTHER)).other_role(json!({"Service": "lambda.amazonaws.com"}), allow("s3:ListBucket", "*"))), "| permission role? | (0, 0)", "which it can pass: s3:ListBucket"),
        (with!(s => s.other_role(json!({"Service": "ssm.amazonaws.com"}), allow("ssm:PutInventory", "*")); s.survey().default_host_role = Seen::Value(Some("service-role/other".into()))), "| permission | (0, 0)", "Default Host Management"),
        (with!(s => value(&mut s.survey().volumes).push(Volume { id: "vol-1".into(), instances: ["i-00000000", "i-00000001"].map(|it| it.parse().unwrap()).into(), ..Volume::default() })), "| shared-store | (0, 0)", "vol-1"),
    ];
    let wrong = cases.into_iter().enumerate().filter_map(|(index, (change, expected, named))| {
        let (summary, text) = opened(change);
        (summary != expected || !text.contains(named)).then(|| format!("case {index}: {summary}, and not {expected} with {named}:\n{text}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[rustfmt::skip]
#[test]
fn a_near_miss_opens_nothing() {
    let cases = [
        ("a rule with no route", with!(s => s.out(ANYWHERE))),
        ("a route with no rule", with!(s => s.route(ANYWHERE, "nat-1"))),
        ("egress with no ingress", with!(s => s.out(HOSTS))),
        ("ingress with no egress", with!(s => s.ssh_in(ANYWHERE))),
        ("ingress from elsewhere", with!(s => s.out(HOSTS).ssh_in("192.168.0.0/16"))),
        ("UDP from a range that no host has", with!(s => from_a_bastion(s, "udp"))),
        ("TCP from a forged address", with!(s => from_a_bastion(s, "tcp").interface(0).any_source = true)),
        ("ports that differ", with!(s => s.ssh_in(HOSTS).add_rule(HOSTS, rule(Egress, "udp", Some((22, 22)), HOSTS)))),
        ("ICMP types that differ", with!(s => s.add_rule(HOSTS, rule(Egress, "icmp", Some((8, -1)), HOSTS)).add_rule(HOSTS, rule(Ingress, "1", Some((3, 4)), HOSTS)))),
        ("families that differ", with!(s => dual_stack(s).out("::/0").ssh_in(ANYWHERE))),
        ("an internet gateway and no public address", with!(s => s.out(ANYWHERE).route(ANYWHERE, "igw-1"))),
        ("public addresses and no gateway", with!(s => public(s).ssh_in(ANYWHERE))),
        ("a black hole", with!(s => s.out(ANYWHERE).route(ANYWHERE, "nat-gone"))),
        ("an ACL on the way out", with!(s => s.out(ANYWHERE).route(ANYWHERE, "nat-1").deny(true, ANYWHERE))),
        ("an ACL that stops replies", with!(s => s.out("10.80.32.0/19").ssh_in("10.80.0.0/19").deny(true, "10.80.0.0/19"))),
        ("a peering with no route", with!(s => s.peer().out(ANYWHERE))),
        ("a route past the peer's range", with!(s => s.peer().out(ANYWHERE).route("10.8.0.0/16", "pcx-1"))),
        ("an open endpoint with no rule", with!(s => s.s3(None))),
        ("a database that no egress reaches", with!(s => database(s))),
        ("two hops behind the firewall", with!(s => s.instance(0).metadata.hop_limit.insert(2))),
        ("a denied grant", with!(s => s.grant(json!([allow("ssm:SendCommand", "*"), {"Effect": "Deny", "Action": "ssm:Send*", "Resource": "*"}])))),
        ("a grant past the boundary", with!(s => s.grant(allow("*", "*")).role().boundary.insert("b".into()); value(&mut s.survey().directory).managed.insert("b".into(), Seen::Value(policy(allow("ssmmessages:OpenControlChannel", "*")))))),
        ("trust in the account, with no permission", with!(s => s.other_role(json!({"AWS": "123456789012"}), allow("*", "*")))),
    ];
    for (name, change) in cases {
        assert_eq!(opened(change), ("|  | (0, 0)".into(), String::new()), "{name}");
    }
}
