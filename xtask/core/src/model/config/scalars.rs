//! Typed values from text. The YAML reader hands over every scalar as it was written, so that
//! `012345678901` and `1.10` are not mangled on the way; published JSON has real numbers.

use ipnet::Ipv4Net;
use jiff::civil::Date;
use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Zones;

pub fn count<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    whole_number(&Value::deserialize(input)?).map_err(Error::custom)
}

pub fn whole_number(value: &Value) -> Result<u32, String> {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    // YAML 1.1 reads 010 as eight and YAML 1.2 as ten.
    if text.len() > 1 && text.starts_with('0') {
        return Err(format!(
            "{value} is ambiguous; write a whole number without leading zeros"
        ));
    }
    text.trim().parse().map_err(|_| {
        format!("{value} is not a whole number in range; write digits only, with no unit")
    })
}

pub fn flag<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    let value = Value::deserialize(input)?;
    let written = || value.as_str()?.trim().to_lowercase().parse().ok();
    // YAML 1.1 reads yes and no as these, and YAML 1.2 as text.
    (value.as_bool().or_else(written))
        .ok_or_else(|| Error::custom(format!("{value} is not a switch; write true or false")))
}

/// One of an enum's lower-case names, in any letter case.
pub fn choice<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<T, D::Error> {
    T::deserialize(
        String::deserialize(input)?
            .trim()
            .to_lowercase()
            .into_deserializer(),
    )
}

pub fn zones<'de, D: Deserializer<'de>>(input: D) -> Result<Zones, D::Error> {
    match Value::deserialize(input)? {
        names @ Value::Array(_) => Vec::deserialize(names)
            .map(Zones::Named)
            .map_err(Error::custom),
        other => whole_number(&other).map(Zones::Count).map_err(|_| {
            Error::custom(format!(
                "{other} is neither a number nor a list; write 2, or [us-east-1a, us-east-1b]"
            ))
        }),
    }
}

struct Cidr(Ipv4Net);

impl<'de> Deserialize<'de> for Cidr {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        let net: Ipv4Net = text.trim().parse().map_err(|_| {
            Error::custom(format!(
                "{text:?} is not an IPv4 range; write an address and a prefix length, such as 10.80.0.0/16"
            ))
        })?;
        if net != net.trunc() {
            let start = net.trunc();
            return Err(Error::custom(format!(
                "{net} does not start its range; did you mean {start}?"
            )));
        }
        Ok(Self(net))
    }
}

pub fn cidr<'de, D: Deserializer<'de>>(input: D) -> Result<Ipv4Net, D::Error> {
    Cidr::deserialize(input).map(|cidr| cidr.0)
}

pub fn cidrs<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Ipv4Net>, D::Error> {
    Ok(Vec::<Cidr>::deserialize(input)?
        .into_iter()
        .map(|cidr| cidr.0)
        .collect())
}

pub fn date<'de, D: Deserializer<'de>>(input: D) -> Result<Date, D::Error> {
    let text = String::deserialize(input)?;
    // %Y alone would take 01-02-03 for the year 1.
    Date::strptime("%Y-%m-%d", text.trim())
        .ok()
        .filter(|date| date.year() >= 1000)
        .ok_or_else(|| Error::custom(format!("{text:?} is not a date; write it as YYYY-MM-DD")))
}
