//! The security group that AWS makes with each VPC, and deletes with it.

use super::security_group::{edit_rules, list_kind, read_rules};
use super::*;

impl KindApi for DefaultSecurityGroup {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let query = Query::selected(selector, token)?;
        list_kind(aws, Kind::DefaultSecurityGroup, query).await
    }

    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next {
        let SecurityGroupDetail::Rules = detail;
        read_rules(&mut self.rules, read).await
    }

    async fn create(&self, _: &Aws, _: &Tags, _: &str) -> Created {
        Err(unsuited(Kind::DefaultSecurityGroup, "create"))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        edit_rules(aws, &found.id, edit).await
    }

    async fn delete(&self, _: &Aws, _: &str) -> Reply<()> {
        Err(unsuited(Kind::DefaultSecurityGroup, "delete"))
    }
}
