//! Internet gateways.

use super::*;

/// An internet gateway, and the VPC that it is attached to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InternetGateway<T = String> {
    pub vpc: Option<T>,
}

/// A change to an internet gateway.
#[derive(Clone, Debug, PartialEq)]
pub enum InternetGatewayEdit {
    Attach { vpc: String },
    Detach { vpc: String },
}

impl ResourceKind for InternetGateway {
    type Planned = InternetGateway<Text>;
    type Detail = Infallible;
    type Edit = InternetGatewayEdit;

    const TERRAFORM_FILE: &str = "network.tf";
    const REPLACED_WITH_REFERENCES: bool = true;

    fields! { replaced_for: [], edited: [vpc] }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn references(&self) -> Vec<&String> {
        self.vpc.iter().collect()
    }

    fn vpc(&self) -> Option<&str> {
        self.vpc.as_deref()
    }

    fn edits(&self, found: &Self, handles: &Handles) -> Vec<Self::Edit> {
        let mut edits = Vec::new();
        if self.vpc != found.vpc {
            edits = found.before_deletion(handles);
            let attach = |vpc| InternetGatewayEdit::Attach { vpc };
            edits.extend(self.vpc.clone().map(attach));
        }
        edits
    }

    fn before_deletion(&self, _: &Handles) -> Vec<Self::Edit> {
        let detach = |vpc| InternetGatewayEdit::Detach { vpc };
        Vec::from_iter(self.vpc.clone().map(detach))
    }

    fn dry_run(&self, _: Option<String>) -> Option<DryRun> {
        Some(DryRun::CreateInternetGateway)
    }

    fn cloudformation(gateway: &Self::Planned, this: &Text, tags: &Tags) -> Vec<Declaration> {
        let attachment = gateway.vpc.iter().map(|vpc| {
            let properties = json!({ "InternetGatewayId": this, "VpcId": vpc });
            Declaration::extra("AWS::EC2::VPCGatewayAttachment", "attachment", properties)
        });
        Declaration::tagged("AWS::EC2::InternetGateway", tags, json!({})).and(attachment)
    }

    fn terraform(gateway: &Self::Planned, _: &Text) -> Vec<Declaration> {
        let properties = json!({ "vpc_id": gateway.vpc });
        vec![Declaration::main("aws_internet_gateway", properties)]
    }
}
