//! IAM roles.

use super::*;

impl KindApi for Role {
    async fn list(aws: &Aws, selector: &Selector, _: Option<String>) -> Reply<Page<Found>> {
        let request = aws.iam.get_role().role_name(selected_name(selector)?);
        let role = if_found(send!("iam:GetRole", request))?.and_then(|reply| reply.role);
        let found = role.map(|role| {
            let boundary = role.permissions_boundary();
            let spec = Spec::Role(Role {
                name: role.role_name.clone(),
                trust: Json::Policy(iam::policy(role.assume_role_policy_document())),
                inline_policies: Default::default(),
                attached_policies: Vec::new(),
                boundary: boundary.and_then(|it| it.permissions_boundary_arn.clone()),
            });
            Found::new(&role.role_name, spec, iam::read_tags(role.tags())).with_arn(Some(role.arn))
        });
        Ok(page(found, None))
    }

    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next {
        let (client, role, marker) = (&read.aws.iam, read.id, read.token);
        match detail {
            RoleDetail::InlinePolicyNames => {
                let request = client.list_role_policies().role_name(role);
                let reply = send!("iam:ListRolePolicies", request.set_marker(marker))?;
                let policies = reply.policy_names.into_iter().map(RoleDetail::InlinePolicy);
                read.further.extend(policies.map(Detail::Role));
                Ok(reply.marker.filter(|_| reply.is_truncated))
            }
            RoleDetail::InlinePolicy(name) => {
                let request = client.get_role_policy().role_name(role).policy_name(name);
                let reply = send!("iam:GetRolePolicy", request)?;
                let policy = Json::Policy(iam::policy(Some(reply.policy_document())));
                self.inline_policies.insert(name.clone(), policy);
                Ok(None)
            }
            RoleDetail::AttachedPolicies => {
                let request = client.list_attached_role_policies().role_name(role);
                let reply = send!("iam:ListAttachedRolePolicies", request.set_marker(marker))?;
                let arns = (reply.attached_policies().iter()).map(|it| text(it.policy_arn()));
                self.attached_policies.extend(arns);
                Ok(reply.marker.filter(|_| reply.is_truncated))
            }
            RoleDetail::Profiles => {
                let request = client.list_instance_profiles_for_role().set_marker(marker);
                let reply = send!("iam:ListInstanceProfilesForRole", request.role_name(role))?;
                let names =
                    (reply.instance_profiles.into_iter()).map(|it| it.instance_profile_name);
                read.handles.profiles.extend(names);
                Ok(reply.marker.filter(|_| reply.is_truncated))
            }
        }
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let request = (aws.iam.create_role().role_name(&self.name))
            .set_permissions_boundary(self.boundary.clone())
            .assume_role_policy_document(self.trust.text());
        let reply = send!("iam:CreateRole", request.set_tags(iam::tag_list(tags)))?;
        Ok(reply.role.map(|role| role.role_name))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        match edit {
            TagEdit::Set(tags) => {
                let request = aws.iam.tag_role().set_tags(iam::tag_list(tags));
                send!("iam:TagRole", request.role_name(&found.id)).map(drop)
            }
            TagEdit::Remove(keys) => {
                let request = aws.iam.untag_role().set_tag_keys(Some(keys.to_vec()));
                send!("iam:UntagRole", request.role_name(&found.id)).map(drop)
            }
        }
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        let role = &found.id;
        match edit {
            RoleEdit::SetBoundary(arn) => {
                let request = (aws.iam.put_role_permissions_boundary()).permissions_boundary(arn);
                send!("iam:PutRolePermissionsBoundary", request.role_name(role)).map(drop)
            }
            RoleEdit::SetTrust(policy) => {
                let request = (aws.iam.update_assume_role_policy()).policy_document(policy.text());
                send!("iam:UpdateAssumeRolePolicy", request.role_name(role)).map(drop)
            }
            RoleEdit::PutPolicy(name, policy) => {
                let request = aws.iam.put_role_policy().role_name(role).policy_name(name);
                send!("iam:PutRolePolicy", request.policy_document(policy.text())).map(drop)
            }
            RoleEdit::DeletePolicy(name) => {
                let request = aws.iam.delete_role_policy().policy_name(name);
                send!("iam:DeleteRolePolicy", request.role_name(role)).map(drop)
            }
            RoleEdit::DetachPolicy(arn) => {
                let request = aws.iam.detach_role_policy().policy_arn(arn);
                send!("iam:DetachRolePolicy", request.role_name(role)).map(drop)
            }
        }
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        send!("iam:DeleteRole", aws.iam.delete_role().role_name(id)).map(drop)
    }
}
