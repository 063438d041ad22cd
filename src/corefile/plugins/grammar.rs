//! The words in which the release table is written.

use super::stanza::Stanza;
use crate::corefile::release::{Life, Release};

pub struct Plugin {
    pub name: &'static str,
    pub life: Life,
    /// The first release that lets a block have it twice.
    pub repeatable_since: Release,
    /// It may answer any name, as `forward` does.
    pub answers: bool,
    /// It answers for the zones among its arguments from this one on, or else for its block's.
    pub first_zone: Option<usize>,
    /// Reads one use of it. Without a reader its arguments go unchecked, and only the options listed are looked for.
    pub reader: Option<fn(&mut Stanza)>,
    pub options: &'static [Setting],
}

pub const fn plugin(name: &'static str) -> Plugin {
    Plugin {
        name,
        life: Life::ALWAYS,
        repeatable_since: Life::ALWAYS.since,
        answers: false,
        first_zone: None,
        reader: None,
        options: &[],
    }
}

impl Plugin {
    pub const fn once(self) -> Self {
        self.once_before(u16::MAX, 0, 0)
    }

    pub const fn once_before(self, major: u16, minor: u16, patch: u16) -> Self {
        Self { repeatable_since: Release::new(major, minor, patch), ..self }
    }

    pub const fn answers(self) -> Self {
        Self { answers: true, ..self }
    }

    pub const fn zones_from(self, index: usize) -> Self {
        Self { first_zone: Some(index), ..self }
    }

    pub const fn with(self, options: &'static [Setting]) -> Self {
        Self { options, ..self }
    }

    pub const fn read_by(self, reader: fn(&mut Stanza), options: &'static [Setting]) -> Self {
        Self { reader: Some(reader), options, ..self }
    }
}

/// An option in a plugin's block.
pub struct Setting {
    pub name: &'static str,
    pub life: Life,
    pub reads: Reads,
}

pub const fn option(name: &'static str) -> Setting {
    Setting { name, life: Life::ALWAYS, reads: line(0, MANY, &[]) }
}

impl Setting {
    pub const fn reads(self, reads: Reads) -> Self {
        Self { reads, ..self }
    }

    pub const fn word(self, value: Value) -> Self {
        self.reads(Reads::Word(value))
    }
}

macro_rules! comes_and_goes {
    ($($entry:ty),*) => {$(
        impl $entry {
            pub const fn since(mut self, major: u16, minor: u16, patch: u16) -> Self {
                self.life.since = Release::new(major, minor, patch);
                self
            }

            pub const fn removed(mut self, major: u16, minor: u16, patch: u16, fix: &'static str) -> Self {
                self.life.removed = Some((Release::new(major, minor, patch), fix));
                self
            }
        }
    )*};
}
comes_and_goes!(Plugin, Setting);

/// How much of its line an option takes. What it leaves is read as the next option.
#[derive(Clone, Copy)]
pub enum Reads {
    Nothing,
    Word(Value),
    Line(Arguments),
}

/// The rest of a line. The last of `values` stands for all that follow it.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub least: usize,
    pub most: usize,
    pub values: &'static [Value],
}

pub const MANY: usize = usize::MAX;

pub const fn arguments(least: usize, most: usize, values: &'static [Value]) -> Arguments {
    Arguments { least, most, values }
}

pub const fn line(least: usize, most: usize, values: &'static [Value]) -> Reads {
    Reads::Line(arguments(least, most, values))
}

#[derive(Clone, Copy)]
pub enum Value {
    Any,
    Number(i64, i64),
    /// A Go duration, with its bounds in seconds.
    Duration(f64, f64),
    Percentage,
    OneOf(&'static [&'static str]),
    AnyCaseOf(&'static [&'static str]),
    Ip,
    Regex,
    Template,
    /// A file that is read at start.
    File,
    /// An argument that earlier releases do not take.
    Since(Release, &'static Value),
}
