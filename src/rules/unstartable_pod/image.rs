//! Whether the image can be pulled, and has the program that the pod runs.

use std::path::Path;

use super::Certainty::{Certain, Likely, Presumed, Unchecked};
use super::{Part, TemplateFaults};
use crate::corefile::Quoted;
use crate::dns::{flags, image};
use crate::objects::Text;
use crate::objects::pod_spec::Container;
use crate::rules::Context;

/// An image with one of these in its name may be a DNS server.
const SERVER_WORDS: &[&str] = &["dns", "resolv", "unbound", "bind", "knot", "recursor"];

pub fn check(part: Part<'_>, faults: &mut TemplateFaults<'_>) {
    let Part { path, container, .. } = part;
    let (name, reference) = (container.name.as_str(), Quoted(&container.image));
    if image::is_malformed(container) {
        let problem = format!("has the image {reference}, which is no valid name");
        let fix = "Write it as REGISTRY/PATH:TAG, with a path in lower case.";
        // A mutating webhook may replace a placeholder.
        faults.add(Presumed, ("no-such-image", name), &path.field("image"), &problem, fix);
    } else if let Some(fix) = image::misspelling(container) {
        let problem = format!("has the image {reference}, which its registry does not seem to have");
        // On Docker Hub, a name close to an official one may be someone's own.
        let is_known = image::is_official(container) || container.image.starts_with("registry.k8s.io/");
        faults.add(
            if is_known { Presumed } else { Likely },
            ("no-such-image", name),
            &path.field("image"),
            &problem,
            &fix,
        );
    }
    if container.image_pull_policy == "Never" {
        let problem = format!("never pulls {reference}, and a node may lack it");
        faults.add(
            Unchecked,
            ("never-pulled", name),
            &path.field("imagePullPolicy"),
            &problem,
            "Use `IfNotPresent`.",
        );
    }
    if let Some(program) = missing_program(part, &container.command) {
        let problem =
            format!("runs {} in container \"{name}\", whose image holds only `/coredns`", Quoted(program));
        faults.add(
            part.by_image(),
            ("no-such-program", name),
            &path.field("command"),
            &problem,
            "Remove `command`, or make it `[/coredns]`.",
        );
    }
    let is_coredns = part.upstream.is_some() && flags::program(container).is_none_or(|it| it == "coredns");
    let mut words = container.command.iter().chain(&container.args).filter(|_| is_coredns);
    let exit = words
        .find(|word| matches!(flags::split(word), Some(("version" | "plugins", None | Some("true" | "1")))));
    match exit {
        Some(flag) if part.is_lasting() => {
            let problem = format!("gives CoreDNS {}, with which it prints a line and exits", Quoted(flag));
            faults.add(
                Certain,
                ("exits-at-once", name),
                &path.field("args"),
                &problem,
                "Remove that argument.",
            );
        }
        None if !part.is_lasting() => {
            let problem = format!("starts only once the init container \"{name}\" has ended well");
            let fix = "Make sure that it ends, and that it looks up no name through the cluster's DNS.";
            faults.add(Unchecked, ("init-container", name), "initContainers", &problem, fix);
        }
        _ => {}
    }
}

/// The program that `command` starts with, if neither the stock image nor a volume has it.
pub fn missing_program<'a>(part: Part<'_>, command: &'a [Text]) -> Option<&'a str> {
    let program =
        command.first().filter(|program| part.upstream.is_some() && !program.contains("$("))?.as_str();
    let folders: &[&str] = match program.contains('/') {
        true => &[if part.container.working_dir.is_empty() { "/" } else { &part.container.working_dir }],
        false => &["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"],
    };
    let is_there = |file: &Path| {
        file == Path::new("/coredns")
            || part.container.volume_mounts.iter().any(|it| file.starts_with(&it.mount_path))
    };
    let is_unknown = program.contains("..") || flags::variable(part.container, "PATH").is_some();
    (!is_unknown && !folders.iter().any(|folder| is_there(&Path::new(folder).join(program))))
        .then_some(program)
}

/// A custom build can have any name, so only the step away from a DNS server's name is a sign.
pub fn check_change(context: &Context<'_>, faults: &mut TemplateFaults<'_>) {
    let server = faults.server;
    let is_server = |container: &Container| SERVER_WORDS.iter().any(|it| container.image.name().contains(it));
    let was_one =
        context.former(server.provider).is_some_and(|it| it.next.spec.containers.iter().any(is_server));
    if was_one
        && server.is_next
        && !server.spec.containers.iter().any(is_server)
        && context.policy.coredns.version.is_none()
    {
        let fix = "Check the image's name. If it is your own build of CoreDNS, give its release as the policy's `coredns.version`.";
        let field = format!("containers.{}.image", server.coredns().map_or(0, |it| it.container));
        faults.add(
            Likely,
            ("not-a-dns-server", ""),
            &field,
            "no longer has an image that is named like a DNS server",
            fix,
        );
    }
}
