//! A use of each plugin, option and choice in the table, with the values that a cluster's owner might give it.

use crate::corefile::Release;
use crate::corefile::grammar::{Keyword, Line, Plugin, Syntax};
use crate::corefile::table;

/// Arguments that the table leaves unchecked, by plugin or by plugin and option. `|` separates the choices.
const ARGUMENTS: &[(&str, &str)] = &[
    ("auto directory", "/etc/coredns|/zones"),
    ("autopath", "@kubernetes|/etc/resolv.conf|@forward|example.org @kubernetes"),
    ("bind", "0.0.0.0|::|eth0|eth1|lo|127.0.0.1|192.0.2.99|{$POD_IP}"),
    ("bind except", "127.0.0.1|eth0"),
    ("dnstap", "/tmp/dnstap.sock|tcp://192.0.2.99:6000 full"),
    ("etcd endpoint", "http://192.0.2.99:2379"),
    ("file", "db.example.org example.org|db.example.org|/etc/coredns/Corefile example.org"),
    ("forward", ". /etc/resolv.conf|. 192.0.2.53|. tls://192.0.2.53|example.org 192.0.2.53|. 10.96.0.10"),
    ("health", ":8080||:8081|localhost:8080|0.0.0.0:8080|[::]:8080"),
    ("hosts", "|/etc/hosts|/etc/hosts example.org|/absent cluster.local"),
    ("kubernetes", "cluster.local in-addr.arpa ip6.arpa||cluster.local example.org|in-addr.arpa"),
    ("kubernetes endpoint", "https://10.96.0.1:443|http://localhost:8080"),
    ("kubernetes multicluster", "cluster.local|clusterset.local"),
    ("kubernetes namespaces", "default|kube-system"),
    ("nomad address", "http://192.0.2.99:4646"),
    ("on", "startup /coredns -version|startup sh -c true|startup /absent &|shutdown sh -c true"),
    ("pprof", "|:6053|:8080|:9153"),
    ("prometheus", ":9153||:8080|:8181|192.0.2.99:9153"),
    ("ready", ":8181||:8182|localhost:8181|:9153"),
    ("root", "/etc/coredns|/absent"),
    ("sign", "db.example.org example.org"),
    ("trace", "|localhost:9411|zipkin 192.0.2.99:9411|datadog localhost:8126"),
    ("tsig secret", "key.example.org. c2VjcmV0"),
    ("view", "inside"),
];

/// Each format takes the first few of these that fit it.
const WORDS: &str = "example.org|.|192.0.2.53|10.244.0.0/16|192.168.0.0/16|0.0.0.0/0|64:ff9b::/96|30|30-300|20%|30s|\
    0xffee|192.0.2.53:53|https://example.org|example.org:Z1|dns:Z1:example.org|@kubernetes|unix:///tmp/dns.sock";
const NAMES: [&str; 3] = ["example.org", "cluster.local", "."];
const EXPRESSIONS: [&str; 4] =
    ["incidr(client_ip(), '10.0.0.0/8')", "type() == 'AAAA'", "name() == 'example.org.'", "proto() == 'udp'"];
/// How many values are taken from a long list.
const FEW: usize = 4;

pub fn of(release: Release) -> Vec<String> {
    let plugins = table::plugins().filter(|it| it.releases.contains(release));
    let mut all: Vec<_> = plugins.flat_map(|plugin| Writer(release).uses(plugin)).collect();
    all.sort();
    all.dedup();
    all
}

#[derive(Clone, Copy)]
struct Writer(Release);

