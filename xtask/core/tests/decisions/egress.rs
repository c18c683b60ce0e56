use onehost_core::model::config::proxy;
use onehost_core::provision::parse_config;
use onehost_core::sandbox::egress::{Heartbeat, Heartbeats, Outcome, Rules, is_public, variables};

use crate::samples::{FLEET, config};

fn rules() -> Rules {
    let settings = "network: {allow_domains: [Exact.Example., '*.wild.example']}";
    Rules::of(&config(settings)).unwrap()
}

#[test]
fn a_name_is_allowed_only_if_it_is_listed_or_below_a_wildcard() {
    use Outcome::*;
    for (host, port, expected) in [
        ("exact.example", 443, None),
        ("EXACT.example.", 80, None),
        ("a.wild.example", 443, None),
        ("a.b.wild.example", 443, None),
        ("wild.example", 443, Some(NotListed)),
        ("awild.example", 443, Some(NotListed)),
        ("a.exact.example", 443, Some(NotListed)),
        ("exact.example.other.example", 443, Some(NotListed)),
        ("exact.example", 22, Some(ClosedPort)),
        ("exact.example", 8443, Some(ClosedPort)),
        ("203.0.113.9", 443, Some(BareAddress)),
        ("[2001:db8::1]", 443, Some(BareAddress)),
        ("2130706433", 80, Some(BareAddress)),
        ("0x7f.1", 80, Some(BareAddress)),
        ("*.wild.example", 443, Some(BadRequest)),
        (".wild.example", 443, Some(BadRequest)),
        ("a\0.wild.example", 443, Some(BadRequest)),
        ("other.example#.wild.example", 443, Some(BadRequest)),
        ("exact.example..", 443, Some(BadRequest)),
    ] {
        assert_eq!(rules().admit(host, port).err(), expected, "{host}:{port}");
    }
}

#[test]
fn only_an_address_on_the_internet_is_public() {
    let closed = "0.0.0.0 10.80.0.5 100.64.0.1 127.0.0.1 169.254.169.254 172.31.0.1 192.0.0.8 192.168.0.1 \
        198.19.0.132 224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: \
        2001:0:a00:1:: fc00::1 fd00:ec2::254 fe80::1 ff02::1";
    let open = "203.0.113.9 172.32.0.1 198.20.0.1 ::ffff:203.0.113.9 2001:db8::1";
    for (addresses, expected) in [(closed, false), (open, true)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn a_mistake_in_the_list_is_named_with_its_line() {
    for (network, words) in [
        (
            "allow_domains: ['https://example.com/']",
            "give the name alone",
        ),
        ("allow_domains: ['example.com:443']", "give the name alone"),
        ("allow_domains: [203.0.113.9]", "network.allow_cidrs"),
        ("allow_domains: [203.0.113.0/24]", "network.allow_cidrs"),
        ("allow_domains: ['*']", "*.example.com"),
        ("allow_domains: ['*.com']", "too wide"),
        ("allow_domains: ['a.*.example.com']", "only at the start"),
        ("allow_domains: [bücher.example]", "xn--"),
        ("allow_domains: ['a.example, b.example']", "give one name"),
        ("allow_domains: [*.example.com]", "quot"),
        ("allow_domains: [a.example, A.example]", "listed twice"),
        (
            "{allow_domains: [a.example], egress: internet}",
            "set `egress: none`",
        ),
        (
            "{allow_domains: [], allow_cidrs: [198.18.0.0/15]}",
            "where the egress proxy is",
        ),
    ] {
        let problem = parse_config(&format!("{FLEET}network:\n  {network}\n")).unwrap_err();
        let said = format!("{problem} {}", problem.hint);
        assert!(
            said.contains(words) && problem.line == Some(5),
            "{network}: {problem:?}"
        );
    }
}

#[test]
fn a_command_is_sent_to_the_proxy_of_its_own_zone_and_round_it_to_open_ranges() {
    let network =
        config("network: {zones: 3, allow_domains: [], allow_cidrs: [10.9.0.7/32]}").network;
    for (host, zone) in [("10.80.0.9", 0), ("10.80.32.9", 1), ("10.80.95.9", 2)] {
        let variables = variables(&network, host.parse().ok());
        let url = format!("http://{}:3128", proxy::addresses(&network)[zone]);
        assert_eq!(
            [&variables["http_proxy"], &variables["HTTPS_PROXY"]],
            [&url; 2]
        );
        assert!(variables["no_proxy"].ends_with(",10.9.0.7"));
    }
    assert_eq!(variables(&config("").network, None), [].into());
}

#[test]
fn the_proxies_log_is_whole_only_while_each_is_heard_or_has_been_stopped() {
    let minute = |number: i64| jiff::Timestamp::from_second(number * 60).unwrap();
    // When each proxy started, when it was last heard, and whether it was stopped.
    let silence = |proxies: &[(i64, i64, bool)]| {
        let mut beats = Heartbeats::default();
        for &(started, at, is_last) in proxies {
            let (started, at) = (minute(started), minute(at));
            beats.add(Heartbeat {
                started,
                at,
                is_last,
            });
            beats.add(Heartbeat {
                started,
                at: started,
                is_last: false,
            });
        }
        beats
            .first_silence(minute(100)..minute(200), 2)
            .map(|it| it.as_second() / 60)
    };
    let steady = (0, 210, false);
    assert_eq!(silence(&[steady, (1, 200, false)]), None);
    assert_eq!(silence(&[steady, (1, 150, true), (160, 210, false)]), None);
    assert_eq!(silence(&[steady, (1, 90, false), (95, 210, false)]), None);
    assert_eq!(silence(&[steady, (1, 150, true)]), Some(165));
    assert_eq!(
        silence(&[steady, (1, 150, false), (140, 210, false)]),
        Some(150)
    );
    assert_eq!(silence(&[steady, (120, 210, false)]), Some(100));
}
