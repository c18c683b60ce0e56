//! The public images. Their ids are made up, and are the same in every lab and region.

use serde_json::{Value, json};

/// Of every image in the lab.
pub const ROOT_DEVICE: &str = "/dev/xvda";

pub struct VendorImage {
    pub id: &'static str,
    pub architecture: &'static str,
    distribution: Distribution,
}

#[derive(PartialEq)]
enum Distribution {
    AmazonLinux,
    Debian,
}

static IMAGES: [VendorImage; 4] = [
    image("ami-0a120230000008664", Distribution::AmazonLinux, "x86_64"),
    image("ami-0a12023000000aa64", Distribution::AmazonLinux, "arm64"),
    image("ami-0deb1200000008664", Distribution::Debian, "x86_64"),
    image("ami-0deb120000000aa64", Distribution::Debian, "arm64"),
];

const fn image(
    id: &'static str,
    distribution: Distribution,
    architecture: &'static str,
) -> VendorImage {
    VendorImage {
        id,
        architecture,
        distribution,
    }
}

impl VendorImage {
    pub fn requires_imdsv2(&self) -> bool {
        self.distribution == Distribution::AmazonLinux
    }

    fn parameters(&self) -> Vec<String> {
        let architecture = self.architecture;
        match self.distribution {
            Distribution::AmazonLinux => vec![format!(
                "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-{architecture}"
            )],
            Distribution::Debian => {
                let architecture = architecture.replace("x86_64", "amd64");
                let path =
                    |name| format!("/aws/service/debian/release/{name}/latest/{architecture}");
                vec![path("12"), path("bookworm")]
            }
        }
    }
}

pub fn by_id(id: &str) -> Option<&'static VendorImage> {
    IMAGES.iter().find(|image| image.id == id)
}

pub fn by_parameter(name: &str) -> Option<&'static VendorImage> {
    IMAGES
        .iter()
        .find(|image| image.parameters().iter().any(|it| it == name))
}

/// The catalogue that moto loads in place of its own.
pub fn for_moto() -> Vec<Value> {
    let entry = |image: &VendorImage| {
        let (name, owner) = match image.distribution {
            Distribution::AmazonLinux => ("al2023-ami-lab", "137112412989"),
            Distribution::Debian => ("debian-12-lab", "136693071363"),
        };
        json!({
            "ami_id": image.id,
            "name": format!("{name}-{}", image.architecture),
            "owner_id": owner,
            "public": true,
            "architecture": image.architecture,
            "virtualization_type": "hvm",
            "root_device_type": "ebs",
            "root_device_name": ROOT_DEVICE,
        })
    };
    IMAGES.iter().map(entry).collect()
}
