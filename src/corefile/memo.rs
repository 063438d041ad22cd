//! Nearly every write leaves the Corefile as it was, and reading it is a large part of judging one. So each thread
//! remembers its last report, with all that the checker asked of the container on the way to it.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock, Weak};

use super::{Cluster, Container, Input, Lookup, Report, check};

/// Of the Corefile and the memo together, where each string counts for some more than its length.
const MAX_BYTES: usize = 16 << 10;
const STRING_OVERHEAD: usize = 64;

/// SipHash with a secret key, so that nobody can write a broken Corefile which passes for the last good one.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

thread_local! {
    static LAST: RefCell<Option<Memo>> = const { RefCell::new(None) };
}

struct Memo {
    input: u64,
    /// Each with the hash of its answer, in the order in which they were asked.
    questions: Vec<(Question, String, u64)>,
    report: Weak<Report>,
    /// A small report outlives the review. Any other is only shared among the review's servers.
    _kept: Option<Arc<Report>>,
}

#[derive(Clone, Copy)]
enum Question {
    Entry,
    List,
    Variable,
}

/// The same as [`check`].
pub fn check_again(input: &Input, cluster: &Cluster) -> Arc<Report> {
    let Input { path, text, build, default_port, container } = *input;
    let hash = HASHER.hash_one((path, text, build, default_port, container.working_directory(), cluster));
    // It stops at the first answer that differs, so it asks nothing that the checker would not.
    let holds = |memo: &Memo| {
        let is_same = |(question, about, answer): &(Question, String, u64)| {
            *answer
                == match question {
                    Question::Entry => HASHER.hash_one(container.entry(about)),
                    Question::List => HASHER.hash_one(container.list(about)),
                    Question::Variable => HASHER.hash_one(container.variable(about)),
                }
        };
        memo.input == hash && memo.questions.iter().all(is_same) && !container.is_exhausted()
    };
    let recalled = |last: &Option<Memo>| {
        let memo = last.as_ref()?;
        memo.report.upgrade().filter(|_| holds(memo))
    };
    if let Some(report) = LAST.with_borrow(recalled) {
        return report;
    }
    let recorder = Recorder { container, questions: RefCell::default(), bytes: Cell::new(0) };
    let report = Arc::new(check(&Input { container: &recorder, ..*input }, Some(cluster)));
    let has_every_question = recorder.bytes.get() <= MAX_BYTES;
    if has_every_question && !container.is_exhausted() {
        let forwards = report.forwards.iter().flat_map(|(zone, servers)| servers.iter().chain(Some(zone)));
        let is_small =
            recorder.affords(text) && forwards.chain(&report.domains).all(|it| recorder.affords(it));
        let _kept = (is_small && report.faults.is_empty()).then(|| Arc::clone(&report));
        let (questions, report) = (recorder.questions.take(), Arc::downgrade(&report));
        LAST.set(Some(Memo { input: hash, questions, report, _kept }));
    }
    report
}

struct Recorder<'a> {
    container: &'a dyn Container,
    questions: RefCell<Vec<(Question, String, u64)>>,
    bytes: Cell<usize>,
}

impl Recorder<'_> {
    fn affords(&self, text: &str) -> bool {
        self.bytes.set(self.bytes.get() + text.len() + STRING_OVERHEAD);
        self.bytes.get() <= MAX_BYTES
    }

    fn record<T: Hash>(&self, question: Question, about: &str, answer: T) -> T {
        if self.affords(about) {
            self.questions.borrow_mut().push((question, about.to_owned(), HASHER.hash_one(&answer)));
        }
        answer
    }
}

impl Container for Recorder<'_> {
    fn entry(&self, path: &str) -> Lookup<'_> {
        self.record(Question::Entry, path, self.container.entry(path))
    }

    fn list(&self, directory: &str) -> Option<Vec<&str>> {
        self.record(Question::List, directory, self.container.list(directory))
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.record(Question::Variable, name, self.container.variable(name))
    }

    fn is_exhausted(&self) -> bool {
        self.container.is_exhausted()
    }

    fn working_directory(&self) -> &str {
        self.container.working_directory()
    }
}
