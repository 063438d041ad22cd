//! Requests and clients past the limits of `docs/limits.md`.

use std::io::Write;
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Home, Server, deletion, logged, review, service};
use crate::support::eventually;
use crate::support::floods::{MAX_MIB, longest_lists, longest_texts};
use crate::support::https::{Connection, gets_closed_by_server, head};
use crate::support::objects::with;

const BODY_LIMIT: usize = 19 << 20;
const CONNECTION_LIMIT: usize = 256;

/// A denial that is `length` bytes long.
fn padded_deletion(length: usize) -> String {
    let review = deletion();
    " ".repeat(length - review.len()) + &review
}

fn stalled(server: &Server, declared: usize, sent: usize) -> Connection {
    let mut connection = server.client.connect().unwrap();
    connection.send(head("/validate", declared) + &" ".repeat(sent)).unwrap();
    connection
}

#[test]
fn an_update_of_two_objects_of_3_mib_is_judged() {
    let home = Home::new();
    let old = with(service(), json!({"metadata": {"annotations": {"ballast": "x".repeat(3 << 20)}}}));
    let new = with(old.clone(), json!({"spec": {"selector": {"k8s-app": "nothing"}}}));
    home.serve("").client.post("/validate", review(old, new)).denied("broken-service");
}

#[test]
fn a_body_at_the_limit_is_judged_and_one_byte_more_gets_413() {
    let home = Home::new();
    let server = home.serve("");
    server.client.post("/validate", padded_deletion(BODY_LIMIT)).denied("service-deletion");
    assert_eq!(server.client.post("/validate", padded_deletion(BODY_LIMIT + 1)).status, 413);
    assert_eq!(stalled(&server, 1 << 40, 0).receive().unwrap().status, 413);
    assert_eq!(server.metrics().sum("dnsguard_requests_refused_total", &[("status", "413")]), 2.0);
}

#[test]
fn a_chunked_body_has_the_same_limit() {
    let home = Home::new();
    let server = home.serve("");
    let post_chunked = |length| {
        let mut connection = server.client.connect().unwrap();
        connection
            .send("POST /validate HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n")
            .unwrap();
        connection.send(format!("{length:x}\r\n{}\r\n0\r\n\r\n", padded_deletion(length))).unwrap();
        connection.receive().unwrap()
    };
    post_chunked(2 << 10).denied("service-deletion");
    post_chunked(1 << 20).denied("service-deletion");
    assert_eq!(post_chunked(BODY_LIMIT + 1).status, 413);
}