fn joined(words: &[&str]) -> String {
    words.iter().copied().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn texts<T: ToString>(values: impl IntoIterator<Item = T>) -> Vec<String> {
    values.into_iter().take(FEW).map(|value| value.to_string()).collect()
}

impl Writer {
    /// The plugin with each choice of arguments, and then the first two of those with each option.
    fn uses(self, plugin: &Plugin) -> Vec<String> {
        let heads = self.named(plugin.name, plugin.name, plugin.arguments.syntax());
        let options = self.present(plugin.options).flat_map(|option| {
            self.named(&format!("{} {}", plugin.name, option.name), option.name, option.takes.syntax())
        });
        let blocks =
            options.flat_map(|option| heads.iter().take(2).map(move |it| format!("{it} {{\n{option}\n}}")));
        blocks.chain(heads.clone()).collect()
    }

    fn named(self, path: &str, name: &str, syntax: Line) -> Vec<String> {
        let listed = ARGUMENTS.iter().find(|(own, _)| *own == path);
        let lines =
            listed.map_or_else(|| self.line(syntax), |(_, it)| it.split('|').map(Into::into).collect());
        lines.iter().map(|line| joined(&[name, line])).collect()
    }

    fn present(self, keywords: &[Keyword]) -> impl Iterator<Item = &Keyword> {
        keywords.iter().filter(move |it| it.releases.contains(self.0))
    }

    /// The first value of each part, and then each other value of one part at a time.
    fn line(self, line: Line) -> Vec<String> {
        let parts: Vec<_> = line.iter().map(|syntax| self.values(*syntax)).collect();
        let usual: Vec<_> = parts.iter().map(|values| values[0].as_str()).collect();
        let others =
            parts.iter().enumerate().flat_map(|(at, values)| values[1..].iter().map(move |it| (at, it)));
        let varied = others.map(|(at, value)| joined(&[&usual[..at], &[value], &usual[at + 1..]].concat()));
        [joined(&usual)].into_iter().chain(varied).collect()
    }

    fn values(self, syntax: Syntax) -> Vec<String> {
        let optional = |line| [vec![String::new()], self.line(line)].concat();
        let choices = |keywords| {
            self.present(keywords)
                .flat_map(|it| self.named("", it.name, it.takes.syntax()))
                .collect::<Vec<_>>()
        };
        match syntax {
            Syntax::Any => texts(NAMES),
            Syntax::Number(least, most) => texts([30, 0].map(|number: i64| number.clamp(least, most))),
            Syntax::Decimal(least, most) => texts([0.5_f64.clamp(least, most)]),
            Syntax::Duration(least, most) | Syntax::Seconds(least, most) => {
                texts([30.0, 0.001].map(|seconds: f64| format!("{}s", seconds.clamp(least, most))))
            }
            Syntax::OneOf(words) | Syntax::AnyCaseOf(words) => texts(words),
            Syntax::Is(form) => texts(WORDS.split('|').filter(|word| (form.fits)(word))),
            Syntax::Regex(_) => texts([r"(.*)\.example\.org", "(.*)"]),
            Syntax::Substitution => texts([r"(.*)\.example\.org {1}.example.net", "(.*) {1}"]),
            Syntax::GoTemplate(_) => texts([r#""{{ .Name }} 60 IN A 192.0.2.99""#]),
            Syntax::File | Syntax::PemFile | Syntax::KeyFiles => texts(["/etc/resolv.conf", "absent"]),
            Syntax::Joined(form) if (form.fits)("tier=dns") && !(form.fits)(EXPRESSIONS[0]) => {
                texts(["tier=dns", "tier!=test"])
            }
            Syntax::Joined(_) => texts(EXPRESSIONS),
            Syntax::AllButLast => vec![String::new()],
            Syntax::Since(release, _) if self.0 < release => vec![String::new()],
            Syntax::Optional(line) | Syntax::Since(_, line) | Syntax::Until(_, line) => optional(line),
            Syntax::Either(line) => line.iter().rev().flat_map(|syntax| self.values(*syntax)).collect(),
            Syntax::Choice(_, keywords) => choices(keywords),
            Syntax::ChoiceOr(keywords, line) => [self.line(line), choices(keywords)].concat(),
            Syntax::ByCount(lines) => lines.iter().flat_map(|line| self.line(line)).collect(),
        }
    }
}
