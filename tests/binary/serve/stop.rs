//! Signals.

use super::{Home, deletion};
use crate::support::https::head;
use crate::support::{Signal, eventually};

#[test]
fn after_sigterm_it_is_unready_and_still_judges_until_a_second_signal() {
    let home = Home::new();
    let server = home.serve("--drain 1h");
    let mut kept_alive = server.client.connect().unwrap();
    assert!(!kept_alive.post("/validate", deletion()).unwrap().closes);

    server.signal(Signal::TERM);
    eventually("it is unready", || server.get("/readyz").code == 503);
    server.get("/healthz").succeeded();
    assert!(kept_alive.post("/validate", deletion()).unwrap().denied("service-deletion").closes);
    assert!(kept_alive.gets_closed_by_server());
    assert!(server.delete_dns().denied("service-deletion").closes);

    server.signal(Signal::TERM);
    assert_eq!(server.wait_for_exit().code(), Some(143));
}

#[test]
fn sigint_drains_too_and_a_second_exits_130() {
    let home = Home::new();
    let server = home.serve("--drain 1h");
    server.signal(Signal::INT);
    eventually("it is unready", || server.get("/readyz").code == 503);
    server.signal(Signal::INT);
    assert_eq!(server.wait_for_exit().code(), Some(130));
}

#[test]
fn a_request_that_never_ends_does_not_hold_up_the_exit_until_its_own_timeout() {
    let home = Home::new();
    let server = home.serve("--drain 500ms");
    let mut stalled = server.client.connect().unwrap();
    stalled.send(head("/validate", 100)).unwrap();
    server.signal(Signal::TERM);
    assert_eq!(server.wait_for_exit().code(), Some(0));
    assert!(stalled.receive().is_err(), "it waited for the 408");
}

#[test]
fn when_the_drain_ends_idle_connections_close_and_a_request_in_hand_is_answered() {
    let home = Home::new();
    let server = home.serve("--drain 500ms");
    let (mut idle, mut busy) = (server.client.connect().unwrap(), server.client.connect().unwrap());
    idle.post("/validate", deletion()).unwrap().denied("service-deletion");
    busy.send(head("/validate", deletion().len())).unwrap();

    server.signal(Signal::TERM);
    assert!(idle.gets_closed_by_server());
    busy.send(deletion()).unwrap();
    busy.receive().unwrap().denied("service-deletion");
    assert_eq!(server.wait_for_exit().code(), Some(0));
}
