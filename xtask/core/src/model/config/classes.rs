//! `classes`: further kinds of sandbox, each of which changes some of the fleet's `host`, `image` and `pool`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::validate::{Checked, in_range, require};
use super::{Base, Config, Host, Image};
use crate::model::ids::{ClassName, InstanceType, PinnedImage};

/// Each class costs a launch template, and a request in each pass of the pool if it has an image of its own.
const MAX_CLASSES: usize = 20;

/// What a class changes. Whatever it leaves out is the fleet's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct ClassSettings {
    /// In place of `host.instance_types`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 20))]
    pub instance_types: Option<Vec<InstanceType>>,
    /// In place of `host.disk_gib`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 8, max = 16384))]
    pub disk_gib: Option<u32>,
    #[serde(skip_serializing_if = "super::is_default")]
    pub image: ClassImage,
    /// In place of `pool.warm`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm: Option<u32>,
    /// In place of `pool.standby`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standby: Option<u32>,
}

/// What a class changes of the fleet's `image`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct ClassImage {
    /// In place of `image.base`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    /// In place of `image.sandbox`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<PinnedImage>,
    /// In place of `image.host_steps`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_steps: Option<Vec<String>>,
    /// In place of `image.sandbox_steps`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_steps: Option<Vec<String>>,
    /// In place of `image.disk_gib`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 8, max = 16384))]
    pub disk_gib: Option<u32>,
}

/// A kind of sandbox, with the fleet's settings filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct SandboxClass {
    pub name: ClassName,
    pub host: Host,
    pub image: Image,
    /// The class that its machine image is built and promoted for: the default one if the recipe and the
    /// architecture are the same, and otherwise itself.
    pub image_class: ClassName,
    pub warm: u32,
    pub standby: u32,
}

impl SandboxClass {
    /// Whether images are built for it.
    fn has_own_image(&self) -> bool {
        self.image_class == self.name
    }

    /// The words that say which class something is of, to follow a noun. The default class has none.
    pub fn label(&self) -> String {
        of_class(&self.name)
    }
}

/// ` of the class NAME`, or nothing for the default class.
pub fn of_class(name: &ClassName) -> String {
    match name.is_default() {
        true => String::new(),
        false => format!(" of the class {name}"),
    }
}

/// A class that the configuration does not have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the fleet has no class called {name}; its classes are {known}")]
pub struct UnknownClass {
    name: ClassName,
    known: String,
}

impl Config {
    /// The class that `host`, `image` and `pool` describe.
    pub fn default_class(&self) -> SandboxClass {
        self.resolve(&ClassName::default(), &ClassSettings::default())
    }

    /// Every class, the default one first.
    pub fn all_classes(&self) -> Vec<SandboxClass> {
        let named = self.classes.iter().map(|(name, it)| self.resolve(name, it));
        [self.default_class()].into_iter().chain(named).collect()
    }

    /// The classes that images are built for, the default one first.
    pub fn image_classes(&self) -> Vec<SandboxClass> {
        let all = self.all_classes().into_iter();
        all.filter(SandboxClass::has_own_image).collect()
    }

    /// The class called `name`.
    pub fn class(&self, name: &ClassName) -> Result<SandboxClass, UnknownClass> {
        match self.classes.get(name) {
            Some(settings) => Ok(self.resolve(name, settings)),
            None if name.is_default() => Ok(self.default_class()),
            None => Err(UnknownClass {
                name: name.clone(),
                known: Vec::from_iter(self.all_classes().iter().map(|it| it.name.as_str()))
                    .join(", "),
            }),
        }
    }

    fn resolve(&self, name: &ClassName, settings: &ClassSettings) -> SandboxClass {
        let (own, host, image) = (settings.clone(), self.host.clone(), self.image.clone());
        let host = Host {
            instance_types: own.instance_types.unwrap_or(host.instance_types),
            disk_gib: own.disk_gib.unwrap_or(host.disk_gib),
            kms_key: host.kms_key,
        };
        let image = Image {
            base: own.image.base.unwrap_or(image.base),
            sandbox: own.image.sandbox.or(image.sandbox),
            host_steps: own.image.host_steps.unwrap_or(image.host_steps),
            sandbox_steps: own.image.sandbox_steps.unwrap_or(image.sandbox_steps),
            disk_gib: own.image.disk_gib.unwrap_or(image.disk_gib),
        };
        let architecture = |it: &Host| it.instance_types.first().map(InstanceType::architecture);
        let is_same = image == self.image && architecture(&host) == architecture(&self.host);
        SandboxClass {
            name: name.clone(),
            image_class: match is_same {
                true => ClassName::default(),
                false => name.clone(),
            },
            host,
            image,
            warm: own.warm.unwrap_or(self.pool.warm),
            standby: own.standby.unwrap_or(self.pool.standby),
        }
    }
}

pub(super) fn validate(config: &Config) -> Checked {
    let count = config.classes.len();
    require(
        count <= MAX_CLASSES,
        &["classes"],
        format!("there are {count} classes"),
        format!("use at most {MAX_CLASSES}"),
    )?;
    let mut blank = u64::from(config.pool.warm + config.pool.standby);
    let mut spellings = BTreeSet::new();
    for (name, settings) in &config.classes {
        let (class, section) = (config.resolve(name, settings), ["classes", name.as_str()]);
        let key = |key| [section[0], section[1], key];
        require(
            !name.is_default(),
            &section,
            "this is the name of the class that `host`, `image` and `pool` describe",
            "put these settings there, or choose another name",
        )?;
        require(
            spellings.insert(name.as_str().replace('-', "")),
            &section,
            "this name differs from another only in hyphens, which CloudFormation's ids leave out",
            "choose another name",
        )?;
        super::host::instance_types(&class.host, &key("instance_types"))?;
        in_range(&key("disk_gib"), class.host.disk_gib as usize, 8, 16384)?;
        super::image::validate(config, &class, &key("image"))?;
        blank += u64::from(class.warm) + u64::from(class.standby);
        require(
            blank <= config.pool.max.into(),
            &section,
            format!(
                "with this class there are {blank} warm and standby hosts, which is more than pool.max, {}",
                config.pool.max
            ),
            "raise pool.max, or give the class a lower `warm` or `standby`; without them it has the pool's",
        )?;
    }
    Ok(())
}
