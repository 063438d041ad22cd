//! The peak of memory under each flood, in a replica of its own.

use serde_json::json;

use crate::report::{Report, Target, Unit};
use crate::support::floods::{MAX_MIB, OF_CALLERS, OF_WRITERS, Target as Flooded};
use crate::support::{Cluster, Guard};

pub fn measure(only: &str, report: &mut Report) {
    for (name, flood) in OF_CALLERS.into_iter().chain(OF_WRITERS).filter(|(name, _)| name.contains(only)) {
        let cluster = Cluster::with_dns_objects();
        let guard = Guard::install(&cluster, json!({}));
        let replica = &guard.replicas[0];
        let at_rest = replica.peak_mib();
        let flooded = Flooded::replica(&cluster.api, replica);
        flood(&flooded);
        flooded.wait_until_it_judges();
        let flooded = replica.peak_mib();
        replica.restart();
        replica.wait_until_ready();
        let basis = format!("{at_rest:.1} MiB before, {:.1} MiB in a fresh replica", replica.peak_mib());
        let target = Target { must: MAX_MIB, aim: 64.0, unit: Unit::Mebibytes };
        report.judge(&format!("Peak memory under {name}"), flooded.max(replica.peak_mib()), target, &basis);
    }
}
