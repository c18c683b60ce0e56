//! Internet gateways.

use super::*;

impl KindApi for InternetGateway {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let gateways = fetch(aws, Query::selected(selector, token)?).await?;
        Ok(derived(gateways, |it| it.found()))
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let tags = tagged(ResourceType::InternetGateway, tags);
        let request = aws.ec2.create_internet_gateway().tag_specifications(tags);
        let reply = send!("ec2:CreateInternetGateway", request)?;
        Ok(reply.internet_gateway.and_then(|it| it.internet_gateway_id))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        let id = &found.id;
        match edit {
            InternetGatewayEdit::Attach { vpc } => {
                let request = aws.ec2.attach_internet_gateway().internet_gateway_id(id);
                send!("ec2:AttachInternetGateway", request.vpc_id(vpc)).map(drop)
            }
            InternetGatewayEdit::Detach { vpc } => {
                let request = aws.ec2.detach_internet_gateway().internet_gateway_id(id);
                send!("ec2:DetachInternetGateway", request.vpc_id(vpc)).map(drop)
            }
        }
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = aws.ec2.delete_internet_gateway().internet_gateway_id(id);
        send!("ec2:DeleteInternetGateway", request).map(drop)
    }
}

pub(crate) async fn fetch(aws: &Aws, query: Query) -> Reply<Page<description::InternetGateway>> {
    let request = (aws.ec2.describe_internet_gateways()).set_filters(query.filters);
    let reply = send_query!("ec2:DescribeInternetGateways", request, query)?;
    let gateways = reply.internet_gateways().iter().map(|it| {
        let attachments =
            (it.attachments().iter()).map(|to| (text(to.vpc_id()), state(to.state())));
        description::InternetGateway {
            id: text(it.internet_gateway_id()),
            attachments: attachments.collect(),
            tags: ec2::read_tags(it.tags()),
        }
    });
    Ok(page(gateways, reply.next_token()))
}
