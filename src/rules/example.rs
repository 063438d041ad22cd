//! A rule's example: two writes to the cluster in `examples/cluster`. It is run as a test, and run again to be
//! shown in the rule reference.

use crate::objects::Kind;

pub struct Example {
    /// The policy file, if the default one will not do.
    pub policy: &'static str,
    /// What is stored first.
    pub given: &'static [Step],
    /// The write that the rule objects to.
    pub harmful: Step,
    /// A write much like it that passes in silence.
    pub harmless: Step,
    /// Whether the harmful write was made before, and undone.
    pub is_undone: bool,
}

impl Example {
    pub const fn new(harmful: Step, harmless: Step) -> Self {
        Self { policy: "", given: &[], harmful, harmless, is_undone: false }
    }

    pub const fn given(self, given: &'static [Step]) -> Self {
        Self { given, ..self }
    }

    pub const fn undone_before(self) -> Self {
        Self { is_undone: true, ..self }
    }

    pub const fn under(self, policy: &'static str) -> Self {
        Self { policy, ..self }
    }
}

#[derive(Clone, Copy)]
pub enum Step {
    /// Creates the object in this YAML, in kube-system unless the YAML names a namespace.
    Create(&'static str),
    Delete(Kind, &'static str),
    /// Sets a field. The strings are the object's name, a JSON pointer, and the JSON to put there.
    Set(Kind, &'static str, &'static str, &'static str),
    /// Replaces the first text with the second in the Corefile.
    EditCorefile(&'static str, &'static str),
}
