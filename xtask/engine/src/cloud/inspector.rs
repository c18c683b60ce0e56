//! What an audit asks about an account, whoever made what is in it. Nothing here changes anything.

use async_trait::async_trait;
use jiff::Timestamp;
use onehost_core::audit::survey::{
    CommandRun, DhcpOption, Document, Endpoint, Fingerprint, FlowLog, Group, GroupRule, Interface,
    MachineImage, MirrorSession, NetworkAcl, Peering, Principal, ResolverRuleAssociation,
    RouteTable, Snapshot, SsmSession, Subnet, Template, Volume, Vpc,
};
use onehost_core::provision::resource::DnsRule;
use serde_json::Value;

use super::{Page, PinnedDocument, Reply};
use onehost_core::model::ids::InstanceId;

/// One read-only request of an audit. A list of ids is never empty, and holds at most 200. Unknown ids are left out of
/// the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question<'a> {
    /// Each of these takes the ids of VPCs.
    Vpcs(&'a [String]),
    Subnets(&'a [String]),
    RouteTables(&'a [String]),
    NetworkAcls(&'a [String]),
    Groups(&'a [String]),
    Interfaces(&'a [String]),
    Endpoints(&'a [String]),
    RequestedPeerings(&'a [String]),
    AcceptedPeerings(&'a [String]),
    FlowLogs(&'a [String]),
    /// The rules of these groups.
    Rules(&'a [String]),
    /// Text: the ranges of a prefix list.
    PrefixList(&'a str),

    /// The settings of a set of DHCP options.
    DhcpOptions(&'a str),
    /// All of the region's.
    MirrorSessions,
    /// The Resolver rules that are associated with a VPC.
    ResolverRules(&'a str),

    /// A flag of a VPC.
    DnsSupport(&'a str),
    DnsFailOpen(&'a str),
    DnsAssociations(&'a str),
    /// The rules of a rule group.
    DnsRules(&'a str),
    /// Text: the names in a domain list.
    Domains(&'a str),

    Template {
        id: &'a str,
        version: &'a str,
    },
    /// The volumes attached to these instances.
    Volumes(&'a [String]),
    /// These volumes, unless they are being deleted.
    VolumesById(&'a [String]),
    /// All of the region's that are not being deleted.
    AllVolumes,
    /// Text: the ids of the deleted volumes that a Recycle Bin rule keeps. With an id, only that one, which EC2 may
    /// refuse as not found.
    RetainedVolumes(Option<&'a str>),
    /// Those that have this fleet's tag, and are attached to nothing.
    LooseVolumes(&'a str),
    /// All of this account's, without whom they are shared with.
    OwnImages,
    OwnSnapshots,
    Images(&'a [String]),
    /// This account's, without whom they are shared with.
    Snapshots(&'a [String]),
    SnapshotsOfVolumes(&'a [String]),
    /// Text: whom it is shared with.
    ImageSharing(&'a str),
    SnapshotSharing(&'a str),
    DocumentSharing(&'a str),
    /// One version, by its number or as `$DEFAULT`, without whom it is shared with.
    Document {
        name: &'a str,
        version: &'a str,
    },
    /// The fingerprint of an instance's.
    UserData(&'a str),

    /// The resource policy of the table with this ARN, if it has one.
    TablePolicy(&'a str),
    /// Text: a table's stream and its replicas.
    TableCopies(&'a str),
    /// Text: the Kinesis streams that a table is sent to.
    TableDestinations(&'a str),
    /// Text: the attribute by which a table's items expire, if they do.
    TableExpiry(&'a str),
    /// A bucket's policy, if it has one.
    BucketPolicy(OwnBucket<'a>),
    /// Text: those whom its access list names, besides its owner.
    BucketGrantees(OwnBucket<'a>),
    /// Text: the buckets that it is replicated to.
    BucketReplicas(OwnBucket<'a>),

    /// Users, groups, roles, and managed policies.
    Directory,
    /// The roles alone, which is far quicker.
    Roles,
    /// Text: the organisation's management account, if this account is in one.
    ManagementAccount,
    /// Text: the documents of the State Manager associations that target every instance.
    AssociatedDocuments,
    /// Text: the id of a managed policy's default version.
    DefaultVersion(&'a str),
    Policy {
        arn: &'a str,
        version: &'a str,
    },
    /// Text, if it is switched on.
    DefaultHostRole,

    /// On every instance of the region.
    CommandsSince(Timestamp),
    /// One command's, on each of its instances.
    Runs(&'a str),
    OpenSessions,
    SessionsSince(Timestamp),
}

/// A bucket, with the account that must own it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnBucket<'a> {
    pub name: &'a str,
    pub owner: &'a str,
}

/// A DNS Firewall rule group that is bound to a VPC.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Association {
    pub priority: i32,
    pub group: String,
}

/// One item of IAM's listing of the account.
#[derive(Clone, Debug, PartialEq)]
pub enum DirectoryEntry {
    Principal(Principal),
    /// By its ARN.
    Policy(String, Value),
}

macro_rules! answers {
    ($($name:ident($item:ty),)*) => {
        /// One item of the answer to a [`Question`].
        #[derive(Clone, Debug, PartialEq)]
        pub enum Answer {
            $($name($item),)*
        }
        $(
            impl From<$item> for Answer {
                fn from(item: $item) -> Self {
                    Self::$name(item)
                }
            }

            impl TryFrom<Answer> for $item {
                type Error = ();

                fn try_from(answer: Answer) -> Result<Self, ()> {
                    match answer {
                        Answer::$name(item) => Ok(item),
                        _ => Err(()),
                    }
                }
            }
        )*
    };
}

answers! {
    Text(String),
    Flag(bool),
    Policy(Value),
    Vpc(Vpc),
    Subnet(Subnet),
    RouteTable(RouteTable),
    NetworkAcl(NetworkAcl),
    Group(Group),
    Rule(GroupRule),
    Interface(Interface),
    Endpoint(Endpoint),
    Peering(Peering),
    FlowLog(FlowLog),
    DhcpOption(DhcpOption),
    MirrorSession(MirrorSession),
    ResolverRule(ResolverRuleAssociation),
    Association(Association),
    DnsRule(DnsRule),
    Template(Template),
    Volume(Volume),
    Image(MachineImage),
    Snapshot(Snapshot),
    Document(Document),
    Fingerprint(Fingerprint),
    Directory(DirectoryEntry),
    Run(CommandRun),
    SsmSession(SsmSession),
}

/// How the probe is sent to a host.
#[derive(Clone, Copy, Debug)]
pub enum Probe<'a> {
    Document {
        document: &'a PinnedDocument,
        nonce: &'a str,
    },
    /// For AWS-RunShellScript, where there is no fleet to have documents.
    Script {
        lines: &'a [String],
        timeout_seconds: u32,
    },
}

/// The requests of an audit.
#[async_trait]
pub trait Inspector: Send + Sync {
    /// One page of the answer to `question`.
    async fn ask(&self, question: Question<'_>, page: Option<String>) -> Reply<Page<Answer>>;
    /// Sends one command to at most 50 instances, and returns its id. One that cannot take it fails the request.
    async fn probe(
        &self,
        probe: Probe<'_>,
        instances: &[InstanceId],
        delivery_seconds: u32,
    ) -> Reply<String>;
}
