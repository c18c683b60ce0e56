//! What is installed in an image, and how that is kept in Parameter Store.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;

use crate::model::ids::ImageId;

/// The most that a parameter holds for free.
const PART_CHARACTERS: usize = 4096;
/// Bounds what an altered list can unpack to. It is about 100 bytes for each of the most packages.
const MAX_BYTES: usize = 2 * 1024 * 1024;

/// One installed package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Package {
    /// `host`, `sandbox`, or `image` for the container image that the sandbox's was made from.
    pub place: String,
    pub name: String,
    pub version: String,
}

/// Every package in an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageList(pub Vec<Package>);

impl PackageList {
    /// Part `N` of an image's list is the fleet's parameter `image-packages/IMAGE/N`.
    pub const FOLDER: &str = "image-packages";
    /// Bounds the pages that a builder can have onehost fetch, since the builder gives the total.
    pub const MAX_PACKAGES: usize = 20_000;

    /// Reads lines of `PLACE NAME VERSION`. They are hostile input: some come from the user's container image.
    pub fn parse<'a>(lines: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let package = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [place @ ("host" | "sandbox" | "image"), name, version]
                if line.len() <= 500 && !line.contains(char::is_control) =>
            {
                Ok(Package {
                    place: place.into(),
                    name: name.into(),
                    version: version.into(),
                })
            }
            _ => Err(format!(
                "{:?} is not a package and its version",
                line.chars().take(100).collect::<String>()
            )),
        };
        lines
            .into_iter()
            .map(package)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Each part's name, below the fleet's own path, and its value.
    pub fn parts(&self, image: &ImageId) -> Vec<(String, String)> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
        let packed = (self.0.iter())
            .try_for_each(|it| writeln!(gzip, "{} {} {}", it.place, it.name, it.version))
            .and_then(|()| gzip.finish())
            .expect("memory takes any write");
        // Three bytes make four characters.
        let chunks = packed.chunks(PART_CHARACTERS / 4 * 3).zip(1..);
        chunks
            .map(|(chunk, number)| {
                let name = format!("{}/{image}/{number}", Self::FOLDER);
                (name, BASE64_STANDARD.encode(chunk))
            })
            .collect()
    }

    /// The image and the part's number in a parameter's name. `None` for a name that [`Self::parts`] never gives.
    pub fn part_of(name: &str) -> Option<(ImageId, u32)> {
        match name.split('/').collect::<Vec<_>>()[..] {
            [Self::FOLDER, image, number] => Some((image.parse().ok()?, number.parse().ok()?)),
            _ => None,
        }
    }

    /// Joins the parts, which may come in any order. gzip's checksum shows whether one is missing or altered.
    pub fn from_parts(mut parts: Vec<(String, String)>) -> Result<Self, String> {
        parts.sort_by_key(|(name, _)| Self::part_of(name));
        let encoded: String = parts.into_iter().map(|(_, value)| value).collect();
        let damaged = "a part of it is missing or was altered";
        let packed = BASE64_STANDARD.decode(encoded).map_err(|_| damaged)?;
        let mut text = String::new();
        let read = GzDecoder::new(&packed[..])
            .take(MAX_BYTES as u64 + 1)
            .read_to_string(&mut text);
        match read {
            Ok(length) if length <= MAX_BYTES => Self::parse(text.lines()),
            _ => Err(damaged.into()),
        }
    }
}
