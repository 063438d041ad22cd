//! The difference between two versions of an object, for people to read.

use std::time::Duration;

use annotate_snippets::renderer::{AnsiColor, Style};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::content::{Content, digest};
use crate::corefile::secrets::{MASK, masked};
use crate::text::printable;

/// After this long the difference is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(2);
/// It repeats the whole object on one line.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Whether to show what may be a credential.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    Masked,
    Shown,
}

/// A unified diff with colours, which the stream drops unless it is a terminal. A line in which only a masked value
/// has changed is still shown as changed.
pub fn render(before: Option<&Content>, after: Option<&Content>, secrets: Secrets) -> String {
    let as_text = |content: Option<&Content>| {
        let mut text = String::new();
        for (name, value) in content.into_iter().flat_map(Content::fields) {
            write_field(&mut text, "", name, value);
        }
        text
    };
    let visible = [before, after].map(|content| as_text(content.map(|it| secrets.apply(it)).as_ref()));
    let [visible_before, visible_after] = visible.each_ref().map(|text| text.lines().collect::<Vec<_>>());
    let [before, after] = [before, after].map(as_text);
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after);
    let line = |style: Style, text: &str| format!("{style}{text}{style:#}\n");
    let mut shown = String::new();
    for hunk in diff.unified_diff().iter_hunks() {
        shown += &line(AnsiColor::Cyan.on_default(), &hunk.header().to_string());
        for change in hunk.iter_changes() {
            let style = match change.tag() {
                ChangeTag::Delete => AnsiColor::Red.on_default(),
                ChangeTag::Insert => AnsiColor::Green.on_default(),
                ChangeTag::Equal => Style::new(),
            };
            let text = change
                .new_index()
                .and_then(|at| visible_after.get(at))
                .or_else(|| visible_before.get(change.old_index()?));
            shown += &line(style, &format!("{}{}", change.tag(), text.unwrap_or(&MASK)));
        }
    }
    shown
}

impl Secrets {
    /// Masks the values of variables and the credentials in texts. Every text keeps its number of lines.
    pub fn apply(self, content: &Content) -> Content {
        let mut fields = content.to_value();
        if self == Self::Masked {
            mask(&mut fields, "");
        }
        serde_json::from_value(fields).unwrap_or_else(|_| Content::default())
    }
}

/// `field` is the name of the nearest field that holds `value`.
fn mask(value: &mut Value, field: &str) {
    match value {
        Value::Object(fields) => {
            for (name, inner) in fields {
                match inner {
                    Value::String(text)
                        if (field == "env" && name == "value")
                            || field == "binaryData"
                            || name == LAST_APPLIED =>
                    {
                        *text = text
                            .split('\n')
                            .map(|line| if line.is_empty() { "" } else { MASK })
                            .collect::<Vec<_>>()
                            .join("\n");
                    }
                    Value::String(text) if field == "data" => *text = masked(text),
                    _ => mask(inner, name),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, field)),
        _ => {}
    }
}

/// As YAML, except that a text of several lines is always shown as such. A YAML writer has to quote a Corefile on one
/// line if it has a carriage return or a control character.
fn write_field(text: &mut String, margin: &str, name: &str, value: &Value) {
    let head = format!("{margin}{}:", scalar(&name.into()));
    match value {
        Value::String(json) if name == LAST_APPLIED && json != MASK => {
            text.push_str(&format!("{head} ({} bytes, digest {:.8})\n", json.len(), digest(json)));
        }
        _ => write_value(text, &head, &format!("{}  ", " ".repeat(margin.len())), value),
    }
}

/// `head` opens its first line, and `margin` the others.
fn write_value(text: &mut String, head: &str, margin: &str, value: &Value) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            // A map in a list starts on the line of its dash.
            let mut opening = head.ends_with('-').then(|| format!("{head} "));
            text.extend(opening.is_none().then(|| format!("{head}\n")));
            for (name, value) in fields {
                write_field(text, opening.take().as_deref().unwrap_or(margin), name, value);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            text.push_str(&format!("{head}\n"));
            for item in items {
                write_value(text, &format!("{margin}-"), &format!("{margin}  "), item);
            }
        }
        Value::String(lines) if lines.contains('\n') => {
            text.push_str(&format!("{head} {}\n", if lines.ends_with('\n') { "|" } else { "|-" }));
            for line in lines.split_terminator('\n') {
                let between_tabs: Vec<_> = line.split('\t').map(printable).collect();
                text.extend([margin, &between_tabs.join("\t"), "\n"]);
            }
        }
        _ => text.push_str(&format!("{head} {}\n", scalar(value))),
    }
}

fn scalar(value: &Value) -> String {
    let is_plain = |text: &&str| {
        !text.is_empty()
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:=@*".contains(&byte))
            && serde_json::from_str::<Value>(text).is_err()
    };
    value.as_str().filter(is_plain).map_or_else(|| printable(&value.to_string()).into_owned(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plain(before: Option<Value>, after: Option<Value>) -> String {
        let [before, after] =
            [before, after].map(|it| it.map(|json| serde_json::from_value::<Content>(json).unwrap()));
        anstream::adapter::strip_str(&render(before.as_ref(), after.as_ref(), Secrets::Shown)).to_string()
    }

    #[test]
    fn a_corefile_is_compared_line_by_line_and_cannot_drive_the_terminal() {
        let with =
            |upstream| Some(json!({"data": {"Corefile": format!(". {{\r\n\tforward . {upstream}\n}}\n")}}));
        assert_eq!(
            plain(with("192.0.2.1"), with("\u{1b}[2J")),
            "@@ -1,5 +1,5 @@\n data:\n   Corefile: |\n     . {\\r\n-    \tforward . 192.0.2.1\n+    \tforward . \\u{1b}[2J\n     }\n"
        );
    }

    #[test]
    fn credentials_and_variables_are_masked_and_a_change_to_one_still_shows() {
        let with = |secret: &str| {
            let corefile = format!(". {{\ntsig {{\nsecret key. {secret}\n}}\ncache 30\n}}\n");
            let object = json!({"data": {"Corefile": corefile}, "env": [{"name": "KEY", "value": secret}]});
            serde_json::from_value::<Content>(object).unwrap()
        };
        let shown = |secrets| render(Some(&with("canary-1")), Some(&with("canary-2")), secrets);
        let masked = anstream::adapter::strip_str(&shown(Secrets::Masked)).to_string();
        assert!(!masked.contains("canary") && masked.contains("cache 30"), "{masked}");
        assert!(masked.contains("+    secret *** ***") && masked.contains("+    value: ***"), "{masked}");
        assert!(shown(Secrets::Shown).contains("canary-2"));
    }

    #[test]
    fn a_new_object_reads_as_yaml() {
        let object = json!({"spec": {"ports": [{"args": ["-conf", "a b"], "name": "53", "port": 53}], "selector": {}}});
        let shown = plain(None, Some(object.clone()));
        let yaml: Vec<_> = shown.lines().skip(1).map(|line| line.strip_prefix('+').unwrap()).collect();
        assert_eq!(serde_saphyr::from_str::<Value>(&yaml.join("\n")).unwrap(), object, "{shown}");
    }
}
