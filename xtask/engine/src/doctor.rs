//! Asks an account whether it can hold a fleet. It changes nothing, and needs nothing to exist.

use onehost_core::model::config::Zones;
use onehost_core::model::fault::Class;
use onehost_core::model::tags;
use onehost_core::provision::account::Account;
use onehost_core::provision::bindings::Bindings;
use onehost_core::provision::blueprint::base_image_parameter;
use onehost_core::provision::doctor::{
    self, Diagnosis, Health, InstanceTypeInfo, Quota, QuotaNeed, QuotaUsage,
};
use onehost_core::provision::other_services::{self, ServiceTraces};
use onehost_core::provision::resource::{DryRun, Kind};

use crate::Fleet;
use crate::audit::Surveyor;
use crate::cloud::{Question, QuotaResource, QuotaValue, Reply};
use crate::retry::{pages, retry};

/// Runs every check of `onehost doctor`.
pub async fn diagnose(fleet: &Fleet) -> Vec<Diagnosis> {
    let identity = &fleet.identity;
    let mut all = vec![Diagnosis::new(
        "credentials",
        Health::Ok,
        format!("{} in account {}", identity.arn, identity.account),
    )];
    let account = fleet.observe().await;
    let types = &doctor::launched_types(fleet.config());
    let facts = pages(fleet.world(), |page| {
        fleet.cloud.preflight.instance_types(types, page)
    })
    .await;
    match placement(fleet, &account, &facts).await {
        Ok(diagnoses) => all.extend(diagnoses),
        Err(fault) => all.push(Diagnosis::unanswered("instance-types", &fault)),
    }
    all.extend(permissions(fleet, &account).await);
    all.extend(quotas(fleet, facts).await);
    if fleet.config().host.kms_key.is_none() {
        all.push(
            match retry(fleet.world(), || fleet.cloud.preflight.default_disk_key()).await {
                Ok(key) => doctor::default_disk_key(&key),
                Err(fault) => Diagnosis {
                    status: Health::Note,
                    ..Diagnosis::unanswered("disk-key", &fault)
                },
            },
        );
    }
    all.extend(
        transit_gateway(fleet)
            .await
            .unwrap_or_else(|fault| Some(Diagnosis::unanswered("transit-gateway", &fault))),
    );
    all.extend(doctor::managers_disk_key(fleet.config()));
    all.extend(
        (certificate(fleet).await)
            .unwrap_or_else(|fault| Some(Diagnosis::unanswered("certificate", &fault))),
    );
    all.extend(match signs(fleet).await {
        Ok(signs) => other_services::diagnose(&signs),
        Err(fault) => vec![other_services::unread(fault)],
    });
    let mut distinct = Vec::new();
    for diagnosis in all {
        if !distinct.contains(&diagnosis) {
            distinct.push(diagnosis);
        }
    }
    distinct
}

/// `None` if the configuration names no transit gateway.
pub(crate) async fn transit_gateway(fleet: &Fleet) -> Reply<Option<Diagnosis>> {
    let Some(id) = &fleet.config().network.transit_gateway else {
        return Ok(None);
    };
    let state = retry(fleet.world(), || {
        fleet.cloud.preflight.transit_gateway(id.as_str())
    })
    .await?;
    Ok(Some(doctor::transit_gateway(id, state.as_deref())))
}

/// `None` if the configuration has no endpoint.
pub(crate) async fn certificate(fleet: &Fleet) -> Reply<Option<Diagnosis>> {
    let Some(endpoint) = &fleet.config().manager.endpoint else {
        return Ok(None);
    };
    let ask = || (fleet.cloud.preflight).certificate(endpoint.certificate.as_str());
    let found = retry(fleet.world(), ask).await?;
    Ok(Some(doctor::certificate(
        fleet.config(),
        endpoint,
        found.as_ref(),
    )))
}

async fn signs(fleet: &Fleet) -> Reply<ServiceTraces> {
    let surveyor = Surveyor::of(fleet);
    Ok(ServiceTraces {
        roles: surveyor.role_arns().await?,
        documents: surveyor.all(Question::AssociatedDocuments).await?,
        default_host_role: surveyor.optional(Question::DefaultHostRole).await?,
    })
}

