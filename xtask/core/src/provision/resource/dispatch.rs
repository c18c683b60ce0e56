//! The enums over all kinds, each method of which calls the kind's [`ResourceKind`](super::ResourceKind).

/// Takes each kind's name, which is also that of its spec's struct, and the payload of its `Spec`.
macro_rules! define_kinds {
    ($($kind:ident($spec:ty),)*) => {
        /// A kind of resource. A kind may depend only on itself and on those before it, so
        /// resources are deleted in the reverse of this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Kind {
            $($kind,)*
        }

        /// What a resource is made of. `T` is [`Text`] in a blueprint, and `String` once resolved or observed.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::EnumTryAs)]
        #[serde(tag = "kind", content = "fields", rename_all = "kebab-case")]
        pub enum Spec<T = String> {
            $($kind($spec),)*
        }

        /// A part of a resource that its listing leaves out.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Detail {
            Tags,
            $($kind(<$kind as ResourceKind>::Detail),)*
        }

        /// One request that changes an existing resource.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Edit {
            Tag(Tags),
            /// Never empty: to EC2, no keys means all of them.
            Untag(Vec<String>),
            $($kind(<$kind as ResourceKind>::Edit),)*
        }

        impl Edit {
            /// The kind that it is for, or `None` if it suits all.
            pub fn kind(&self) -> Option<Kind> {
                match self {
                    Self::Tag(_) | Self::Untag(_) => None,
                    $(Self::$kind(_) => Some(Kind::$kind),)*
                }
            }
        }

        impl Kind {
            /// Every kind, in order.
            pub const ALL: &[Kind] = &[$(Kind::$kind,)*];

            /// How resources of this kind are looked for.
            pub fn lookup(self) -> Lookup {
                match self { $(Self::$kind => <$kind>::lookup(),)* }
            }

            /// What has to be read after a listing to complete a resource of this kind.
            pub fn details(self) -> Vec<Detail> {
                match self {
                    $(Self::$kind => {
                        let tags = (!<$kind>::LISTED_WITH_TAGS).then_some(Detail::Tags);
                        let own = <$kind>::details().into_iter().map(Detail::$kind);
                        tags.into_iter().chain(own).collect()
                    })*
                }
            }

            pub(crate) fn aws_name(self, fleet: &FleetName, region: &Region, name: &str) -> String {
                match self { $(Self::$kind => <$kind>::aws_name(fleet, region, name),)* }
            }

            pub(crate) fn arn_prefix(self) -> Option<&'static str> {
                match self { $(Self::$kind => <$kind>::ARN_PREFIX,)* }
            }

            pub(crate) fn failure_lingers(self) -> bool {
                match self { $(Self::$kind => <$kind>::FAILURE_LINGERS,)* }
            }

            pub(crate) fn replaced_with_references(self) -> bool {
                match self { $(Self::$kind => <$kind>::REPLACED_WITH_REFERENCES,)* }
            }

            pub(crate) fn terraform_file(self) -> &'static str {
                match self { $(Self::$kind => <$kind>::TERRAFORM_FILE,)* }
            }

            pub(crate) fn cloudformation_id(self) -> Option<&'static str> {
                match self { $(Self::$kind => <$kind>::CLOUDFORMATION_ID,)* }
            }

            pub(crate) fn cloudformation_takes_tag(self, key: &str, value: &str) -> bool {
                match self { $(Self::$kind => <$kind>::cloudformation_takes_tag(key, value),)* }
            }

            pub(crate) fn exported_after(self, other: Self) -> bool {
                match self { $(Self::$kind => <$kind>::exported_after(other),)* }
            }
        }

        impl<T> Spec<T> {
            /// The kind that this is a spec of.
            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind,)* }
            }
        }

        impl Spec<Text> {
            pub(crate) fn resolve(&self, resolver: Resolver<'_>) -> Spec {
                match self { $(Self::$kind(it) => Spec::$kind(<$kind>::resolve(it, resolver).into()),)* }
            }

            pub(crate) fn charge(&self) -> Option<(Charge, u32)> {
                match self { $(Self::$kind(it) => <$kind>::charge(it),)* }
            }

            pub(crate) fn cloudformation(&self, this: &Text, tags: &Tags) -> Vec<Declaration> {
                match self { $(Self::$kind(it) => <$kind>::cloudformation(it, this, tags),)* }
            }

            pub(crate) fn left_to_apply(&self) -> Option<String> {
                match self { $(Self::$kind(it) => <$kind>::left_to_apply(it),)* }
            }

            pub(crate) fn terraform(&self, this: &Text) -> Vec<Declaration> {
                match self { $(Self::$kind(it) => <$kind>::terraform(it, this),)* }
            }
        }

        impl Spec {
            /// The ids and ARNs of the other resources that it uses.
            pub fn references(&self) -> Vec<&String> {
                match self { $(Self::$kind(it) => it.references(),)* }
            }

            /// The VPC that the resource is in, for kinds that say.
            pub fn vpc(&self) -> Option<&str> {
                match self { $(Self::$kind(it) => it.vpc(),)* }
            }

            /// How `doctor` tries its creation, if AWS offers that. `vpc` is any VPC that exists.
            pub fn dry_run(&self, vpc: Option<String>) -> Option<DryRun> {
                match self { $(Self::$kind(it) => it.dry_run(vpc),)* }
            }

            pub(crate) fn fields(&self) -> Vec<Field<'_>> {
                match self { $(Self::$kind(it) => it.fields(),)* }
            }

            pub(crate) fn keep(&mut self, field: &str, key: Option<&str>, found: &Self) {
                match (self, found) {
                    $((Self::$kind(it), Self::$kind(found)) => it.keep(field, key, found),)*
                    (it, _) => unreachable!("a {} was compared with a {}", it.kind(), found.kind()),
                }
            }

            pub(crate) fn edits(&self, found: &Self, handles: &Handles) -> Vec<Edit> {
                match (self, found) {
                    $((Self::$kind(it), Self::$kind(found)) => {
                        it.edits(found, handles).into_iter().map(Edit::$kind).collect()
                    })*
                    (it, _) => unreachable!("a {} was compared with a {}", it.kind(), found.kind()),
                }
            }

            pub(crate) fn before_deletion(&self, handles: &Handles) -> Vec<Edit> {
                match self {
                    $(Self::$kind(it) => {
                        it.before_deletion(handles).into_iter().map(Edit::$kind).collect()
                    })*
                }
            }
        }
    };
}

pub(super) use define_kinds;
