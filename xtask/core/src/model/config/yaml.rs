//! The only module that names serde_yaml, which is no longer maintained.

use std::cell::Cell;
use std::fmt;

use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess,
    Visitor,
};
use serde_json::{Map, Value};

use super::Problem;

const MAX_DEPTH: usize = 32;
/// Aliases can make a small file expand without bound.
const MAX_NODES: usize = 20_000;
const MERGE: &str = "<<";

/// Reads one of onehost's own compiled-in files.
pub fn trusted<T: DeserializeOwned>(text: &str) -> T {
    serde_yaml::from_str(text)
        .unwrap_or_else(|error| panic!("a compiled-in file is wrong: {error}"))
}

/// Reads a user's document, with anchors and merge keys resolved. Every scalar is a string that
/// holds what was written, or null.
pub fn read(text: &str) -> Result<Value, Problem> {
    refuse_deep_brackets(text)?;
    let budget = Cell::new(MAX_NODES);
    // serde_yaml gives a scalar's own spelling only when asked for a string, so the first pass
    // finds out where the scalars are.
    Survey {
        budget: &budget,
        depth: 0,
    }
    .deserialize(serde_yaml::Deserializer::from_str(text))
    .and_then(|shape| (&shape).deserialize(serde_yaml::Deserializer::from_str(text)))
    .map_err(|error| syntax_problem(text, &error))
}

/// The line of the key or list item at `path`, or of its nearest ancestor that is written out.
pub fn line_of(text: &str, path: &[String]) -> Option<usize> {
    (1..=path.len()).rev().find_map(|length| {
        let seek = Seek(&path[..length]).deserialize(serde_yaml::Deserializer::from_str(text));
        let error = seek
            .err()
            .filter(|error| error.to_string().contains(FOUND))?;
        Some(error.location()?.line())
    })
}

/// The scanner takes quadratic time on nested brackets, before any limit of ours is reached.
fn refuse_deep_brackets(text: &str) -> Result<(), Problem> {
    let mut opened = 0;
    for (index, line) in text.lines().enumerate() {
        if !line.trim_start().starts_with('#') {
            opened += line.matches(['[', '{']).count();
        }
        // Closing brackets are not subtracted, since quoted ones would hide any depth.
        if opened > 2000 {
            return Err(too_complex().at_line(index + 1));
        }
    }
    Ok(())
}

fn too_complex() -> Problem {
    Problem::new(
        "the file is nested too deeply or expands to too many values",
        "a fleet's configuration is three levels deep; check that this is the right file",
    )
}

fn syntax_problem(text: &str, error: &serde_yaml::Error) -> Problem {
    let message = error.to_string();
    let line = error.location().map(|location| location.line());
    let source = line
        .and_then(|line| text.lines().nth(line - 1))
        .unwrap_or_default();
    let indent = &source[..source.len() - source.trim_start().len()];
    let problem = if message.contains("limit exceeded") {
        too_complex()
    } else if indent.contains(|c| c != ' ') {
        Problem::new(
            "this line is indented with a tab or a no-break space",
            "indent with spaces",
        )
    } else if source.starts_with("```") {
        Problem::new(
            "this is a Markdown code fence",
            "remove the lines that start with ```",
        )
    } else if let Some(line) = text.lines().position(|line| line.contains(":\u{a0}")) {
        return Problem::new(
            "a no-break space follows this key",
            "type an ordinary space",
        )
        .at_line(line + 1);
    } else if message.contains("more than one document") {
        Problem::new(
            "the file holds more than one YAML document",
            "keep one fleet to a file",
        )
    } else {
        let cause = message.split(" at line ").next().unwrap_or(&message);
        let hint = if cause.contains("given twice") {
            "remove one of the two"
        } else {
            "check the indentation, and quote any value that holds `: ` or starts with one of * & ! [ { % @"
        };
        Problem::new(format!("this is not valid YAML: {cause}"), hint)
    };
    Problem { line, ..problem }
}

enum Shape {
    Null,
    Scalar,
    List(Vec<Shape>),
    Map(Vec<(String, Shape)>),
}

