//! Launch templates, of which moto applies only a few fields.

use xmltree::Element;

use super::Ec2;
use crate::front::query::Query;
use crate::front::wire::{Answer, Refusal};
use crate::front::xml::{Xml, node};

const DATA: &str = "LaunchTemplateData";

impl Ec2<'_> {
    pub(super) async fn create_template_version(&mut self, mut query: Query) -> Answer<Element> {
        let mut data = query.member(DATA);
        if let Some(source) = query.get("SourceVersion") {
            data.inherit(&self.template(&query, source).await?.1);
            query.set_member(DATA, &data);
        }
        let reply = self.pass(&query).await?;
        let key = match reply.at("launchTemplateVersion") {
            Some(version) => key(version),
            None => (
                reply.text("launchTemplate/launchTemplateId").to_owned(),
                "1".to_owned(),
            ),
        };
        self.memory.templates.insert(key, data);
        Ok(reply)
    }

    /// moto lists the tags that a template was created with, whatever has happened to them since.
    pub(super) async fn describe_templates(&self, query: Query) -> Answer<Element> {
        let mut reply = self.pass(&query).await?;
        for template in reply.items_mut("launchTemplates") {
            let id = template.text("launchTemplateId");
            let mut tags = self.filtered("DescribeTags", "resource-id", id).await?;
            template.put(node("tagSet", tags.take_items("tagSet")));
        }
        Ok(reply)
    }

    /// moto mixes the template's own tags into the data of its first version.
    pub(super) async fn describe_template_versions(&self, query: Query) -> Answer<Element> {
        let mut reply = self.pass(&query).await?;
        for version in reply.items_mut("launchTemplateVersionSet") {
            version.retain_items("launchTemplateData/tagSpecificationSet", |tags| {
                tags.text("resourceType") != "launch-template"
            });
        }
        Ok(reply)
    }

    /// Fills in what a launch leaves to its template.
    pub(super) async fn expand_template(&self, launch: &mut Query) -> Answer<()> {
        if !launch.has("LaunchTemplate") {
            return Ok(());
        }
        let named = launch.member("LaunchTemplate");
        let version = named.get("Version").unwrap_or("$Default");
        let ((id, version), data) = self.template(&named, version).await?;
        // moto still needs these, for the aws:ec2launchtemplate tags.
        let resolved = Query::of(&[("LaunchTemplateId", &id), ("Version", &version)]);
        launch.set_member("LaunchTemplate", &resolved);

        // Of two tags with one key, the later wins.
        let tags = [&data, &*launch].map(|it| it.list("TagSpecification"));
        launch.set_list("TagSpecification", &tags.concat());

        let own = launch.list("BlockDeviceMapping");
        let mut devices = data.list("BlockDeviceMapping");
        devices.retain(|it| {
            own.iter()
                .all(|own| own.get("DeviceName") != it.get("DeviceName"))
        });
        launch.set_list("BlockDeviceMapping", &[devices, own].concat());

        launch.inherit(&data);
        Ok(())
    }

    /// The id, version number and data of the template that `named` gives by id or by name.
    async fn template(&self, named: &Query, version: &str) -> Answer<((String, String), Query)> {
        let by = match named.has("LaunchTemplateId") {
            true => "LaunchTemplateId",
            false => "LaunchTemplateName",
        };
        let fields = [(by, named.text(by)), ("LaunchTemplateVersion.1", version)];
        let reply = self.ask("DescribeLaunchTemplateVersions", &fields).await?;
        let found = reply.at("launchTemplateVersionSet/item").map(key);
        found
            .and_then(|key| self.memory.templates.get_key_value(&key))
            .map(|(key, data)| (key.clone(), data.clone()))
            .ok_or_else(|| {
                Refusal::new(
                    "InvalidLaunchTemplateId.VersionNotFound",
                    format!("Could not find launch template version {version}"),
                )
            })
    }
}

fn key(version: &Element) -> (String, String) {
    let field = |name| version.text(name).to_owned();
    (field("launchTemplateId"), field("versionNumber"))
}
