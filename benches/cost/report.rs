//! The table of results, in Markdown.

use std::fmt;
use std::time::Duration;

/// The most that a figure may be, and the most that we would like it to be.
#[derive(Clone, Copy)]
pub struct Target {
    pub must: f64,
    pub aim: f64,
    pub unit: Unit,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Fraction,
    Times,
    Mebibytes,
    Milliseconds,
    Count,
}

impl Target {
    pub const NONE_AT_ALL: Self = Self { must: 0.0, aim: 0.0, unit: Unit::Count };

    pub const fn one_in(must: f64, aim: f64) -> Self {
        Self { must: 1.0 / must, aim: 1.0 / aim, unit: Unit::Fraction }
    }

    pub const fn times(must: f64, aim: f64) -> Self {
        Self { must, aim, unit: Unit::Times }
    }

    fn show(self, value: f64) -> String {
        match self.unit {
            Unit::Fraction => format!("1/{:.1}", 1.0 / value),
            Unit::Times => format!("{value:.2}×"),
            Unit::Mebibytes => format!("{value:.1} MiB"),
            Unit::Milliseconds => format!("{value:.1} ms"),
            Unit::Count => format!("{value}"),
        }
    }
}

#[derive(Default)]
pub struct Report {
    rows: Vec<String>,
    missed: bool,
}

impl Report {
    /// `basis` gives the measurements that `value` comes from.
    pub fn judge(&mut self, measure: &str, value: f64, target: Target, basis: &str) {
        let outcome = match (value <= target.must, value <= target.aim) {
            (true, true) => "aim met",
            (true, false) => "must met",
            (false, _) => "MISSED",
        };
        self.missed |= outcome == "MISSED";
        let [value, must, aim] = [value, target.must, target.aim].map(|figure| target.show(figure));
        self.add([measure, &value, &must, &aim, outcome, basis]);
    }

    /// A figure with no target.
    pub fn note(&mut self, measure: &str, value: &str, basis: &str) {
        self.add([measure, value, "", "", "", basis]);
    }

    pub fn meets_every_must(&self) -> bool {
        !self.missed
    }

    fn add(&mut self, cells: [&str; 6]) {
        let row = format!("| {} |", cells.join(" | "));
        eprintln!("{row}");
        self.rows.push(row);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "| Measure | Result | Must | Aim | | From |\n|---|---|---|---|---|---|")?;
        self.rows.iter().try_for_each(|row| writeln!(f, "{row}"))
    }
}

pub fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

/// The value that this share of `values` do not exceed.
pub fn quantile(share: f64, values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// The median of `rounds` measurements of each subject, taken in turns so that all meet the same noise.
pub fn medians<T, const N: usize>(rounds: usize, subjects: &[T; N], measure: impl Fn(&T) -> f64) -> [f64; N] {
    let rounds: Vec<_> = (0..rounds).map(|_| subjects.each_ref().map(&measure)).collect();
    std::array::from_fn(|subject| quantile(0.5, rounds.iter().map(|round| round[subject])))
}
