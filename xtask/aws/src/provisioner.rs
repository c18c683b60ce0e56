//! [`Provisioner`], which hands each request to the [`KindApi`] of the resource's kind.

#![warn(clippy::wildcard_enum_match_arm)]

use async_trait::async_trait;
use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::ids::InstanceType;
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Identity, Occupant};
use onehost_core::provision::resource::{Detail, Edit, Handles, Kind, ResourceKind, Spec};
use onehost_engine::cloud::{Described, OccupantKind, Page, Provisioner, Reply, Selector};

use crate::ec2::{occupants, zones};
use crate::{Aws, kinds};

/// The token of a detail's next page.
pub(crate) type Next = Reply<Option<String>>;
/// The id of what was created, if the reply had one.
pub(crate) type Created = Reply<Option<String>>;

/// A change to a resource's tags.
#[derive(Clone, Copy)]
pub(crate) enum TagEdit<'a> {
    Set(&'a Tags),
    Remove(&'a [String]),
}

/// The reading of one page of one detail.
pub(crate) struct DetailRead<'a> {
    pub aws: &'a Aws,
    pub id: &'a str,
    pub token: Option<String>,
    pub handles: &'a mut Handles,
    /// Takes the details that this one reveals.
    pub further: &'a mut Vec<Detail>,
}

/// The requests for one kind of resource, implemented on its spec. Each method sends one.
pub(crate) trait KindApi: ResourceKind {
    /// One page of those that `selector` selects.
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>>;
    /// Adds one page of its tags to `found`, for a kind whose listing leaves them out.
    async fn read_tags(_: &Aws, found: &mut Found, _token: Option<String>) -> Next {
        Err(unsuited(found.kind(), Detail::Tags))
    }
    /// Fills in one page of a detail.
    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next;
    /// Creates it with its tags. `token` is used where AWS has an idempotency token.
    async fn create(&self, aws: &Aws, tags: &Tags, token: &str) -> Created;
    /// Changes its tags.
    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()>;
    /// Changes `found`, whose spec this is.
    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, token: &str) -> Reply<()>;
    /// Deletes the resource `id`, whose spec this is.
    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()>;
}

/// The refusal of a request that `what` has no counterpart for in AWS. Nothing is sent.
pub(crate) fn unsuited(what: impl std::fmt::Display, request: impl std::fmt::Debug) -> Fault {
    let message = format!("{request:?} does not apply to it");
    Fault::new(Class::Refused, &what.to_string(), "BadRequest", &message)
}

/// The name that `selector` asks for.
pub(crate) fn selected_name(selector: &Selector) -> Reply<&str> {
    match selector {
        Selector::Name(name) => Ok(name),
        Selector::Owned { .. } | Selector::Tags(_) | Selector::Vpc(_) => {
            Err(unsuited("a listing by name", selector))
        }
    }
}

/// Writes the functions that call the [`KindApi`] of each of these kinds. It does not compile if one is missing.
macro_rules! dispatch {
    ($($kind:ident,)*) => {
        pub(crate) async fn list(
            aws: &Aws,
            kind: Kind,
            selector: &Selector,
            token: Option<String>,
        ) -> Reply<Page<Found>> {
            match kind { $(Kind::$kind => <$kind>::list(aws, selector, token).await,)* }
        }

        pub(crate) async fn describe(
            aws: &Aws,
            found: &mut Found,
            detail: &Detail,
            token: Option<String>,
            further: &mut Vec<Detail>,
        ) -> Next {
            match detail {
                Detail::Tags => match found.kind() {
                    $(Kind::$kind => <$kind>::read_tags(aws, found, token).await,)*
                },
                $(Detail::$kind(own) => {
                    let Found { id, spec: Spec::$kind(spec), handles, .. } = found else {
                        return Err(unsuited(found.kind(), detail));
                    };
                    spec.describe(own, DetailRead { aws, id, token, handles, further }).await
                })*
            }
        }

        pub(crate) async fn create(aws: &Aws, spec: &Spec, tags: &Tags, token: &str) -> Created {
            match spec { $(Spec::$kind(spec) => spec.create(aws, tags, token).await,)* }
        }

        async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
            match found.kind() { $(Kind::$kind => <$kind>::retag(aws, found, edit).await,)* }
        }

        pub(crate) async fn edit(aws: &Aws, found: &Found, edit: &Edit, token: &str) -> Reply<()> {
            match edit {
                Edit::Tag(tags) => retag(aws, found, TagEdit::Set(tags)).await,
                Edit::Untag(keys) => retag(aws, found, TagEdit::Remove(keys)).await,
                $(Edit::$kind(own) => {
                    let Spec::$kind(spec) = &found.spec else {
                        return Err(unsuited(found.kind(), edit));
                    };
                    spec.edit(aws, found, own, token).await
                })*
            }
        }

        pub(crate) async fn delete(aws: &Aws, found: &Found) -> Reply<()> {
            match &found.spec { $(Spec::$kind(spec) => spec.delete(aws, &found.id).await,)* }
        }
    };
}

pub(crate) use dispatch;

#[async_trait]
impl Provisioner for Aws {
    async fn identity(&self) -> Reply<Identity> {
        let caller = send!("sts:GetCallerIdentity", self.sts.get_caller_identity())?;
        let identity =
            (caller.account.zip(caller.arn)).map(|(account, arn)| Identity { account, arn });
        identity.ok_or_else(|| Fault::malformed("sts:GetCallerIdentity", "account"))
    }

    async fn zones(&self) -> Reply<Vec<String>> {
        zones::list(&self.ec2).await
    }

    async fn offerings(
        &self,
        types: &[InstanceType],
        page: Option<String>,
    ) -> Reply<Page<(String, String)>> {
        zones::offerings(&self.ec2, types, page).await
    }

    async fn list(
        &self,
        kind: Kind,
        selector: &Selector,
        page: Option<String>,
    ) -> Reply<Page<Found>> {
        kinds::list(self, kind, selector, page).await
    }

    async fn describe(
        &self,
        mut found: Found,
        detail: &Detail,
        page: Option<String>,
    ) -> Reply<Described> {
        let mut further = Vec::new();
        let next = kinds::describe(self, &mut found, detail, page, &mut further).await?;
        Ok(Described {
            found,
            next,
            further,
        })
    }

    async fn occupants(
        &self,
        kind: OccupantKind,
        vpcs: &[String],
        page: Option<String>,
    ) -> Reply<Page<Occupant>> {
        occupants::list(self, kind, vpcs, page).await
    }

    async fn create(&self, spec: &Spec, tags: &Tags, token: &str) -> Reply<String> {
        let id = kinds::create(self, spec, tags, token).await?;
        id.ok_or_else(|| Fault::malformed(&format!("creating a {}", spec.kind()), "id"))
    }

    async fn edit(&self, found: &Found, edit: &Edit, token: &str) -> Reply<()> {
        kinds::edit(self, found, edit, token).await
    }

    async fn delete(&self, found: &Found) -> Reply<()> {
        kinds::delete(self, found).await
    }

    async fn delete_occupant(&self, kind: OccupantKind, id: &str) -> Reply<()> {
        match kind == OccupantKind::Endpoints {
            true => kinds::endpoint::delete(self, id).await,
            false => kinds::security_group::delete(self, id).await,
        }
    }
}
