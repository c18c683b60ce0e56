//! Every public item has a doc comment. rustc's `missing_docs` would ask for one on each field and variant too.

use syn::{Attribute, Ident, ImplItem, Item, TraitItem, Visibility};

use crate::sources;

const LIBRARIES: [&str; 5] = ["core", "engine", "aws", "server", "cli"];

/// The public items and methods among `items`, each with its attributes.
fn public(items: &[Item]) -> Vec<(&Ident, &[Attribute])> {
    let mut all: Vec<(&Visibility, &Ident, &[Attribute])> = Vec::new();
    for item in items {
        match item {
            Item::Const(it) => all.push((&it.vis, &it.ident, &it.attrs)),
            Item::Enum(it) => all.push((&it.vis, &it.ident, &it.attrs)),
            Item::Fn(it) => all.push((&it.vis, &it.sig.ident, &it.attrs)),
            Item::Static(it) => all.push((&it.vis, &it.ident, &it.attrs)),
            Item::Struct(it) => all.push((&it.vis, &it.ident, &it.attrs)),
            Item::Type(it) => all.push((&it.vis, &it.ident, &it.attrs)),
            Item::Trait(it) => {
                all.push((&it.vis, &it.ident, &it.attrs));
                for member in &it.items {
                    if let TraitItem::Fn(method) = member {
                        all.push((&it.vis, &method.sig.ident, &method.attrs));
                    }
                }
            }
            Item::Impl(it) => {
                for member in &it.items {
                    match member {
                        ImplItem::Const(it) => all.push((&it.vis, &it.ident, &it.attrs)),
                        ImplItem::Fn(it) => all.push((&it.vis, &it.sig.ident, &it.attrs)),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    all.retain(|(visibility, ..)| matches!(visibility, Visibility::Public(_)));
    all.into_iter().map(|it| (it.1, it.2)).collect()
}

#[test]
fn every_public_item_has_a_doc_comment() {
    let mut missing = Vec::new();
    for (path, text) in LIBRARIES
        .iter()
        .flat_map(|it| sources(format!("../{it}/src")))
    {
        let file = syn::parse_file(&text).unwrap();
        for (name, attributes) in public(&file.items) {
            if !attributes.iter().any(|it| it.path().is_ident("doc")) {
                missing.push(format!("{}: {name}", path.display()));
            }
        }
    }
    assert!(
        missing.is_empty(),
        "no doc comment:\n{}",
        missing.join("\n")
    );
}
