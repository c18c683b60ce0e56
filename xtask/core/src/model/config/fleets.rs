//! The file of `--fleets`.

use serde::Deserialize;
use serde_json::Value;

use super::load::{drop_extensions, require_version};
use super::{Problem, require, typed, yaml};
use crate::model::ids::{AccountId, ExternalId, FleetName, Region};
use crate::model::operator::Operator;

/// Every fleet's report is held in memory until all are written.
const MAX_FLEETS: usize = 200;

/// Where one fleet is, and how to get into its account.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FleetTarget {
    pub name: FleetName,
    /// It is required, so that credentials of another account cannot have another fleet judged in this one's place.
    pub account: AccountId,
    pub region: Region,
    #[serde(default)]
    pub profile: Option<String>,
    /// The fleet's role to assume.
    #[serde(default)]
    pub role: Option<Operator>,
    #[serde(default)]
    pub external_id: Option<ExternalId>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "version")]
    _version: Option<u32>,
    fleets: Vec<FleetTarget>,
}

/// Parses and checks the file of `--fleets`.
pub fn parse_fleets(text: &str) -> Result<Vec<FleetTarget>, Problem> {
    yaml::read(text, from_value)
}

fn from_value(mut value: Value) -> Result<Vec<FleetTarget>, Problem> {
    const FORM: &str = "write `fleets:`, and beneath it a `- name:` with its account and region";
    require(
        value.is_object(),
        &[],
        "this is not a map with a list of fleets",
        FORM,
    )?;
    drop_extensions(&mut value);
    require_version(&value["version"])?;
    let File { fleets, .. } = typed::read(&value)?;
    require(!fleets.is_empty(), &["fleets"], "the list is empty", FORM)?;
    let too_many = format!("there are more than {MAX_FLEETS} fleets");
    require(
        fleets.len() <= MAX_FLEETS,
        &["fleets"],
        too_many,
        "split the file",
    )?;
    for (index, fleet) in fleets.iter().enumerate() {
        let place = ["fleets", &index.to_string()];
        let is_same = |it: &FleetTarget| {
            (&it.name, &it.account, &it.region) == (&fleet.name, &fleet.account, &fleet.region)
        };
        require(
            !fleets[..index].iter().any(is_same),
            &place,
            "this fleet is listed twice",
            "remove one",
        )?;
        let is_suitable = matches!(
            fleet.role,
            None | Some(Operator::Auditor | Operator::Reader)
        );
        require(
            is_suitable,
            &place,
            "this role cannot audit",
            "write `role: auditor` or `role: reader`",
        )?;
    }
    Ok(fleets)
}
