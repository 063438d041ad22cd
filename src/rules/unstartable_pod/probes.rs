//! Probes and hooks that fail whatever the Corefile says.

use super::Certainty::{Certain, Likely, Unchecked};
use super::image::missing_program;
use super::{Part, TemplateFaults};
use crate::corefile::Quoted;
use crate::objects::pod_spec::Probe;

/// How many seconds a probe may delay readiness without a warning. Distributions wait up to a minute.
const MAX_WAIT: u32 = 120;
const DEFAULT_PERIOD: u32 = 10;
const USE_HTTP: &str = "Use `httpGet` with the path `/ready` on port 8181, or `/health` on port 8080.";

pub fn check(part: Part<'_>, faults: &mut TemplateFaults<'_>) {
    for (kind, probe) in part.container.probes() {
        check_probe(part, kind, probe, faults);
    }
    let Some(hook) = &part.container.lifecycle.post_start else { return };
    let (name, field) = (part.container.name.as_str(), part.path.field("lifecycle.postStart"));
    let (certainty, why) = match hook.exec.as_ref().map(|exec| missing_program(part, &exec.command)) {
        Some(Some(program)) => (part.by_image(), format!("runs {}, which its image lacks", Quoted(program))),
        _ if hook.tcp_socket.is_some() => {
            (Certain, "uses `tcpSocket`, which the kubelet does not run".to_owned())
        }
        _ if hook.http_get.is_some() => (Likely, "is sent before the container listens".to_owned()),
        _ => return,
    };
    let problem = format!("has a postStart hook in container \"{name}\" that {why}");
    faults.add(
        certainty,
        ("failing-hook", name),
        &field,
        &problem,
        "Remove the hook. When it fails, the container is killed.",
    );
}

fn check_probe(part: Part<'_>, kind: &str, probe: &Probe, faults: &mut TemplateFaults<'_>) {
    let (server, container) = (faults.server, part.container);
    let (spec, is_coredns) = (server.spec, server.coredns().is_some_and(|it| it.is_stock));
    // A liveness probe that cannot even be tried counts as neither passed nor failed.
    let gates_readiness = kind != "liveness";
    let mut add = |certainty, cause, problem: &str, fix| {
        let problem = format!("has a {kind} probe in container \"{}\" that {problem}", container.name);
        let field = part.path.field(&format!("{kind}Probe"));
        faults.add(certainty, (cause, &format!("{kind} {}", container.name)), &field, &problem, fix);
    };
    if let Some(program) = probe.exec.as_ref().and_then(|exec| missing_program(part, &exec.command)) {
        let certainty = if gates_readiness { part.by_image() } else { Likely };
        add(
            certainty,
            "no-such-probe-program",
            &format!("runs {}, which its image lacks", Quoted(program)),
            USE_HTTP,
        );
    }
    if let Some(target) = probe.target() {
        if gates_readiness && container.port_number(&target.port).is_none() {
            let problem =
                format!("uses the port {}, and the container has no port of that name", target.port);
            add(
                Certain,
                "no-such-probe-port",
                &problem,
                "Give the port's number, or list a port of that name in the container.",
            );
        }
        let is_plain_http = ["/health", "/ready"].contains(&&*target.path);
        if !target.host.is_empty() && !spec.host_network {
            add(
                Likely,
                "probe-elsewhere",
                &format!("goes to {}, and not to the pod", Quoted(&target.host)),
                "Remove its `host`.",
            );
        } else if part.is_server
            && is_coredns
            && (probe.grpc.is_some() || target.scheme == "HTTPS" && is_plain_http)
        {
            let is_alone = !spec.host_network && spec.all_containers().nth(1).is_none();
            let protocol = if probe.grpc.is_some() { "gRPC" } else { "HTTPS" };
            let problem = format!("uses {protocol}, and CoreDNS answers probes over plain HTTP");
            add(if is_alone { Certain } else { Likely }, "probe-protocol", &problem, USE_HTTP);
        }
    }
    let period = probe.period_seconds.unwrap_or(DEFAULT_PERIOD);
    let wait = probe
        .initial_delay_seconds
        .saturating_add(period.saturating_mul(probe.success_threshold.unwrap_or(1)));
    if gates_readiness && wait > MAX_WAIT {
        let fix = "Lower its `initialDelaySeconds`, `periodSeconds` or `successThreshold`. CoreDNS starts in a second or two.";
        add(Likely, "slow-probe", &format!("may keep each pod out of the Service for {wait} s"), fix);
    } else if gates_readiness && !part.is_server && is_coredns {
        let fix = "Make sure that it passes, or remove it. While it fails, the pod gets no queries.";
        add(Unchecked, "sidecar-probe", "decides whether the whole pod is Ready", fix);
    }
}
