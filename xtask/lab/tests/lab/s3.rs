//! What the front adds to moto's S3.

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;

use crate::client::{Aws, http, unique};

#[tokio::test]
async fn only_the_expected_owner_and_a_live_link_get_an_object() {
    let aws = Aws::shared().await;
    let bucket = format!("{}/{}", aws.0.endpoint(), unique());
    let credential = "lab/20260101/us-east-1/s3/aws4_request";
    let send = async |method: Method, path: &str, owner: &str| {
        let signature =
            format!("AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders=host, Signature=0");
        let request = (http().request(method, format!("{bucket}{path}")))
            .header("authorization", signature)
            .header("x-amz-expected-bucket-owner", owner)
            .body(if path.is_empty() { "" } else { "contents" });
        request.send().await.unwrap().status()
    };
    assert_eq!(send(Method::PUT, "", "123456789012").await, 200);
    assert_eq!(send(Method::PUT, "/key", "123456789012").await, 200);
    assert_eq!(send(Method::DELETE, "/key", "000000000001").await, 403);

    for (age, status) in [(0, 200), (16, 403)] {
        let signed = (Timestamp::now() - SignedDuration::from_mins(age)).strftime("%Y%m%dT%H%M%SZ");
        let link = format!(
            "{bucket}/key?X-Amz-Credential={credential}&X-Amz-Date={signed}&X-Amz-Expires=900"
        );
        assert_eq!(http().get(link).send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn links_carry_a_large_object_whole_and_the_log_has_none_of_it() {
    let aws = Aws::shared().await;
    let name = unique();
    let bucket = format!("{}/{name}", aws.0.endpoint());
    let credential = "lab/20260101/us-east-1/s3/aws4_request";
    let signature = format!("AWS4-HMAC-SHA256 Credential={credential}, Signature=0");
    let created = http().put(&bucket).header("authorization", signature);
    assert_eq!(created.send().await.unwrap().status(), 200);

    let signed = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    let link =
        format!("{bucket}/key?X-Amz-Credential={credential}&X-Amz-Date={signed}&X-Amz-Expires=900");
    let body = [b"contents=\xff\0\r\n&", name.as_bytes()]
        .concat()
        .repeat(2_300_000);
    let put = http().put(&link).body(body.clone()).send().await;
    assert_eq!(put.unwrap().status(), 200);
    let got = http().get(&link).send().await.unwrap().bytes().await;
    assert!(got.unwrap() == body);

    let log = concat!(
        env!("CARGO_TARGET_TMPDIR"),
        "/shared-lab/lab-state/calls.jsonl"
    );
    let log = std::fs::read_to_string(log).unwrap();
    let own: Vec<_> = log.lines().filter(|it| it.contains(&name)).collect();
    assert_eq!(own.len(), 3);
    assert!(own.iter().all(|it| !it.contains("contents")));
}
