//! Core's layers use each other in one direction only.

use std::collections::BTreeSet;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

use crate::sources;

/// Each may use those before it.
const LAYERS: [&str; 6] = ["model", "sandbox", "provision", "audit", "period", "pool"];

/// The names that code looks up in the crate's root. `depth` is the number of `super`s that lead there.
fn names_in_root(code: TokenStream, depth: usize) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    // How far below the root the path that is being read has got, once it has `crate` or `super`.
    let mut level = None;
    let mut after_mod = 0;
    for token in code {
        after_mod = match &token {
            TokenTree::Ident(word) if word == "mod" => 3,
            _ => after_mod.max(1) - 1,
        };
        level = match (token, level) {
            (TokenTree::Ident(word), _) if word == "crate" => Some(0),
            (TokenTree::Ident(word), _) if word == "super" => {
                Some(level.unwrap_or(depth).saturating_sub(1))
            }
            (TokenTree::Punct(sign), _) if sign.as_char() == ':' => level,
            (TokenTree::Group(list), Some(0)) => {
                let list = list.stream().to_string();
                let words = list.split(|c: char| !c.is_alphanumeric() && c != '*');
                let layers = words.filter(|it| LAYERS.contains(it) || *it == "*");
                names.extend(layers.map(String::from));
                None
            }
            (name, Some(0)) => {
                names.insert(name.to_string());
                None
            }
            (TokenTree::Group(group), _) => {
                let inline_module = usize::from(after_mod == 1);
                names.extend(names_in_root(group.stream(), depth + inline_module));
                None
            }
            _ => None,
        };
    }
    names
}

/// What the file at this path under `src` takes from the root and may not.
fn forbidden(file: &Path, text: &str) -> Vec<String> {
    let rank = LAYERS.iter().position(|layer| file.starts_with(layer));
    let allowed = &LAYERS[..=rank.unwrap_or_else(|| panic!("{file:?} is in no layer"))];
    let depth = file.components().count() - usize::from(file.ends_with("mod.rs"));
    let names = names_in_root(text.parse().unwrap(), depth).into_iter();
    names.filter(|it| !allowed.contains(&&**it)).collect()
}

#[test]
fn no_layer_uses_a_higher_one() {
    for (path, text) in sources("src") {
        let file = path.strip_prefix("src").unwrap();
        if file != "lib.rs" {
            assert_eq!(forbidden(file, &text), [""; 0], "in {path:?}");
        }
    }
}

#[test]
fn a_use_is_found_however_it_is_written() {
    let forbidden = |text| forbidden(Path::new("provision/plan.rs"), text);
    for text in [
        "use crate::audit::Report;",
        "use crate::{model::Id, audit::{self as other}};",
        "use super::super::audit;",
        "fn f() { vec![crate::audit::Report::new()]; }",
        "mod inner { use super::super::super::audit::Report; }",
    ] {
        assert_eq!(forbidden(text), ["audit"], "{text}");
    }
    assert_eq!(forbidden("use crate::*;"), ["*"]);
    for text in [
        "use crate::model::config::audit; use super::audit; pub(crate) fn f() {}",
        "mod inner { use super::super::audit; }",
        "/// See [`crate::audit`].\nconst A: &str = \"crate::audit\";",
    ] {
        assert_eq!(forbidden(text), [""; 0], "{text}");
    }
}
