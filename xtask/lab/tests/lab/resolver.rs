use serde_json::{Value, json};

use crate::client::{Aws, unique};

async fn call(aws: &Aws, action: &str, params: Value) -> Value {
    aws.json("route53resolver", action, params).await
}

async fn create(aws: &Aws, kind: &str, token: &str) -> Value {
    let tags = json!([{"Key": "a", "Value": "1"}]);
    let params = json!({"Name": "a", "CreatorRequestId": token, "Tags": tags});
    call(aws, &format!("Create{kind}"), params).await[kind].take()
}

#[tokio::test]
async fn a_domain_list_is_made_once_and_keeps_its_names_and_tags() {
    let (aws, token) = (Aws::shared().await, unique());
    let list = create(&aws, "FirewallDomainList", &token).await;
    assert_eq!(create(&aws, "FirewallDomainList", &token).await, list);

    let mut params = json!({"FirewallDomainListId": list["Id"], "Operation": "REPLACE"});
    for domains in [json!(["old.test"]), json!(["New.test", "*"])] {
        params["Domains"] = domains;
        call(&aws, "UpdateFirewallDomains", params.clone()).await;
    }
    let listed = call(&aws, "ListFirewallDomains", params).await;
    assert_eq!(listed, json!({"Domains": ["*.", "new.test."]}));

    let tags = json!([{"Key": "b", "Value": "2"}]);
    let arn = &list["Arn"];
    call(
        &aws,
        "TagResource",
        json!({"ResourceArn": arn, "Tags": tags}),
    )
    .await;
    call(
        &aws,
        "UntagResource",
        json!({"ResourceArn": arn, "TagKeys": ["a"]}),
    )
    .await;
    let listed = call(&aws, "ListTagsForResource", json!({"ResourceArn": arn}));
    assert_eq!(listed.await["Tags"], tags);
}

#[tokio::test]
async fn a_firewall_comes_apart_only_in_the_reverse_of_its_making() {
    let aws = Aws::shared().await;
    let vpc = aws.network().await.vpc;
    let group = create(&aws, "FirewallRuleGroup", &unique()).await;
    let list = create(&aws, "FirewallDomainList", &unique()).await;
    let mut params = json!({
        "FirewallRuleGroupId": group["Id"],
        "FirewallDomainListId": list["Id"],
        "Name": "a",
        "Priority": 101,
        "Action": "ALLOW",
    });
    call(&aws, "CreateFirewallRule", params.clone()).await;
    let of_group = json!({"FirewallRuleGroupId": group["Id"]});
    let rules = call(&aws, "ListFirewallRules", of_group).await;
    params["FirewallDomainRedirectionAction"] = json!("INSPECT_REDIRECTION_DOMAIN");
    assert_eq!(rules["FirewallRules"], json!([params]));

    params["VpcId"] = json!(vpc);
    let associated = call(&aws, "AssociateFirewallRuleGroup", params.clone()).await;
    let association = &associated["FirewallRuleGroupAssociation"];
    let in_vpc = json!({"VpcId": vpc});
    let listed = call(&aws, "ListFirewallRuleGroupAssociations", in_vpc).await;
    assert_eq!(
        listed["FirewallRuleGroupAssociations"],
        json!([association])
    );

    params["FirewallRuleGroupAssociationId"] = association["Id"].clone();
    for (action, error) in [
        ("CreateFirewallRule", Some("ValidationException")),
        ("AssociateFirewallRuleGroup", Some("ConflictException")),
        ("DeleteFirewallDomainList", Some("ConflictException")),
        ("DeleteFirewallRule", None),
        ("DeleteFirewallDomainList", None),
        ("DeleteFirewallRuleGroup", Some("ConflictException")),
        ("DisassociateFirewallRuleGroup", None),
        ("DeleteFirewallRuleGroup", None),
        ("DeleteFirewallRuleGroup", Some("ResourceNotFoundException")),
    ] {
        let reply = call(&aws, action, params.clone()).await;
        assert_eq!(reply["__type"].as_str(), error, "{action}");
    }
}

#[tokio::test]
async fn a_vpcs_firewall_fails_closed_until_told_otherwise() {
    let aws = Aws::shared().await;
    let vpc = aws.network().await.vpc;
    let get = |vpc| call(&aws, "GetFirewallConfig", json!({"ResourceId": vpc}));
    assert_eq!(
        get(&*vpc).await["FirewallConfig"]["FirewallFailOpen"],
        "DISABLED"
    );
    let open = json!({"ResourceId": vpc, "FirewallFailOpen": "ENABLED"});
    call(&aws, "UpdateFirewallConfig", open).await;
    assert_eq!(
        get(&vpc).await["FirewallConfig"]["FirewallFailOpen"],
        "ENABLED"
    );
    assert_eq!(get("vpc-1").await["__type"], "ResourceNotFoundException");
}

#[tokio::test]
async fn each_part_of_a_firewall_is_found_again_by_its_id() {
    let aws = Aws::shared().await;
    let vpc = aws.network().await.vpc;
    let list = create(&aws, "FirewallDomainList", &unique()).await;
    let group = create(&aws, "FirewallRuleGroup", &unique()).await;
    let params =
        json!({"FirewallRuleGroupId": group["Id"], "VpcId": vpc, "Name": "a", "Priority": 101});
    let mut associated = call(&aws, "AssociateFirewallRuleGroup", params).await;
    let association = "FirewallRuleGroupAssociation";
    for (kind, made) in [
        ("FirewallDomainList", list),
        ("FirewallRuleGroup", group),
        (association, associated[association].take()),
    ] {
        let by_id = json!({ format!("{kind}Id"): made["Id"] });
        assert_eq!(call(&aws, &format!("Get{kind}"), by_id).await[kind], made);
    }

    let open = json!({"ResourceId": vpc, "FirewallFailOpen": "ENABLED"});
    let config = call(&aws, "UpdateFirewallConfig", open).await["FirewallConfig"].take();
    assert!(config["Id"].is_string(), "{config}");
    let listed = call(&aws, "ListFirewallConfigs", json!({})).await;
    assert!(
        listed["FirewallConfigs"]
            .as_array()
            .unwrap()
            .contains(&config)
    );
}
