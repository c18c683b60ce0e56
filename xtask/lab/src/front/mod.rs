//! The AWS endpoint. Each service's module mends what moto gets wrong, and passes the rest on.

mod acm;
mod balancing;
mod cbor;
mod cloudtrail;
mod collisions;
mod dynamodb;
mod ec2;
mod iam;
mod journal;
mod kms;
mod logs;
mod object_lock;
mod outbound;
mod paging;
pub mod query;
mod quotas;
mod resolver;
mod s3;
mod scaling;
mod ssm;
mod stale;
mod sts;
pub mod vendor;
pub mod wire;
mod xml;

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use tokio::sync::{Mutex, MutexGuard};

use self::wire::{Answer, Call, Reply};
use crate::error::{Error, Result};
use crate::fault::{self, Effects, Faults};
use crate::folder::open_log;
use crate::hosts::Rack;
use crate::moto::Moto;

/// How often Auto Scaling's groups act when no request makes them.
const TICK: Duration = Duration::from_secs(1);

/// What the front remembers of one region, beside what moto does.
#[derive(Default)]
struct Region {
    ec2: ec2::Memory,
    groups: scaling::Groups,
    balancers: balancing::Memory,
    certificates: acm::Unvalidated,
    ssm: ssm::Memory,
    buckets: s3::Memory,
    resolver: resolver::Memory,
    transactions: dynamodb::Transactions,
    replies: stale::Replies,
    history: cloudtrail::History,
}

/// What a service's module works with while it serves one request.
#[derive(Clone, Copy)]
struct Context<'a> {
    moto: &'a Moto,
    rack: &'a Arc<Rack>,
    region: &'a str,
    effects: &'a Effects,
}

pub struct Front {
    moto: Moto,
    rack: Arc<Rack>,
    faults: Mutex<Faults>,
    writes: collisions::Writes,
    /// Held for the whole of a request, which may take several of moto's.
    regions: Mutex<HashMap<String, Region>>,
    sessions: Mutex<sts::Sessions>,
    calls: File,
}

impl Front {
    pub async fn new(moto: Moto, rack: Arc<Rack>, calls: &Path) -> Result<Self> {
        let mut regions = HashMap::<String, Region>::new();
        for (description, disk) in rack.kept_images() {
            let context = Context {
                moto: &moto,
                rack: &rack,
                region: &description.region,
                effects: &Effects::default(),
            };
            let memory = &mut regions.entry(description.region.clone()).or_default().ec2;
            let restored = ec2::restore_image(context, memory, &description, disk).await;
            restored.map_err(|refusal| {
                Error::Refused(format!("cannot register a kept image: {}", refusal.message))
            })?;
        }
        Ok(Self {
            moto,
            rack,
            faults: Mutex::default(),
            writes: collisions::Writes::default(),
            regions: Mutex::new(regions),
            sessions: Mutex::default(),
            calls: open_log(calls)?,
        })
    }

