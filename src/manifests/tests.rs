use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::objects::FieldPath;

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

fn read(text: &str) -> Result<Input> {
    let mut definitions = Definitions::default();
    definitions.add_file(&File::new("f", text)).map(|()| definitions.in_namespace("here"))
}

fn keys(text: &str) -> Vec<String> {
    read(text).unwrap().manifests.keys().map(Key::to_string).collect()
}

fn error(text: &str) -> String {
    read(text).err().expect("an error").to_string()
}

fn documents(text: &str) -> Value {
    let mut values = Vec::new();
    yaml::each_document(&File::new("f", text), |node| {
        <Value as serde::Deserialize>::deserialize(&*node).map(|it| values.push(it)).map_err(Into::into)
    })
    .unwrap();
    values.into()
}

/// The line of a field_path in the first object, and the source that it covers.
fn located(text: &str, field_path: FieldPath) -> (usize, String) {
    let location = read(text).unwrap().manifests[0].locate(&field_path);
    (location.start().0, text[location.span].to_owned())
}

fn in_value(line: usize, column: usize, length: usize) -> FieldPath {
    FieldPath::Text { key: "k".into(), line, column, length }
}

#[test]
fn empty_documents_other_kinds_and_other_yaml_are_passed_over() {
    let knative = "apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: b}";
    let text = format!(
        "---\n# none\n---\n{knative}\n---\nkind: Deployment\n---\nwords\n---\n{CONFIG_MAP}...\n---\n"
    );
    assert_eq!(keys(&text), ["ConfigMap here/a"]);
}

