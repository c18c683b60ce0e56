use crate::client::{Aws, filter, tag, unique};

async fn template(aws: &Aws, data: &str) -> String {
    let data: Vec<_> = data.split_whitespace().collect();
    let fields = format!(
        "LaunchTemplateName={} {} LaunchTemplateData.{}",
        unique(),
        tag(1, "launch-template", "own", "tag"),
        data.join(" LaunchTemplateData.")
    );
    let reply = aws.ec2("CreateLaunchTemplate", &fields).await;
    reply.one("launchTemplateId")
}

#[tokio::test]
async fn the_size_of_a_page_counts_instances_and_not_launches() {
    let aws = Aws::shared().await;
    let network = aws.network().await;
    let launch = network.launch("InstanceType=t3.micro MaxCount=7");
    let mut launched = aws.ec2("RunInstances", &launch).await.all("instanceId");
    launched.sort();
    launched.dedup();
    let fields = format!("MaxResults=5 {}", filter(1, "vpc-id", &network.vpc));
    let first = aws.ec2("DescribeInstances", &fields).await;
    let fields = format!("{fields} NextToken={}", first.one("nextToken"));
    let second = aws.ec2("DescribeInstances", &fields).await;
    let pages = [first, second].map(|it| {
        let mut ids = it.all("instancesSet/item/instanceId");
        ids.sort();
        ids
    });
    assert_eq!(pages, [&launched[..5], &launched[5..]]);
}

#[tokio::test]
async fn a_launch_takes_what_it_leaves_out_from_its_template() {
    let aws = Aws::shared().await;
    let (network, profile) = (aws.network().await, aws.profile().await);
    let data = format!(
        "IamInstanceProfile.Name={profile} MetadataOptions.HttpTokens=required UserData=IyEK \
         InstanceInitiatedShutdownBehavior=terminate BlockDeviceMapping.1.DeviceName=/dev/xvda \
         BlockDeviceMapping.1.Ebs.Encrypted=true {} {} {}",
        tag(1, "instance", "from", "template"),
        tag(2, "instance", "both", "template"),
        tag(3, "network-interface", "from", "template"),
    );
    let template = template(&aws, &data).await;
    let own_tag = tag(1, "instance", "both", "launch");
    let fields = format!("LaunchTemplate.LaunchTemplateId={template} {own_tag}");
    let id = aws.launch(&network, &fields).await;

    let instance = aws.instance(&id).await;
    assert_eq!(instance.one("httpTokens"), "required");
    assert!(instance.one("iamInstanceProfile/arn").ends_with(&profile));
    assert_eq!(instance.all("deviceName"), ["/dev/xvda"]);
    let groups = instance.all("instancesSet/item/groupSet/item/groupId");
    assert_eq!(groups, [network.group]);
    assert_eq!(instance.tag("from").unwrap(), "template");
    assert_eq!(instance.tag("both").unwrap(), "launch");
    assert_eq!(instance.tag("aws:ec2launchtemplate:id").unwrap(), template);

    let volume = format!("VolumeId.1={}", instance.one("volumeId"));
    let volume = aws.ec2("DescribeVolumes", &volume).await;
    assert_eq!(volume.one("encrypted"), "true");
    let interface = format!(
        "NetworkInterfaceId.1={}",
        instance.one("networkInterfaceId")
    );
    let interface = aws.ec2("DescribeNetworkInterfaces", &interface).await;
    assert_eq!(interface.tag("from").unwrap(), "template");
    for (name, value) in [
        ("userData", "IyEK"),
        ("instanceInitiatedShutdownBehavior", "terminate"),
    ] {
        let fields = format!("InstanceId={id} Attribute={name}");
        let attribute = aws.ec2("DescribeInstanceAttribute", &fields).await;
        assert_eq!(attribute.one("value"), value);
    }
}

#[tokio::test]
async fn a_template_is_listed_with_the_tags_that_it_has_now() {
    let aws = Aws::shared().await;
    let id = template(&aws, "KeyName=any").await;
    let retag = format!("ResourceId.1={id} Tag.1.Key=own Tag.1.Value=changed");
    aws.ec2("CreateTags", &retag).await;
    let listed = aws
        .ec2(
            "DescribeLaunchTemplates",
            &format!("LaunchTemplateId.1={id}"),
        )
        .await;
    assert_eq!(listed.tag("own").unwrap(), "changed");
}

