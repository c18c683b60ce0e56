//! S3's versions and Object Lock.

use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, Response};

use crate::client::{Aws, Xml, http, unique};

/// The CRC32 of an empty body. moto does not compare it with the body.
const CHECKSUM: (&str, &str) = ("x-amz-checksum-crc32", "AAAAAA==");

struct Bucket {
    aws: Aws,
    name: String,
}

impl Bucket {
    async fn create() -> Self {
        let (aws, name) = (Aws::shared().await, unique());
        let bucket = Self { aws, name };
        bucket.ask(Method::PUT, "", "").await.ok();
        bucket
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Response {
        let url = format!("{}/{}{path}", self.aws.0.endpoint(), self.name);
        let signature = "AWS4-HMAC-SHA256 Credential=lab/20260101/us-east-1/s3/aws4_request, \
                         SignedHeaders=host, Signature=0";
        let mut request = http().request(method, url).body(body.to_owned());
        for (name, value) in [headers, &[("authorization", signature)]].concat() {
            request = request.header(name, value);
        }
        request.send().await.unwrap()
    }

    async fn ask(&self, method: Method, path: &str, body: &str) -> Xml {
        let reply = self.send(method, path, &[], body).await;
        Xml::new(reply.status().as_u16(), reply.text().await.unwrap())
    }

    async fn set_versioning(&self, status: &str) -> Xml {
        let body =
            format!("<VersioningConfiguration><Status>{status}</Status></VersioningConfiguration>");
        self.ask(Method::PUT, "?versioning", &body).await
    }

    async fn lock(&self, days: u32) -> Xml {
        let body = format!(
            "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule>\
             <DefaultRetention><Mode>COMPLIANCE</Mode><Days>{days}</Days></DefaultRetention>\
             </Rule></ObjectLockConfiguration>"
        );
        self.ask(Method::PUT, "?object-lock", &body).await
    }

    /// Returns the id of the new version.
    async fn put(&self, key: &str, body: &str) -> String {
        let reply = self.send(Method::PUT, key, &[CHECKSUM], body).await;
        assert_eq!(reply.status(), 200);
        header(&reply, "x-amz-version-id")
    }
}

fn header(reply: &Response, name: &str) -> String {
    reply.headers()[name].to_str().unwrap().to_owned()
}

fn error(reply: Xml) -> String {
    format!("{} {}", reply.status, reply.one("Error/Code"))
}

#[tokio::test]
async fn a_bucket_in_use_can_be_locked_once_it_has_versions() {
    let bucket = Bucket::create().await;
    let get = |path| bucket.ask(Method::GET, path, "");
    let unset = error(get("?object-lock").await);
    assert_eq!(unset, "404 ObjectLockConfigurationNotFoundError");
    assert_eq!(get("?versioning").await.ok().all("Status"), [""; 0]);
    assert_eq!(error(bucket.lock(1).await), "409 InvalidBucketState");

    bucket.set_versioning("Enabled").await.ok();
    let early = bucket.put("/early", "").await;
    bucket.lock(1).await.ok();
    bucket.lock(30).await.ok();
    let lock = get("?object-lock").await;
    let found = ["ObjectLockEnabled", "Mode", "Days", "Years"].map(|it| lock.all(it).concat());
    assert_eq!(found, ["Enabled", "COMPLIANCE", "30", ""]);
    let suspended = bucket.set_versioning("Suspended").await;
    assert!(
        suspended
            .text
            .contains("so the versioning state cannot be changed")
    );
    assert_eq!(error(suspended), "409 InvalidBucketState");
    assert_eq!(get("?versioning").await.one("Status"), "Enabled");
    // The default retention does not reach back.
    let path = format!("/early?versionId={early}");
    assert_eq!(bucket.ask(Method::DELETE, &path, "").await.status, 204);

    let calls = bucket.aws.0.calls().unwrap();
    let own = (calls.iter()).filter(|it| it["params"]["Bucket"] == bucket.name);
    let expected = [
        "GetObjectLockConfiguration",
        "GetBucketVersioning",
        "PutObjectLockConfiguration",
        "PutBucketVersioning",
    ];
    assert_eq!(Vec::from_iter(own.map(|it| &it["action"]))[1..5], expected);
}

#[tokio::test]
async fn each_put_to_a_locked_bucket_is_a_version_that_cannot_be_deleted() {
    let bucket = Bucket::create().await;
    bucket.set_versioning("Enabled").await.ok();
    bucket.lock(2).await.ok();
    let unchecked = bucket.ask(Method::PUT, "/a/key", "").await;
    assert_eq!(error(unchecked), "400 InvalidRequest");
    let first = bucket.put("/a/key", "first").await;
    let second = bucket.put("/a/key", "second").await;
    bucket.put("/b/key", "").await;

    let path = format!("/a/key?versionId={first}");
    let deleted = bucket.ask(Method::DELETE, &path, "").await;
    assert_eq!(error(deleted), "403 AccessDenied");
    // Without a version, a deletion only hides the key behind a marker.
    assert_eq!(bucket.ask(Method::DELETE, "/a/key", "").await.status, 204);
    assert_eq!(bucket.ask(Method::GET, "/a/key", "").await.status, 404);

    let listed = bucket.ask(Method::GET, "?versions&prefix=a%2F", "").await;
    assert_eq!(listed.all("Version/VersionId"), [second, first]);
    assert_eq!(listed.all("DeleteMarker/IsLatest"), ["true"]);
    let written: Timestamp = listed.all("Version/LastModified")[1].parse().unwrap();
    let got = bucket.send(Method::GET, &path, &[], "").await;
    assert_eq!(header(&got, "x-amz-object-lock-mode"), "COMPLIANCE");
    let until = header(&got, "x-amz-object-lock-retain-until-date");
    let retention = written.duration_until(until.parse().unwrap());
    assert!((retention - SignedDuration::from_hours(48)).as_secs().abs() < 60);
    assert_eq!(got.text().await.unwrap(), "first");
}

#[tokio::test]
async fn a_bucket_that_is_made_with_tags_and_a_lock_has_versions_from_the_start() {
    let mut bucket = Bucket::create().await;
    bucket.name.push_str("-locked");
    let tagged = "<CreateBucketConfiguration><Tags><Tag><Key>a</Key><Value>b</Value></Tag></Tags>\
                  </CreateBucketConfiguration>";
    let locked = [("x-amz-bucket-object-lock-enabled", "true")];
    let created = bucket.send(Method::PUT, "", &locked, tagged).await;
    assert_eq!(created.status(), 200);
    bucket.lock(1).await.ok();
}
