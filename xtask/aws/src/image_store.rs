//! Who uses an image, and the parameters that are kept beside it.

use async_trait::async_trait;
use aws_sdk_ec2::types::{InstanceStateName, Tag};
use onehost_core::model::fault::Fault;
use onehost_core::model::ids::{ImageId, InstanceId};
use onehost_core::provision::image::UNFINISHED_TAG;
use onehost_engine::cloud::{ImageStore, Page, Reply};

use crate::Aws;
use crate::decode::{page, text};
use crate::ec2::{LARGEST_PAGE, filter};
use crate::kinds::parameter;

#[async_trait]
impl ImageStore for Aws {
    async fn users(
        &self,
        images: &[ImageId],
        token: Option<String>,
    ) -> Reply<Page<(ImageId, InstanceId)>> {
        let request = self
            .ec2
            .describe_instances()
            .include_managed_resources(true)
            .filters(filter("image-id", images))
            .max_results(LARGEST_PAGE)
            .set_next_token(token);
        let reply = send!("ec2:DescribeInstances", request)?;
        // One that cannot be read fails the page: left out, its image would look unused.
        let users: Option<Vec<_>> = (reply.reservations().iter())
            .flat_map(|reservation| reservation.instances())
            .filter(|it| {
                it.state().and_then(|state| state.name()) != Some(&InstanceStateName::Terminated)
            })
            .map(|it| {
                Some((
                    it.image_id()?.parse().ok()?,
                    it.instance_id()?.parse().ok()?,
                ))
            })
            .collect();
        Ok(page(
            users.ok_or_else(|| Fault::malformed("ec2:DescribeInstances", "id or image"))?,
            reply.next_token(),
        ))
    }

    async fn parameters_below(
        &self,
        path: &str,
        token: Option<String>,
    ) -> Reply<Page<(String, String)>> {
        let request = (self.ssm.get_parameters_by_path())
            .path(path)
            .recursive(true)
            .set_next_token(token);
        let reply = send!("ssm:GetParametersByPath", request)?;
        let found = (reply.parameters().iter()).map(|it| (text(it.name()), text(it.value())));
        Ok(page(found, reply.next_token()))
    }

    async fn delete_parameter(&self, name: &str) -> Reply<()> {
        parameter::remove(self, name).await
    }

    async fn finish(&self, image: &ImageId) -> Reply<()> {
        let request = (self.ec2.delete_tags())
            .resources(image.as_str())
            .tags(Tag::builder().key(UNFINISHED_TAG).build());
        send!("ec2:DeleteTags", request).map(drop)
    }
}
