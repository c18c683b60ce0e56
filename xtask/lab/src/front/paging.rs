//! Pages of a listing. A token holds the last id served, so changes between pages skip nothing.

use serde_json::{Value, json};

use super::Context;
use super::wire::{Answer, Refusal};

const PREFIX: &str = "after:";

/// Cuts `items` to the page that `token` asks for, and returns the token of the next one.
///
/// The page is no longer than what the client `asked` for, nor than what a fault has `imposed`.
pub fn page<T>(
    items: &mut Vec<T>,
    id: impl Fn(&T) -> &str,
    token: Option<&str>,
    asked: Option<usize>,
    imposed: Option<usize>,
) -> Answer<Option<String>> {
    let after = token.unwrap_or(PREFIX).strip_prefix(PREFIX);
    let after = after.ok_or_else(|| Refusal::new("InvalidNextToken", "The token is not valid"))?;
    items.retain(|item| id(item) > after);
    items.sort_by(|a, b| id(a).cmp(id(b)));

    let size = asked.into_iter().chain(imposed).min();
    Ok(size.filter(|size| *size < items.len()).map(|size| {
        items.truncate(size);
        format!("{PREFIX}{}", items.last().map_or(after, &id))
    }))
}

/// The page that `MaxResults` and `NextToken` ask for, as the list `name`. Each item comes with its id.
pub fn json_page(
    context: Context<'_>,
    params: &Value,
    name: &str,
    default_size: u64,
    mut items: Vec<(String, Value)>,
) -> Answer<Value> {
    let next = page(
        &mut items,
        |(id, _)| id,
        params["NextToken"].as_str(),
        Some(params["MaxResults"].as_u64().unwrap_or(default_size) as usize),
        context.effects.page_size,
    )?;
    let items: Vec<_> = items.into_iter().map(|(_, item)| item).collect();
    let mut reply = json!({ name: items });
    if let Some(next) = next {
        reply["NextToken"] = next.into();
    }
    Ok(reply)
}

/// Lowers a request's `limit` to the size that a fault has `imposed`, for a listing that moto cuts into pages.
pub fn impose_limit(limit: &mut Value, imposed: usize) {
    let asked = limit.as_u64().unwrap_or(u64::MAX);
    // moto cannot make an empty page, and takes a limit of 0 for none.
    *limit = asked.min(imposed.max(1) as u64).into();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_page_or_a_removed_item_loses_nothing() {
        let get = |items: &[&'static str], token: Option<String>, imposed| {
            let mut items = items.to_vec();
            let next = page(&mut items, |id| id, token.as_deref(), Some(2), imposed).unwrap();
            (items.concat(), next)
        };
        let (first, token) = get(&["c", "a", "d", "b"], None, None);
        let (empty, token) = get(&["c", "d", "b"], token, Some(0));
        let (last, token) = get(&["c", "d", "b"], token, None);
        assert_eq!([first, empty, last], ["ab", "", "cd"]);
        assert_eq!(token, None);
    }
}
