//! Requests and limits, of a container and of the whole pod.

use get_size2::GetSize;
use serde::Deserialize;

use super::PodSpec;
use crate::objects::quantity::{Amounts, Quantity, Totals};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct Resources {
    pub requests: Amounts,
    pub limits: Amounts,
}

impl Resources {
    /// A limit with no request is the request too.
    pub fn request(&self, resource: &str) -> Option<Quantity> {
        self.requests.get(resource).or_else(|| self.limits.get(resource))
    }

    fn requested(&self) -> impl Iterator<Item = (&str, Quantity)> {
        let implied = self.limits.iter().filter(|(resource, _)| self.requests.get(resource).is_none());
        self.requests.iter().chain(implied)
    }
}

impl PodSpec {
    /// What the containers request at their peak, or the pod in their place. Overhead is left out.
    pub fn requests(&self) -> Totals<'_> {
        let mut totals = self.peak(Resources::requested);
        for (resource, limit) in self.resources.limits.iter() {
            totals.0.entry(resource).or_insert(limit);
        }
        totals.0.extend(self.resources.requests.iter());
        totals
    }

    /// Totals the limits in the way that [`Self::requests`] totals the requests.
    pub fn limits(&self) -> Totals<'_> {
        let mut totals = self.peak(|resources| resources.limits.iter());
        totals.0.extend(self.resources.limits.iter());
        totals
    }

    /// An init container runs beside the sidecars before it, and the containers beside them all.
    fn peak<'a, I: Iterator<Item = (&'a str, Quantity)>>(
        &'a self,
        amounts: impl Fn(&'a Resources) -> I,
    ) -> Totals<'a> {
        let (mut running, mut during_init) = (Totals::default(), Vec::new());
        for container in &self.init_containers {
            let own = amounts(&container.resources);
            if container.is_sidecar() {
                running.add(own);
            } else {
                during_init
                    .extend(own.map(|(name, it)| (name, it.plus(running.get(name).unwrap_or_default()))));
            }
        }
        running.add(self.containers.iter().flat_map(|container| amounts(&container.resources)));
        for (resource, quantity) in during_init {
            let peak = running.0.entry(resource).or_default();
            *peak = quantity.max(*peak);
        }
        running
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::PodSpec;

    fn cpu(spec: Value) -> String {
        from_value::<PodSpec>(spec).unwrap().requests().get("cpu").unwrap().to_string()
    }

    #[test]
    fn the_pods_request_is_the_peak_of_what_runs_at_once() {
        let asks = |cpu| json!({"resources": {"requests": {"cpu": cpu}}});
        let sidecar = |cpu| json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": cpu}}});
        assert_eq!(cpu(json!({"containers": [asks(1), asks(2)], "initContainers": [asks(2)]})), "3");
        assert_eq!(cpu(json!({"containers": [asks(1)], "initContainers": [asks(5), sidecar(2)]})), "5");
        assert_eq!(cpu(json!({"containers": [asks(1)], "initContainers": [sidecar(2), asks(5)]})), "7");
        assert_eq!(cpu(json!({"containers": [asks(1)], "resources": {"limits": {"cpu": 9}}})), "1");
        assert_eq!(cpu(json!({"containers": [{}], "resources": {"limits": {"cpu": 9}}})), "9");
        assert_eq!(cpu(json!({"containers": [asks(1)], "resources": {"requests": {"cpu": 4}}})), "4");
    }
}
