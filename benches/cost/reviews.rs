//! CPU and memory for the three reviews, beside OPA and the floor.

use crate::capture::Recording;
use crate::load::{Server, on_server_core};
use crate::offline::Offline;
use crate::opa;
use crate::report::{Report, Target, medians};
use crate::steal::least_disturbed;
use crate::support::https::{Client, write_certificate};
use crate::support::{Cluster, Process};

pub fn measure(Recording { reviews, state }: &Recording, rounds: usize, report: &mut Report) {
    let cluster = Cluster::with_dns_objects();
    let guard = on_server_core(|| Offline::start(state.clone()));
    let authority = write_certificate(&cluster.plane.path("tls"));
    let (opa_address, floor_address) = (cluster.plane.free_address(), cluster.plane.free_address());
    let opa = on_server_core(|| opa::start(&cluster, opa_address));
    let floor = on_server_core(|| {
        let myself = std::env::current_exe().unwrap();
        let command =
            cluster.plane.command(myself.to_str().unwrap(), &format!("--floor {floor_address} tls"));
        Process::start(command, cluster.plane.path("floor.log"))
    });
    let [opa, floor] =
        [(&opa, opa_address, true), (&floor, floor_address, false)].map(|(process, address, judges)| {
            let client = Client::new(address, "localhost", authority.as_bytes());
            process.wait_until("it listens", || client.connect());
            Server { process, client, path: Some("/"), judges }
        });
    opa::check_second_provider(&opa, &reviews[2]);
    cluster.give_way();
    let ours = Server { process: &guard.replica, client: guard.client.clone(), path: None, judges: true };
    let servers = [ours, opa, floor];
    eprintln!("dnsguard is process {}", servers[0].process.pid());

    let basis = |unit, [ours, opa, floor]: [f64; 3]| {
        format!("dnsguard {ours:.1}, OPA {opa:.1}, floor {floor:.1} {unit}")
    };
    for review in reviews {
        let cpu = medians(rounds, &servers, |server| least_disturbed(|| server.cpu_per_review(review)));
        let measure = format!("CPU, {}, against OPA's", review.name);
        report.judge(&measure, cpu[0] / cpu[1], Target::one_in(4.0, 4.0), &basis("µs", cpu));
    }
    let peaks = servers.map(|server| server.process.peak_mib());
    report.note("Peak memory", &format!("{:.1} MiB", peaks[0]), &basis("MiB", peaks));
}
