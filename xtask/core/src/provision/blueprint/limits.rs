//! The limits on a configuration that show only in what the blueprint makes of it.

use super::PublishedConfig;
use crate::model::config::{Checked, Config, require};
use crate::model::operator::Operator;
use crate::provision::policy;

/// IAM's default quota, which does not count white space.
const MAX_TRUST_CHARACTERS: usize = 2048;
/// The most that a parameter holds in Parameter Store's advanced tier.
const MAX_PARAMETER_BYTES: usize = 8192;

pub(crate) fn check_limits(config: &Config) -> Checked {
    Operator::all().try_for_each(|role| {
        let size = policy::longest_size(&role.trust(config));
        require(
            size <= MAX_TRUST_CHARACTERS,
            &["access"],
            format!(
                "the {role}'s trust policy would take {size} characters, and IAM allows {MAX_TRUST_CHARACTERS}"
            ),
            "name an account in place of many of its roles, or fewer subjects",
        )
    })?;
    require(
        PublishedConfig::size_of(config) <= MAX_PARAMETER_BYTES,
        &[],
        "the configuration is too large to publish in Parameter Store, which holds 8 KB",
        "shorten the image's steps, the tags or the waivers",
    )
}
