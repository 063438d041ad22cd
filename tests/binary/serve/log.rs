//! What `serve` writes to standard error.

use std::io::{self, BufRead, BufReader, Lines, PipeReader};

use serde_json::{Value, json};

use super::{Home, deletion, logged, review};
use crate::support::https::{Client, Connection};
use crate::support::objects::named;
use crate::support::{Process, Signal};

#[test]
fn a_denial_is_one_line_of_json_and_a_plain_allow_is_none() {
    let home = Home::new();
    let server = home.serve("");
    server.client.post("/validate", review(Value::Null, named("v1", "ConfigMap", "harmless"))).verdict();
    let forged = deletion().replace("\"admin\"", r#""eve\n{\"message\":\"forged\"}""#);
    server.client.post("/validate", forged).denied("service-deletion");

    let line = server.wait_until("it is logged", || logged(&server, "review").pop().ok_or("not yet"));
    assert_eq!(line["user"], "eve\n{\"message\":\"forged\"}");
    assert!(line["findings"].as_str().unwrap().starts_with("[service-deletion] "), "{line}");
    assert!(line["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok(), "{line}");
    let fields: Vec<_> = line.as_object().unwrap().keys().map(String::as_str).collect();
    for field in "timestamp level message verdict operation object user dry_run uid findings".split(' ') {
        assert!(fields.contains(&field), "{field} in {line}");
    }
    assert_eq!((&line["level"], &line["dry_run"]), (&json!("INFO"), &json!(false)));
    assert!(logged(&server, "forged").is_empty() && !server.log().contains("harmless"));
}

#[test]
fn every_line_is_written_before_the_process_exits() {
    let home = Home::new();
    let server = home.serve("--drain 0s");
    let mut connection = server.client.connect().unwrap();
    for _ in 0..50 {
        connection.post("/validate", deletion()).unwrap().denied("service-deletion");
    }
    server.signal(Signal::TERM);
    assert_eq!(server.wait_for_exit().code(), Some(0));
    assert_eq!((logged(&server, "review").len(), logged(&server, "stopped").len()), (50, 1));
}

#[test]
fn characters_that_drive_a_terminal_or_reorder_text_are_escaped_in_both_formats() {
    const USER: &str = "eve\u{9b}2J\u{202e}nimda\u{2028}";
    let home = Home::new();
    let by_eve = deletion().replace("admin", USER);
    let server = home.serve("");
    server.client.post("/validate", &by_eve).denied("service-deletion");
    let line = server.wait_until("it is logged", || logged(&server, "review").pop().ok_or("not yet"));
    assert!(line["user"] == USER && server.log().is_ascii(), "{}", server.log());

    let (_process, mut log, mut connection) = serve_into_a_pipe(&home, "--log-format text");
    connection.post("/validate", &by_eve).unwrap().denied("service-deletion");
    let line = log.find(|line| line.as_ref().unwrap().contains("nimda")).unwrap().unwrap();
    assert!(line.is_ascii(), "{line}");
}

#[test]
fn a_huge_field_is_cut_and_the_line_stays_json() {
    let home = Home::new();
    let server = home.serve("");
    server.client.post("/validate", deletion().replace("admin", &"\u{9b}".repeat(50_000))).verdict();
    let line = server.wait_until("it is logged", || logged(&server, "review").pop().ok_or("not yet"));
    assert!(line["findings"].as_str().unwrap().starts_with("[service-deletion] "), "{line}");
    assert!(server.log().lines().all(|line| line.len() <= 8 << 10));
}

/// A server whose two outputs go to one pipe, which has been read up to the line that says where it listens.
fn serve_into_a_pipe(home: &Home, flags: &str) -> (Process, Lines<BufReader<PipeReader>>, Connection) {
    let (reader, writer) = io::pipe().unwrap();
    let process = Process::writing_to(writer.into(), home.command(flags), home.path("unused.log"));
    let mut log = BufReader::new(reader).lines();
    let listening = log.find(|line| line.as_ref().unwrap().contains("listening")).unwrap().unwrap();
    let address = listening.split(['"', '=', ' ']).find_map(|word| word.parse().ok()).unwrap();
    let client = Client::new(address, "localhost", &std::fs::read(home.path("certs/ca.crt")).unwrap());
    (process, log, client.connect().unwrap())
}

#[test]
fn a_log_that_nobody_reads_costs_counted_lines_and_holds_up_neither_a_review_nor_the_exit() {
    // More than the queue and the pipe hold together.
    const DENIALS: u64 = 1500;
    let home = Home::new();
    let (process, log, mut connection) = serve_into_a_pipe(&home, "--drain 0s");
    let mut overfill = || {
        (0..DENIALS)
            .for_each(|_| drop(connection.post("/validate", deletion()).unwrap().denied("service-deletion")));
    };
    overfill();
    let (mut lines, mut written) =
        (log.filter_map(|line| serde_json::from_str::<Value>(&line.unwrap()).ok()), 0);
    let warning = lines.find(|line| {
        written += u64::from(line["message"] == "review");
        line["level"] == "WARN"
    });
    assert_eq!(warning.unwrap()["lines"], DENIALS - written);

    overfill();
    process.signal(Signal::TERM);
    assert_eq!(process.wait_for_exit().code(), Some(0));
}
