//! The second step of a verdict: what is wrong with one state?

use std::collections::BTreeSet;

use crate::corefile::secrets::{Secrets, variables_in};
use crate::dns::DnsPath;
use crate::policy::Mode;
use crate::rules::{Context, Fault, Rule};

/// Runs each of the rules that the policy has not disabled. No fault's text shows a credential or the value of a variable.
pub fn find(rules: &[&Rule], context: &Context<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for rule in rules.iter().filter(|rule| context.policy.mode(rule.id) != Mode::Disabled) {
        (rule.check)(context, &mut faults);
    }
    let (mut secrets, has_quotation) = (Secrets::default(), faults.iter().any(Fault::has_quotation));
    for path in [context.path].into_iter().chain(context.before).filter(|_| has_quotation) {
        add_secrets(path, &mut secrets);
    }
    faults.into_iter().map(|fault| fault.hiding(&secrets)).collect()
}

fn add_secrets(path: &DnsPath<'_>, secrets: &mut Secrets) {
    let mounted: BTreeSet<_> = path.servers().flat_map(|server| server.revision.config_maps()).collect();
    let files = mounted.iter().filter_map(|key| path.store.get(key)?.config_map());
    let texts: Vec<_> =
        files.flat_map(|config_map| config_map.data.values().flatten().map(String::as_str)).collect();
    texts.iter().for_each(|text| secrets.add_credentials_in(text));

    let autoscalers = path.autoscalers().into_iter().map(|autoscaler| autoscaler.container);
    let containers: Vec<_> =
        path.servers().flat_map(|server| server.revision.spec.all_containers()).chain(autoscalers).collect();
    let variables = || containers.iter().flat_map(|container| &container.env);
    let words = containers
        .iter()
        .flat_map(|it| it.command.iter().chain(&it.args))
        .chain(variables().map(|it| &it.value));
    // Only a variable that something refers to can get into a message.
    let used: BTreeSet<_> = words.map(|word| word.as_str()).chain(texts).flat_map(variables_in).collect();
    for variable in variables().filter(|variable| used.contains(variable.name.as_str())) {
        secrets.add_variable(&variable.name, &variable.value);
    }
}
