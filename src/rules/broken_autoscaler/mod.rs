mod parameters;
#[cfg(test)]
mod tests;

use self::parameters::{Ladder, Size};
use super::common::place;
use super::example::{Example, Step};
use super::{Basis, Context, Fault, Rule};
use crate::corefile::Quoted;
use crate::dns::{Autoscaler, Provider, flags};
use crate::objects::node::Node;
use crate::objects::{Key, Kind, Object};

const ID: &str = "broken-autoscaler";

const EXAMPLE: Example = Example::new(
    Step::Create("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: dns-autoscaler}\ndata:\n  ladder: '{\"nodesToReplicas\": [[0, 0], [50, 3]]}'"),
    Step::Create("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: dns-autoscaler}\ndata:\n  ladder: '{\"nodesToReplicas\": [[0, 2], [50, 3]]}'"),
)
.given(&[Step::Create(
    "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: dns-autoscaler}
spec:
  selector: {matchLabels: {k8s-app: dns-autoscaler}}
  template:
    metadata: {labels: {k8s-app: dns-autoscaler}}
    spec:
      containers:
        - name: autoscaler
          image: registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.9.0
          command: [/cluster-proportional-autoscaler, --namespace=kube-system, --configmap=dns-autoscaler, --target=Deployment/coredns]",
)]);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The DNS autoscaler cannot work, would scale to zero, or conflicts with another",
    explanation: "\
cluster-proportional-autoscaler sets the number of DNS replicas from the size of the cluster. If it is misconfigured, it only logs
an error, and DNS stays at its current size until the cluster outgrows it.

This rule denies a write that leaves a `ladder` with zero replicas for the current number of nodes, unless another provider is Ready.

It warns about:

- invalid parameters in the autoscaler's ConfigMap or in `--default-params`, or no parameters in either
- a flag that stops the autoscaler from starting
- a `--target` that is not a provider
- two autoscalers for one provider, including HorizontalPodAutoscalers, because each reverts the other's changes

An autoscaler is checked if it scales a provider, or if `dns` is in its name or in the name of a target that does not exist. An
autoscaler that is scaled to zero is not checked.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    let mut autoscalers = context.autoscalers();
    // An autoscaler that the write has just pointed at something else counts too.
    let former = context.before.iter().flat_map(|before| before.autoscalers());
    let strayed = former.filter(|old| autoscalers.iter().all(|it| it.object.key != old.object.key));
    let strayed: Vec<_> =
        strayed.filter_map(|old| Autoscaler::of(context.store.get(&old.object.key)?)).collect();
    autoscalers.extend(strayed.into_iter().filter(|it| context.write_to(&it.object.key).is_some()));

    let providers: Vec<_> =
        context.services.iter().flat_map(|service| service.examined_providers()).collect();
    let mut scalers = context.horizontal_autoscalers();
    for autoscaler in &autoscalers {
        let targets: Vec<_> =
            providers.iter().copied().filter(|it| autoscaler.targets.contains(&it.object.key)).collect();
        if let ([], Some(provider)) = (&targets[..], providers.first()) {
            faults.push(no_target(context, autoscaler, provider));
        }
        faults.extend(refused_flag(autoscaler));
        faults.extend(check_parameters(context, autoscaler, &targets));
        scalers.extend(targets.iter().map(|target| (autoscaler.object, target.object.key.clone())));
    }
    // The one that is being written comes last, and takes the blame.
    scalers.sort_by_key(|(object, target)| {
        (target.clone(), context.write_to(&object.key).is_some(), &object.key)
    });
    // Several Services can share one provider.
    scalers.dedup_by_key(|(object, target)| (&object.key, target.clone()));
    for rivals in scalers.chunk_by(|one, other| one.1 == other.1) {
        let (first, target) = (&rivals[0].0.key, &rivals[0].1);
        faults.extend(rivals[1..].iter().map(|(Object { key, .. }, _)| {
            Fault::new(ID, key, "rival").detail(format!("rival for {target}")).likely().basis(Basis::Mismatch).says(
                format!("{key} and {first} both set the replicas of {target}, so DNS pods would start and stop all the time."),
                "Keep one of the two.",
            )
        }));
    }
}

