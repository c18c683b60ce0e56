//! `image`, where it depends on what EC2 lists.

use serde_json::json;

use crate::harness::{Site, text};

#[test]
fn prune_sees_a_disabled_image_and_removes_all_of_an_unused_one() {
    let site = Site::applied("");
    let build = || text(&site.json("image build", 0)["id"]);
    let disabled = build();
    site.ec2(&format!("DisableImage ImageId={disabled}"));
    let before = site.inventory();
    let unused = build();
    site.ok(&format!("image packages {unused}"));
    let with_unused = site.inventory();
    // The newest image is spared.
    let newest = build();
    let mut expected = site.inventory();
    for (kind, ids) in &mut expected {
        ids.retain(|id| before[kind].contains(id) || !with_unused[kind].contains(id));
    }
    assert_ne!(site.inventory(), expected);
    assert_eq!(site.json("image prune --yes", 0)["images"], json!([unused]));
    assert_eq!(site.inventory(), expected);
    site.ok("image prune").prints("it is disabled");

    site.ok(&format!("image promote {newest}"));
    site.ok("image build --promote");
    assert_eq!(site.json("image rollback", 0)["id"], newest);
    site.ok("image list").prints(&newest);
}
