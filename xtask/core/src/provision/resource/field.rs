//! The types that a spec's fields can have: how each is resolved, compared and shown.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Ref, Text};

/// Writes a kind's `resolve`, `fields` and `keep`. It does not compile unless every field is named.
macro_rules! fields {
    (replaced_for: [$($fixed:ident),*], edited: [$($edited:ident),*] $(,)?) => {
        fields!($(($fixed, true))* $(($edited, false))*);
    };
    ($(($field:ident, $replaces:literal))*) => {
        fn resolve(_planned: &Self::Planned, _resolver: Resolver<'_>) -> Self {
            Self { $($field: Resolve::resolve(&_planned.$field, _resolver),)* }
        }

        fn fields(&self) -> Vec<Field<'_>> {
            vec![$(Field { name: stringify!($field), replaces: $replaces, value: &self.$field },)*]
        }

        fn keep(&mut self, _field: &str, _key: Option<&str>, _found: &Self) {
            $(if _field == stringify!($field) {
                return FieldValue::keep(&mut self.$field, _key, &_found.$field);
            })*
            unreachable!("the spec has no field {_field}");
        }
    };
}

/// Implements [`Resolve`] for types that hold no reference.
macro_rules! without_references {
    ($($plain:ty),*) => {$(
        impl Resolve for $plain {
            type Resolved = Self;

            fn resolve(&self, _: Resolver<'_>) -> Self {
                Clone::clone(self)
            }
        }
    )*};
}

pub(super) use {fields, without_references};

/// Says what each reference stands for.
pub type Resolver<'a> = &'a mut dyn FnMut(&Ref) -> String;

/// A field of a blueprint's spec, which may hold references.
pub trait Resolve {
    /// The same field of an observed spec.
    type Resolved;

    /// Replaces each reference with what `resolver` says.
    fn resolve(&self, resolver: Resolver<'_>) -> Self::Resolved;
}

without_references!(String, bool, i32, u32);

impl Resolve for Text {
    type Resolved = String;

    fn resolve(&self, resolver: Resolver<'_>) -> String {
        Text::resolve(self, resolver)
    }
}

impl<T: Resolve> Resolve for Option<T> {
    type Resolved = Option<T::Resolved>;

    fn resolve(&self, resolver: Resolver<'_>) -> Self::Resolved {
        self.as_ref().map(|it| it.resolve(resolver))
    }
}

impl<T: Resolve> Resolve for Vec<T> {
    type Resolved = Vec<T::Resolved>;

    fn resolve(&self, resolver: Resolver<'_>) -> Self::Resolved {
        self.iter().map(|it| it.resolve(resolver)).collect()
    }
}

impl<T: Resolve> Resolve for BTreeMap<String, T> {
    type Resolved = BTreeMap<String, T::Resolved>;

    fn resolve(&self, resolver: Resolver<'_>) -> Self::Resolved {
        (self
            .iter()
            .map(|(key, it)| (key.clone(), it.resolve(resolver))))
        .collect()
    }
}

/// One field of a resolved spec.
pub struct Field<'a> {
    pub name: &'static str,
    /// Whether a difference in it is mended by replacing the resource.
    pub replaces: bool,
    pub value: &'a dyn FieldValue,
}

/// The smallest thing that can differ or be waived: a field, or one entry of a map or a set.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FieldPath {
    pub name: &'static str,
    /// The key in a map, or the label of a member of a set.
    pub key: Option<String>,
}

/// What stands at a [`FieldPath`].
#[derive(PartialEq)]
pub(crate) struct FieldEntry {
    /// Equal for two values that mean the same.
    pub canonical: Value,
    pub replaces: bool,
}

/// Everything that `fields` hold, in a form that compares alike for every kind.
pub(crate) fn entries(fields: Vec<Field<'_>>) -> BTreeMap<FieldPath, FieldEntry> {
    let mut entries = BTreeMap::new();
    for field in fields {
        let (name, replaces) = (field.name, field.replaces);
        for (key, canonical) in field.value.entries() {
            entries.insert(
                FieldPath { name, key },
                FieldEntry {
                    canonical,
                    replaces,
                },
            );
        }
    }
    entries
}

