//! A container's image.

use std::ops::{Deref, Range};

use get_size2::GetSize;
use serde::Deserialize;

use crate::objects::Text;

/// `REGISTRY/PATH/NAME:TAG@DIGEST`, with the places of its name and its tag.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize, GetSize)]
#[serde(from = "Text")]
pub struct Image {
    reference: Text,
    #[get_size(ignore)]
    name: Range<usize>,
    #[get_size(ignore)]
    tag: Range<usize>,
}

impl From<Text> for Image {
    fn from(reference: Text) -> Self {
        let end = reference.find('@').unwrap_or(reference.len());
        let start = reference[..end].rfind('/').map_or(0, |slash| slash + 1);
        let colon = reference[start..end].find(':').map(|colon| start + colon);
        Self { reference, name: start..colon.unwrap_or(end), tag: colon.map_or(end, |colon| colon + 1)..end }
    }
}

impl Image {
    /// All that comes before the tag and the digest.
    pub fn repository(&self) -> &str {
        &self.reference[..self.name.end]
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        &self.reference[self.name.clone()]
    }

    /// Empty if it has none.
    pub fn tag(&self) -> &str {
        &self.reference[self.tag.clone()]
    }
}

impl Deref for Image {
    type Target = str;

    fn deref(&self) -> &str {
        &self.reference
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
            let image = Image::from(Text::from(reference));
            assert_eq!([image.repository(), image.name(), image.tag()], parts, "{reference}");
        }
    }
}
