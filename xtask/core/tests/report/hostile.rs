//! Whatever a host says, a report keeps its structure and the text stays text.

use std::sync::LazyLock;

use jiff::Timestamp;
use onehost_core::audit::blast::{self, Radius};
use onehost_core::audit::report::{Format, Options, escape, webhook};
use onehost_core::period::{self, Actor, PeriodReport, Span};
use onehost_core::provision::parse_config;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use xmltree::Element;

use crate::samples::{FLEET, FORMATS, render, saying};

const PIECES: &[&str] = &[
    "<script>",
    "</details>",
    "\"",
    "'",
    "&",
    "&lt;",
    "]]>",
    "<!--",
    "\x1b[2J",
    "\u{9b}",
    "\r",
    "\nPASS",
    "\0",
    "\t",
    " ",
    "\x7f",
    "\u{202e}",
    "\u{2028}",
    "\u{fffe}",
    "\u{1ffff}",
    "=",
    "+",
    "-",
    "@",
    ";",
    ",",
    "{0}",
    "[a](b)",
    "`",
    "<!channel>",
    "@everyone",
    "https://example.com",
    "\\",
    "é",
    "😀",
];

fn hostile() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        8 => prop::sample::select(PIECES).prop_map(String::from),
        2 => any::<char>().prop_map(String::from),
        1 => (0..900usize).prop_map(|length| "é".repeat(length)),
    ];
    prop::collection::vec(piece, 1..7).prop_map(|pieces| pieces.concat())
}

fn skeleton(element: &Element) -> String {
    let children = element.children.iter().filter_map(|it| it.as_element());
    format!(
        "{}:{}({})",
        element.name,
        element.attributes.len(),
        String::from_iter(children.map(skeleton))
    )
}

fn steers(c: char) -> bool {
    (c.is_control() && c != '\n')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{1ffff}')
}

/// With `text` in the blast radius too, wherever an account's words can stand.
fn page_with_diagram(text: &str) -> String {
    static RADIUS: LazyLock<Radius> =
        LazyLock::new(|| Radius::of(&blast::design(&parse_config(FLEET).unwrap())));
    let mut radius = RADIUS.clone();
    radius.limits = vec![text.into()];
    let path = &mut radius.host_root.paths[0];
    (path.to, path.closed_by, path.opened_by) = (text.into(), text.into(), vec![text.into()]);
    let options = Options {
        all: true,
        blast_radius: Some(radius),
        ..Options::default()
    };
    let mut page = Vec::new();
    Format::Html
        .write(&saying(text), &options, &mut page)
        .unwrap();
    String::from_utf8(page).unwrap()
}

/// A period with `text` wherever a host's or a caller's words can stand.
fn period_saying(format: Format, text: &str) -> String {
    let (from, to) = (
        Timestamp::UNIX_EPOCH,
        Timestamp::from_second(86_400).unwrap(),
    );
    let mut report = PeriodReport::unreached(saying("x").subject, Span { from, to }, text, to);
    (report.gaps[0].resource, report.gaps[0].by) = (text.into(), Some(text.into()));
    report.notice = Some(text.into());
    report.actors.push(Actor {
        principal: text.to_owned().into(),
        launches: 1,
        tags: 0,
        terminations: 0,
        commands: 0,
        others: 0,
    });
    let mut out = Vec::new();
    period::write(format, &report, true, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn no_template_of_the_page_turns_escaping_off() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../templates/report");
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().path());
    let pages = Vec::from_iter(paths.filter(|it| it.to_string_lossy().ends_with(".html.hbs")));
    assert!(!pages.is_empty());
    for path in pages {
        let text = std::fs::read_to_string(&path).unwrap().replace('~', "");
        assert!(!text.contains("{{{") && !text.contains("{{&"), "{path:?}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_format_steers_a_terminal_or_gains_a_line(text in hostile()) {
        let (report, tame) = (saying(&text), saying("x"));
        for format in FORMATS {
            let page = render(format, &report, true).replace("\r\n", "\n");
            prop_assert!(!page.contains(steers), "{format:?}");
            prop_assert_eq!(page.lines().count(), render(format, &tame, true).lines().count(), "{:?}", format);
        }
        for format in [Format::Text, Format::Csv, Format::Html] {
            let page = period_saying(format, &text).replace("\r\n", "\n");
            prop_assert!(!page.contains(steers), "{format:?}");
            prop_assert_eq!(page.lines().count(), period_saying(format, "x").lines().count(), "{:?}", format);
        }
    }

    #[test]
    fn a_page_gains_no_tag_attribute_or_entity(text in hostile()) {
        let marks = |text| {
            let page = page_with_diagram(text) + &period_saying(Format::Html, text);
            let bare = ["&amp;", "&lt;", "&gt;", "&quot;"].iter().fold(page, |page, it| page.replace(it, ""));
            ['<', '>', '"', '&'].map(|mark| bare.matches(mark).count())
        };
        prop_assert_eq!(marks(&text), marks("x"));
    }

    #[test]
    fn xml_parses_to_the_same_tree_and_gives_the_text_back(text in hostile()) {
        let parse = |text| Element::parse(render(Format::Junit, &saying(text), true).as_bytes()).unwrap();
        let sorted = |tree: &Element| {
            let mut marks = Vec::from_iter(skeleton(tree).chars());
            marks.sort_unstable();
            marks
        };
        let tree = parse(&text);
        prop_assert_eq!(sorted(&tree), sorted(&parse("x")));
        let remarks = tree.get_child("testsuite").unwrap().get_child("system-out").unwrap().get_text().unwrap();
        prop_assert!(remarks.contains(&escape::plain(&text)));
    }

    #[test]
    fn no_cell_is_a_formula_with_either_separator(text in hostile()) {
        let tables = [render(Format::Csv, &saying(&text), true), period_saying(Format::Csv, &text)];
        for (table, separator) in tables.iter().flat_map(|it| b",;".map(|separator| (it, separator))) {
            let mut reader = csv::ReaderBuilder::new().delimiter(separator).flexible(separator == b';').from_reader(table.as_bytes());
            for row in reader.records() {
                for cell in &row.unwrap() {
                    prop_assert!(!cell.trim_start().starts_with(['=', '+', '-', '@']), "{cell}");
                }
            }
        }
    }

    #[test]
    fn json_gives_the_text_back_and_sarif_has_no_link_or_placeholder(text in hostile()) {
        let parse = |format| serde_json::from_str::<Value>(&render(format, &saying(&text), true)).unwrap();
        prop_assert_eq!(&parse(Format::Json)["notice"], &text);
        for result in parse(Format::Sarif)["runs"][0]["results"].as_array().unwrap() {
            let message = result["message"]["text"].as_str().unwrap().replace("{{", "").replace("}}", "");
            prop_assert!(!message.contains(['{', '}']) && !message.contains("]("), "{message}");
        }
    }

    #[test]
    fn a_chat_message_mentions_nobody_and_links_nowhere(text in hostile()) {
        let chat = |text| {
            let bodies = [webhook::of_report(&saying(text), Some(text)), webhook::of_error(None, text, Some(text))];
            bodies.map(|body| serde_json::from_str::<Value>(&body).unwrap()["text"].as_str().unwrap().to_owned()).concat()
        };
        let message = chat(&text);
        prop_assert!(!["<", "@", "://", "]("].iter().any(|it| message.contains(it)), "{message}");
        prop_assert_eq!(message.matches(['`', '\n']).count(), chat("x").matches(['`', '\n']).count());
    }
}