/// The value of a field: a [`Scalar`], a map of them, or a set of [`Member`]s.
pub trait FieldValue {
    /// Each part that is compared by itself, by its key, in canonical form.
    fn entries(&self) -> Vec<(Option<String>, Value)>;
    /// The value as `generate` writes it for review.
    fn readable(&self) -> Value;
    /// Makes the part at `key` what it is in `found`.
    fn keep(&mut self, key: Option<&str>, found: &Self)
    where
        Self: Sized;
}

/// A value that is compared whole.
pub trait Scalar: Clone + Serialize {
    /// Equal for two values that mean the same, and `None` for one that is absent.
    fn comparable(&self) -> Option<Value> {
        Some(json!(self))
    }
    /// The value as AWS takes it.
    fn plain(&self) -> Value {
        json!(self)
    }
}

impl Scalar for String {}
impl Scalar for bool {}
impl Scalar for i32 {}
impl Scalar for u32 {}

impl<T: Scalar> Scalar for Option<T> {
    fn comparable(&self) -> Option<Value> {
        self.as_ref()?.comparable()
    }

    fn plain(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::plain)
    }
}

impl<T: Scalar> FieldValue for T {
    fn entries(&self) -> Vec<(Option<String>, Value)> {
        Vec::from_iter(self.comparable().map(|value| (None, value)))
    }

    fn readable(&self) -> Value {
        self.plain()
    }

    fn keep(&mut self, _: Option<&str>, found: &Self) {
        self.clone_from(found);
    }
}

impl<T: Scalar> FieldValue for BTreeMap<String, T> {
    fn entries(&self) -> Vec<(Option<String>, Value)> {
        let entry = |(key, value): (&String, &T)| Some((Some(key.clone()), value.comparable()?));
        self.iter().filter_map(entry).collect()
    }

    fn readable(&self) -> Value {
        (self.iter().map(|(key, value)| (key.clone(), value.plain()))).collect()
    }

    fn keep(&mut self, key: Option<&str>, found: &Self) {
        let is_kept = |other: &String| Some(other.as_str()) == key;
        self.retain(|other, _| !is_kept(other));
        self.extend(
            found
                .clone()
                .into_iter()
                .filter(|(other, _)| is_kept(other)),
        );
    }
}

/// A member of a set. Two with one label are the same.
pub trait Member: Clone + Serialize {
    /// What a plan and a waiver call it. For a struct, it is `field=value` for each field that is set.
    fn label(&self) -> String {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let value = json!(self);
        let Some(fields) = value.as_object() else {
            return text(&value);
        };
        let set = fields.iter().filter(|(_, value)| !value.is_null());
        Vec::from_iter(set.map(|(name, value)| format!("{name}={}", text(value)))).join(" ")
    }
}

impl Member for String {}

impl<T: Member> FieldValue for Vec<T> {
    fn entries(&self) -> Vec<(Option<String>, Value)> {
        (self.iter().map(|it| (Some(it.label()), "".into()))).collect()
    }

    fn readable(&self) -> Value {
        json!(self)
    }

    fn keep(&mut self, key: Option<&str>, found: &Self) {
        let is_kept = |member: &T| Some(member.label().as_str()) == key;
        self.retain(|member| !is_kept(member));
        self.extend(found.iter().rfind(|member| is_kept(member)).cloned());
    }
}

/// `want`, unless `have` is that already.
pub(super) fn changed<T: Clone + PartialEq>(want: &T, have: &T) -> Option<T> {
    (want != have).then(|| want.clone())
}

/// The members of `all` that `others` lacks.
pub(super) fn minus<T: Clone + PartialEq>(all: &[T], others: &[T]) -> impl Iterator<Item = T> {
    all.iter().filter(|item| !others.contains(item)).cloned()
}

pub(super) fn same_set<T: Clone + PartialEq>(a: &[T], b: &[T]) -> bool {
    minus(a, b).chain(minus(b, a)).next().is_none()
}

/// The entries of `all` that `others` lacks or has differently.
pub(crate) fn differing<T: Scalar>(
    all: &BTreeMap<String, T>,
    others: &BTreeMap<String, T>,
) -> BTreeMap<String, T> {
    let mut differing = all.clone();
    differing.retain(|key, value| others.get(key).and_then(T::comparable) != value.comparable());
    differing
}
