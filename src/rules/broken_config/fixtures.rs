//! Changes to the healthy cluster's Corefile, pods and Service, for the tests of the rules that read them.

use serde_json::{Value, json};

use crate::fixtures::{Cluster, Found, merged};

impl Cluster {
    pub fn corefile(&self, old: &str, new: &str) -> Value {
        let config_map = self.get("ConfigMap", "coredns");
        let text = config_map["data"]["Corefile"].as_str().unwrap();
        assert!(text.contains(old));
        merged(config_map.clone(), json!({"data": {"Corefile": text.replace(old, new)}}))
    }

    /// The Deployment, with a merge patch for its first container and one for its pod spec.
    pub fn deployment(&self, container: Value, pod: Value) -> Value {
        let mut deployment = self.get("Deployment", "coredns");
        let spec = &mut deployment["spec"]["template"]["spec"];
        json_patch::merge(&mut spec["containers"][0], &container);
        json_patch::merge(spec, &pod);
        deployment
    }

    pub fn image(&self, image: &str) -> Value {
        self.deployment(json!({"image": image}), json!({}))
    }

    pub fn target_port(&self, port: u16) -> Value {
        let ports =
            ["UDP", "TCP"].map(|protocol| json!({"port": 53, "protocol": protocol, "targetPort": port}));
        merged(self.get("Service", "kube-dns"), json!({"spec": {"ports": ports}}))
    }

    pub fn after(self, change: impl Fn(&Self) -> Value) -> Self {
        let object = change(&self);
        self.with(object)
    }

    pub fn tries(&self, change: impl Fn(&Self) -> Value) -> Found {
        self.write(change(self))
    }

    /// A write that must pass with no warning, and is then stored.
    #[track_caller]
    pub fn step(self, change: impl Fn(&Self) -> Value) -> Self {
        self.tries(&change).quiet();
        self.after(change)
    }

    pub fn edits(&self, old: &str, new: &str) -> Found {
        self.write(self.corefile(old, new))
    }

    /// With a second volume, at `/etc/coredns/custom`.
    pub fn with_custom(self, source: Value) -> Self {
        let mut deployment = self.get("Deployment", "coredns");
        let spec = &mut deployment["spec"]["template"]["spec"];
        spec["volumes"].as_array_mut().unwrap().push(merged(source, json!({"name": "custom"})));
        let mounts = spec["containers"][0]["volumeMounts"].as_array_mut().unwrap();
        mounts.push(json!({"name": "custom", "mountPath": "/etc/coredns/custom/"}));
        self.with(deployment)
    }
}
