//! What a host has to run for a SendCommand, and what a recording knows that by.

use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::document::{Document, check_size};
use crate::front::Context;
use crate::front::wire::{Answer, Refusal, ensure, list, text};
use crate::hosts::Job;

/// The document's version, the name of its step, and what a host has to run.
pub async fn resolve(context: Context<'_>, params: &Value) -> Answer<(Value, String, Job)> {
    let name = text(params, "DocumentName");
    let name = name.rsplit('/').next().unwrap_or(name);
    if name == "AWS-RunShellScript" {
        return shell_script(context, &params["Parameters"]).await;
    }
    let mut wanted = json!({"Name": name, "DocumentFormat": "JSON"});
    let get = async |wanted: &Value| {
        context
            .moto
            .ssm(context.region, "GetDocument", wanted)
            .await
    };
    let mut stored = get(&wanted).await?;
    if let Some(version) = params.get("DocumentVersion") {
        wanted["DocumentVersion"] = version.clone();
        let unknown = "The document version is not valid or does not exist.";
        let versioned = get(&wanted).await;
        stored = versioned.map_err(|_| Refusal::new("InvalidDocumentVersion", unknown))?;
    }

    let content = text(&stored, "Content");
    let sha256 = hex::encode(Sha256::digest(content));
    ensure(
        params.get("DocumentHash").is_none_or(|it| *it == *sha256),
        "InvalidDocument",
        "The document hash does not match",
    )?;
    let document = Document::parse(content)?;
    let parameters = document.values(&params["Parameters"])?;
    check_size(content.len() + parameters.values().map(String::len).sum::<usize>())?;
    let script = document.script(&parameters)?;
    let job = Job {
        kind: kind_of(name),
        sha256: hash_of_meaning(content),
        parameters,
        script: script.text,
        timeout: script.timeout,
    };
    Ok((stored["DocumentVersion"].clone(), script.step, job))
}

/// AWS's own document, which runs its parameter.
async fn shell_script(context: Context<'_>, parameters: &Value) -> Answer<(Value, String, Job)> {
    let lines = list(parameters, "commands")
        .iter()
        .filter_map(Value::as_str);
    let script: String = lines.map(|line| format!("{line}\n")).collect();
    ensure(
        !script.is_empty(),
        "InvalidParameters",
        "commands is required",
    )?;
    check_size(script.len())?;
    let seconds = parameters["executionTimeout"][0]
        .as_str()
        .and_then(|it| it.parse().ok());
    let mut job = Job {
        kind: "AWS-RunShellScript".into(),
        sha256: hex::encode(Sha256::digest(&script)),
        parameters: Default::default(),
        script,
        timeout: Duration::from_secs(seconds.unwrap_or(3600)),
    };
    know_by_document(context, &mut job).await?;
    Ok(("$DEFAULT".into(), "aws:runShellScript".into(), job))
}

/// A script that is word for word what one of the account's documents comes to has that document's recording.
async fn know_by_document(context: Context<'_>, job: &mut Job) -> Answer<()> {
    let words = job.script.rsplit(|c: char| !c.is_ascii_hexdigit());
    let Some(nonce) = words.into_iter().find(|word| word.len() == 32) else {
        return Ok(());
    };
    let given = json!({ "nonce": [nonce] });
    let ask = async |action, params: Value| context.moto.ssm(context.region, action, &params).await;
    for listed in list(
        &ask("ListDocuments", json!({ "MaxResults": i32::MAX })).await?,
        "DocumentIdentifiers",
    ) {
        let name = text(listed, "Name");
        let stored = ask(
            "GetDocument",
            json!({ "Name": name, "DocumentFormat": "JSON" }),
        )
        .await?;
        let content = text(&stored, "Content");
        let rendered = Document::parse(content).and_then(|document| {
            let values = document.values(&given)?;
            Ok((document.script(&values)?.text, values))
        });
        if let Some((_, values)) = rendered.ok().filter(|(script, _)| *script == job.script) {
            job.kind = kind_of(name);
            job.sha256 = hash_of_meaning(content);
            job.parameters = values;
        }
    }
    Ok(())
}

fn kind_of(name: &str) -> String {
    name.rsplit('-').next().unwrap_or(name).to_owned()
}

/// What a recording knows a document by. Each tool that creates one lays out its JSON differently.
fn hash_of_meaning(content: &str) -> String {
    let value: Value = serde_json::from_str(content).unwrap_or_else(|_| content.into());
    hex::encode(Sha256::digest(format!("{value:#}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recording_knows_a_document_however_it_is_laid_out() {
        let hash = hash_of_meaning(r#"{"a": "x > y", "b": 1}"#);
        assert_eq!(hash, hash_of_meaning(r#"{"b":1,"a":"x \u003e y"}"#));
        assert_ne!(hash, hash_of_meaning(r#"{"a": "x < y", "b": 1}"#));
    }
}
