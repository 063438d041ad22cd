//! Keeps a busy hypervisor out of the figures. It stops a virtual machine for milliseconds at a time, which
//! is many times the latency that is being measured.

const ATTEMPTS: usize = 4;

/// Takes a round again if time was stolen from it, and keeps the attempt that lost least, whatever it measured.
pub fn least_disturbed(round: impl Fn() -> f64) -> f64 {
    let mut best = (u64::MAX, f64::NAN);
    for _ in 0..ATTEMPTS {
        let before = stolen_ticks();
        let measured = round();
        let stolen = stolen_ticks() - before;
        if stolen < best.0 {
            best = (stolen, measured);
        }
        // One tick may be no more than the counter's rounding.
        if stolen <= 1 {
            break;
        }
    }
    best.1
}

fn stolen_ticks() -> u64 {
    let stat = std::fs::read_to_string("/proc/stat").unwrap();
    stat.split_whitespace().nth(8).unwrap().parse().unwrap()
}
