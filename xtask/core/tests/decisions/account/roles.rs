//! What roles may do.

use onehost_core::audit::Evidence;
use onehost_core::audit::Status::{Fail, Pass, Unknown};
use onehost_core::model::checks::Check;
use serde_json::json;

use super::{allow, fence, healthy, host_role, judged, selected};

#[test]
fn a_role_is_judged_however_its_policy_is_written() {
    for (statement, in_selection) in [
        (json!({ "Action": "*" }), Fail),
        (json!({ "Action": ["s3:GetObject", "EC2:*"] }), Fail),
        (json!({ "NotAction": "iam:*" }), Fail),
        (json!({ "Action": "s3:Get*" }), Pass),
        (json!({}), Unknown),
    ] {
        let judge = |evidence| {
            judged(evidence, Check::RolePolicies, |it| {
                allow(it, statement.clone())
            })
            .0
        };
        assert_eq!(
            (judge(selected()), judge(healthy())),
            (in_selection, Fail),
            "{statement}"
        );
    }
    let attached = |it: &mut Evidence| {
        host_role(it)
            .attached
            .push("arn:aws:iam::aws:policy/Unread".into())
    };
    assert_eq!(judged(healthy(), Check::RolePolicies, attached).0, Unknown);
}

#[test]
fn a_side_door_is_a_way_in() {
    let unnoticed = [
        "ec2:AssociateIamInstanceProfile",
        "ec2:CopyVolumes",
        "ec2:RequestSpotInstances",
        "iam:PutRolePermissionsBoundary",
        "iam:PutUserPermissionsBoundary",
        "s3:GetObjectVersion",
        "s3:PutBucketPolicy",
        "ssm:RegisterTargetWithMaintenanceWindow",
        "ssm:UpdateMaintenanceWindowTask",
    ]
    .into_iter()
    .filter(|action| {
        let change = |it: &mut Evidence| {
            // Its own policies deny it the bucket.
            host_role(it).inline.clear();
            allow(it, json!({ "Action": action }));
        };
        let (status, message) = judged(healthy(), Check::WhoCanGetIn, change);
        status != Fail || !message.contains(action)
    });
    assert_eq!(Vec::from_iter(unnoticed), [""; 0]);
    let fenced = |it: &mut Evidence| fence(it, "ec2:CopyVolumes", "aws:ResourceTag/onehost:fleet");
    assert_eq!(judged(healthy(), Check::WhoCanGetIn, fenced).0, Fail);
}

#[test]
fn a_fence_by_tag_holds_where_the_tag_is_seen() {
    for key in [
        "aws:ResourceTag/onehost:fleet",
        "ssm:resourceTag/onehost:fleet",
    ] {
        let fenced = |it: &mut Evidence| fence(it, "ssm:SendCommand", key);
        assert_eq!(
            judged(healthy(), Check::WhoCanGetIn, fenced).0,
            Pass,
            "{key}"
        );
    }
}
