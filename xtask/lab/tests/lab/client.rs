//! Just enough of an AWS client, and the labs that it talks to.

use std::path::Path;
use std::process::Command;

use onehost_lab::{Hosts, Lab, Options};
use serde_json::Value;
use tokio::sync::OnceCell;
use xmltree::Element;

pub const DEBIAN: &str = "ami-0deb1200000008664";

pub fn options(dir: &Path) -> Options {
    Options {
        release: Default::default(),
        dir: dir.to_owned(),
        hosts: Hosts::Replay,
        keep_images: false,
        record: None,
        accelerate: false,
        exit_with: Some(std::process::id()),
    }
}

pub async fn up(options: &Options) -> onehost_lab::Result<Lab> {
    let server = Command::new(env!("CARGO_BIN_EXE_onehost-lab-server"));
    onehost_lab::up(options, server).await
}

pub fn unique() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

pub fn http() -> reqwest::Client {
    reqwest::Client::builder()
        .tls_certs_only([])
        .no_proxy()
        .build()
        .unwrap()
}

#[derive(Clone)]
pub struct Aws(pub Lab);

impl Aws {
    /// One lab for all tests that keep to their own resources. It goes down with this process.
    pub async fn shared() -> Self {
        static LAB: OnceCell<Lab> = OnceCell::const_new();
        let options = options(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("shared-lab"));
        let lab = LAB.get_or_init(async || up(&options).await.unwrap());
        Self(lab.await.clone())
    }

