//! Arguments, calls and answers as models really write them.

use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use silica_events::{Repair, Repair::*};
use silica_models::{calls_in_text, find_json, read_arguments};

use crate::seeded;

fn schema() -> Value {
    json!({"type": "object", "$defs": {"loop": {"$ref": "#/$defs/loop"}, "n": {"type": "integer"}}, "properties": {
        "text": {"type": "string"}, "either": {"type": ["integer", "string"]}, "free": {},
        "count": {"anyOf": [{"$ref": "#/$defs/n"}, {"type": "null"}]}, "flag": {"type": "boolean"},
        "list": {"type": "array", "items": {"type": "number"}}, "loop": {"$ref": "#/$defs/loop"},
    }})
}

#[track_caller]
fn check(written: &str, expected: &str, repairs: &[Repair]) {
    let arguments = read_arguments(written, Some(&schema()), false).unwrap();
    assert_eq!((arguments.json.as_str(), arguments.repairs.as_slice()), (expected, repairs));
}

#[test]
fn valid_arguments_stay_as_written() {
    for written in [
        r#" {"text": "```json\n{\"a\":1,}\n```"} "#,
        r#"{"text":"C:\\new \\frac{1}{2} \\n", "other": 12345678901234567890123}"#,
        r#"{"text":"[1]","either":"5","free":"true","loop":"1","list":null}"#,
        r#"{"count":"1.5","flag":"yes","list":"[1, 2","text":{}}"#,
    ] {
        check(written, written, &[]);
    }
    check(" \n", "{}", &[]);
}

