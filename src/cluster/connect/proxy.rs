//! Which proxy leads to an API server, by kubectl's rules.

use anyhow::{Context, Result};
use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;

const NEVER_PROXIED: [&str; 3] = ["localhost", "127.0.0.0/8", "::1"];

/// `configured` is the kubeconfig's `proxy-url`, which the environment does not override.
pub fn to(
    server: &Uri,
    configured: Option<&str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>> {
    if let Some(url) = configured.filter(|url| !url.is_empty()) {
        return parse("its proxy-url", url).map(Some);
    }
    let variable = |name: &str| {
        [name, &name.to_lowercase()].into_iter().filter_map(&environment).find(|value| !value.is_empty())
    };
    let (name, usual_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let exceptions = variable("NO_PROXY").unwrap_or_default();
    let Some(proxy) = variable(name).filter(|_| !is_excepted(server, usual_port, &exceptions)) else {
        return Ok(None);
    };
    let url = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    parse(name, &url).map(Some)
}

/// The error leaves the URL out, since it may hold a password.
fn parse(setting: &str, url: &str) -> Result<Uri> {
    let is_supported = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    let url = url.parse().ok().filter(is_supported);
    url.with_context(|| format!("{setting} is not an http, https or socks5 URL"))
}

/// Whether `NO_PROXY` covers the server. hyper's matcher follows curl, so Go's `*.domain` and `host:port` are added here.
fn is_excepted(server: &Uri, usual_port: u16, list: &str) -> bool {
    let port = format!(":{}", server.port_u16().unwrap_or(usual_port));
    let entries = list.split(',').map(str::trim);
    let hosts = entries.clone().map(|it| it.trim_start_matches('*').trim_end_matches(&port));
    let hosts: Vec<_> = hosts.map(|it| it.trim_matches(['[', ']'])).chain(NEVER_PROXIED).collect();
    let matcher = Matcher::builder().all("http://proxy").no(hosts.join(",")).build();
    entries.clone().any(|it| it == "*") || matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, configured: Option<&str>, variables: &[(&str, &str)]) -> Option<String> {
        let environment = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        to(&server.parse().unwrap(), configured, environment).unwrap().map(|url| url.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, list, is_proxied) in [
            ("api.example.test", "", true),
            ("api.example.test", ",other.test, example.test,", false),
            ("api.example.test", "*.example.test", false),
            ("api.example.test", "ample.test,<local>", true),
            ("api.example.test", "api.example.test:443", false),
            ("api.example.test:6443", "api.example.test:443", true),
            ("192.0.2.7:6443", "192.0.2.0/24", false),
            ("192.0.2.7:6443", "192.0.2.7:6443", false),
            ("192.0.2.7:6443", "192.0.2.8", true),
            ("192.0.2.7:6443", "*", false),
            ("[2001:db8::1]:6443", "[2001:db8::1]:6443", false),
            ("127.0.0.1:6443", "", false),
            ("localhost:6443", "", false),
        ] {
            let variables = [("HTTPS_PROXY", "http://proxy.test:3128"), ("no_proxy", list)];
            let proxy = chosen(&format!("https://{server}"), None, &variables);
            assert_eq!(proxy.is_some(), is_proxied, "{server} with {list:?}");
        }
    }

    #[test]
    fn a_proxy_needs_no_scheme_and_the_kubeconfigs_own_wins() {
        let server = "https://api.example.test";
        assert_eq!(chosen(server, None, &[("https_proxy", "a.test:3128")]).unwrap(), "http://a.test:3128/");
        assert_eq!(chosen(server, None, &[("HTTP_PROXY", "a.test:3128")]), None);
        let variables = [("HTTPS_PROXY", "a.test"), ("NO_PROXY", "*")];
        assert_eq!(
            chosen(server, Some("socks5://b.test:1080"), &variables).unwrap(),
            "socks5://b.test:1080/"
        );
    }
}