    pub async fn faults(&self) -> MutexGuard<'_, Faults> {
        self.faults.lock().await
    }

    pub async fn serve(&self, request: Request) -> Response {
        let call = match Call::read(request).await {
            Ok(call) => call,
            Err(refusal) => return refusal.as_query_error().into_response(),
        };
        let mut effects = self.faults().await.strike(&call.service, &call.action);
        if effects.hang {
            return std::future::pending().await;
        }
        if call.service == "s3" && matches!(call.action.as_str(), "GetObject" | "PutObject") {
            return self.transfer(&call, effects).await.into_response();
        }
        let writing = self.writes.begin(&call);
        let mut regions = self.regions.lock().await;
        let region = regions.entry(call.region.clone()).or_default();
        let refusal = effects.refusal.take();
        let context = Context {
            moto: &self.moto,
            rack: &self.rack,
            region: &call.region,
            effects: &effects,
        };
        let shows_groups = ["autoscaling", "ec2", "elasticloadbalancing"].contains(&&*call.service);
        if shows_groups {
            self.scale(&call.region, region).await;
        }
        let scene = journal::survey(context, region, &call).await;

        let answer = match (refusal, &writing) {
            (Some(refusal), _) => Err(refusal),
            (None, Err(collision)) => Ok(Reply::clone(collision)),
            (None, Ok(_)) => self.answer(context, region, &call).await,
        };
        if cloudtrail::is_recorded(&call) {
            self.record(context, region, &call, &answer).await;
        }
        if call.service == "autoscaling" {
            self.scale(&call.region, region).await;
        }
        self.conclude(&call, &effects, scene, answer)
            .await
            .into_response()
    }

    /// Adds a request to CloudTrail's history.
    async fn record(
        &self,
        context: Context<'_>,
        region: &mut Region,
        call: &Call,
        answer: &Answer<Reply>,
    ) {
        match self.sessions.lock().await.caller_of(context, call).await {
            Ok(caller) => region.history.record(call, &caller, answer),
            Err(refusal) => eprintln!("cannot record a call: {}", refusal.message),
        }
        region.replies.note_write("cloudtrail");
    }

    /// Has Auto Scaling's groups act between requests. It never returns.
    pub async fn keep_scaling(&self) {
        loop {
            tokio::time::sleep(TICK).await;
            for (name, region) in self.regions.lock().await.iter_mut() {
                self.scale(name, region).await;
            }
        }
    }

    /// What a group does is no client's request, so it is not logged and meets no request's faults.
    async fn scale(&self, name: &str, region: &mut Region) {
        let context = Context {
            moto: &self.moto,
            rack: &self.rack,
            region: name,
            effects: &Effects::default(),
        };
        scaling::reconcile(context, region, &self.faults).await;
    }

    /// An object can be large, and moto stores or reads one in a single step, so other requests go on meanwhile.
    async fn transfer(&self, call: &Call, mut effects: Effects) -> Reply {
        let refusal = effects.refusal.take();
        let context = Context {
            moto: &self.moto.out_of_turn(),
            rack: &self.rack,
            region: &call.region,
            effects: &effects,
        };
        let answer = match refusal {
            Some(refusal) => Err(refusal),
            None => s3::serve(context, &mut s3::Memory::default(), call).await,
        };
        self.conclude(call, &effects, journal::Scene::default(), answer)
            .await
    }

    async fn conclude(
        &self,
        call: &Call,
        effects: &Effects,
        scene: journal::Scene,
        mut answer: Answer<Reply>,
    ) -> Reply {
        if effects.lose_reply {
            answer = Err(fault::lost(&call.service));
        }
        let mut reply = answer.unwrap_or_else(|refusal| refusal.as_reply_to(call));
        if effects.cut_reply {
            reply.body.truncate(reply.body.len() / 2);
            reply.headers.remove(axum::http::header::CONTENT_LENGTH);
        }
        let role = self.sessions.lock().await.role_of(call);
        journal::write(&self.calls, call, role, scene, effects, &reply);
        reply
    }

    async fn answer(
        &self,
        context: Context<'_>,
        region: &mut Region,
        call: &Call,
    ) -> Answer<Reply> {
        let Some(most) = context.effects.stale_reads else {
            return self.dispatch(context, region, call).await;
        };
        if let Some(reply) = region.replies.stale(call, most) {
            context.effects.is_stale.store(true, Ordering::Relaxed);
            return Ok(reply);
        }
        let reply = self.dispatch(context, region, call).await;
        let reply = reply.unwrap_or_else(|refusal| refusal.as_reply_to(call));
        region.replies.note(call, &reply);
        Ok(reply)
    }

    async fn dispatch(
        &self,
        context: Context<'_>,
        region: &mut Region,
        call: &Call,
    ) -> Answer<Reply> {
        match call.service.as_str() {
            "acm" => acm::serve(context, &mut region.certificates, call).await,
            "autoscaling" => scaling::serve(context, region, call).await,
            "cloudtrail" => cloudtrail::serve(context, &mut region.history, call).await,
            "dynamodb" => dynamodb::serve(context, &mut region.transactions, call).await,
            "ec2" => ec2::serve(context, &mut region.ec2, call).await,
            "elasticloadbalancing" => balancing::serve(context, region, call).await,
            "iam" => iam::serve(context, call).await,
            "kms" => kms::serve(context, call).await,
            "logs" => logs::serve(context, call).await,
            "route53resolver" => resolver::serve(context, &mut region.resolver, call).await,
            "s3" => s3::serve(context, &mut region.buckets, call).await,
            "servicequotas" => quotas::serve(context, call).await,
            "ssm" => ssm::serve(context, &mut region.ssm, call).await,
            "sts" => sts::serve(context, &mut *self.sessions.lock().await, call).await,
            _ => self.moto.forward(call).await,
        }
    }
}
