//! Where in the input a fault is.

use crate::cli::report::{Diagnostic, Level};
use crate::engine::Finding;
use crate::manifests::{Input, Manifest};
use crate::objects::{ALLOW_ANNOTATION, FieldPath};
use crate::policy::Policy;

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
    let way_out = way_out(manifest, policy, &diagnostic);
    Diagnostic { location: Some(manifest.locate(field_path)), way_out, ..diagnostic }
}

/// Points it at the manifest of the base whose object is deleted.
pub fn at_deletion(manifest: &Manifest, policy: &Policy, diagnostic: Diagnostic) -> Diagnostic {
    let summary = format!("This change deletes {}. {}", manifest.object.key, diagnostic.summary);
    let diagnostic = at(manifest, &FieldPath::Whole, policy, diagnostic);
    let way_out = diagnostic.way_out.map(|way| format!("{way} in one change, and delete it in the next"));
    Diagnostic { summary, way_out, ..diagnostic }
}

pub fn way_out(manifest: &Manifest, policy: &Policy, diagnostic: &Diagnostic) -> Option<String> {
    (diagnostic.level == Level::Error && policy.allow_annotation)
        .then(|| format!("annotate {} with `{ALLOW_ANNOTATION}: {}`", manifest.object.key, diagnostic.rule))
}
