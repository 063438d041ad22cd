//! Ports, by number or by name.

use std::fmt;

use get_size2::GetSize;
use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

use super::Text;

pub const DNS_PORT: u16 = 53;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, GetSize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    #[serde(other)]
    Other,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
            Self::Other => "SCTP",
        })
    }
}

#[derive(Clone, Debug, PartialEq, GetSize)]
pub enum Port {
    Name(Text),
    Number(u16),
}

/// An untagged enum would buffer the value unmetered, and its error would not say what the value was.
impl<'de> Deserialize<'de> for Port {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        struct Either;

        impl Visitor<'_> for Either {
            type Value = Port;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a port's number or name")
            }

            fn visit_str<E>(self, name: &str) -> Result<Port, E> {
                Ok(Port::Name(name.into()))
            }

            fn visit_u64<E: Error>(self, number: u64) -> Result<Port, E> {
                let too_large = |_| E::invalid_value(Unexpected::Unsigned(number), &self);
                number.try_into().map(Port::Number).map_err(too_large)
            }
        }

        source.deserialize_any(Either)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "\"{name}\""),
            Self::Number(number) => number.fmt(f),
        }
    }
}
