//! A page of Prometheus metrics.

pub struct Metrics(pub String);

impl Metrics {
    /// The sum over the series of `name` that carry all these labels; 0 where there is none.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let labels: Vec<_> = labels.iter().map(|(label, value)| format!("{label}=\"{value}\"")).collect();
        self.0
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '))
            .filter(|(series, _)| series.is_empty() || series.starts_with('{'))
            .filter(|(series, _)| {
                labels.iter().all(|label| series.split(['{', ',', '}']).any(|has| has == label))
            })
            .map(|(_, value)| value.parse::<f64>().unwrap())
            .sum()
    }
}