    pub async fn post(
        &self,
        service: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> (u16, String) {
        self.post_as("lab", service, headers, body).await
    }

    /// Signs the request with this access key.
    pub async fn post_as(
        &self,
        key: &str,
        service: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> (u16, String) {
        let credential = format!(
            "AWS4-HMAC-SHA256 Credential={key}/20260101/us-east-1/{service}/aws4_request, \
             SignedHeaders=host, Signature=0"
        );
        let mut request = http().post(self.0.endpoint()).body(body);
        for (name, value) in [headers, &[("authorization", &credential)]].concat() {
            request = request.header(name, value);
        }
        let reply = request.send().await.unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap())
    }

    /// `fields` is `Name=value` pairs with spaces between them.
    pub async fn form(&self, service: &str, action: &str, fields: &str) -> Xml {
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("Action", action)
            .extend_pairs(
                fields
                    .split_whitespace()
                    .filter_map(|it| it.split_once('=')),
            )
            .finish();
        let form = [("content-type", "application/x-www-form-urlencoded")];
        let (status, text) = self.post(service, &form, body).await;
        let root = Element::parse(text.as_bytes()).unwrap();
        Xml { status, text, root }
    }

    /// A request that has to succeed.
    pub async fn ec2(&self, action: &str, fields: &str) -> Xml {
        self.form("ec2", action, fields).await.ok()
    }

    /// The error code of a request, empty if it succeeds.
    pub async fn refusal(&self, action: &str, fields: &str) -> String {
        let reply = self.form("ec2", action, fields).await;
        reply.one("Response/Errors/Error/Code")
    }

    /// The reply, or the error, of a service that speaks JSON.
    pub async fn json(&self, service: &str, action: &str, params: Value) -> Value {
        let (version, prefix) = match service {
            "acm" => ("application/x-amz-json-1.1", "CertificateManager"),
            "cloudtrail" => ("application/x-amz-json-1.1", "CloudTrail_20131101"),
            "kms" => ("application/x-amz-json-1.1", "TrentService"),
            "logs" => ("application/x-amz-json-1.1", "Logs_20140328"),
            "ssm" => ("application/x-amz-json-1.1", "AmazonSSM"),
            "route53resolver" => ("application/x-amz-json-1.1", "Route53Resolver"),
            "servicequotas" => ("application/x-amz-json-1.1", "ServiceQuotasV20190624"),
            _ => ("application/x-amz-json-1.0", "DynamoDB_20120810"),
        };
        let target = format!("{prefix}.{action}");
        let headers = [("content-type", version), ("x-amz-target", &target)];
        let (_, text) = self.post(service, &headers, params.to_string()).await;
        // CloudWatch Logs answers some requests with no body.
        match text.is_empty() {
            true => Value::Null,
            false => serde_json::from_str(&text).unwrap(),
        }
    }

    /// A new VPC, with a subnet and a security group.
    pub async fn network(&self) -> Network {
        let vpc = self.ec2("CreateVpc", "CidrBlock=10.0.0.0/16").await;
        let vpc = vpc.one("vpcId");
        Network {
            subnet: self.subnet(&vpc, "10.0.0.0/24", "us-east-1a").await,
            group: self.group(&vpc).await,
            vpc,
        }
    }

    pub async fn subnet(&self, vpc: &str, cidr: &str, zone: &str) -> String {
        let fields = format!("VpcId={vpc} CidrBlock={cidr} AvailabilityZone={zone}");
        self.ec2("CreateSubnet", &fields).await.one("subnetId")
    }

    pub async fn group(&self, vpc: &str) -> String {
        let fields = format!("VpcId={vpc} GroupName={} GroupDescription=a", unique());
        let reply = self.ec2("CreateSecurityGroup", &fields).await;
        reply.one("groupId")
    }

    pub async fn profile(&self) -> String {
        let name = unique();
        let fields = format!("InstanceProfileName={name} Path=/{name}/");
        self.form("iam", "CreateInstanceProfile", &fields)
            .await
            .ok();
        name
    }

    pub async fn launch(&self, network: &Network, fields: &str) -> String {
        let reply = self.ec2("RunInstances", &network.launch(fields)).await;
        reply.one("instanceId")
    }

    pub async fn instance(&self, id: &str) -> Xml {
        self.change("DescribeInstances", id).await
    }

    pub async fn change(&self, action: &str, id: &str) -> Xml {
        self.ec2(action, &format!("InstanceId.1={id}")).await
    }
}

pub struct Network {
    pub vpc: String,
    pub subnet: String,
    pub group: String,
}

impl Network {
    /// The fields of a RunInstances. Of two with one name, the later counts.
    pub fn launch(&self, more: &str) -> String {
        let Self { subnet, group, .. } = self;
        format!(
            "MinCount=1 MaxCount=1 ImageId={DEBIAN} InstanceType=m7i.large \
             NetworkInterface.1.DeviceIndex=0 NetworkInterface.1.SubnetId={subnet} \
             NetworkInterface.1.SecurityGroupId.1={group} {more}"
        )
    }
}

pub fn filter(index: u8, name: &str, value: &str) -> String {
    format!(" Filter.{index}.Name={name} Filter.{index}.Value.1={value} ")
}

pub fn tag(index: u8, resource_type: &str, key: &str, value: &str) -> String {
    let at = format!("TagSpecification.{index}");
    format!("{at}.ResourceType={resource_type} {at}.Tag.1.Key={key} {at}.Tag.1.Value={value}")
}

pub struct Xml {
    pub status: u16,
    pub text: String,
    root: Element,
}

impl Xml {
    /// A body that is not XML has no elements.
    pub fn new(status: u16, text: String) -> Self {
        let root = Element::parse(text.as_bytes()).unwrap_or_else(|_| Element::new("None"));
        Self { status, text, root }
    }

    pub fn ok(self) -> Self {
        assert_eq!(self.status, 200, "{}", self.text);
        self
    }

    /// The text of every element whose path ends with `suffix`.
    pub fn all(&self, suffix: &str) -> Vec<String> {
        fn visit(element: &Element, above: &str, suffix: &str, found: &mut Vec<String>) {
            let path = format!("{above}/{}", element.name);
            if path.ends_with(suffix) {
                found.push(element.get_text().unwrap_or_default().into_owned());
            }
            for child in element.children.iter().filter_map(|it| it.as_element()) {
                visit(child, &path, suffix, found);
            }
        }
        let mut found = Vec::new();
        visit(&self.root, "", &format!("/{suffix}"), &mut found);
        found
    }

    pub fn one(&self, suffix: &str) -> String {
        self.all(suffix).into_iter().next().unwrap_or_default()
    }

    pub fn tag(&self, key: &str) -> Option<String> {
        let index = self.all("key").iter().position(|it| it == key)?;
        Some(self.all("tagSet/item/value").swap_remove(index))
    }
}
