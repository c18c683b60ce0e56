//! The frame of a page, which holds the report of one fleet or those of several.

use std::io::{self, Write};

use handlebars::Handlebars;
use serde_json::{Value, json};

use crate::audit::report::escape::markup;
use crate::audit::report::wording;
use crate::audit::{Status, Subject, worst_verdict};
use crate::model::assets;

/// The files of `templates/report`, without `.html.hbs`.
const TEMPLATES: [&str; 16] = [
    "head",
    "foot",
    "fleets",
    "top",
    "check",
    "controls",
    "bottom",
    "badges",
    "diagram",
    "findings",
    "map",
    "names",
    "period",
    "period-findings",
    "period-sandboxes",
    "period-bottom",
];

/// A page that is written part by part.
pub(crate) struct Page<'a> {
    templates: Handlebars<'static>,
    /// Begins the id of each element, so that two fleets' do not clash.
    anchor: String,
    out: &'a mut dyn Write,
}

impl<'a> Page<'a> {
    /// Every value is escaped. The style sheet is a partial, so that no template needs `{{{raw}}}`.
    pub(crate) fn begin(title: &str, out: &'a mut dyn Write) -> io::Result<Self> {
        let mut templates = Handlebars::new();
        templates.set_strict_mode(true);
        templates.register_escape_fn(markup);
        let files = TEMPLATES.map(|name| (name, format!("report/{name}.html.hbs")));
        for (name, path) in files
            .into_iter()
            .chain([("style", "report/page.css".into())])
        {
            (templates.register_template_string(name, assets::template(&path)))
                .unwrap_or_else(|error| panic!("templates/{path}: {error}"));
        }
        let anchor = String::new();
        let mut page = Self {
            templates,
            anchor,
            out,
        };
        page.render("head", json!({ "title": title }))?;
        Ok(page)
    }

    /// A page that begins with the verdict on all these fleets, and a link to each.
    pub(crate) fn of_fleets(
        fleets: &[(Status, &Subject)],
        out: &'a mut dyn Write,
    ) -> io::Result<Self> {
        let verdicts = Vec::from_iter(fleets.iter().map(|(verdict, _)| *verdict));
        let headline = wording::fleets_headline(&verdicts);
        let mut page = Self::begin(&headline, out)?;
        let rows = fleets.iter().enumerate().map(|(index, (verdict, subject))| {
            json!({ "verdict": verdict, "subject": subject.to_string(), "link": anchor_of(index) })
        });
        let values = json!({ "verdict": worst_verdict(verdicts), "headline": headline, "fleets": Value::from_iter(rows) });
        page.render("fleets", values)?;
        Ok(page)
    }

    /// What follows is about the fleet with this place in [`Self::of_fleets`].
    pub(crate) fn begin_fleet(&mut self, index: usize) {
        self.anchor = anchor_of(index);
    }

    pub(crate) fn render(&mut self, name: &str, mut values: Value) -> io::Result<()> {
        values["anchor"] = self.anchor.as_str().into();
        let html = self.templates.render_with_context(name, &values.into());
        let html = html.unwrap_or_else(|error| panic!("the report's template {name}: {error}"));
        self.out.write_all(html.as_bytes())
    }

    pub(crate) fn end(mut self) -> io::Result<()> {
        self.render("foot", json!({ "version": wording::VERSION }))
    }
}

fn anchor_of(index: usize) -> String {
    format!("fleet{}-", index + 1)
}