#[test]
fn each_kind_of_mistake_is_mended_and_named() {
    check("{\"text\":\"a\nb\t\u{1}\"}", r#"{"text":"a\nb\t\u0001"}"#, &[ControlCharacters]);
    check(r#"{\"text\":\"say \\\"a\\\"\\n\"}"#, r#"{"text":"say \"a\"\n"}"#, &[DoubleEscapes]);
    check(r#"{\n"text":"a\\n"\n}"#, r#"{"text":"a\\n"}"#, &[DoubleEscapes]);
    check(r#"{"a":{"b":["c""#, r#"{"a":{"b":["c"]}}"#, &[MissingBrackets]);
    check(r#"{"a":[1,2}"#, r#"{"a":[1,2]}"#, &[MissingBrackets]);
    check(r#"{"a":[",]",],}"#, r#"{"a":[",]"]}"#, &[TrailingComma]);
    check("```json\n{\"text\":\"```\"}\n```", r#"{"text":"```"}"#, &[Fence]);
    check("Here:\n```\n{\"a\":1}\n```\nDone.", r#"{"a":1}"#, &[Fence, SurroundingText]);
    for written in [r#"{"a":1}}</tool_call>"#, r#"{"a":1}{"a":1}"#, r#""{"a":1}""#] {
        check(written, r#"{"a":1}"#, &[SurroundingText]);
    }
    check(r#""{\"a\":1}""#, r#"{"a":1}"#, &[JsonInString]);
    check(r#"{"list": "[\"1.50\"]" }"#, r#"{"list": [1.50] }"#, &[JsonInString, WrongScalarType]);
    check(
        r#"{"text":1.10,"flag":"True","count":" 7"}"#,
        r#"{"text":"1.10","flag":true,"count":7}"#,
        &[WrongScalarType],
    );
    check(r#"{"text":"\d+ it\'s\n"}"#, r#"{"text":"\\d+ it's\n"}"#, &[InvalidEscape]);
    check(r#"{"text":"C:\Users\new\bin"}"#, r#"{"text":"C:\\Users\\new\\bin"}"#, &[InvalidEscape]);
    check(r#"{"text":"\alpha \frac"}"#, r#"{"text":"\\alpha \\frac"}"#, &[InvalidEscape]);
}

#[test]
fn what_is_cut_or_has_two_readings_is_refused() {
    let deep = |levels| format!(r#"{{"a":{}1{}}}"#, "[".repeat(levels), "]".repeat(levels));
    for (written, cause) in [
        (r#"{"path":"/home/us"#, "breaks off"),
        (r#"{"count":12"#, "breaks off"),
        (r#"{"flag":tru"#, "breaks off"),
        (r#"{"a":1,"#, "breaks off"),
        (r#"{"a":"#, "breaks off"),
        (r#"{"a":["#, "breaks off"),
        ("{", "breaks off"),
        (r#""{\"a\":\"b""#, "breaks off"),
        (r#"{"a":1}{"a":2}"#, "More JSON"),
        (r#"{"a":1}, "b":2}"#, "More JSON"),
        (r#"{"code":"f("}); g()"}"#, "More JSON"),
        (r#"{"text":"\alpha \theta"}"#, "two ways"),
        (r#"{"text":"say "hi""}"#, "not valid JSON"),
        (r#""a": {"b":1}}"#, "not valid JSON"),
        ("[{}]", "one JSON object"),
        (&deep(64), "levels deep"),
        (&deep(100_000), "levels deep"),
        (&"x".repeat((8 << 20) + 1), "8 MiB"),
    ] {
        let defect = read_arguments(written, None, false).unwrap_err();
        assert!(defect.0.contains(cause), "{cause}: {defect}");
    }
    assert!(read_arguments(&deep(63), None, false).is_ok());
}

#[test]
fn after_the_token_limit_nothing_is_mended() {
    for written in ["", r#"{"a":"b""#, r#""{\"a\":\"b\"""#] {
        assert!(read_arguments(written, None, true).unwrap_err().0.contains("token limit"));
    }
    assert!(read_arguments("{}", None, true).is_ok());
}

fn calls(text: &str) -> Option<String> {
    let calls = calls_in_text(text, &|name| name == "disk")?;
    Some(calls.iter().map(|call| format!("{}({})", call.tool, call.arguments)).collect())
}

#[test]
fn a_reply_that_is_only_calls_is_calls() {
    let call = r#"{"name": "disk", "arguments": {"a": "</tool_call>"}}"#;
    let one = r#"disk({"a": "</tool_call>"})"#;
    for (text, expected) in [
        (format!(" {call}\n"), one),
        (format!("```json\n{call}\n```"), one),
        (format!("[TOOL_CALLS][{call}]"), one),
        (format!(r#"{{"tool_calls":[{{"id":"1","type":"function","function":{call}}}]}}"#), one),
        (format!("<tool_call>[{call}, {call}]</tool_call>\n<tool_call>{call}"), &one.repeat(3)),
        (r#"<tool_call>{"name":"other"}</tool_call>"#.into(), "other()"),
        (r#"<|python_tag|>{"parameters":"{}","name":"disk"}"#.into(), r#"disk("{}")"#),
        (r#"<tool_call>{"name":"disk","arguments":{"a":"cu"#.into(), r#"disk({"a":"cu)"#),
        (
            "<tool_call><function=f>\n<parameter=a>\n1\n</parameter>\n</function></tool_call>".into(),
            r#"f({"a":"1"})"#,
        ),
    ] {
        assert_eq!(calls(&text).as_deref(), Some(expected), "{text}");
    }
    for text in [
        format!("Call it like this: {call}"),
        format!("<tool_call>{call}</tool_call> is how it looks."),
        format!("`{call}`"),
        call.replace("disk", "Ada"),
        r#"{"name":"disk"}"#.into(),
        r#"{"name":"disk","description":"Files.","parameters":{}}"#.into(),
        "<function=f><parameter=a>1</parameter>".into(),
        "[]".into(),
        "[".repeat(100_000),
    ] {
        assert_eq!(calls(&text), None, "{text}");
    }
}

#[test]
fn json_is_found_in_prose() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Verdict {
        score: u8,
    }
    for text in [
        r#"{"score":3}"#,
        r#"See [the notes] and {this}; {"other":1} is not it, but {"score":3,} is. {"score":4}"#,
        "Not {\"score\":0} but:\n```json\n{\"score\":3}\n```",
        "A stray { or [ does no harm: {\"score\":3}",
    ] {
        assert_eq!(find_json(text), Ok(Verdict { score: 3 }), "{text}");
    }
    assert_eq!(find_json("As [1] says:\n```\n[2, 3]\n```"), Ok(vec![2, 3]));
    assert_eq!(find_json("```json\n42\n```"), Ok(42));
    for (text, cause) in [
        ("No.", "no JSON"),
        (r#"It is {"mark":3}"#, "missing field `score`"),
        (r#"{"all":[{"score":3},{"sco"#, "breaks off"),
        (r#"{"a": oops, "b": {"score":3}}"#, "not valid"),
    ] {
        assert!(find_json::<Verdict>(text).unwrap_err().0.contains(cause), "{text}");
    }
}

fn any_object() -> impl Strategy<Value = Value> {
    let text = "(\\PC|[\\x00-\\x1f\\\\\"`{}\\[\\],]){0,8}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        text.prop_map(Value::from)
    ];
    let object = move |inner| prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter);
    let value = leaf.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from), object(inner)]
    });
    object(value.boxed())
}

/// Whether `part` is `whole` with only its last members left out, each value that it has being whole.
fn is_start_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(name, it)| is_start_of(it, &whole[name]))
        }
        (Value::Array(part), Value::Array(whole)) => part.iter().zip(whole).all(|(a, b)| is_start_of(a, b)),
        _ => part == whole,
    }
}

const SCRAPS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "\"",
    "\\",
    "\\\"",
    "\\n",
    "\\u",
    "d83d",
    ":",
    ",",
    " ",
    "\n",
    "```",
    "é",
    "🌍",
    "1",
    "true",
    "{\"list\":",
    "{\"name\":\"disk\",",
    "\"arguments\":",
    "\"a\"",
    "<tool_call>",
    "</tool_call>",
    "<function=",
    "<parameter=",
    ">",
    "\u{a0}",
];

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn valid_json_is_unchanged(object in any_object(), cut: bool) {
        for written in [object.to_string(), format!("{object:#}")] {
            let arguments = read_arguments(&written, Some(&schema()), cut).unwrap();
            prop_assert_eq!((arguments.json.as_str(), arguments.repairs), (written.as_str(), vec![]));
        }
    }

    #[test]
    fn wrapping_changes_no_value(object in any_object()) {
        let quoted = Value::from(object.to_string()).to_string();
        for written in [format!("```json\n{object:#}\n```"), quoted.trim_matches('"').to_owned(), quoted] {
            prop_assert_eq!(&read_arguments(&written, None, false).unwrap().json.to_value(), &object);
        }
        prop_assert_eq!(find_json::<Value>(&format!("It is {object}, I think.")).unwrap(), object);
    }

    #[test]
    fn no_cut_yields_a_value_that_was_not_written(object in any_object()) {
        let text = object.to_string();
        for start in (1..text.len()).filter_map(|end| text.get(..end)) {
            prop_assert!(read_arguments(start, None, true).is_err() && find_json::<Value>(start).is_err(), "{}", start);
            if let Ok(arguments) = read_arguments(start, None, false) {
                prop_assert!(is_start_of(&arguments.json.to_value(), &object), "{}", start);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn no_input_panics_and_no_change_goes_unnamed(scraps in prop::collection::vec(prop::sample::select(SCRAPS), 0..12)) {
        let text = scraps.concat();
        let _ = (calls(&text), find_json::<Vec<bool>>(&text));
        if let Ok(arguments) = read_arguments(&text, Some(&schema()), false) {
            prop_assert!(arguments.json.to_value().is_object());
            prop_assert_eq!(arguments.repairs.is_empty(), arguments.json.as_str() == text || text.trim().is_empty());
        }
    }
}