async fn placement(
    fleet: &Fleet,
    account: &Account,
    facts: &Reply<Vec<InstanceTypeInfo>>,
) -> Reply<Vec<Diagnosis>> {
    let config = fleet.config();
    let available = retry(fleet.world(), || fleet.cloud.provisioner.zones()).await?;
    let types = &doctor::launched_types(config);
    let offered = pages(fleet.world(), |page| {
        fleet.cloud.provisioner.offerings(types, page)
    })
    .await?;
    let chosen = match &config.network.zones {
        Zones::Named(names) => names.iter().map(ToString::to_string).collect(),
        Zones::Count(count) => account.choose_zones(*count as usize),
    };
    let mut diagnoses = vec![doctor::zones(config, &available, &chosen)];
    diagnoses.extend(doctor::instance_types(
        config,
        &chosen,
        &offered,
        &facts.clone()?,
    ));
    Ok(diagnoses)
}

async fn usage(fleet: &Fleet, resource: QuotaResource) -> Reply<Vec<QuotaUsage>> {
    pages(fleet.world(), |page| {
        fleet
            .cloud
            .preflight
            .in_use(resource, &fleet.identity.account, page)
    })
    .await
}

async fn permissions(fleet: &Fleet, account: &Account) -> Vec<Diagnosis> {
    const CHECK: &str = "permissions";
    let mut diagnoses: Vec<Diagnosis> = account
        .gaps
        .iter()
        .map(|gap| Diagnosis::of_permission(&gap.fault))
        .collect();
    if diagnoses.is_empty() {
        diagnoses.push(Diagnosis::new(
            CHECK,
            Health::Ok,
            "everything that `plan` reads can be read",
        ));
    }
    let mut allowed = Vec::new();
    for dry_run in dry_runs(fleet, account, &mut diagnoses).await {
        match try_dry(fleet, dry_run.clone(), &mut diagnoses).await {
            Ok(()) => allowed.push(dry_run.action()),
            // A range that the borrowed VPC lacks, or that the fleet's own has already, is no fault of the account's.
            Err(fault) if fault.code.starts_with("InvalidSubnet.") => {
                let message = format!(
                    "{} was not checked: EC2 refused its range before it looked at permissions",
                    dry_run.action()
                );
                diagnoses.push(Diagnosis::new(CHECK, Health::Note, message));
            }
            Err(fault)
                if fault.class == Class::Denied
                    && !fault.by_organisation()
                    && dry_run.stands_in(&account.vpc_ids()) =>
            {
                let message = format!(
                    "{} was not checked: its dry run has to reach outside the fleet, which these credentials may not do, and nor may onehost's own roles",
                    dry_run.action()
                );
                diagnoses.push(Diagnosis::new(CHECK, Health::Note, message));
            }
            Err(fault) => diagnoses.push(Diagnosis::of_permission(&fault)),
        }
    }
    if !allowed.is_empty() {
        diagnoses.push(Diagnosis::new(
            CHECK,
            Health::Ok,
            format!("dry runs allow {}", allowed.join(", ")),
        ));
    }
    let untested = "only EC2 has dry runs, so writing to IAM, Systems Manager and the other services was not checked";
    diagnoses.push(Diagnosis::new(CHECK, Health::Note, untested));
    diagnoses
}

/// Makes a dry run. A launch goes on to the fleet's other types if the Free plan refuses one, as a real one does.
async fn try_dry(fleet: &Fleet, mut dry_run: DryRun, diagnoses: &mut Vec<Diagnosis>) -> Reply<()> {
    let tags = fleet.config().tags_for(tags::HOST);
    let mut others = fleet.config().host.instance_types.iter().skip(1);
    loop {
        let reply = retry(fleet.world(), || {
            fleet.cloud.preflight.dry_run(&dry_run, &tags)
        })
        .await;
        match (reply, &mut dry_run, others.next()) {
            (Err(fault), DryRun::RunInstances { instance_type, .. }, Some(next))
                if fault.by_free_plan() =>
            {
                let message = format!("the account's Free plan refuses {instance_type}");
                diagnoses.push(Diagnosis::new("instance-types", Health::Note, message));
                *instance_type = next.clone();
            }
            (reply, ..) => return reply,
        }
    }
}

