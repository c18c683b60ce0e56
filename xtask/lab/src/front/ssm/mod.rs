//! Systems Manager: documents, parameters and Run Command.

mod associations;
mod commands;
mod document;
mod job;
mod sessions;
mod settings;

use serde_json::{Value, json};

use self::document::Document;
use super::paging::json_page;
use super::wire::{Answer, Call, Refusal, Reply, ensure, list, text};
use super::{Context, vendor};

/// What Systems Manager would know of a region, and moto does not.
#[derive(Default)]
pub struct Memory {
    associations: associations::Associations,
    commands: commands::Commands,
    sessions: sessions::Sessions,
    settings: settings::Settings,
}

pub async fn serve(context: Context<'_>, memory: &mut Memory, call: &Call) -> Answer<Reply> {
    call.require_object()?;
    let (action, mut params) = (call.action.as_str(), call.params.clone());
    // moto knows the default version only as the one that is not named.
    if matches!(action, "GetDocument" | "DescribeDocument" | "SendCommand")
        && params["DocumentVersion"] == "$DEFAULT"
    {
        remove(&mut params, "DocumentVersion");
    }

    let reply = match action {
        "SendCommand" => memory.commands.send(context, &params).await?,
        "CancelCommand" => memory.commands.cancel(&params)?,
        "GetCommandInvocation" => memory.commands.get(&params)?,
        "ListCommandInvocations" => memory.commands.list(context, &params)?,
        "StartSession" | "TerminateSession" | "DescribeSessions" => {
            memory.sessions.serve(context, action, &params)?
        }
        "GetServiceSetting" | "UpdateServiceSetting" => {
            memory.settings.serve(context, action, &params)?
        }
        "CreateAssociation" => memory.associations.create(&params),
        "ListAssociations" => memory.associations.list(context, &params)?,
        "ListDocuments" => list_documents(context, &params).await?,
        "GetParameter" => match public_image(context, text(&params, "Name")) {
            Some(parameter) => json!({ "Parameter": parameter }),
            None => return context.moto.forward(call).await,
        },
        _ => {
            check_limits(action, &params)?;
            let body = params.to_string().into();
            return context.moto.forward_as(call, body).await;
        }
    };
    Ok(Reply::from_json(call, &reply))
}

/// One page of a listing, in the form that all of Systems Manager's have.
fn paged(
    context: Context<'_>,
    params: &Value,
    most: u64,
    name: &str,
    items: Vec<(String, Value)>,
) -> Answer<Value> {
    let asked = params["MaxResults"].as_u64().unwrap_or(most);
    ensure(
        (1..=most).contains(&asked),
        "ValidationException",
        format!("MaxResults must be from 1 to {most}"),
    )?;
    json_page(context, params, name, most, items)
}

/// The filter `InvokedAfter`, in seconds. No other is known here.
fn invoked_after(params: &Value) -> Answer<i64> {
    match list(params, "Filters") {
        [] => Ok(i64::MIN),
        [filter] if filter["key"] == "InvokedAfter" => {
            let time = text(filter, "value").parse::<jiff::Timestamp>();
            time.map(|it| it.as_second())
                .map_err(|error| Refusal::new("ValidationException", error.to_string()))
        }
        _ => Err(Refusal::new(
            "InvalidFilterKey",
            "The lab filters by InvokedAfter alone",
        )),
    }
}

fn remove(params: &mut Value, name: &str) -> Option<Value> {
    params.as_object_mut()?.remove(name)
}

fn check_limits(action: &str, params: &Value) -> Answer<()> {
    match action {
        "CreateDocument" | "UpdateDocument" => {
            let content = text(params, "Content");
            document::check_size(content.len())?;
            match text(params, "DocumentFormat") {
                "" | "JSON" => Document::parse(content).map(drop),
                _ => Ok(()),
            }
        }
        "PutParameter" => {
            let value = text(params, "Value");
            let limit = match text(params, "Tier") {
                "Advanced" | "Intelligent-Tiering" => 8192,
                _ => 4096,
            };
            let too_long = format!("This tier supports a value of at most {limit} characters");
            ensure(value.len() <= limit, "ValidationException", too_long)?;
            let nests = value.split_once("{{").is_some_and(|it| it.1.contains("}}"));
            let message = "Parameter value can't nest another parameter. Do not use \"{{}}\".";
            ensure(!nests, "ValidationException", message)
        }
        _ => Ok(()),
    }
}

fn public_image(context: Context<'_>, name: &str) -> Option<Value> {
    Some(json!({
        "Name": name,
        "Type": "String",
        "Value": vendor::by_parameter(name)?.id,
        "Version": 1,
        "DataType": "text",
        "ARN": format!("arn:aws:ssm:{}::parameter{name}", context.region),
    }))
}

/// moto ignores tags, takes a name for the whole and not a prefix, and ends on an empty token.
async fn list_documents(context: Context<'_>, params: &Value) -> Answer<Value> {
    let (mine, motos): (Vec<_>, Vec<_>) = list(params, "Filters")
        .iter()
        .cloned()
        .partition(|it| it["Key"] == "Name" || text(it, "Key").starts_with("tag:"));
    let mut unpaged = params.clone();
    remove(&mut unpaged, "NextToken");
    unpaged["Filters"] = motos.into();
    unpaged["MaxResults"] = i32::MAX.into();

    let Context { moto, region, .. } = context;
    let reply = moto.ssm(region, "ListDocuments", &unpaged).await?;
    let items = list(&reply, "DocumentIdentifiers")
        .iter()
        .filter(|document| mine.iter().all(|filter| accepts(filter, document)))
        .map(|document| (text(document, "Name").to_owned(), document.clone()))
        .collect();
    json_page(context, params, "DocumentIdentifiers", 10, items)
}

fn accepts(filter: &Value, document: &Value) -> bool {
    let mut values = list(filter, "Values").iter().filter_map(Value::as_str);
    values.any(|value| match text(filter, "Key").strip_prefix("tag:") {
        Some(key) => list(document, "Tags").contains(&json!({"Key": key, "Value": value})),
        None => text(document, "Name").starts_with(value),
    })
}
