//! A report that is remembered is the one that a new check would give.

use std::sync::Arc;

use super::serving::cluster;
use super::*;

#[test]
fn a_change_to_anything_that_the_checker_read_is_noticed() {
    let text = usual_with("import extra/*\ncache {$TTL} corp.test").replace("    cache 30\n", "");
    let pod = Pod { files: &[("/run/extra/log", "log")], variables: &[("TTL", "30")] };
    let build = Build::new("1.12.1".parse().ok(), &[]);
    let good = Input { path: "/run/Corefile", text: &text, build, default_port: Some(53), container: &pod };

    let misspelt = text.replace("loadbalance", "loadbalanse");
    let other_text = Pod { files: &[("/run/extra/log", "logg")], ..pod };
    let other_names = Pod { files: &[("/run/extra/log", "log"), ("/run/extra/more", "logg")], ..pod };
    let other_value = Pod { variables: &[("TTL", "0")], ..pod };
    let changes = [
        (Input { text: &misspelt, ..good }, cluster()),
        (Input { container: &other_text, ..good }, cluster()),
        (Input { container: &other_names, ..good }, cluster()),
        (Input { container: &other_value, ..good }, cluster()),
        (Input { build: Build::new("1.6.7".parse().ok(), &[]), ..good }, cluster()),
        (Input { ..good }, Cluster { port: Some(5353), ..cluster() }),
    ];
    for (index, (input, expectations)) in changes.iter().enumerate() {
        for _ in 0..2 {
            let report = check_again(&good, &cluster());
            assert_eq!((report.faults.len(), report.domains.join(" ").as_str()), (0, "cluster.local"));
        }
        let faults = check(input, Some(expectations)).faults;
        assert!(!faults.is_empty(), "change {index} is harmless");
        assert_eq!(check_again(input, expectations).faults, faults, "change {index}");
    }
}

#[test]
fn a_large_report_is_shared_while_it_is_in_use_and_then_forgotten() {
    let zones = (0..1_000).map(|zone| format!("z{zone}.test {{\nforward . 192.0.2.1\n}}\n"));
    let text = USUAL.to_owned() + &zones.collect::<String>();
    let build = Build::new("1.12.1".parse().ok(), &[]);
    let input =
        Input { path: "/run/Corefile", text: &text, build, default_port: Some(53), container: &EMPTY_POD };
    let [first, second] = [(); 2].map(|()| check_again(&input, &cluster()));
    assert!(Arc::ptr_eq(&first, &second));
    assert_eq!(Arc::strong_count(&first), 2);
}