#[tokio::test]
async fn a_template_version_holds_what_was_sent_and_is_used_only_when_chosen() {
    let aws = Aws::shared().await;
    let network = aws.network().await;
    let id = template(&aws, "MetadataOptions.HttpTokens=required").await;
    let named = format!("LaunchTemplateId={id}");
    let first = aws.ec2("DescribeLaunchTemplateVersions", &named).await;
    assert_eq!(first.all("resourceType"), [""; 0]);

    let second = format!("{named} LaunchTemplateData.UserData=IyEK");
    aws.ec2("CreateLaunchTemplateVersion", &second).await;
    let third = format!("{second} SourceVersion=1");
    aws.ec2("CreateLaunchTemplateVersion", &third).await;
    for (version, tokens) in [
        ("$Default", "required"),
        ("2", "optional"),
        ("3", "required"),
    ] {
        let fields = format!("LaunchTemplate.{named} LaunchTemplate.Version={version}");
        let instance = aws.launch(&network, &fields).await;
        assert_eq!(aws.instance(&instance).await.one("httpTokens"), tokens);
    }
}

#[tokio::test]
async fn a_client_token_launches_once_in_each_zone() {
    let aws = Aws::shared().await;
    let (network, token) = (aws.network().await, unique());
    let fields = format!("ClientToken={token}");
    let first = aws.launch(&network, &fields).await;
    aws.change("TerminateInstances", &first).await;
    let again = aws.ec2("RunInstances", &network.launch(&fields)).await;
    assert_eq!(again.one("instanceId"), first);
    assert_eq!(again.one("instanceState/name"), "terminated");
    assert_eq!(again.one("clientToken"), token);

    let changed = network.launch(&format!("{fields} InstanceType=m6i.large"));
    let refusal = aws.refusal("RunInstances", &changed).await;
    assert_eq!(refusal, "IdempotentParameterMismatch");

    let elsewhere = aws.subnet(&network.vpc, "10.0.1.0/24", "us-east-1b").await;
    let elsewhere = format!("{fields} NetworkInterface.1.SubnetId={elsewhere}");
    aws.launch(&network, &elsewhere).await;
    aws.launch(&network, "").await;
    let by_token = filter(1, "client-token", &token);
    let found = aws.ec2("DescribeInstances", &by_token).await;
    assert_eq!(found.all("instanceId").len(), 2);
}

#[tokio::test]
async fn a_bad_launch_is_refused_as_ec2_would() {
    let aws = Aws::shared().await;
    let network = aws.network().await;
    let long_token = format!("ClientToken={}", "a".repeat(65));
    let long_data = format!("UserData={}", "AAAA".repeat(5462));
    for (fields, code) in [
        ("ImageId=ami-0123456789abcdef0", "InvalidAMIID.NotFound"),
        ("IamInstanceProfile.Name=absent", "InvalidParameterValue"),
        ("UserData=#!/bin/sh", "InvalidParameterValue"),
        (&long_data, "InvalidParameterValue"),
        (&long_token, "InvalidParameterValue"),
        ("SecurityGroupId.1=sg-1", "InvalidParameterCombination"),
        (
            "NetworkInterface.1.SecurityGroupId.1=sg-0123456789abcdef0",
            "InvalidGroup.NotFound",
        ),
    ] {
        let refusal = aws.refusal("RunInstances", &network.launch(fields)).await;
        assert_eq!(refusal, code, "{fields:.60}");
    }
}

#[tokio::test]
async fn a_batch_is_as_large_as_allowed_and_all_of_it_gets_the_profile() {
    let aws = Aws::shared().await;
    let fields = format!("MaxCount=3 IamInstanceProfile.Name={}", aws.profile().await);
    let fields = aws.network().await.launch(&fields);
    let reply = aws.ec2("RunInstances", &fields).await;
    assert_eq!(reply.all("iamInstanceProfile/arn").len(), 3);
    assert_eq!(reply.all("instanceState/name"), ["pending"; 3]);
}

