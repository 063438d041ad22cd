//! Lets replicas see each other's writes in the moment between admitting one and its being stored.
//!
//! A write that adds or removes a provider leaves a claim in an annotation of a Lease, by
//! compare-and-swap. Of two racing writes one loses the swap, reads again, and is judged with the
//! other's claim laid over the cluster. A claim is no lock: it ends as soon as its write is seen.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};

use crate::admission::{Presence, Shift};
use crate::objects::{Body, Layer, Object, Workload};
use crate::rules::Scene;

const ANNOTATION: &str = "dnsguard.dev/claims";
/// For a write that something else refused after all. It matches another webhook's default timeout.
const LIFETIME: SignedDuration = SignedDuration::from_secs(10);
/// An annotation has limited room, and one write has no honest need of more.
const MAX_CLAIMS: usize = 200;

pub struct Ledger {
    api: Api<Lease>,
    name: String,
}

/// The claims as they were when read.
pub struct Claims {
    lease: Lease,
    claims: Vec<Claim>,
}

#[derive(Serialize, Deserialize)]
struct Claim {
    #[serde(flatten)]
    shift: Shift,
    made: Timestamp,
}

impl Ledger {
    pub fn new(client: Client, name: &str) -> Self {
        Self { api: Api::default_namespaced(client), name: name.to_owned() }
    }

    pub async fn read(&self) -> kube::Result<Claims> {
        let lease = self.api.get_opt(&self.name).await?.unwrap_or_else(|| {
            let labels = [("app.kubernetes.io/name".to_owned(), "dnsguard".to_owned())].into();
            let metadata =
                ObjectMeta { name: Some(self.name.clone()), labels: Some(labels), ..ObjectMeta::default() };
            Lease { metadata, spec: None }
        });
        // Claims last for seconds, so unreadable ones are simply overwritten.
        let stored = lease.annotations().get(ANNOTATION).and_then(|text| serde_json::from_str(text).ok());
        let mut claims: Vec<Claim> = stored.unwrap_or_default();
        // In either direction, so that a replica whose clock runs ahead cannot make one last.
        claims.retain(|claim| Timestamp::now().duration_since(claim.made).abs() < LIFETIME);
        Ok(Claims { lease, claims })
    }

    /// Returns false if another write has been claimed since `claims` was read.
    pub async fn add(
        &self,
        Claims { mut lease, mut claims }: Claims,
        shifts: &[Shift],
    ) -> kube::Result<bool> {
        claims.retain(|claim| !shifts.iter().any(|shift| is_about_the_same(shift, &claim.shift)));
        claims.extend(shifts.iter().map(|shift| Claim { shift: shift.clone(), made: Timestamp::now() }));
        let newest = claims.split_off(claims.len().saturating_sub(MAX_CLAIMS));
        let text = serde_json::to_string(&newest).map_err(kube::Error::SerdeError)?;
        lease.annotations_mut().insert(ANNOTATION.to_owned(), text);
        let stored = match lease.resource_version() {
            Some(_) => self.api.replace(&self.name, &PostParams::default(), &lease).await,
            None => self.api.create(&PostParams::default(), &lease).await,
        };
        match stored {
            Ok(_) => Ok(true),
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn is_about_the_same(one: &Shift, other: &Shift) -> bool {
    one.service == other.service && one.provider == other.provider
}

impl Claims {
    /// Ends the claims whose write is seen in `live`, and returns the cluster as it will be once
    /// the others' are stored.
    ///
    /// A claimed write may yet fail, so it counts only against `own`: an addition against
    /// additions, a removal against removals. A claim about the same provider is a retry.
    pub fn pending(&mut self, live: &Scene<'_>, own: &[Shift]) -> Layer {
        let present = Presence::of_all(live);
        self.claims.retain(|Claim { shift, .. }| {
            let presence = present.get(&(&shift.service, &shift.provider)).copied().unwrap_or_default();
            if shift.adds() { presence < shift.to } else { presence > shift.to }
        });
        let rivals = self.claims.iter().map(|claim| &claim.shift).filter(|claimed| {
            own.iter().any(|shift| shift.adds() == claimed.adds())
                && !own.iter().any(|shift| shift.provider == claimed.provider)
        });
        rivals.map(|shift| (shift.provider.clone(), stand_in(live, shift).map(Arc::new))).collect()
    }
}

/// The provider after the shift, as far as that is known.
fn stand_in(live: &Scene<'_>, shift: &Shift) -> Option<Object> {
    let service = live.services.iter().find(|service| *service.key == shift.service)?;
    let replicas = u32::from(shift.to == Presence::Running);
    let workload = Workload { replicas, pod_labels: service.selector.clone(), ..Workload::default() };
    (shift.to != Presence::Absent)
        .then(|| Object::bare(shift.provider.clone(), Body::Workload(Box::new(workload))))
}
