//! What the engine relies on from the signing key, the locked bucket and CloudTrail. It follows the suite's launches.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::SignedDuration;
use onehost_core::model::fault::Class;
use onehost_core::model::signing::{Attested, Purpose};
use onehost_core::period::Span;
use onehost_core::period::trail::{Action, EventReader};
use onehost_core::provision::resource::{EVIDENCE, Kind};
use onehost_engine::Fleet;
use onehost_engine::signing::{Author, public_key};

use super::{Applied, all, class};

pub(super) async fn check(fleet: &Applied<'_>) {
    the_key_signs_a_message_of_any_length(fleet).await;
    a_second_write_hides_no_earlier_version(fleet).await;
    a_launch_and_a_termination_appear_with_their_caller(fleet).await;
}

async fn the_key_signs_a_message_of_any_length(applied: &Applied<'_>) {
    let fleet = Fleet::connect(applied.cloud.clone(), applied.config)
        .await
        .unwrap();
    let (author, content) = (Author::InFleet(&fleet, None), "x".repeat(10_000));
    let envelope = author
        .sign(Purpose::Receipt, Attested::named("it"), &content)
        .await
        .unwrap();
    let statement = envelope.open().unwrap();
    statement
        .require_key(&[public_key(&fleet).await.unwrap()])
        .unwrap();
    assert_eq!(statement.content(Purpose::Receipt), Ok(content));
    assert_eq!(
        class(applied.cloud.keys.public_key("alias/absent").await),
        Some(Class::NotFound)
    );
}

async fn a_second_write_hides_no_earlier_version(fleet: &Applied<'_>) {
    let bucket = fleet
        .found(Kind::Bucket, EVIDENCE)
        .spec
        .try_as_bucket_ref()
        .unwrap();
    let objects = &fleet.cloud.objects;
    for (key, contents) in [
        ("checks/a/1", "first"),
        ("checks/a/1", "second"),
        ("checks/b/1", "other"),
    ] {
        objects
            .put(bucket, key, contents.as_bytes().into())
            .await
            .unwrap();
    }
    let mut read = BTreeSet::new();
    for object in all(|page| objects.versions(bucket, "checks/a/", page)).await {
        assert!(
            fleet
                .cloud
                .world
                .now()
                .duration_since(object.stored_at)
                .abs()
                < SignedDuration::from_mins(5)
        );
        let contents = objects.read_version(bucket, &object).await.unwrap();
        assert_eq!(contents.len() as u64, object.bytes);
        read.insert(String::from_utf8(contents).unwrap());
    }
    assert_eq!(read, ["first", "second"].map(String::from).into());
}

async fn a_launch_and_a_termination_appear_with_their_caller(fleet: &Applied<'_>) {
    let subnets = fleet
        .account
        .of_kind(Kind::Subnet)
        .map(|it| it.found.id.clone());
    let reader = EventReader::new(fleet.config, subnets.collect());
    let now = fleet.cloud.world.now();
    let span = Span { from: now, to: now }.widened(SignedDuration::from_hours(24));
    let acts = async |name| {
        // Only two lookups a second are allowed.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let events = fleet
            .cloud
            .trail
            .events(name, span, None)
            .await
            .unwrap()
            .items;
        Vec::from_iter(
            events
                .iter()
                .flat_map(|it| reader.acts(it).unwrap())
                .map(|it| it.act),
        )
    };
    let found = super::eventually("CloudTrail has a termination", async || {
        acts("TerminateInstances").await.pop()
    });
    let terminated = found.await;
    assert_eq!(terminated.by.as_str(), fleet.account.identity.arn);
    let launches = acts("RunInstances").await;
    let launch = launches
        .iter()
        .find(|it| it.resource == terminated.resource)
        .unwrap();
    assert!(
        matches!(&launch.action, Action::Launch { token } if !token.is_empty())
            && launch.at <= terminated.at
    );
}
