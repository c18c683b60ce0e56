use onehost_core::model::operator::Operator::{self, Applier, Auditor, Imager, Manager, Reader};
use onehost_core::provision::account::Identity;
use onehost_core::provision::role::{FleetRole, RoleChoice, session_name};
use onehost_core::provision::{parse_config, trial};

use crate::samples::config;

fn caller(arn: &str) -> Identity {
    Identity {
        account: "111".into(),
        arn: arn.into(),
    }
}

#[test]
fn a_command_takes_its_own_role_or_another_that_can_run_it() {
    let choose = |line: &str, asked: Option<Operator>| {
        RoleChoice::of(&Vec::from_iter(line.split(' ').map(String::from)), asked)
    };
    let own = choose("image list", None).unwrap();
    assert_eq!(
        (own.role, &own.others[..]),
        (Imager, &[Reader, Auditor][..])
    );
    assert!(own.hint_if_denied().ends_with("=reader or auditor"));
    let asked = choose("image list", Some(Auditor)).unwrap();
    assert_eq!((asked.role, asked.others.len()), (Auditor, 0));

    let refused = choose("apply", Some(Reader)).unwrap_err();
    assert_eq!(refused.cause, "the reader cannot run `apply`");
    assert_eq!(refused.hint, "use --assume-role=applier");
    for asked in [None, Some(Applier)] {
        let refused = choose("lab env", asked).unwrap_err();
        assert_eq!(refused.cause, "`lab env` has no role");
    }
}

#[test]
fn a_role_is_held_only_by_its_own_sessions_in_its_own_account() {
    let config = config("");
    let role = FleetRole::new(Manager, &config.name, &config.region, "111");
    let name = "onehost-demo-us-east-1-manager";
    assert_eq!(
        role.arn(&caller("arn:aws-cn:iam::222:root")),
        format!("arn:aws-cn:iam::111:role/{name}")
    );
    for (arn, is_held) in [
        (format!("111:assumed-role/{name}/i-1"), true),
        (format!("222:assumed-role/{name}/i-1"), false),
        (format!("111:assumed-role/{name}-2/i-1"), false),
        (format!("111:user/{name}"), false),
    ] {
        let caller = caller(&format!("arn:aws:sts::{arn}"));
        assert_eq!(role.is_held_by(&caller), is_held, "{arn}");
    }
}

#[test]
fn a_session_is_named_after_the_caller_as_far_as_sts_allows() {
    let name = |arn: &str| session_name(&caller(arn));
    assert_eq!(
        name("arn:aws:sts::1:assumed-role/admin/ada@example.com"),
        "onehost-ada@example.com"
    );
    assert_eq!(name("arn:aws:iam::1:root"), "onehost-root");
    assert_eq!(name(&format!("user/{}", "a".repeat(64))).len(), 64);
}

#[test]
fn a_trial_borrows_a_boundary_and_nobodys_access() {
    let model = config(
        "tags: {team: blue}\npool: {warm: 9}\naccess:
  permissions_boundary: arn:aws:iam::123456789012:policy/boundary
  principals: [{principal: 111122223333, roles: [auditor]}]",
    );
    let settings = trial::settings(Some(&model), &model.region, u128::MAX);
    let trial = parse_config(&format!("{settings:#}")).unwrap();
    assert_eq!(trial.name.as_str(), "trial-ffffffffffff");
    assert_eq!((&trial.tags, trial.pool.warm), (&model.tags, 2));
    assert_eq!(
        trial.access.permissions_boundary,
        model.access.permissions_boundary
    );
    assert!(trial.access.principals.is_empty());
}
