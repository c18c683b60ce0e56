//! Log groups in CloudWatch Logs.

use super::*;

impl KindApi for LogGroup {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let name = selected_name(selector)?;
        let request = aws.logs.describe_log_groups().log_group_name_prefix(name);
        let reply = send!("logs:DescribeLogGroups", request.set_next_token(token))?;
        let groups = (reply.log_groups().iter()).filter(|it| it.log_group_name() == Some(name));
        let found = groups.map(|group| {
            let spec = Spec::LogGroup(LogGroup {
                name: name.into(),
                retention_days: group.retention_in_days().and_then(|it| it.try_into().ok()),
            });
            // The tagging requests want it without the wildcard for its streams.
            let arn = group.arn().map(|arn| arn.trim_end_matches(":*").to_owned());
            Found::new(name, spec, Tags::new()).with_arn(arn)
        });
        Ok(page(found, reply.next_token()))
    }

    async fn read_tags(aws: &Aws, found: &mut Found, _: Option<String>) -> Next {
        let arn = found.handles.arn.clone();
        let request = aws.logs.list_tags_for_resource().set_resource_arn(arn);
        let reply = send!("logs:ListTagsForResource", request)?;
        found.tags.extend(reply.tags.unwrap_or_default());
        Ok(None)
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let request = (aws.logs.create_log_group().log_group_name(&self.name))
            .set_tags(Some(tags.clone().into_iter().collect()));
        send!("logs:CreateLogGroup", request).map(|_| Some(self.name.clone()))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        let arn = found.handles.arn.clone();
        match edit {
            TagEdit::Set(tags) => {
                let request = (aws.logs.tag_resource().set_resource_arn(arn))
                    .set_tags(Some(tags.clone().into_iter().collect()));
                send!("logs:TagResource", request).map(drop)
            }
            TagEdit::Remove(keys) => {
                let request = aws.logs.untag_resource().set_tag_keys(Some(keys.to_vec()));
                send!("logs:UntagResource", request.set_resource_arn(arn)).map(drop)
            }
        }
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        let LogGroupEdit::SetRetention(days) = *edit;
        let request = (aws.logs.put_retention_policy().log_group_name(&found.id))
            .set_retention_in_days(days.try_into().ok());
        send!("logs:PutRetentionPolicy", request).map(drop)
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = aws.logs.delete_log_group().log_group_name(id);
        send!("logs:DeleteLogGroup", request).map(drop)
    }
}
