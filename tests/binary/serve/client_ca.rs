//! `--client-ca`.

use super::{Home, Server, deletion, logged};
use crate::support::eventually;
use crate::support::https::{Client, ClientIdentity};

fn is_judged(client: &Client) -> bool {
    let answer = client.connect().and_then(|mut connection| connection.post("/validate", deletion()));
    answer.map(|answer| answer.denied("service-deletion")).is_ok()
}

fn serves(server: &Server, identity: &ClientIdentity) -> bool {
    is_judged(&server.client.presenting(identity))
}

#[test]
fn only_a_caller_with_a_certificate_of_the_ca_is_answered_and_the_probes_need_none() {
    let (home, ours, theirs) = (Home::new(), ClientIdentity::new(), ClientIdentity::new());
    home.write("clients.crt", &ours.authority);
    let server = home.serve("--client-ca clients.crt");
    assert_eq!(
        (serves(&server, &ours), serves(&server, &theirs), is_judged(&server.client)),
        (true, false, false)
    );
    server.get("/readyz").succeeded();
}

#[test]
fn the_cas_are_reloaded_and_a_bad_file_leaves_the_last_good_ones() {
    let (home, old, new) = (Home::new(), ClientIdentity::new(), ClientIdentity::new());
    home.write("clients.crt", format!("{}{}", old.authority, new.authority));
    let server = home.serve("--client-ca clients.crt");
    assert!(serves(&server, &old) && serves(&server, &new));

    home.write("clients.crt", &new.authority);
    eventually("the old CA is refused", || !serves(&server, &old));
    home.write("clients.crt", "");
    eventually("it is logged", || !logged(&server, "the last good client CAs stay in use").is_empty());
    assert!(serves(&server, &new) && !is_judged(&server.client));
}
