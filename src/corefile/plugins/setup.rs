//! The context in which a plugin is checked, and the parsed form of one use of it.

use std::fmt::Display;

use crate::corefile::block::Block;
use crate::corefile::budget::Budget;
use crate::corefile::build::Build;
use crate::corefile::container::{Container, Lookup, resolve_path};
use crate::corefile::fault::{Certainty, Draft, Faults, TRY_IT, Topic};
use crate::corefile::grammar::{Keyword, Plugin};
use crate::corefile::lexer::Token;
use crate::corefile::spelling::did_you_mean;
use crate::corefile::zone::Zone;

pub struct Setup<'s, 'a> {
    pub plugin: &'static Plugin,
    pub build: Build<'a>,
    pub container: &'a dyn Container,
    pub block: &'s mut Block<'a>,
    pub faults: &'s mut Faults<'a>,
    pub budget: &'s mut Budget,
    /// The block may have the `root` plugin, so that relative paths are unknown.
    pub has_root: bool,
}

/// One use of a plugin.
pub struct Stanza<'s, 'a> {
    pub head: &'s Token<'a>,
    pub arguments: &'s [Token<'a>],
    pub options: Vec<PluginOption<'s, 'a>>,
    /// The inline records of a `hosts` block, each as an address and its names.
    pub records: Vec<(&'s Token<'a>, &'s [Token<'a>])>,
    /// The block has an unknown or unrecognised word, so an option that seems to be missing may be set after all.
    pub may_have_other_options: bool,
    /// No other use of the plugin follows.
    pub is_last: bool,
}

pub struct PluginOption<'s, 'a> {
    /// The option's name as the table spells it.
    pub name: &'static str,
    pub word: &'s Token<'a>,
    pub arguments: &'s [Token<'a>],
}

impl<'s, 'a> Stanza<'s, 'a> {
    /// The last use of the option, which is the one that counts.
    pub fn option(&self, name: &str) -> Option<&PluginOption<'s, 'a>> {
        self.options.iter().rfind(|option| option.name == name)
    }
}

impl<'a> Setup<'_, 'a> {
    pub fn report(&mut self, token: &Token, mut draft: Draft) {
        draft.cause = format!("{} {}", self.plugin.name, draft.cause);
        self.faults.on(token, draft);
    }

    /// Reports a fault that another release might not have.
    pub fn refuse(&mut self, token: &Token, cause: impl Display, summary: impl Display, fix: impl Display) {
        self.report(token, Draft::new(cause, summary, fix).certainty(self.build.certainty()));
    }

    /// Records a warning about a file that loads but serves badly.
    pub fn warn(&mut self, token: &Token, cause: impl Display, summary: impl Display, fix: impl Display) {
        if !token.unknown {
            self.faults
                .defer(token.span, || Draft::new(format_args!("{} {cause}", self.plugin.name), summary, fix));
        }
    }

    /// Records that only a running pod can show whether the file serves.
    pub fn doubt(&mut self, token: &Token, cause: &str, summary: impl Display) {
        let cause = format_args!("{} {cause}", self.plugin.name);
        self.faults.defer(token.span, || Draft::new(cause, summary, TRY_IT).topic(Topic::Untried));
    }

    /// Adds an item to one of the block's lists, and charges the budget for the memory.
    pub fn keep<T>(&mut self, list: impl for<'b> FnOnce(&'b mut Block<'a>) -> &'b mut Vec<T>, item: T) {
        let list = list(self.block);
        let capacity = list.capacity();
        // A file may have thousands of blocks, and nearly all of their lists hold one item.
        list.reserve_exact(usize::from(list.is_empty()));
        list.push(item);
        self.budget.memory += (list.capacity() - capacity) * size_of::<T>();
    }

    /// Parses `words` as zones and charges the budget for them. Like CoreDNS's plugins, it drops invalid names.
    pub fn zones(&mut self, words: &[Token<'a>]) -> Vec<Zone<'a>> {
        let mut zones = Vec::with_capacity(words.len());
        self.budget.memory += words.len() * size_of::<Zone>();
        for zone in words.iter().filter_map(|word| Zone::parse(&word.text)) {
            if self.budget.is_spent() {
                break;
            }
            // Building a network's reverse zone takes far longer than reading the network.
            self.budget.work += 4 * zone.heap_size();
            self.budget.memory += zone.heap_size();
            zones.push(zone);
        }
        zones
    }

    pub fn file(&self, path: &Token) -> Lookup<'a> {
        if path.unknown || self.has_root && !path.text.starts_with('/') {
            return Lookup::Unknown;
        }
        self.container.entry(&resolve_path(self.container.working_directory(), &path.text))
    }

    /// The keyword's row for this release. The error holds its row for another release, if there is one.
    pub fn find(&self, word: &str, keywords: &'static [Keyword]) -> KeywordLookup {
        self.build.pick(keywords.iter().filter(|keyword| keyword.matches(word)), |keyword| keyword.releases)
    }

    /// The fault for a word that is none of `keywords` in this release. `kind` is what the message calls them.
    pub fn unknown_keyword(&self, word: &Token, keywords: &'static [Keyword], kind: &str) -> Draft {
        let (build, plugin, name) = (self.build, self.plugin.name, word.quoted());
        let cause = format_args!("{kind} {name}");
        if let Err(Some(keyword)) = self.find(&word.text, keywords) {
            let (certainty, absence, fix) = build.explain_absence(keyword.releases);
            let summary = format_args!("{name} in `{plugin}` {absence}");
            return Draft::new(cause, summary, fix).certainty(certainty).topic(Topic::Release);
        }
        let names =
            keywords.iter().filter(|keyword| build.is_in(keyword.releases)).map(|keyword| keyword.name);
        let hint = did_you_mean(&word.text, names.clone());
        let fix = match names.collect::<Vec<_>>().join(", ") {
            _ if !hint.is_empty() => hint.trim_end().to_owned(),
            names if names.is_empty() => "Remove it, with the braces around it.".to_owned(),
            names => format!("Remove it, or use one of: {names}."),
        };
        let certainty = if word.is("}") { Certainty::Certain } else { build.certainty() };
        Draft::new(cause, format_args!("`{plugin}` has no {kind} {name} in {build}"), fix)
            .certainty(certainty)
    }
}

type KeywordLookup = Result<&'static Keyword, Option<&'static Keyword>>;
