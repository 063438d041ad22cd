//! `rewrite [continue|stop] KIND ...`

use super::changes::REWRITE_ANSWER_AUTO;
use super::values::*;
use crate::corefile::forms;
use crate::corefile::grammar::Syntax::{self, *};
use crate::corefile::grammar::{Keyword, Line, many, since, word};

pub const LINE: Line = &[ChoiceOr(&[key("continue", RULE), key("stop", RULE)], RULE)];

const fn key(name: &'static str, line: Line) -> Keyword {
    word(name).any_case().line(line)
}

const RULE: Line = &[Choice(
    "rule",
    &[
        key("name", &[ByCount(&[EXACT, EXACT, EXACT, &[Choice("match type", NAME_MATCHES)]])]),
        key("class", &[AnyCaseOf(CLASSES), AnyCaseOf(CLASSES)]),
        key("type", &[AnyCaseOf(TYPES), AnyCaseOf(TYPES)]),
        key("ttl", &[NAMES, Number(0, u32::MAX as i64)]).before(1, 9, 4),
        key("ttl", &[NAMES, Is(&forms::TTL_RANGE)]).since(1, 9, 4),
        key("edns0", &[Choice("EDNS0 option", EDNS0)]),
        key("cname", &[NAMES, Any]).since(1, 11, 0),
        key("rcode", &[ByCount(&[ONE, ONE, ONE, ONE, MATCH]), RCODE, RCODE]).since(1, 11, 2),
    ],
)];

const RCODE: Syntax = Either(&[Number(0, 23), AnyCaseOf(RCODES)]);

/// A name, or a match type and its pattern, with one more word to come.
const NAMES: Syntax = ByCount(&[ONE, ONE, ONE, MATCH]);
const MATCH: Line = &[Choice(
    "match type",
    &[
        key("exact", ONE),
        key("prefix", ONE),
        key("suffix", ONE),
        key("substring", ONE),
        key("regex", &[Regex(0)]),
    ],
)];

/// CoreDNS compiles the new name as a regular expression, to restore the old name in the answer.
const EXACT: Line = &[Any, Regex(0)];
const NAME_MATCHES: &[Keyword] = &[
    key("exact", &[Any, Regex(0), ANSWERS]),
    key("prefix", &[Any, Any, ANSWERS]),
    key("suffix", &[Any, Any, ANSWERS]),
    key("substring", &[Any, Any, ANSWERS]),
    key("regex", &[Substitution, Optional(&[AnyCaseOf(&["answer"]), ANSWER])]).before(1, 8, 4),
    key("regex", &[Substitution, ANSWERS]).since(1, 8, 4),
];

/// Only the first answer rule needs the word `answer` before it.
const ANSWERS: Syntax = Since(
    REWRITE_ANSWER_AUTO.since,
    &[AnyCaseOf(&["answer"]), ANSWER, many(&[ChoiceOr(&[key("answer", &[ANSWER])], &[ANSWER])])],
);
const ANSWER: Syntax = Choice(
    "answer rule",
    &[
        key("name", &[Substitution]),
        key("value", &[Substitution]).since(1, 8, 4),
        key("auto", &[]).since(1, 8, 4),
    ],
);

const REVERT: Syntax = since(1, 11, 4, &[OneOf(&["revert"])]);
const CODE: Syntax = Is(&forms::EDNS0_CODE);
const LOCAL: Line = &[CODE, Is(&forms::EDNS0_DATA), REVERT];
const SUBNET: Line = &[Is(&forms::IPV4_BITS), Is(&forms::IPV6_BITS), REVERT];

const fn actions(to_set: Line, to_unset: Line) -> [Keyword; 4] {
    [
        key("set", to_set),
        key("append", to_set),
        key("replace", to_set),
        key("unset", to_unset).since(1, 12, 3),
    ]
}

const EDNS0: &[Keyword] = &[
    key("local", &[Choice("action", &actions(LOCAL, &[CODE]))]),
    key("nsid", &[Choice("action", &actions(&[REVERT], &[]))]),
    key("subnet", &[Choice("action", &actions(SUBNET, &[]))]),
];
