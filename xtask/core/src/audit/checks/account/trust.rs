//! Whom a role's trust policy lets in. The IAM evaluator is asked about each principal that the policy names, and
//! about a stranger who comes as that principal.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Gap;
use super::strangers::{COGNITO, excludes_strangers, is_shared};
use crate::audit::iam::{Caller, Context, Permissions, Policy, Request};
use crate::audit::{Judgement, Note};
use crate::model::checks::Check;
use crate::model::config::Config;

pub(super) const ANYBODY: &str = "*";
const ASSUME: &str = "sts:AssumeRole";
const WITH_SAML: &str = "sts:AssumeRoleWithSAML";
const WITH_TOKEN: &str = "sts:AssumeRoleWithWebIdentity";

/// The principals that may assume `role`. [`ANYBODY`] is among them if a stranger may.
pub(super) fn trusted(role: &str, trust: &Value) -> Result<Vec<String>, Gap> {
    let policy = Policy::parse(trust)?;
    let permissions = Permissions::of("the trust policy", trust);
    let mut names = BTreeSet::new();
    for (kind, name) in policy.allowed_principals() {
        let (caller, actions): (_, &[_]) = match (kind, name) {
            ("aws", ANYBODY) => (Caller::Arn(name), &[ASSUME, WITH_SAML, WITH_TOKEN]),
            ("aws", _) => (Caller::Arn(name), &[ASSUME]),
            ("service", _) => (Caller::Named(name), &[ASSUME]),
            ("federated", ANYBODY) => (Caller::Named(name), &[WITH_SAML, WITH_TOKEN]),
            ("federated", _) if name.contains(":saml-provider/") => {
                (Caller::Named(name), &[WITH_SAML])
            }
            ("federated", _) => (Caller::Named(name), &[WITH_TOKEN]),
            _ => return Err(format!("it has a principal of the unknown kind {kind:?}")),
        };
        let may = |action, context: &Context| {
            (permissions.decide(Request::new(action, role, context).by(caller))).may()
        };
        let provider = name.split_once(":oidc-provider/").map_or(name, |it| it.1);
        let issuer = provider.to_lowercase();
        let is_open = (actions.iter()).any(|action| {
            (stranger_contexts(kind, &issuer, action).iter()).any(|it| may(action, it))
        });
        if is_open {
            names.insert(name.to_owned());
            names.extend(is_shared(&issuer).then(|| ANYBODY.to_owned()));
        } else if actions.iter().any(|it| may(it, &Context::default())) {
            names.insert(format!("{name}, under conditions"));
        }
    }
    Ok(names.into_iter().collect())
}

/// The other accounts whose principals may assume `role` without being in any organisation.
pub(super) fn outsiders(role: &str, trust: &Value) -> BTreeSet<String> {
    let account_of = |name: &str| name.split(':').nth(4).unwrap_or(name).to_owned();
    let Ok(policy) = Policy::parse(trust) else {
        return BTreeSet::new();
    };
    // A condition can name an account as well as a principal can, so every account in the text is tried.
    let text = trust.to_string();
    let numbers = text
        .split(|it: char| !it.is_ascii_digit())
        .filter(|it| it.len() == 12);
    let mut callers = Vec::from_iter(numbers.map(|it| (ANYBODY, it.to_owned())));
    let named = policy
        .allowed_principals()
        .into_iter()
        .filter(|(kind, _)| *kind == "aws");
    let (anybody, named): (Vec<_>, Vec<_>) = named.partition(|(_, name)| *name == ANYBODY);
    callers.retain(|_| !anybody.is_empty());
    callers.extend(named.into_iter().map(|(_, name)| (name, account_of(name))));

    let permissions = Permissions::of("the trust policy", trust);
    let may_assume = |(name, account): &(&str, String)| {
        let context = (Context::default().with("aws:PrincipalAccount", account)).ruling_out(
            |key, pattern| key.starts_with("aws:principalorg") && excludes_strangers(key, pattern),
        );
        let request = Request::new(ASSUME, role, &context).by(Caller::Arn(name));
        // What is left of a principal that was deleted is an id, with no account.
        account.len() == 12 && *account != account_of(role) && permissions.decide(request).may()
    };
    callers
        .into_iter()
        .filter(may_assume)
        .map(|it| it.1)
        .collect()
}

/// A failure for each subject of `access.oidc` that a stranger's token can have.
pub fn open_subjects(config: &Config) -> Vec<Note> {
    let mut notes = Vec::new();
    for grant in &config.access.oidc {
        let issuer = grant.provider_name().to_lowercase();
        for subject in grant.subjects.iter().map(|it| it.as_str()) {
            if is_shared(&issuer) && !excludes_strangers(&format!("{issuer}:sub"), subject) {
                let message = format!(
                    "anybody can get a token from {issuer} with the subject {subject:?}, which names no repository or owner"
                );
                notes.push(Note::new(
                    Check::WhoCanGetIn,
                    "access.oidc",
                    Judgement::fail(message),
                ));
            }
        }
    }
    notes
}

/// What is known of the requests of callers whom no condition names.
fn stranger_contexts(kind: &str, issuer: &str, action: &str) -> Vec<Context> {
    let mut stranger = Context::default().ruling_out(excludes_strangers);
    if action == WITH_TOKEN {
        stranger = stranger.with_present(&format!("{issuer}:sub"));
    } else if (kind, action) == ("aws", ASSUME) {
        stranger = (stranger.with("aws:PrincipalIsAWSService", "false"))
            .with_present("aws:PrincipalAccount")
            .with_present("aws:PrincipalArn")
            .with_present("aws:userid");
    }
    if action != WITH_TOKEN || ![COGNITO, ANYBODY].contains(&issuer) {
        return vec![stranger];
    }
    // A pool's id is in every copy of its app, and the pool may give tokens to guests.
    let guest = (stranger.clone())
        .with(&format!("{COGNITO}:amr"), "unauthenticated")
        .ruling_out(|key, pattern| {
            key.strip_prefix(COGNITO) != Some(":aud") && excludes_strangers(key, pattern)
        });
    vec![stranger, guest]
}
