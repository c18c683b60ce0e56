//! A report in each of its formats. Findings are written one at a time, so memory does not grow with the output.

mod asff;
pub mod changes;
pub(crate) mod csv;
pub mod diff;
pub mod escape;
pub mod explain;
pub(crate) mod html;
pub(crate) mod json;
mod junit;
mod ocsf;
mod sarif;
pub(crate) mod text;
pub mod webhook;
pub(crate) mod wording;

use std::io::{self, Write};

pub use self::json::SCHEMA;
use crate::audit::Report;
use crate::audit::blast::Radius;

/// The form of a result, as `--format` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Junit,
    Asff,
    Ocsf,
    Csv,
    Html,
}

/// What a format needs besides the report.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether text, HTML and SARIF list what they would summarise. The other formats always do.
    pub all: bool,
    pub colour: bool,
    /// The HTML page draws it.
    pub blast_radius: Option<Radius>,
}

impl Format {
    /// Why `report` cannot take this form, if it cannot.
    pub fn objection(self, report: &Report) -> Option<&'static str> {
        (self == Self::Asff && asff::Destination::of(report).is_none()).then_some(asff::NO_ACCOUNT)
    }

    /// Writes the report in this format.
    pub fn write(self, report: &Report, options: &Options, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Text => text::write(report, options, out),
            Self::Json => json::result(report, out),
            Self::Html => html::write(report, options, out),
            _ => self.write_fleets(&[(report, options)], out),
        }
    }

    /// Writes the reports of `--fleets` as one result.
    pub fn write_fleets(
        self,
        fleets: &[(&Report, &Options)],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let reports = Vec::from_iter(fleets.iter().map(|(report, _)| *report));
        match self {
            Self::Text => text::write_fleets(fleets, out),
            Self::Json => json::fleets(&reports, |it| it.verdict, out),
            Self::Sarif => sarif::write(fleets, out),
            Self::Junit => junit::write(&reports, out),
            Self::Asff => reports.iter().try_for_each(|it| asff::write(it, out)),
            Self::Ocsf => reports.iter().try_for_each(|it| ocsf::write(it, out)),
            Self::Csv => csv::write(&reports, out),
            Self::Html => html::write_fleets(fleets, out),
        }
    }
}
