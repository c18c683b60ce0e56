//! The form that EC2 and IAM take, in which `Filter.1.Value.2` spells a path through lists.

use std::collections::BTreeMap;

use serde::Serialize;

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Query(BTreeMap<String, String>);

impl Query {
    pub fn parse(body: &[u8]) -> Self {
        Self(form_urlencoded::parse(body).into_owned().collect())
    }

    pub fn of(fields: &[(&str, &str)]) -> Self {
        let fields = fields
            .iter()
            .map(|&(key, value)| (key.into(), value.into()));
        Self(fields.collect())
    }

    pub fn encode(&self) -> String {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(&self.0).finish()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The value of `key`, empty if there is none.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.0.insert(key.to_owned(), value.to_string());
    }

    pub fn set_default(&mut self, key: &str, value: &str) {
        self.0.entry(key.into()).or_insert_with(|| value.into());
    }

    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    /// The fields of the structure `name`.
    pub fn member(&self, name: &str) -> Self {
        let prefix = format!("{name}.");
        let fields = self.0.range(prefix.clone()..);
        let inside = fields
            .map_while(|(key, value)| Some((key.strip_prefix(&prefix)?.to_owned(), value.clone())));
        Self(inside.collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name) || !self.member(name).0.is_empty()
    }

    pub fn set_member(&mut self, name: &str, member: &Self) {
        let prefix = format!("{name}.");
        self.0.retain(|key, _| !key.starts_with(&prefix));
        for (key, value) in &member.0 {
            self.set(&format!("{prefix}{key}"), value);
        }
    }

    /// The list of strings `name`.
    pub fn values(&self, name: &str) -> Vec<String> {
        (1..)
            .map_while(|index| self.0.get(&format!("{name}.{index}")).cloned())
            .collect()
    }

    pub fn set_values(&mut self, name: &str, values: &[impl AsRef<str>]) {
        self.set_member(name, &Self::default());
        for (index, value) in (1..).zip(values) {
            self.set(&format!("{name}.{index}"), value.as_ref());
        }
    }

    /// The list of structures `name`.
    pub fn list(&self, name: &str) -> Vec<Self> {
        (1..)
            .map(|index| self.member(&format!("{name}.{index}")))
            .take_while(|member| !member.0.is_empty())
            .collect()
    }

    pub fn set_list(&mut self, name: &str, members: &[Self]) {
        self.set_member(name, &Self::default());
        for (index, member) in (1..).zip(members) {
            self.set_member(&format!("{name}.{index}"), member);
        }
    }

    /// Takes every top-level member from `other` that this lacks. None is merged field by field.
    pub fn inherit(&mut self, other: &Self) {
        let own = self.clone();
        for (key, value) in &other.0 {
            if !own.has(key.split('.').next().unwrap_or(key)) {
                self.set(key, value);
            }
        }
    }

    /// Removes the filters that `mine` picks by name, for the caller to apply.
    pub fn take_filters(&mut self, mine: impl Fn(&str) -> bool) -> Filters {
        let filters = self.list("Filter").into_iter();
        let (taken, left): (Vec<_>, Vec<_>) = filters.partition(|it| mine(it.text("Name")));
        self.set_list("Filter", &left);
        Filters(taken)
    }

    /// The tags that the request's TagSpecifications give to one type of resource.
    pub fn tags_for(&self, resource_type: &str) -> Tags {
        let specifications = self.list("TagSpecification").into_iter();
        specifications
            .filter(|it| it.text("ResourceType") == resource_type)
            .flat_map(|it| it.list("Tag"))
            .map(|tag| (tag.text("Key").into(), tag.text("Value").into()))
            .collect()
    }

    pub fn set_tags(&mut self, tags: &Tags) {
        let pair = |(key, value): (&String, &String)| Self::of(&[("Key", key), ("Value", value)]);
        self.set_list("Tag", &tags.iter().map(pair).collect::<Vec<_>>());
    }
}

pub struct Filters(Vec<Query>);

impl Filters {
    /// Whether every filter has a value that matches one of those that `field` gives for its name.
    pub fn accept<'a>(&self, field: impl Fn(&str) -> Vec<&'a str>) -> bool {
        self.0.iter().all(|filter| {
            let actual = field(filter.text("Name"));
            let patterns = filter.values("Value");
            patterns
                .iter()
                .any(|pattern| actual.iter().any(|value| wildcard(pattern, value)))
        })
    }
}

/// In a filter's value, `*` is any text, `?` is any character, and a backslash escapes.
fn wildcard(pattern: &str, value: &str) -> bool {
    if !pattern.contains(['*', '?', '\\']) {
        return pattern == value;
    }
    let mut expression = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        expression += &match character {
            '*' => ".*".to_owned(),
            '?' => ".".to_owned(),
            '\\' => regex_lite::escape(&characters.next().unwrap_or('\\').to_string()),
            _ => regex_lite::escape(&character.to_string()),
        };
    }
    regex_lite::Regex::new(&format!("(?s)^{expression}$")).is_ok_and(|it| it.is_match(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_keep_their_order_past_nine_members() {
        let members: Vec<_> = (0..12)
            .map(|n| Query::of(&[("Key", &n.to_string())]))
            .collect();
        let mut query = Query::default();
        query.set_list("Tag", &members);
        assert_eq!(Query::parse(query.encode().as_bytes()).list("Tag"), members);
    }

    #[test]
    fn a_structure_is_inherited_whole_or_not_at_all() {
        let mut request = Query::parse(b"Options.A=1");
        request.inherit(&Query::parse(b"Options.A=2&Options.B=2&OptionsToo=3"));
        assert_eq!(request.encode(), "Options.A=1&OptionsToo=3");
    }

    #[test]
    fn filter_values_have_wildcards() {
        assert!(wildcard("a*.?", "abc.d") && wildcard(r"a\*", "a*"));
        assert!(!wildcard("a*.?", "abcxd") && !wildcard(r"a\*", "ab") && !wildcard("a", "ab"));
    }
}
