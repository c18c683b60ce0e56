//! Whom a role's trust policy lets in.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::provision::resource::normalise;

pub(super) const ANYBODY: &str = "*";
const WILD: [char; 2] = ['*', '?'];
const COGNITO: &str = "cognito-identity.amazonaws.com";
/// Each signs tokens for all its customers, and only this claim says for which. The last four need no provider in IAM.
const SHARED_ISSUERS: [(&str, &str); 18] = [
    ("agent.buildkite.com", "sub"),
    ("api.pulumi.com/oidc", "aud"),
    ("app.terraform.io", "sub"),
    ("gitlab.com", "sub"),
    ("oidc-configuration.audit-log.githubusercontent.com", "sub"),
    ("oidc.codefresh.io", "sub"),
    ("oidc.vercel.com", "aud"),
    ("proidc.upbound.io", "sub"),
    ("sandboxes.cloud", "aud"),
    ("scalr.io", "sub"),
    ("studio.datachain.ai/api", "sub"),
    ("token.actions.githubusercontent.com", "sub"),
    ("tokens.cloud.shisho.dev", "sub"),
    ("vstoken.actions.githubusercontent.com", "sub"),
    ("accounts.google.com", "aud"),
    (COGNITO, "aud"),
    ("graph.facebook.com", "app_id"),
    ("www.amazon.com", "app_id"),
];

fn customers_claim(issuer: &str) -> Option<&'static str> {
    let found = SHARED_ISSUERS.iter().find(|it| it.0 == issuer);
    found.map(|it| it.1)
}

/// The principals that a trust policy lets in. [`ANYBODY`] is among them unless a condition says who the caller must
/// be.
pub(super) fn trusted(trust: &Value) -> Vec<String> {
    let trust = normalise(trust);
    let statements = trust["Statement"].as_array().into_iter().flatten();
    let mut names = BTreeSet::new();
    for statement in statements.filter(|it| it["Effect"] == "Allow") {
        let kinds = statement["Principal"].as_object().into_iter().flatten();
        let named = kinds.flat_map(|(kind, names)| texts(names).map(move |name| (kind, name)));
        for (kind, name) in named {
            let provider = name.split_once(":oidc-provider/");
            let issuer = (kind == "Federated").then(|| provider.map_or(name, |it| it.1));
            if binds_caller(statement, issuer) {
                names.insert(format!("{name}, under conditions"));
                continue;
            }
            if issuer.and_then(customers_claim).is_some() {
                names.insert(ANYBODY.into());
            }
            names.insert(name.into());
        }
    }
    names.into_iter().collect()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Value::as_str)
}

/// Whether a condition restricts who the caller is. A negated one does not, nor does one on anything but the caller. An
/// optional one does only if it is on the subject of `issuer`'s token, which is never absent.
fn binds_caller(statement: &Value, issuer: Option<&str>) -> bool {
    let subject = issuer.map(|it| format!("{}:sub", it.to_lowercase()));
    let conditions = statement["Condition"].as_object().into_iter().flatten();
    let keys = conditions.flat_map(|(operator, keys)| {
        let has = |words: [&str; 2]| words.iter().any(|it| operator.contains(it));
        let (negated, optional) = (has(["Not", "Null"]), has(["IfExists", "ForAllValues"]));
        let (keys, subject) = (keys.as_object().into_iter().flatten(), subject.as_ref());
        keys.filter(move |(key, _)| !negated && (!optional || Some(*key) == subject))
    });
    let mut keys: Vec<_> = keys.collect();
    // A pool's id is in every copy of its app, and the pool may give tokens to guests.
    let bars_guests = keys.iter().any(|(key, values)| {
        key.strip_prefix(COGNITO) == Some(":amr")
            && !texts(values)
                .any(|it| it.contains(WILD) || it.eq_ignore_ascii_case("unauthenticated"))
    });
    keys.retain(|(key, _)| bars_guests || key.strip_prefix(COGNITO) != Some(":aud"));
    (keys.iter()).any(|(key, values)| texts(values).all(|it| names_somebody(key, it)))
}

/// Whether a stranger cannot come by a `key` that matches `pattern`.
fn names_somebody(key: &str, pattern: &str) -> bool {
    let fixed = pattern.split(WILD).next().unwrap_or_default();
    let is_exact = fixed == pattern;
    let (issuer, claim) = key.rsplit_once(':').unwrap_or_default();
    let shared = customers_claim(issuer);
    match claim {
        // The account is the fifth field. A bucket has none, and its name stands for it.
        "principalarn" | "sourcearn" if issuer == "aws" => {
            let mut fields = pattern.splitn(6, ':').skip(4);
            match (fields.next(), fields.next()) {
                (Some(""), Some(name)) if pattern.contains(":s3:::") => {
                    name.split('/').next().is_some_and(|it| !it.contains(WILD))
                }
                (Some(""), _) => is_exact,
                (Some(account), _) => !account.contains(WILD),
                _ => is_exact,
            }
        }
        "principalaccount" | "principalorgid" | "sourceaccount" if issuer == "aws" => is_exact,
        "principalorgpaths" if issuer == "aws" => is_exact || fixed.contains('/'),
        "userid" if issuer == "aws" => is_exact || fixed.contains(':'),
        // Anybody can register `acme-2`, which `repo:acme*` matches. The name must be complete, and a URL whole.
        "sub" if shared == Some("sub") => {
            let owner = fixed.split_once(':').map_or("", |it| it.1);
            is_exact || (owner.contains(['/', ':', '@']) && !owner.starts_with('/'))
        }
        "sub" | "id" | "user_id" | "email" if shared.is_some() => is_exact,
        _ if shared == Some(claim) => is_exact,
        "repository" => is_exact || fixed.contains('/'),
        "repository_id"
        | "repository_owner"
        | "repository_owner_id"
        | "namespace_id"
        | "project_id" => is_exact,
        _ => claim == "sub" && !fixed.is_empty(),
    }
}
