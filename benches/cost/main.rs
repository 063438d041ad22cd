//! What dnsguard costs. `docs/performance.md` gives the method.
//!
//! `cargo bench --bench cost -- [PART...]`; with no part, all but `soak`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../../tests/support/mod.rs"]
mod support;

mod calls;
mod capture;
mod floods;
mod floor;
mod growth;
mod load;
mod offline;
mod opa;
mod report;
mod reviews;
mod scale;
mod soak;
mod steal;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use clap::{Parser, ValueEnum};

use self::report::Report;

#[derive(Parser)]
struct Args {
    #[arg(default_values = ["reviews", "scale", "growth", "check", "floods", "calls"])]
    parts: Vec<Part>,

    /// How many times each figure of CPU or time is taken
    #[arg(long, default_value = "9")]
    rounds: NonZeroUsize,

    /// Of the axes of growth and the floods, only those with this in their name
    #[arg(long, default_value = "")]
    only: String,

    /// How long the soak runs
    #[arg(long, default_value_t = 30)]
    minutes: u64,

    /// Serves as the floor, on an address and with a folder's certificate
    #[arg(long, hide = true, num_args = 2)]
    floor: Vec<PathBuf>,

    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// CPU and memory, beside OPA and the floor
    Reviews,
    /// Memory with 5,000 nodes
    Scale,
    /// The CPU of reviews in ten times the cluster, on every axis
    Growth,
    /// The time of `check` on ten times the input
    Check,
    /// Memory under each flood
    Floods,
    /// The calls that a write causes, and the latency that they add
    Calls,
    /// Churn, with no failed call and flat memory
    Soak,
}

fn main() -> ExitCode {
    let args = Args::parse();
    if let [address, folder] = &args.floor[..] {
        floor::serve_for_ever(address.to_str().unwrap().parse().unwrap(), folder);
    }
    let captured = LazyLock::new(capture::from_a_real_cluster);
    let mut report = Report::default();
    for part in args.parts {
        match part {
            Part::Reviews => reviews::measure(&captured, args.rounds.get(), &mut report),
            Part::Scale => scale::measure(&mut report),
            Part::Growth => growth::measure(&args.only, args.rounds.get(), &mut report),
            Part::Check => growth::check::measure(args.rounds.get(), &mut report),
            Part::Floods => floods::measure(&args.only, &mut report),
            Part::Calls => calls::measure(args.rounds.get(), &mut report),
            Part::Soak => soak::measure(Duration::from_mins(args.minutes), &mut report),
        }
    }
    print!("\n{report}");
    if report.meets_every_must() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
