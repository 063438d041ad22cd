//! Where in the input a fault is.

use crate::cli::report::{Diagnostic, Level};
use crate::manifests::{Input, Manifest};
use crate::objects::{ALLOW_ANNOTATION, FieldPath};
use crate::policy::Policy;
use crate::rules::Finding;

/// Points a diagnostic at the input, where the input holds the fault's place or its subject.
pub fn in_input(input: &Input, policy: &Policy, finding: &Finding, diagnostic: Diagnostic) -> Diagnostic {
    let places =
        [(&finding.reference.object, &finding.reference.field_path), (&finding.subject, &FieldPath::Whole)];
    let found =
        places.into_iter().find_map(|(key, field_path)| Some((input.manifests.get(key)?, field_path)));
    match found {
        Some((manifest, field_path)) => at(manifest, field_path, policy, diagnostic),
        None => diagnostic,
    }
}

pub fn at(
    manifest: &Manifest,
    field_path: &FieldPath,
    policy: &Policy,
    diagnostic: Diagnostic,
) -> Diagnostic {
    let way_out = (diagnostic.level == Level::Error && policy.allow_annotation)
        .then(|| format!("annotate {} with `{ALLOW_ANNOTATION}: {}`", manifest.object.key, diagnostic.rule));
    Diagnostic { location: Some(manifest.locate(field_path)), way_out, ..diagnostic }
}
