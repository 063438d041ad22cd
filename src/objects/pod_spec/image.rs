//! A container's image.

use std::ops::Deref;

use get_size2::GetSize;
use serde::Deserialize;

use crate::objects::Text;

/// An image reference: `REGISTRY/PATH/NAME:TAG@DIGEST`.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize, GetSize)]
pub struct Image(Text);

impl Image {
    /// Everything before the tag and the digest.
    pub fn repository(&self) -> &str {
        self.repository_and_tag().0
    }

    /// The last part of the repository's path.
    pub fn name(&self) -> &str {
        self.repository().rsplit('/').next().unwrap_or_default()
    }

    /// The tag, which is empty if there is none.
    pub fn tag(&self) -> &str {
        self.repository_and_tag().1
    }

    fn repository_and_tag(&self) -> (&str, &str) {
        let tagged = self.split('@').next().unwrap_or_default();
        // A colon before the last slash belongs to the registry's port.
        let name = tagged.rsplit('/').next().unwrap_or_default();
        name.split_once(':').map_or((tagged, ""), |(_, tag)| (&tagged[..tagged.len() - tag.len() - 1], tag))
    }
}

impl Deref for Image {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registrys_port_and_a_digest_are_no_tag() {
        for (reference, parts) in [
            ("", ["", "", ""]),
            ("coredns", ["coredns", "coredns", ""]),
            ("coredns/coredns:1.12.1", ["coredns/coredns", "coredns", "1.12.1"]),
            ("mirror.test:5000/dns", ["mirror.test:5000/dns", "dns", ""]),
            ("mirror.test:5000/é:v1@sha256:0/f", ["mirror.test:5000/é", "é", "v1"]),
            ("dns@sha256:0f", ["dns", "dns", ""]),
            ("dns::1", ["dns", "dns", ":1"]),
        ] {
            let image = Image(reference.into());
            assert_eq!([image.repository(), image.name(), image.tag()], parts, "{reference}");
        }
    }
}
