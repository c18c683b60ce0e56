//! Security groups and their rules.

use super::*;

/// CloudFormation lets everything out of a group that lists no outbound rule. This leads nowhere.
const NOWHERE: &str = "127.0.0.1/32";

/// A security group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecurityGroup<T = String> {
    pub vpc: T,
    pub name: String,
    pub description: String,
    pub rules: Vec<Rule<T>>,
}

/// A rule of a security group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule<T = String> {
    pub direction: Direction,
    /// A protocol as EC2 names it: `tcp`, or `-1` for all.
    pub protocol: String,
    pub ports: Option<(i32, i32)>,
    /// An IPv4 or IPv6 range, or the id of a group or a prefix list.
    pub peer: T,
    /// The rule's description. It takes no part in comparisons.
    pub why: String,
}

/// Which way the connections that a rule allows are opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Ingress,
    Egress,
}

impl Rule {
    /// What the rule does. Two rules with the same label are the same rule.
    pub fn label(&self) -> String {
        let traffic = match (self.protocol.as_str(), self.ports) {
            ("-1", _) => "all".to_owned(),
            (protocol, None) => protocol.to_owned(),
            (protocol, Some((from, to))) if from == to => format!("{protocol}/{from}"),
            (protocol, Some((from, to))) => format!("{protocol}/{from}-{to}"),
        };
        match self.direction {
            Direction::Ingress => format!("{traffic} from {}", self.peer),
            Direction::Egress => format!("{traffic} to {}", self.peer),
        }
    }
}

impl Member for Rule {
    fn label(&self) -> String {
        Rule::label(self)
    }
}

impl Resolve for Rule<Text> {
    type Resolved = Rule;

    fn resolve(&self, resolver: Resolver<'_>) -> Rule {
        Rule {
            direction: self.direction,
            protocol: self.protocol.clone(),
            ports: self.ports,
            peer: self.peer.resolve(resolver),
            why: self.why.clone(),
        }
    }
}

/// What the listing of security groups leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SecurityGroupDetail {
    Rules,
}

/// A change to a security group.
#[derive(Clone, Debug, PartialEq)]
pub enum SecurityGroupEdit {
    Authorize(Direction, Vec<Rule>),
    /// By id, since a revocation by content that matches nothing can still succeed.
    Revoke(Direction, Vec<String>),
}

impl ResourceKind for SecurityGroup {
    type Planned = SecurityGroup<Text>;
    type Detail = SecurityGroupDetail;
    type Edit = SecurityGroupEdit;

    const TERRAFORM_FILE: &str = "network.tf";

    fields! { replaced_for: [vpc, name, description], edited: [rules] }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn details() -> Vec<Self::Detail> {
        vec![SecurityGroupDetail::Rules]
    }

    fn references(&self) -> Vec<&String> {
        Vec::from_iter(self.rules.iter().map(|it| &it.peer).chain([&self.vpc]))
    }

    fn vpc(&self) -> Option<&str> {
        Some(&self.vpc)
    }

    fn edits(&self, found: &Self, handles: &Handles) -> Vec<Self::Edit> {
        rule_edits(&self.rules, &found.rules, handles)
    }

    fn before_deletion(&self, handles: &Handles) -> Vec<Self::Edit> {
        revoke_group_peers(&self.rules, handles)
    }

    fn dry_run(&self, vpc: Option<String>) -> Option<DryRun> {
        Some(DryRun::CreateSecurityGroup { vpc: vpc? })
    }

