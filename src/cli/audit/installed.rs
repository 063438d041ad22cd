//! The guard that is installed in the cluster, and what an audit takes from its policy.

use kube::Client;

use crate::admission::GuardNews;
use crate::cli::options::reason;
use crate::cli::report::GuardFacts;
use crate::cluster::probe::{self, Registration};
use crate::engine::parse_policy;
use crate::policy::Policy;

pub struct Installed {
    registration: Result<Option<Registration>, String>,
    /// `None` where no guard was found.
    policy: Option<Result<Policy, String>>,
}

impl Installed {
    pub async fn find(client: &Client) -> Self {
        let registration = probe::registration(client).await.map_err(reason);
        let policy = match &registration {
            Ok(Some(registration)) => Some(read_policy(client, registration).await),
            _ => None,
        };
        Self { registration, policy }
    }

    /// The policy to judge a change by: the `given` one, or the installed guard's, or the defaults.
    pub async fn policy_unless(client: &Client, given: Option<&Policy>) -> Policy {
        match given {
            Some(given) => given.clone(),
            None => Self::find(client).await.policy.and_then(Result::ok).unwrap_or_default(),
        }
    }

    pub fn is_registered(&self) -> Result<bool, &str> {
        self.registration.as_ref().map(Option::is_some).map_err(String::as_str)
    }

    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_ref()?.as_ref().ok()
    }

    /// With a note, where the defaults have to stand in for a policy that could not be read.
    pub fn policy_for_audit(&self) -> (Policy, Option<String>) {
        let note = self.policy.as_ref().and_then(|policy| policy.as_ref().err()).map(|why| {
            format!("the installed guard's policy could not be read ({why}), so the defaults were used: pass --policy")
        });
        (self.policy().map(Policy::without_leniency).unwrap_or_default(), note)
    }

    /// What the guard would say if it were asked, as far as its webhook configuration shows that.
    pub fn evident_news(&self) -> Vec<GuardNews> {
        let lacks_tokens = self.registration.iter().flatten().any(|registration| !registration.has_tokens);
        lacks_tokens.then_some(GuardNews::UnverifiedCaller {}).into_iter().collect()
    }

    pub fn facts(&self) -> GuardFacts {
        let registration = self.registration.as_ref().ok().and_then(Option::as_ref);
        GuardFacts {
            version: registration.and_then(|it| it.version.clone()),
            mode: self.policy().map(Policy::default_mode),
        }
    }
}

async fn read_policy(client: &Client, registration: &Registration) -> Result<Policy, String> {
    let text = probe::policy_text(client, registration).await.map_err(reason)?;
    parse_policy(&text.ok_or("it is not in the chart's ConfigMap")?).map_err(|error| error.to_string())
}
