//! How the probe's reply is decoded: its version, its bounds, and how it spells a part that it could not read.

use serde::{Deserialize, Deserializer, Serialize, de};

use super::facts::{DockerContainer, Listing};
use crate::audit::Seen;

/// `probe.py` sends no more, and the time that judging takes depends on it.
const MAX_CONTAINERS: usize = 48;
/// The same for any other list.
const MAX_ITEMS: usize = 2000;

pub(super) fn bounded_containers<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Seen<Listing<DockerContainer>>, D::Error> {
    match ProbeForm::<Listing<DockerContainer>>::deserialize(deserializer)? {
        Seen::Value(listing) if listing.items.len() > MAX_CONTAINERS => {
            Err(de::Error::custom("more containers than a probe reports"))
        }
        part => Ok(part),
    }
}

pub(super) fn bounded_items<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Some(Vec::deserialize(deserializer)?)
        .filter(|items| items.len() <= MAX_ITEMS)
        .ok_or_else(|| de::Error::custom("a longer list than a probe reports"))
}

/// Reads only the version that this build understands.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub(super) struct FormatVersion(u32);

impl TryFrom<u32> for FormatVersion {
    type Error = String;

    fn try_from(format: u32) -> Result<Self, String> {
        match format {
            1 => Ok(Self(format)),
            _ => Err(format!(
                "the facts are in format {format}, which this version of onehost cannot read"
            )),
        }
    }
}

/// How the probe spells a [`Seen`], which the rest of the evidence stores as `value` or `gap`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Seen")]
pub(super) enum ProbeForm<T> {
    #[serde(rename = "ok")]
    Value(T),
    #[serde(rename = "error")]
    Gap(String),
}

/// What a part that is absent from the reply reads as.
pub(crate) fn not_collected<T>() -> Seen<T> {
    Seen::Gap("the probe did not collect it".to_owned())
}

/// [`ProbeForm`] for `Mount::exposes`, which most mounts do not have.
pub(super) mod if_present {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{ProbeForm, Seen};
    use crate::audit::host::facts::ExposedFiles;

    pub(crate) fn serialize<S: Serializer>(
        part: &Option<Seen<ExposedFiles>>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        match part {
            Some(part) => ProbeForm::serialize(part, out),
            None => out.serialize_none(),
        }
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Option<Seen<ExposedFiles>>, D::Error> {
        #[derive(Deserialize)]
        struct Present(#[serde(with = "ProbeForm")] Seen<ExposedFiles>);

        Ok(Option::deserialize(input)?.map(|Present(part)| part))
    }
}