fn fault(autoscaler: &Autoscaler<'_>, cause: &'static str) -> Fault {
    let list = if autoscaler.container.args.is_empty() { "command" } else { "args" };
    Fault::new(ID, &autoscaler.object.key, cause)
        .at_field(format!("spec.template.spec.containers.{}.{list}", autoscaler.index))
}

fn no_target(context: &Context<'_>, autoscaler: &Autoscaler<'_>, provider: &Provider<'_>) -> Fault {
    let (key, target, Key { kind, namespace, name }) =
        (&autoscaler.object.key, Quoted(&autoscaler.target), &provider.object.key);
    let fix = match kind {
        Kind::Deployment | Kind::ReplicaSet => {
            format!("Give it `--target={}/{name}` and `--namespace={namespace}`.", kind.name())
        }
        _ => format!("Remove it: it cannot scale {provider}."),
    };
    let summary = format!(
        "{key} has the target {target}, which is no DNS provider, so DNS no longer grows with the cluster."
    );
    let is_there = autoscaler.targets.iter().any(|key| context.store.get(key).is_some());
    fault(autoscaler, "no-target")
        .detail(format!("target {target}"))
        .likely()
        .basis(if is_there { Basis::Mismatch } else { Basis::Dependency })
        .says(summary, fix)
}

const TARGET_KINDS: &[&str] = &["deployment", "replicaset", "replicationcontroller"];
const LONG_FLAGS: &[&str] =
    &["target", "configmap", "namespace", "default-params", "nodelabels", "poll-period-seconds"];

/// Finds a flag that makes the autoscaler refuse to start.
fn refused_flag(autoscaler: &Autoscaler<'_>) -> Option<Fault> {
    let container = autoscaler.container;
    let is_empty = |flag| flags::last(container, flag, "").is_some_and(|value| value.is_empty());
    let has_own_namespace =
        flags::variable(container, "MY_POD_NAMESPACE").is_some() || !container.env_from.is_empty();
    let period = flags::last(container, "poll-period-seconds", "10");
    let is_refused = |target: &str| {
        let kind = target.trim().split('/').next().unwrap_or_default();
        !TARGET_KINDS.iter().any(|known| known.eq_ignore_ascii_case(kind))
    };
    let has_one_dash = |word: &str| {
        !word.starts_with("--") && flags::split(word).is_some_and(|(name, _)| LONG_FLAGS.contains(&name))
    };
    let (problem, fix) = if container.command.iter().chain(&container.args).any(|word| has_one_dash(word)) {
        ("a long flag with one dash", "Write each flag with two dashes.")
    } else if !autoscaler.targets.is_empty() && autoscaler.target.split(',').any(is_refused) {
        ("a `--target` of a kind that it does not take", "Start it with `Deployment/` or `ReplicaSet/`.")
    } else if is_empty("configmap") {
        ("no `--configmap`", "Name the ConfigMap of its parameters.")
    } else if is_empty("namespace") && !has_own_namespace {
        ("no `--namespace`", "Name the namespace of its target.")
    } else if period?.parse::<u64>().ok().is_none_or(|seconds| seconds == 0) {
        ("a bad `--poll-period-seconds`", "Give it a whole number of seconds, from 1 up.")
    } else {
        return None;
    };
    let key = &autoscaler.object.key;
    let summary =
        format!("{key} has {problem}, so it does not start, and DNS no longer grows with the cluster.");
    Some(fault(autoscaler, "bad-argument").detail(problem).likely().says(summary, fix))
}

