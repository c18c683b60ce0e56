//! Pages of a listing. A token holds the last id served, so changes between pages skip nothing.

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
