//! Limits on the memory and work that checking one Corefile may use.

/// Bytes that are held at once: the server blocks so far, the snippets, and the words of the block being read.
const MAX_MEMORY: usize = 12 << 20;
/// Roughly the bytes that are read besides the Corefile's own: imports, variables and other files.
const MAX_WORK: usize = 4 << 20;
/// The memory charged for each word that is held, with room for one copy.
pub const WORD_MEMORY: usize = 96;
/// The memory charged for each directive, on top of its words.
pub const DIRECTIVE_MEMORY: usize = 64;
/// The work charged for each imported word, on top of its length.
pub const WORD_WORK: usize = 16;

#[derive(Default)]
pub struct Budget {
    pub memory: usize,
    pub work: usize,
    /// How many regular expressions have been compiled.
    pub regexes: usize,
}

impl Budget {
    pub fn is_spent(&self) -> bool {
        self.memory > MAX_MEMORY || self.work > MAX_WORK
    }
}
