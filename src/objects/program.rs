//! The programs beside the DNS server that are a part of the path, told by what they are and never by their names.

use super::pod_spec::Container;

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Program {
    /// NodeLocal DNSCache.
    NodeCache,
    /// cluster-proportional-autoscaler.
    Autoscaler,
}

impl Program {
    pub const ALL: [Self; 2] = [Self::NodeCache, Self::Autoscaler];

    /// Recognizes the program by its image, or by two flags that no other program has.
    pub fn runs_in(self, container: &Container) -> bool {
        let (image, flags) = match self {
            Self::NodeCache => ("dns-node-cache", ["localip", "conf"]),
            Self::Autoscaler => ("cluster-proportional-autoscaler", ["target", "configmap"]),
        };
        let has = |flag| {
            let mut words =
                container.command.iter().chain(&container.args).filter(|word| word.starts_with('-'));
            words.any(|word| word.trim_start_matches('-').split('=').next() == Some(flag))
        };
        container.image.name().contains(image) || flags.into_iter().all(has)
    }
}