/// One of each sort of create that the blueprint calls for.
async fn dry_runs(fleet: &Fleet, account: &Account, diagnoses: &mut Vec<Diagnosis>) -> Vec<DryRun> {
    let config = fleet.config();
    // A dry run needs ids that exist. Before the fleet has a subnet, any other stands in.
    let own = account
        .get(&Kind::Subnet.named("hosts-1"))
        .and_then(|found| Some((found.id.clone(), found.spec.vpc()?.to_owned())));
    let subnet_and_vpc = match own {
        Some(own) => Some(own),
        None => usage(fleet, QuotaResource::Subnets)
            .await
            .into_iter()
            .flatten()
            .find_map(|subnet| Some((subnet.id, subnet.vpc?))),
    };
    let vpc = subnet_and_vpc.as_ref().map(|(_, vpc)| vpc.clone());
    let bindings = Bindings::new(account, config);
    let mut dry_runs: Vec<DryRun> = Vec::new();
    for resource in &fleet.blueprint.resources {
        let Some(dry_run) = bindings.resolve(resource).dry_run(vpc.clone()) else {
            continue;
        };
        if dry_runs
            .iter()
            .all(|earlier| earlier.action() != dry_run.action())
        {
            dry_runs.push(dry_run);
        }
    }
    let parameter = base_image_parameter(fleet.class());
    match (
        retry(fleet.world(), || fleet.cloud.parameters.get(&parameter)).await,
        subnet_and_vpc,
    ) {
        (Err(fault), _) => diagnoses.push(Diagnosis::of_permission(&fault)),
        (Ok(None), _) => {
            diagnoses.push(Diagnosis::problem(
                "region",
                format!("{} has no base image {parameter}", config.region),
                "choose another image.base",
            ));
        }
        (Ok(Some(image)), Some((subnet, _))) => {
            dry_runs.push(DryRun::RunInstances {
                image,
                instance_type: config.host.preferred_type().clone(),
                subnet,
            });
        }
        (Ok(Some(_)), None) => diagnoses.push(Diagnosis::new(
            "permissions",
            Health::Note,
            "the region has no subnet yet, so launching and creating inside a VPC were not checked",
        )),
    }
    dry_runs
}

async fn quotas(fleet: &Fleet, facts: Reply<Vec<InstanceTypeInfo>>) -> Vec<Diagnosis> {
    let counted = [
        (Kind::Vpc, Quota::VPCS, QuotaResource::Vpcs),
        (
            Kind::InternetGateway,
            Quota::INTERNET_GATEWAYS,
            QuotaResource::InternetGateways,
        ),
        (
            Kind::ElasticIp,
            Quota::ELASTIC_IPS,
            QuotaResource::ElasticIps,
        ),
    ];
    let mut needs: Vec<(QuotaNeed, QuotaResource)> = counted
        .map(|(kind, quota, resource)| {
            (QuotaNeed::of_kind(&fleet.blueprint, kind, quota), resource)
        })
        .into();
    let mut diagnoses = Vec::new();
    match facts {
        Ok(facts) => needs.extend(
            QuotaNeed::vcpus(fleet.config(), &facts)
                .into_iter()
                .map(|need| (need, QuotaResource::OnDemandInstances)),
        ),
        Err(fault) => diagnoses.push(Diagnosis::unanswered("quotas", &fault)),
    }
    for (need, resource) in needs.iter().filter(|(need, _)| need.units > 0) {
        let judged = async {
            Reply::Ok(need.judge(
                fleet.config(),
                limit(fleet, &need.quota).await?,
                &usage(fleet, *resource).await?,
            ))
        };
        diagnoses.push(
            judged
                .await
                .unwrap_or_else(|fault| Diagnosis::unanswered("quotas", &fault)),
        );
    }
    diagnoses
}

async fn limit(fleet: &Fleet, quota: &Quota) -> Reply<u32> {
    match retry(fleet.world(), || {
        fleet.cloud.preflight.quota(quota, QuotaValue::Applied)
    })
    .await
    {
        Err(fault) if fault.class == Class::NotFound => {
            retry(fleet.world(), || {
                fleet.cloud.preflight.quota(quota, QuotaValue::Default)
            })
            .await
        }
        reply => reply,
    }
}