#[test]
fn lists_are_opened_and_a_typed_list_names_its_items_kind() {
    let nodes = json!({"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"name": "n"}}]});
    let empty = json!({"apiVersion": "v1", "kind": "List", "items": null});
    assert_eq!(
        keys(&json!({"apiVersion": "v1", "kind": "List", "items": [nodes, empty]}).to_string()),
        ["Node n"]
    );
    assert_eq!(keys(&json!([nodes]).to_string()), ["Node n"]);
}

#[test]
fn json_values_may_follow_one_another_and_yaml_may_follow_them() {
    let text = "{\"a\":1}{\n\t\"b\":\t\"\\/\\ud83d\\ude00\"\n}\n---\nc: 3";
    assert_eq!(documents(text), json!([{"a": 1}, {"b": "/😀"}, {"c": 3}]));
    assert!(error("{}\n{}\n{\"a\": ]}").starts_with("f:3:"));
}

#[test]
fn the_later_definition_wins() {
    let input = read(&format!("{CONFIG_MAP}data: {{old: x}}\n---\n{CONFIG_MAP}data: {{new: x}}")).unwrap();
    assert_eq!(input.manifests.len(), 1);
    assert!(input.manifests[0].sets("data.new") && !input.manifests[0].sets("data.old"));
}

#[test]
fn merges_and_repeated_keys_come_out_as_in_kubectl() {
    let text =
        "[&b {x: 1, z: 1}, &c {x: 3}, {x: 2, <<: *b}, {<<: *b, x: 2}, {<<: [*c, *b]}, {x: 1, x: 2, '<<': 0}]";
    let expected = json!([{"x": 1, "z": 1}, {"x": 2, "z": 1}, {"x": 3, "z": 1}, {"x": 2, "<<": 0}]);
    assert_eq!(documents(text)[0].as_array().unwrap()[2..], expected.as_array().unwrap()[..]);
}

#[test]
fn quotes_and_tags_keep_a_word_a_string() {
    assert_eq!(
        documents("[no, 'no', !!str 5, !!int '5', {53: a}]"),
        json!([[false, "no", "5", 5, {"53": "a"}]])
    );
}

#[test]
fn a_null_field_is_an_absent_one() {
    let text = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: a\n  namespace:\nspec:\n  template:\nstatus:";
    assert_eq!(keys(text), ["Deployment here/a"]);
}

#[test]
fn an_error_names_its_line_and_its_cause() {
    let ports =
        "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec:\n  ports:\n  - port: 53\n  - port: dns\n";
    for (text, start) in [
        (ports, "f:7:5: not a valid Service: spec.ports[1].port: invalid type"),
        ("\napiVersion: v1\nkind: Pod\nmetadata: {}", "f:2:1: this Pod has no metadata.name"),
        ("kind: Pod\nmetadata: {name: a}", "f:1:1: this object has no apiVersion"),
        ("apiVersion: v1\nmetadata: {name: a}", "f:1:1: this object has no kind"),
        ("a: 1\nb: c: d", "f:2:5: not valid YAML or JSON"),
        ("a: &a [*a]", "f:1:8: not valid YAML or JSON: this alias is inside"),
        (
            "a: {{ .Values.a }}",
            "f:1:5: not valid YAML or JSON: a key must be a string (if this is a template",
        ),
    ] {
        assert!(error(text).starts_with(start), "{}", error(text));
    }
}

#[test]
fn aliases_and_nesting_are_bounded() {
    let chain = |links, link: fn(usize) -> String| {
        (0..links).fold("- &0 [x]\n".to_owned(), |text, n| format!("{text}- &{} [{}]\n", n + 1, link(n)))
    };
    assert!(error(&chain(60, |n| format!("*{n} , *{n} "))).contains("aliases expand past the limit"));
    assert!(error(&chain(200, |n| format!("*{n} "))).contains("nested deeper than the limit"));
    assert!(error(&"- ".repeat(100_000)).contains("nested deeper than the limit"));
    assert!(error(&"[".repeat(100_000)).starts_with("f:1:"));
}

#[test]
fn a_long_file_earns_its_aliases_nothing() {
    let aliased = |times| {
        format!("# {}\n- &a [{}]\n- [{}]", "x".repeat(1 << 20), "0,".repeat(999), "*a ,".repeat(times))
    };
    assert!(keys(&aliased(500)).is_empty());
    assert!(error(&aliased(550)).contains("aliases expand past the limit of 16 MiB"));
}

#[test]
fn a_column_counts_characters_however_long_the_line() {
    let file = File::new("f", format!("{}\n{}", "€".repeat(700), "€".repeat(5000)));
    for column in [0, 1, 341, 342, 4999, 5000] {
        assert_eq!(file.position(2101 + 3 * column), (2, column + 1));
    }
}

#[test]
fn an_object_is_found_at_its_name_and_a_field_at_the_deepest_key_that_is_there() {
    let text = "apiVersion: v1\nkind: Service\nmetadata:\n  name: dns\nspec:\n  selector: {a: b}";
    assert_eq!(located(text, FieldPath::Whole), (4, "dns".into()));
    assert_eq!(located(text, FieldPath::Field("spec.selector".into())), (6, "selector".into()));
    assert_eq!(located(text, FieldPath::Field("spec.ports".into())), (5, "spec".into()));
}

#[test]
fn a_word_in_a_value_is_found_in_every_style() {
    for (value, line) in [
        ("| # é\n    é 'a' {\n\n      é word\n    }", 8),
        ("|2\r\n    é 'a' {\r\n\r\n      é word\r\n", 8),
        (">\n    é\n    'a' {\n\n      é word\n", 9),
        ("'é ''a'' {\n\n\n    xxé word'", 8),
        ("\"\\xe9 \\\"a\\\" {\\n\\n\\\n    \\ \\u0020\\u00e9 word\"", 6),
    ] {
        let text = format!("{CONFIG_MAP}data:\n  k: {value}");
        assert_eq!(located(&text, in_value(3, 5, 4)), (line, "word".into()), "{value}");
    }
}

#[test]
fn a_place_past_the_end_is_the_last_character_and_an_empty_value_is_its_key() {
    assert_eq!(
        located(&format!("{CONFIG_MAP}data:\n  k: |\n    a {{\n\n"), in_value(9, 9, 0)),
        (6, "{".into())
    );
    assert_eq!(located(&format!("{CONFIG_MAP}data:\n  k: ''"), in_value(1, 1, 0)), (5, "k".into()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(53), ..ProptestConfig::default() })]

    #[test]
    fn a_word_is_found_whatever_stands_before_it(before in "[a-cé😀\"'\\\\#: \t\n\u{1}]{0,40}") {
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": format!("{before}WORD\n")}});
        let (line, column) = File::new("", &*before).position(before.len());
        prop_assert_eq!(located(&object.to_string(), in_value(line, column, 4)).1, "WORD");
    }

    #[test]
    fn any_text_is_read_or_refused_by_its_line(text in "[aé&*<!|>\"'\\\\#:,\\[\\]{} \r\n-]{0,40}") {
        prop_assert!(read(&text).err().is_none_or(|error| error.to_string().starts_with("f:")));
    }
}