fn check_parameters(
    context: &Context<'_>,
    autoscaler: &Autoscaler<'_>,
    targets: &[&Provider<'_>],
) -> Option<Fault> {
    let key = &autoscaler.object.key;
    let refused = |place: &str, problem: String| {
        fault(autoscaler, "bad-parameters").detail(format!("parameters in {place}")).likely().says(
            format!("{key} refuses the parameters in {place}: {problem}. DNS no longer grows with the cluster."),
            r#"Give it one of `linear` and `ladder`, such as {"nodesPerReplica": 16, "min": 2} or {"nodesToReplicas": [[1, 2], [50, 4]]}."#,
        )
    };
    const FLAG: &str = "`--default-params`";
    let written = flags::last(autoscaler.container, "default-params", "")?;
    // It reads the flag as it starts, whether or not it will need it.
    let defaults = match (!written.is_empty()).then(|| parameters::defaults(&written)).transpose() {
        Ok(defaults) => defaults,
        Err(problem) => return Some(refused(FLAG, problem)),
    };
    let config_map = autoscaler.config_map()?;
    let stored = context.store.get(&config_map).filter(|it| !it.is_trimmed).and_then(Object::config_map);
    if (stored.is_none() && !context.store.lacks(&config_map))
        || !context.policy.guards(&config_map.namespace)
    {
        return None;
    }
    let (place, entries): (_, Vec<_>) = match (stored, &defaults) {
        (Some(stored), _) => (
            config_map.to_string(),
            stored.data.iter().map(|(mode, text)| (&**mode, text.as_deref().unwrap_or_default())).collect(),
        ),
        (None, Some(defaults)) => {
            (FLAG.to_owned(), defaults.iter().map(|(mode, text)| (&**mode, &**text)).collect())
        }
        (None, None) => {
            return Some(fault(autoscaler, "no-parameters").likely().basis(Basis::Dependency).says(
                format!(
                    "{key} has neither {config_map} nor {FLAG}, so DNS no longer grows with the cluster."
                ),
                "Keep or create that ConfigMap.",
            ));
        }
    };
    let fault = match parameters::read(&entries) {
        Err(problem) => refused(&place, problem),
        Ok(ladder) => {
            let target = targets.iter().find(|target| !has_successor(context, target))?;
            gives_no_replica(context, autoscaler, &ladder?).then(|| {
                fault(autoscaler, "no-replica").says(
                    format!("The ladder in {place} gives no replica for this cluster, so {key} would scale {target} to zero."),
                    r#"Start `nodesToReplicas` with a step that gives two replicas, such as [1, 2]."#,
                )
            })?
        }
    };
    let mode = entries.first().map_or("", |(mode, _)| mode);
    Some(if stored.is_some() {
        place::in_value(fault, context.store, (&config_map, mode), "")
    } else {
        fault
    })
}

/// Scaling the old provider to zero is the last step of a move to another.
fn has_successor(context: &Context<'_>, target: &Provider<'_>) -> bool {
    let mut services =
        context.services.iter().filter(|it| it.providers.iter().any(|it| it.identity == target.identity));
    services
        .all(|service| service.running().any(|other| other.identity != target.identity && other.ready() > 0))
}

fn gives_no_replica(context: &Context<'_>, autoscaler: &Autoscaler<'_>, ladder: &Ladder) -> bool {
    // The first two spare nearly every ladder the pass over the nodes.
    ladder.is_always_zero()
        || (ladder.may_be_zero()
            && size(context, autoscaler, ladder).is_some_and(|it| ladder.replicas(it) == 0))
}

/// The size of the cluster as the autoscaler counts it, if that is known.
fn size(context: &Context<'_>, autoscaler: &Autoscaler<'_>, ladder: &Ladder) -> Option<Size> {
    let selector = flags::last(autoscaler.container, "nodelabels", "")?;
    let is_plain = |pair: &&str| pair.matches('=').count() == 1 && !pair.contains(['!', ' ']);
    let labels: Vec<_> =
        selector.split_terminator(',').map(|it| Some(it).filter(is_plain)).collect::<Option<_>>()?;
    context.store.all(Kind::Node).next().filter(|_| context.store.knows(Kind::Node))?;
    let selected = context
        .store
        .all(Kind::Node)
        .filter(|node| labels.iter().all(|it| node.labels.pairs().any(|own| own == *it)));
    let mut counted = selected
        .filter_map(Object::facts::<Node>)
        .filter(|it| ladder.counts_all_nodes || (it.ready && !it.cordoned));
    counted.try_fold(Size::default(), |size, node| {
        let cores =
            node.allocatable.get("cpu").map(|it| it.as_f64()).or((!ladder.counts_cores()).then_some(0.0))?;
        Some(Size { nodes: size.nodes + 1, cores: size.cores + cores })
    })
}
