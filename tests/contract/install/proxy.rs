//! A fleet with `allow_domains` and classes through the real adapter, with a real proxy beside it.

use std::io::{Read, Write};
use std::net::SocketAddrV4;

use serde_json::json;

use super::installer::{Installer, Then};
use crate::harness::internet::Internet;
use crate::harness::{Site, eventually, items, text};

fn settings(network: &str) -> String {
    let kind = if cfg!(target_arch = "aarch64") {
        "t4g"
    } else {
        "t3"
    };
    format!(
        "pool: {{warm: 0}}\nclasses: {{big: {{disk_gib: 60, warm: 1}}}}\ntags: {{team: a}}\nproxy: {{instance_type: {kind}.small}}\nnetwork: {{{network}}}"
    )
}

#[test]
fn a_proxy_comes_serves_a_host_drifts_and_goes() {
    let allowed = "allow_domains: ['*.allowed.example']";
    let mut installer = Installer::of(Site::filled(&settings(allowed)));
    installer.service = "proxy";
    let site = &installer.site;
    assert_eq!(
        installer
            .try_install("one", Then::Succeeds)
            .unwrap()
            .instance_ids
            .len(),
        2
    );
    assert_eq!(site.json("plan", 0)["changes"], json!([]));
    let sandbox = site.json("sandbox create --class big", 0);
    let radius = site.json("blast-radius", 0);
    assert_eq!(
        [
            &radius["container"]["sandboxes"],
            &radius["host_root"]["sandboxes"]
        ],
        [0, 0]
    );
    assert!(items(&radius["container"]["paths"]).any(|it| it["kind"] == "domain"));
    site.ok("audit");

    let internet = Internet::beside(site);
    let balancer: SocketAddrV4 = "198.19.0.148:3128".parse().unwrap();
    let host = text(&sandbox["instance_id"]);
    for (name, status) in [("www.allowed.example", " 200 "), ("other.example", " 403 ")] {
        let stream = site
            .runtime
            .block_on(site.lab().connect(&host, balancer))
            .unwrap();
        let mut stream = stream.into_std().unwrap();
        stream.set_nonblocking(false).unwrap();
        write!(stream, "GET http://{name}/ HTTP/1.0\r\n\r\n").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.contains(status), "{answer}");
    }
    internet.ship_logs();
    let line = format!("sandbox network {}", text(&sandbox["id"]));
    let activity = site.json(&line, 0);
    assert_eq!(activity["destinations"][0]["name"], "www.allowed.example");
    assert_eq!(activity["unlisted"], json!(["other.example"]));
    drop(internet);

    let log = site.call("route53resolver:ListResolverQueryLogConfigs", json!({}));
    let log = &log["ResolverQueryLogConfigs"][0];
    let association = json!({ "ResolverQueryLogConfigId": log["Id"], "ResourceId": site.vpc() });
    site.call(
        "route53resolver:DisassociateResolverQueryLogConfig",
        association,
    );
    let tag = json!({ "ResourceArn": log["Arn"], "Tags": [{ "Key": "extra", "Value": "1" }] });
    site.call("route53resolver:TagResource", tag);
    site.run("drift").exits(1).prints("query-log/queries");
    site.configure(&settings(&format!("{allowed}, zones: 3")).replace("team: a", "team: b"));
    site.ok("apply --yes --no-install");
    eventually("nothing has drifted", || site.run("drift").code == Some(0));
    site.run(&line).exits(3).prints("query log was attached at");

    site.configure(&settings("zones: 3"));
    site.ok("apply --yes");
    site.ok("drift");
    assert!(!site.objects().iter().any(|it| it.starts_with("proxy/")));
}