    fn cloudformation(group: &Self::Planned, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let (mut ingress, mut egress) = (Vec::new(), Vec::new());
        for rule in &group.rules {
            let (list, group_key) = match rule.direction {
                Direction::Ingress => (&mut ingress, "SourceSecurityGroupId"),
                Direction::Egress => (&mut egress, "DestinationSecurityGroupId"),
            };
            let is_group = rule.peer.is_id_of(Kind::SecurityGroup);
            let peer_key = if is_group { group_key } else { "CidrIp" };
            list.push(json!({
                "IpProtocol": rule.protocol,
                "FromPort": rule.ports.map(|(from, _)| from),
                "ToPort": rule.ports.map(|(_, to)| to),
                peer_key: rule.peer,
                "Description": rule.why,
            }));
        }
        if egress.is_empty() {
            egress.push(json!({
                "IpProtocol": "-1",
                "CidrIp": NOWHERE,
                "Description": "Displaces the default rule. onehost apply removes it",
            }));
        }
        let group = json!({
            "VpcId": group.vpc,
            "GroupName": group.name,
            "GroupDescription": group.description,
            "SecurityGroupIngress": ingress,
            "SecurityGroupEgress": egress,
        });
        vec![Declaration::tagged("AWS::EC2::SecurityGroup", tags, group)]
    }

    fn left_to_apply(group: &Self::Planned) -> Option<String> {
        let has_egress = (group.rules.iter()).any(|rule| rule.direction == Direction::Egress);
        (!has_egress).then(|| {
            format!("Remove the rule to {NOWHERE}, which stands in for no outbound rule at all.")
        })
    }

    fn terraform(group: &Self::Planned, _: &Text) -> Vec<Declaration> {
        let properties = json!({
            "vpc_id": group.vpc,
            "name": group.name,
            "description": group.description,
            "ingress": rule_blocks(&group.rules, Direction::Ingress),
            "egress": rule_blocks(&group.rules, Direction::Egress),
        });
        vec![Declaration::main("aws_security_group", properties)]
    }
}

/// Revokes before it authorizes, so that a group is never more open than either state.
pub(super) fn rule_edits(want: &[Rule], have: &[Rule], held: &Handles) -> Vec<SecurityGroupEdit> {
    let lacking = |all: &[Rule], others: &[Rule], direction: Direction| -> Vec<Rule> {
        let others: Vec<String> = others.iter().map(Rule::label).collect();
        let lacks =
            |rule: &&Rule| rule.direction == direction && !others.contains(&Rule::label(rule));
        all.iter().filter(lacks).cloned().collect()
    };
    let mut edits = Vec::new();
    for direction in [Direction::Ingress, Direction::Egress] {
        let ids: Vec<String> = (lacking(have, want, direction).iter())
            .filter_map(|rule| held.rule_ids.get(&rule.label()).cloned())
            .collect();
        edits.extend((!ids.is_empty()).then_some(SecurityGroupEdit::Revoke(direction, ids)));
        let rules = lacking(want, have, direction);
        edits.extend((!rules.is_empty()).then_some(SecurityGroupEdit::Authorize(direction, rules)));
    }
    edits
}

/// A group cannot be deleted while a rule of another names it.
pub(super) fn revoke_group_peers(rules: &[Rule], handles: &Handles) -> Vec<SecurityGroupEdit> {
    let mut others = rules.to_vec();
    others.retain(|rule| !rule.peer.starts_with("sg-"));
    rule_edits(&others, rules, handles)
}

/// Terraform's inline rules. An empty list stands where there are none, so that it removes any others.
pub(super) fn rule_blocks(rules: &[Rule<Text>], direction: Direction) -> Value {
    let rules = Vec::from_iter(rules.iter().filter(|rule| rule.direction == direction));
    // The provider reads rules that differ only in their peers back as one block.
    let runs =
        rules.chunk_by(|a, b| (&a.protocol, a.ports, &a.why) == (&b.protocol, b.ports, &b.why));
    Value::from_iter(runs.map(|alike| {
        let (from, to) = alike[0].ports.unwrap_or_default();
        let peers = alike.iter().map(|rule| &rule.peer);
        let (groups, ranges): (Vec<_>, Vec<_>) =
            peers.partition(|peer| peer.is_id_of(Kind::SecurityGroup));
        json!({
            "protocol": alike[0].protocol,
            "from_port": from,
            "to_port": to,
            "security_groups": (!groups.is_empty()).then_some(groups),
            "cidr_blocks": (!ranges.is_empty()).then_some(ranges),
            "description": alike[0].why,
        })
    }))
}