#[tokio::test]
async fn pages_hold_only_what_the_filters_accept() {
    let aws = Aws::shared().await;
    let network = aws.network().await;
    let mut ids = Vec::new();
    for _ in 0..7 {
        ids.push(aws.launch(&network, "").await);
    }
    aws.change("StopInstances", &ids.remove(2)).await;

    let running = filter(1, "vpc-id", &network.vpc) + &filter(2, "instance-state-name", "running");
    let fields = format!("{running} MaxResults=5");
    let first = aws.ec2("DescribeInstances", &fields).await;
    let fields = format!("{fields} NextToken={}", first.one("nextToken"));
    let last = aws.ec2("DescribeInstances", &fields).await;
    assert_eq!(first.all("instanceId").len(), 5);
    assert!(last.all("nextToken").is_empty());
    let mut listed = [first.all("instanceId"), last.all("instanceId")].concat();
    listed.sort();
    ids.sort();
    assert_eq!(listed, ids);

    let many: String = (1..=201)
        .map(|n| format!(" Filter.1.Value.{n}=a"))
        .collect();
    for (fields, code) in [
        ("MaxResults=4", "InvalidParameterValue"),
        (
            "MaxResults=5 InstanceId.1=i-1",
            "InvalidParameterCombination",
        ),
        (&many, "FilterLimitExceeded"),
    ] {
        assert_eq!(aws.refusal("DescribeInstances", fields).await, code);
    }
}

#[tokio::test]
async fn a_terminated_instance_stays_so_and_leaves_its_vpc() {
    let aws = Aws::shared().await;
    let network = aws.network().await;
    let id = aws.launch(&network, "").await;
    for (action, passing, settled) in [
        ("StopInstances", "stopping", "stopped"),
        ("StartInstances", "pending", "running"),
        ("TerminateInstances", "shutting-down", "terminated"),
        ("TerminateInstances", "terminated", "terminated"),
    ] {
        let reply = aws.change(action, &id).await;
        assert_eq!(reply.one("currentState/name"), passing);
        assert_eq!(aws.instance(&id).await.one("instanceState/name"), settled);
    }
    let fields = format!("InstanceId.1={id}");
    let refusal = aws.refusal("StartInstances", &fields).await;
    assert_eq!(refusal, "IncorrectInstanceState");
    let in_vpc = filter(1, "vpc-id", &network.vpc);
    let listed = aws.ec2("DescribeInstances", &in_vpc).await;
    assert!(listed.all("instanceId").is_empty());
}

#[tokio::test]
async fn an_unknown_instance_refuses_the_whole_request() {
    let aws = Aws::shared().await;
    let id = aws.launch(&aws.network().await, "").await;
    for (action, list) in [
        ("TerminateInstances", "InstanceId"),
        ("CreateTags", "ResourceId"),
    ] {
        let fields =
            format!("{list}.1={id} {list}.2=i-0123456789abcdef0 Tag.1.Key=a Tag.1.Value=b");
        let refusal = aws.refusal(action, &fields).await;
        assert_eq!(refusal, "InvalidInstanceID.NotFound");
    }
    assert_eq!(aws.instance(&id).await.one("instanceState/name"), "running");
}

#[tokio::test]
async fn changing_one_metadata_option_keeps_the_others() {
    let aws = Aws::shared().await;
    let options = "MetadataOptions.HttpTokens=required MetadataOptions.HttpPutResponseHopLimit=3";
    let id = aws.launch(&aws.network().await, options).await;
    let fields = format!("InstanceId={id} HttpTokens=optional");
    aws.ec2("ModifyInstanceMetadataOptions", &fields).await;
    let instance = aws.instance(&id).await;
    assert_eq!(instance.one("httpTokens"), "optional");
    assert_eq!(instance.one("httpPutResponseHopLimit"), "3");
}

#[tokio::test]
async fn each_recorded_host_has_a_loopback_address_of_this_lab() {
    let aws = Aws::shared().await;
    let network = aws.network().await;
    let port: u16 = aws
        .0
        .endpoint()
        .rsplit(':')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let mut addresses = Vec::new();
    for _ in 0..2 {
        let instance = aws.instance(&aws.launch(&network, "").await).await;
        let address = instance.one("instancesSet/item/privateIpAddress");
        assert!(
            address.starts_with(&format!("127.{}.{}.", port / 256, port % 256)),
            "{address}"
        );
        assert!(
            instance
                .one("networkInterfaceSet/item/privateIpAddress")
                .starts_with("10.0.0.")
        );
        addresses.push(address);
    }
    assert_ne!(addresses[0], addresses[1]);

    let fields = format!(
        "MinCount=1 MaxCount=1 ImageId={} SubnetId={} PrivateIpAddress={}",
        crate::client::DEBIAN,
        network.subnet,
        addresses[0]
    );
    let heir = aws.ec2("RunInstances", &fields).await;
    assert_eq!(heir.one("instancesSet/item/privateIpAddress"), addresses[0]);
}