#[test]
fn a_body_past_a_limit_on_its_shape_gets_400_and_the_debug_log_says_which() {
    let home = Home::new();
    let server = home.serve("--log-level debug");
    let post = |extra: &str| {
        server
            .client
            .post("/validate", deletion().replace(r#""spec":"#, &format!(r#""extra":{extra},"spec":"#)))
    };
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let keys = |count| format!("{{{}}}", vec![r#""k":0"#; count].join(","));
    let string = |length| json!("x".repeat(length)).to_string();
    let unusual = |length| json!("\u{1}".repeat(length)).to_string();
    for (most, more, reason) in [
        (nested(997), nested(998), "1000 levels"),
        (json!(vec![0; 99_990]).to_string(), json!(vec![0; 100_001]).to_string(), "100000 list items"),
        (keys(100_000), keys(100_001), "keys in one map"),
        (string(3 << 20), string((3 << 20) + 1), "more than 3 MiB"),
        (unusual(1 << 20), unusual((1 << 20) + 1), "more than 3 MiB"),
    ] {
        post(&most).denied("service-deletion");
        let refusal = post(&more);
        assert!(refusal.status == 400 && refusal.body.contains(reason), "{refusal:?}");
        let is_logged =
            || logged(&server, "request refused").iter().any(|it| it.to_string().contains(reason));
        eventually("the reason is logged", is_logged);
    }
    assert_eq!(server.metrics().sum("dnsguard_requests_refused_total", &[("status", "400")]), 5.0);
}

#[test]
fn long_headers_get_431() {
    let home = Home::new();
    let server = home.serve("");
    let mut connection = server.client.connect().unwrap();
    let start = "POST /validate HTTP/1.1\r\nCookie: ";
    connection.send(start.to_owned() + &"x".repeat((32 << 10) - start.len())).unwrap();
    assert_eq!(connection.receive().unwrap().status, 431);
}

#[test]
fn slow_handshakes_headers_and_bodies_time_out_while_an_idle_connection_stays() {
    let home = Home::new();
    let server = home.serve("");
    let mut idle = server.client.connect().unwrap();
    idle.post("/validate", deletion()).unwrap();
    let no_handshake = TcpStream::connect(server.webhook).unwrap();
    no_handshake.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut half_a_head = server.client.connect().unwrap();
    half_a_head.send("POST /validate HTTP/1.1\r\n").unwrap();
    let mut half_a_body = stalled(&server, 100, 50);

    assert_eq!(half_a_body.receive().unwrap().status, 408);
    assert!(gets_closed_by_server(no_handshake) && half_a_head.gets_closed_by_server());
    idle.post("/validate", deletion()).unwrap().denied("service-deletion");
}

#[test]
fn silent_clients_give_way_to_a_real_call_and_the_api_servers_connection_stays() {
    let home = Home::new();
    let server = home.serve("");
    let mut kept_alive = server.client.connect().unwrap();
    kept_alive.post("/validate", deletion()).unwrap();
    let crowd = |address, count| (0..count).map(|_| TcpStream::connect(address).unwrap()).collect::<Vec<_>>();
    let crowds = [crowd(server.webhook, CONNECTION_LIMIT + 50), crowd(server.admin, 100)];

    server.delete_dns().denied("service-deletion");
    server.get("/readyz").succeeded();
    kept_alive.post("/validate", deletion()).unwrap().denied("service-deletion");
    // Had the call waited for the timeout to make room, the last of the first 256 would be closed too.
    let still_open = &crowds[0][CONNECTION_LIMIT - 2];
    still_open.set_nonblocking(true).unwrap();
    assert!(!gets_closed_by_server(still_open));
}

#[test]
fn while_a_newcomer_waits_busy_clients_are_told_to_reconnect() {
    let home = Home::new();
    let server = home.serve("");
    let mut busy = server.client.connect().unwrap();
    assert!(!busy.post("/validate", deletion()).unwrap().closes);
    let half_open =
        |_| TcpStream::connect(server.webhook).and_then(|mut it| it.write_all(b"\x16").map(|()| it));
    let mut crowd = Vec::new();
    eventually("it is told", || {
        crowd = (0..CONNECTION_LIMIT + 50).map(half_open).collect();
        busy.post("/validate", deletion()).unwrap().denied("service-deletion").closes
    });
}

/// The timeouts are the chart's: 2 s for the readiness probe, and 3 s for a webhook.
#[test]
fn behind_800_clients_that_send_nothing_or_one_byte_a_probe_and_a_review_meet_their_timeouts() {
    let home = Home::new();
    let server = home.serve("");
    let assert_in_time = |address, start: &[u8], seconds, ask: &dyn Fn()| {
        let connect =
            |_| TcpStream::connect(address).and_then(|mut it| it.write_all(start).map(|()| it)).unwrap();
        let _crowd: Vec<_> = (0..800).map(connect).collect();
        let asked = Instant::now();
        ask();
        assert!(asked.elapsed() < Duration::from_secs(seconds), "{:?} behind {start:?}", asked.elapsed());
    };
    for (of_http, of_tls) in [(&b""[..], &b""[..]), (b"G", b"\x16")] {
        assert_in_time(server.admin, of_http, 2, &|| drop(server.get("/readyz").succeeded()));
        assert_in_time(server.webhook, of_tls, 3, &|| drop(server.delete_dns().denied("service-deletion")));
    }
}

#[test]
fn a_stalled_large_body_loses_its_share_and_holds_up_no_ordinary_review() {
    let home = Home::new();
    let server = home.serve("");
    let refused = || server.metrics().sum("dnsguard_requests_refused_total", &[("status", "408")]);
    let _stalled: Vec<_> = (0..2).map(|_| stalled(&server, BODY_LIMIT, 80 << 10)).collect();
    server.client.post("/validate", padded_deletion(10_000)).denied("service-deletion");
    server.client.post("/validate", padded_deletion(6 << 20)).denied("service-deletion");
    assert!(refused() >= 1.0);
}

#[test]
fn under_a_flood_memory_stays_within_half_the_charts_limit_and_probes_and_ordinary_reviews_are_answered() {
    let home = Home::new();
    let server = home.serve("");
    let heavy = [vec![padded_deletion(BODY_LIMIT)], longest_texts(), longest_lists()].concat();
    let _stalled: Vec<_> = (0..230).map(|_| stalled(&server, 64 << 10, 63 << 10)).collect();
    let judged = thread::scope(|scope| {
        let post =
            |body| server.client.connect().and_then(|mut connection| connection.post("/validate", body));
        let floods: Vec<_> =
            heavy.iter().cycle().take(2 * heavy.len()).map(|body| scope.spawn(move || post(body))).collect();
        while floods.iter().any(|flood| !flood.is_finished()) {
            server.get("/healthz").succeeded();
            server.get("/readyz").succeeded();
            server.delete_dns().denied("service-deletion");
            thread::sleep(Duration::from_millis(100));
        }
        // Some are refused or cut off, which is the point.
        floods
            .into_iter()
            .flat_map(|flood| flood.join().unwrap())
            .filter(|answer| answer.status == 200)
            .count()
    });
    let peak = server.peak_mib();
    assert!(judged > 0 && peak < MAX_MIB, "{judged} were judged, in {peak} MiB");
}
