use serde_json::json;

use crate::client::{Aws, filter, tag, unique};

#[tokio::test]
async fn public_parameters_name_images_that_exist() {
    let aws = Aws::shared().await;
    let amazon = "ami-amazon-linux-latest/al2023-ami-kernel-default";
    for (name, architecture, imds) in [
        (&*format!("{amazon}-x86_64"), "x86_64", "v2.0"),
        (&format!("{amazon}-arm64"), "arm64", "v2.0"),
        ("debian/release/12/latest/amd64", "x86_64", ""),
        ("debian/release/bookworm/latest/arm64", "arm64", ""),
    ] {
        let name = json!({"Name": format!("/aws/service/{name}")});
        let reply = aws.json("ssm", "GetParameter", name).await;
        let id = reply["Parameter"]["Value"].as_str().unwrap();
        let image = aws.ec2("DescribeImages", &format!("ImageId.1={id}")).await;
        let found = ["rootDeviceName", "architecture", "imdsSupport"].map(|it| image.one(it));
        assert_eq!(found, ["/dev/xvda", architecture, imds]);
    }
}

#[tokio::test]
async fn an_image_lives_from_a_stopped_instance_to_its_deregistration() {
    let aws = Aws::shared().await;
    let (network, name) = (aws.network().await, unique());
    let builder = aws.launch(&network, "").await;
    let tags = [
        tag(1, "image", "of", &name),
        tag(2, "snapshot", "of", &name),
    ]
    .join(" ");
    let create = format!("InstanceId={builder} Name={name} {tags}");
    let refusal = || aws.refusal("CreateImage", &create);
    assert_eq!(refusal().await, "IncorrectInstanceState");
    aws.change("StopInstances", &builder).await;
    let id = aws.ec2("CreateImage", &create).await.one("imageId");
    assert_eq!(refusal().await, "InvalidAMIName.Duplicate");

    let mine = format!("Owner.1=self {}", filter(1, "tag:of", &name));
    let listed = || aws.ec2("DescribeImages", &mine);
    assert_eq!(listed().await.all("imageState"), ["pending"]);
    let modify = format!("ImageId={id} ImdsSupport.Value=v2.0");
    aws.ec2("ModifyImageAttribute", &modify).await;
    let image = listed().await;
    let found = ["imageState", "imdsSupport", "deviceName"].map(|it| image.one(it));
    assert_eq!(found, ["available", "v2.0", "/dev/xvda"]);

    let snapshots = aws.ec2("DescribeSnapshots", &mine).await;
    assert_eq!(snapshots.all("snapshotId"), image.all("snapshotId"));
    let owned = aws.ec2("DescribeSnapshots", "Owner.1=self").await;
    assert!(owned.all("ownerId").iter().all(|it| it == "123456789012"));

    // The flag's own default is two hops, which reach into a container.
    let from_image = format!("ImageId={id}");
    let host = aws.instance(&aws.launch(&network, &from_image).await).await;
    let found = ["httpTokens", "httpPutResponseHopLimit", "rootDeviceName"].map(|it| host.one(it));
    assert_eq!(found, ["required", "2", "/dev/xvda"]);

    let deregister = format!("{from_image} DeleteAssociatedSnapshots=true");
    aws.ec2("DeregisterImage", &deregister).await;
    let snapshots = aws.ec2("DescribeSnapshots", &mine).await;
    assert!(snapshots.all("snapshotId").is_empty());
    let launch = network.launch(&from_image);
    let refusal = aws.refusal("RunInstances", &launch).await;
    assert_eq!(refusal, "InvalidAMIID.NotFound");
}
