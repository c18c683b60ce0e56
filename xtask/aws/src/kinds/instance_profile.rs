//! IAM instance profiles.

use super::*;

impl KindApi for InstanceProfile {
    async fn list(aws: &Aws, selector: &Selector, _: Option<String>) -> Reply<Page<Found>> {
        let name = selected_name(selector)?;
        let request = aws.iam.get_instance_profile().instance_profile_name(name);
        let reply = if_found(send!("iam:GetInstanceProfile", request))?;
        let found = reply.and_then(|reply| reply.instance_profile).map(|it| {
            let spec = Spec::InstanceProfile(InstanceProfile {
                name: it.instance_profile_name.clone(),
                role: it.roles().first().map(|role| role.role_name.clone()),
            });
            let tags = iam::read_tags(it.tags());
            Found::new(it.instance_profile_name, spec, tags).with_arn(Some(it.arn))
        });
        Ok(page(found, None))
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let request = (aws.iam.create_instance_profile())
            .instance_profile_name(&self.name)
            .set_tags(iam::tag_list(tags));
        let reply = send!("iam:CreateInstanceProfile", request)?;
        Ok(reply.instance_profile.map(|it| it.instance_profile_name))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        let name = &found.id;
        match edit {
            TagEdit::Set(tags) => {
                let request = (aws.iam.tag_instance_profile().instance_profile_name(name))
                    .set_tags(iam::tag_list(tags));
                send!("iam:TagInstanceProfile", request).map(drop)
            }
            TagEdit::Remove(keys) => {
                let request = (aws.iam.untag_instance_profile().instance_profile_name(name))
                    .set_tag_keys(Some(keys.to_vec()));
                send!("iam:UntagInstanceProfile", request).map(drop)
            }
        }
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        match edit {
            InstanceProfileEdit::AddRole(role) => {
                let request = (aws.iam.add_role_to_instance_profile().role_name(role))
                    .instance_profile_name(&found.id);
                send!("iam:AddRoleToInstanceProfile", request).map(drop)
            }
            InstanceProfileEdit::RemoveRole(role) => {
                let request = (aws.iam.remove_role_from_instance_profile().role_name(role))
                    .instance_profile_name(&found.id);
                send!("iam:RemoveRoleFromInstanceProfile", request).map(drop)
            }
        }
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = aws.iam.delete_instance_profile().instance_profile_name(id);
        send!("iam:DeleteInstanceProfile", request).map(drop)
    }
}
