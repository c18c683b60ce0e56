//! From a declaration's properties to HCL. An object is a nested block, and a list of objects a repeated
//! one, unless `hcl_map` or `hcl_call` made it. Every string becomes a literal, never a template.

use hcl::expr::{Object, ObjectKey, TemplateExpr, Variable};
use hcl::{Attribute, Block, Expression, Identifier, Structure};
use serde_json::Value;

use crate::provision::resource::{CALL, MAP, Ref, Text, TextPart};

/// An expression that this crate wrote, with none of a user's text in it.
pub fn code(source: &str) -> Expression {
    source.parse().expect("names are made of words")
}

/// Writes properties as HCL.
pub struct Writer<'a> {
    /// The source of the expression that a reference stands for.
    pub lookup: &'a dyn Fn(&Ref) -> String,
}

impl Writer<'_> {
    /// A block with its attributes first, then its nested blocks, then its tags.
    pub fn block(&self, name: &str, labels: &[&str], properties: &Value) -> Block {
        let mut body: Vec<Structure> = Vec::new();
        for (key, value) in properties.as_object().into_iter().flatten() {
            let values = (value.as_array()).map_or(std::slice::from_ref(value), Vec::as_slice);
            if values.first().is_some_and(is_block) {
                body.extend(values.iter().map(|each| self.block(key, &[], each).into()));
            } else if !value.is_null() {
                body.push(Attribute::new(key.as_str(), self.value(value)).into());
            }
        }
        body.sort_by_key(|structure| match structure {
            Structure::Attribute(attribute) if attribute.key() == "tags" => 2,
            Structure::Block(_) => 1,
            Structure::Attribute(_) => 0,
        });
        Block::builder(name)
            .add_labels(labels.iter().copied())
            .add_structures(body)
            .build()
    }

    fn value(&self, node: &Value) -> Expression {
        if let Some(text) = Text::in_json(node) {
            return self.text(&text);
        }
        if let Some(entries) = node.get(MAP) {
            return self.value(entries);
        }
        if let Some(function) = node[CALL][0].as_str() {
            // hcl-rs would put a whole policy on one line, so the argument is formatted by itself.
            let argument = source(&self.value(&node[CALL][1]));
            return Variable::unchecked(format!("{function}({argument})")).into();
        }
        match node {
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(entries) => Expression::Object(
                (entries.iter())
                    .map(|(key, value)| (object_key(key), self.value(value)))
                    .collect::<Object<_, _>>(),
            ),
            _ => hcl::to_expression(node).expect("a JSON scalar is an HCL one"),
        }
    }

    fn text(&self, Text(parts): &Text) -> Expression {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ":/.*-_".contains(c);
        let expression = |part: &TextPart| match part {
            TextPart::Literal(literal) => quoted(literal),
            TextPart::Ref(reference) => code(&(self.lookup)(reference)),
        };
        if let [only] = parts.as_slice() {
            return expression(only);
        }
        let template = parts.iter().map(|part| match part {
            TextPart::Literal(literal) if literal.chars().all(is_plain) => literal.clone(),
            _ => format!("${{{}}}", source(&expression(part))),
        });
        TemplateExpr::QuotedString(template.collect()).into()
    }
}

fn is_block(node: &Value) -> bool {
    let is_marked = [MAP, CALL].iter().any(|marker| node.get(marker).is_some());
    node.is_object() && !is_marked && Text::in_json(node).is_none()
}

/// hcl-rs takes `$${` for text that is already escaped, and writes `\b` and `\f`, which HCL lacks.
fn quoted(literal: &str) -> Expression {
    let mut text = String::new();
    let mut characters = literal.chars().peekable();
    while let Some(c) = characters.next() {
        let opens_template = matches!(c, '$' | '%') && characters.peek() == Some(&'{');
        match c {
            '"' | '\\' | '\n' => text.extend(c.escape_default()),
            _ if opens_template || c.is_control() => text += &format!("\\u{:04x}", u32::from(c)),
            _ => text.push(c),
        }
    }
    TemplateExpr::QuotedString(text).into()
}

/// A bare `for` would start a loop.
fn object_key(key: &str) -> ObjectKey {
    match Identifier::new(key) {
        Ok(identifier) if key.is_ascii() && key != "for" => identifier.into(),
        _ => quoted(key).into(),
    }
}

fn source(expression: &Expression) -> String {
    hcl::format::to_string(expression).expect("an expression is HCL")
}