#[derive(Clone, Copy)]
struct Survey<'a> {
    budget: &'a Cell<usize>,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Survey<'_> {
    type Value = Shape;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Shape, D::Error> {
        if self.budget.get() == 0 || self.depth > MAX_DEPTH {
            return Err(Error::custom("limit exceeded"));
        }
        self.budget.set(self.budget.get() - 1);
        input.deserialize_any(Survey {
            depth: self.depth + 1,
            ..self
        })
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: Error>(self, _: $type) -> Result<Shape, E> {
            Ok(Shape::Scalar)
        }
    )*};
}

impl<'de> Visitor<'de> for Survey<'_> {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a !tag")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_str<E: Error>(self, text: &str) -> Result<Shape, E> {
        // Long text is charged too, or aliases would multiply it.
        self.budget
            .set(self.budget.get().saturating_sub(text.len() / 64));
        Ok(Shape::Scalar)
    }

    fn visit_unit<E: Error>(self) -> Result<Shape, E> {
        Ok(Shape::Null)
    }

    fn visit_none<E: Error>(self) -> Result<Shape, E> {
        Ok(Shape::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        let mut shapes = Vec::new();
        while let Some(shape) = items.next_element_seed(self)? {
            shapes.push(shape);
        }
        Ok(Shape::List(shapes))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Shape, A::Error> {
        let mut shapes: Vec<(String, Shape)> = Vec::new();
        loop {
            let repeated = |key: &str| {
                self.budget
                    .set(self.budget.get().saturating_sub(key.len() / 64));
                let seen = shapes.iter().any(|(earlier, _)| earlier == key);
                seen.then(|| format!("the key `{key}` is given twice"))
            };
            let Some(key) = entries.next_key_seed(Key(repeated))? else {
                return Ok(Shape::Map(shapes));
            };
            shapes.push((key, entries.next_value_seed(self)?));
        }
    }
}

/// A map's key, with an objection that is raised at the key's own position.
struct Key<F>(F);

impl<'de, F: FnOnce(&str) -> Option<String>> DeserializeSeed<'de> for Key<F> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<String, D::Error> {
        input.deserialize_str(self)
    }
}

impl<F: FnOnce(&str) -> Option<String>> Visitor<'_> for Key<F> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plain key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<String, E> {
        self.0(key).map_or_else(|| Ok(key.to_owned()), |objection| Err(E::custom(objection)))
    }
}

impl<'de> DeserializeSeed<'de> for &Shape {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        match self {
            Shape::Null => input
                .deserialize_ignored_any(IgnoredAny)
                .map(|_| Value::Null),
            Shape::Scalar => serde::Deserialize::deserialize(input).map(Value::String),
            Shape::List(shapes) => input.deserialize_seq(Items(shapes)),
            Shape::Map(shapes) => input.deserialize_map(Entries(shapes)),
        }
    }
}

struct Items<'a>(&'a [Shape]);

impl<'de> Visitor<'de> for Items<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        self.0
            .iter()
            .map(|shape| Ok(items.next_element_seed(shape)?.unwrap_or_default()))
            .collect()
    }
}

struct Entries<'a>(&'a [(String, Shape)]);

impl<'de> Visitor<'de> for Entries<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        for (key, shape) in self.0 {
            entries.next_key::<IgnoredAny>()?;
            map.insert(key.clone(), entries.next_value_seed(shape)?);
        }
        let merged = match map.remove(MERGE) {
            None => Vec::new(),
            Some(Value::Array(sources)) => sources,
            Some(source) => vec![source],
        };
        for source in merged {
            let Value::Object(source) = source else {
                return Err(Error::custom("`<<` can only merge maps"));
            };
            for (key, value) in source {
                map.entry(key).or_insert(value);
            }
        }
        Ok(Value::Object(map))
    }
}

const FOUND: &str = "\0found";

/// Fails on arriving at a path, because only errors carry a position.
struct Seek<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_empty() {
            FOUND
        } else {
            "a map or a list"
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| Error::custom(FOUND))?;
        for _ in 0..step.parse::<usize>().map_err(Error::custom)? {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(Seek(rest)).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| Error::custom(FOUND))?;
        let arrive = |key: &str| (key == step && rest.is_empty()).then(|| FOUND.to_owned());
        while let Some(key) = entries.next_key_seed(Key(arrive))? {
            if key == *step {
                return entries.next_value_seed(Seek(rest));
            }
            entries.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
