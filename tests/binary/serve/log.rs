//! What `serve` writes to standard error.

use serde_json::Value;

use super::{Home, deletion, logged, review};
use crate::support::Signal;
use crate::support::objects::named;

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
