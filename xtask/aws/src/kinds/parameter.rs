//! Parameters in Parameter Store.

use aws_sdk_ssm::types::{ParameterTier, ParameterType, ResourceTypeForTagging};

use super::*;

impl KindApi for Parameter {
    async fn list(aws: &Aws, selector: &Selector, _: Option<String>) -> Reply<Page<Found>> {
        let name = selected_name(selector)?;
        let found = get(aws, name).await?.map(|value| {
            let spec = Spec::Parameter(Parameter {
                name: name.into(),
                value: Json::Plain(json_or_text(&value)),
            });
            Found::new(name, spec, Tags::new())
        });
        Ok(page(found, None))
    }

    async fn read_tags(aws: &Aws, found: &mut Found, _: Option<String>) -> Next {
        ssm::read_tags(aws, ResourceTypeForTagging::Parameter, found).await
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        put(aws, &self.name, &self.text(), Some(tags)).await?;
        Ok(Some(self.name.clone()))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ssm::retag(aws, ResourceTypeForTagging::Parameter, &found.id, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        let ParameterEdit::SetValue(parameter) = edit;
        put(aws, &found.id, &parameter.text(), None).await
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        remove(aws, id).await
    }
}

pub(crate) async fn get(aws: &Aws, name: &str) -> Reply<Option<String>> {
    let request = aws.ssm.get_parameter().name(name);
    Ok(if_found(send!("ssm:GetParameter", request))?.and_then(|reply| reply.parameter?.value))
}

/// With tags it creates, and without them it overwrites: Parameter Store refuses both at once.
pub(crate) async fn put(aws: &Aws, name: &str, value: &str, tags: Option<&Tags>) -> Reply<()> {
    let request = (aws.ssm.put_parameter().name(name).value(value))
        .r#type(ParameterType::String)
        // Free up to 4 KB, and still possible up to 8.
        .tier(ParameterTier::IntelligentTiering)
        .overwrite(tags.is_none())
        .set_tags(tags.and_then(ssm::tag_list));
    send!("ssm:PutParameter", request).map(drop)
}

pub(crate) async fn remove(aws: &Aws, name: &str) -> Reply<()> {
    send!("ssm:DeleteParameter", aws.ssm.delete_parameter().name(name)).map(drop)
}
