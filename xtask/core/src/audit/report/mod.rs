//! A report in each of its formats. Findings are written one at a time, so memory does not grow with the output.

mod asff;
pub mod changes;
mod csv;
pub mod diff;
pub mod escape;
pub mod explain;
mod html;
mod json;
mod junit;
mod sarif;
mod text;
pub mod webhook;
mod wording;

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
            Self::Sarif => sarif::write(report, options, out),
            Self::Junit => junit::write(report, out),
            Self::Asff => asff::write(report, out),
            Self::Csv => csv::write(report, out),
            Self::Html => html::write(report, options, out),
        }
    }
}
