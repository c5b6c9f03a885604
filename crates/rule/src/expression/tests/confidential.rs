//! Secrets, callbacks and signed links.

use super::*;

struct InsideWith;

impl Scope for InsideWith {
    fn get(&self, name: &str) -> Option<Value> {
        let all = r#"{"secrets": {"KEY": "ab:cd", "JSON": "{\"id\": \"ef\"}"}, "callback": {"url": "cb/1"}}"#;
        Value::from_json(all).unwrap().get(name).cloned().or_else(|| Value::from_json(EVENT).ok())
    }

    fn signal_url(&self, name: &str, data: &Value) -> Option<String> {
        Some(format!("link/{name}/{}", data.to_json()))
    }
}

fn run_inside_with(source: &str) -> Result<(Value, Vec<String>), EvalError> {
    let mut texts = Vec::new();
    let value = parse(source).unwrap().evaluate_confidential(&InsideWith, &mut Budget::default(), &mut texts)?;
    Ok((value, texts))
}

#[test]
fn signal_url_asks_the_scope_for_a_link() {
    let (links, _) = run_inside_with("[signal_url('go'), signal_url(event.words[0], event.list)]").unwrap();
    assert_eq!(links.to_json(), r#"["link/go/null","link/b/[3,1,2]"]"#);
    let with_data = |bytes: usize| run_inside_with(&format!("signal_url('go', '{}')", "x".repeat(bytes - 2)));
    assert!(with_data(4096).is_ok());
    let error = with_data(4097).unwrap_err();
    assert!(error.kind == EvalErrorKind::Limit && error.message.contains("4 KiB"), "{error}");
    for source in ["signal_url(event.n)", "signal_url(secrets.KEY)"] {
        let message = run_inside_with(source).unwrap_err().message;
        assert!(message.contains("a signal's name is") && !message.contains("ab:cd"), "{message}");
    }
    assert!(parse("signal_url('two words')").unwrap_err().message.contains("a signal's name is"));
    assert_fails(EvalErrorKind::Other, &[("signal_url('go')", "only inside an action's `with`")]);
}

#[test]
fn errors_show_no_values_where_something_is_confidential() {
    for (part, is_confidential, calls_signal_url) in [
        ("secrets.KEY", true, false),
        ("callback.url", true, false),
        ("[1].map(n, signal_url('go'))[0]", true, true),
        ("['a'].map(callback, callback)[0]", false, false),
    ] {
        let source = format!("event['le' + 'ak' + {part}]");
        let expression = parse(&source).unwrap();
        assert_eq!((expression.is_confidential(), expression.calls_signal_url()), (is_confidential, calls_signal_url));
        assert_eq!(expression.test(&InsideWith).unwrap_err().message.contains("leak"), !is_confidential, "{source}");
    }
}

#[test]
fn only_the_text_that_came_from_a_secret_is_picked_out_of_a_list_or_map() {
    for (source, expected) in [
        ("size(secrets.KEY) > 1 ? 'long' : 'short'", "long"),
        ("{'user': event.words[0].upperAscii(), 'pass': [secrets.KEY.reverse(), 'plain']}", "dc:ba"),
        ("{secrets.KEY.upperAscii(): 'plain'}", "AB:CD"),
        ("event.words.map(word, [word, word + secrets.KEY])", "aab:cd bab:cd"),
        ("(['plain'] + [secrets.KEY]).sort().map(text, text + '!')", "ab:cd!"),
        ("secrets.KEY.split(':') + event.words", "ab cd"),
        ("cel.bind(key, json.decode(secrets.JSON), [key, key.id + '1', 'id'])", "ef ef1"),
        ("[json.encode([secrets.KEY]), json.encode(event.words), bytes(secrets.KEY)]", r#"YWI6Y2Q= ["ab:cd"]"#),
        ("[secrets.KEY.substring(0, 0), '' + 'plain']", ""),
        ("{'done': callback.url + '?a', 'yes': signal_url('go'), 'to': 'me'}", "cb/1?a link/go/null"),
    ] {
        assert_eq!(run_inside_with(source).unwrap().1.join(" "), expected, "{source}");
    }
}
