use super::*;

#[tokio::test]
async fn a_bare_url_is_a_get_with_a_key_and_a_user_agent() {
    let server = Server::always(reply(200, &[], ""));
    request(&format!(" {}/a b/é#part\n", server.url), r#""query": {}, "headers": null"#).await.unwrap();
    let sent = server.last();
    assert_eq!(sent.line, "GET /a%20b/%C3%A9");
    assert_eq!(sent.header("idempotency-key"), ["key-1"]);
    assert!(sent.header("user-agent")[0].starts_with("stepmill/"));
}

#[tokio::test]
async fn a_body_makes_a_post_of_its_own_type() {
    let server = Server::always(reply(200, &[], ""));
    for (inputs, content_type, body) in [
        (r#""json": {"n": 9007199254740993}"#, "application/json", r#"{"n":9007199254740993}"#),
        (r#""json": null"#, "application/json", "null"),
        (r#""form": {"a": "x&y=é", "b": [1, 2]}"#, "application/x-www-form-urlencoded", "a=x%26y%3D%C3%A9&b=1&b=2"),
        (r#""body": "é\r\n""#, "text/plain; charset=utf-8", "é\r\n"),
        (r#""body": "<a/>", "headers": {"Content-Type": "text/xml"}"#, "text/xml", "<a/>"),
    ] {
        request(&server.url, inputs).await.unwrap();
        let sent = server.last();
        assert_eq!((&*sent.line, sent.header("content-type"), &*sent.body), ("POST /", vec![content_type], body));
    }
}

#[tokio::test]
async fn a_method_takes_any_case_and_an_empty_put_has_a_length() {
    let server = Server::always(reply(200, &[], ""));
    request(&server.url, r#""method": "put""#).await.unwrap();
    assert_eq!((&*server.last().line, server.last().header("content-length")), ("PUT /", vec!["0"]));
}

#[tokio::test]
async fn the_query_is_encoded_and_follows_the_urls_own() {
    let server = Server::always(reply(200, &[], ""));
    let inputs = r#""query": {"q": "a&b=c #\n", "tag": ["x", 2, true], "none": null}"#;
    request(&format!("{}/?own=a%20b", server.url), inputs).await.unwrap();
    assert_eq!(server.last().line, "GET /?own=a%20b&q=a%26b%3Dc+%23%0A&tag=x&tag=2&tag=true");
}

#[tokio::test]
async fn credentials_in_the_url_become_basic_auth() {
    let server = Server::always(reply(200, &[], ""));
    let url = format!("http://Aladdin:open%20sesame@127.0.0.1:{}", server.port);
    request(&url, "").await.unwrap();
    assert_eq!(server.last().header("authorization"), ["Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="]);
    request(&url, r#""headers": {"Authorization": "Bearer t"}"#).await.unwrap();
    assert_eq!(server.last().header("authorization"), ["Bearer t"]);
}

#[tokio::test]
async fn a_step_sets_any_header_but_those_of_the_connection() {
    let server = Server::always(reply(200, &[], ""));
    let inputs = r#""body": "abc", "headers": {"Idempotency-Key": "mine", "User-Agent": "Zoë", "x-n": [1, 2],
        "Content-Length": 1, "Transfer-Encoding": "chunked", "Host": "other"}"#;
    request(&server.url, inputs).await.unwrap();
    let sent = server.last();
    assert_eq!(sent.header("idempotency-key"), ["mine"]);
    assert_eq!(sent.header("user-agent"), ["Zoë"]);
    assert_eq!(sent.header("x-n"), ["1", "2"]);
    assert_eq!(sent.header("host"), [format!("127.0.0.1:{}", server.port)]);
    assert_eq!((sent.header("transfer-encoding"), &*sent.body), (vec![], "abc"));
}

#[tokio::test]
async fn a_bad_input_is_named_and_nothing_is_sent() {
    let server = Server::always(reply(200, &[], ""));
    let many_headers = format!(r#""headers": {{"x": {:?}}}"#, [1; 1001]);
    for (inputs, words) in [
        (r#""headers": {"x-note": "a\r\nx-admin: 1"}"#, "`x-note` holds a line break"),
        (r#""headers": {"a b": "c"}"#, "`a b` is not a valid header name"),
        (r#""headers": ["a"]"#, "`headers` must be a map"),
        (&many_headers, "limit of 1000 headers"),
        (r#""method": "GET / HTTP/1.1""#, "`method` must be one word"),
        (r#""method": "connect""#, "CONNECT"),
        (r#""json": 1, "body": "a""#, "only one of"),
        (r#""body": {"a": 1}"#, "use `json`"),
        (r#""accept": [404, 70000]"#, "`accept`"),
        (r#""jsno": 1"#, "no input `jsno`"),
    ] {
        expect_failure(request(&server.url, inputs).await, ErrorKind::Expression, Verdict::Final, words);
    }
    for (url, words) in [
        (server.url.replace("http", "ftp"), "http:// or https://"),
        ("/relative".to_owned(), "not a valid"),
        (format!("{}/a\nb", server.url), "line break"),
        (format!("{}/{}", server.url, "a".repeat(70_000)), "too long"),
    ] {
        expect_failure(request(&url, "").await, ErrorKind::Expression, Verdict::Final, words);
    }
    let no_url = Call { input: json("{}"), ..call_to("", "") };
    expect_failure(actions().call(no_url).await, ErrorKind::Expression, Verdict::Final, "`url` is missing");
    let unknown = Call { action: "http.get".into(), ..call_to(&server.url, "") };
    expect_failure(actions().call(unknown).await, ErrorKind::Expression, Verdict::Final, "no action `http.get`");
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn calls_share_a_connection_and_are_counted() {
    let (server, actions) = (Server::always(reply(200, &[], "ok")), actions());
    for _ in 0..20 {
        actions.call(call_to(&server.url, "")).await.unwrap();
    }
    // The pool may open a second while the first is on its way back.
    assert!(server.connections() <= 2, "{}", server.connections());

    let metrics = prometheus::TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap();
    for series in [
        r#"stepmill_action_calls_total{action="http.request",result="ok"} "#,
        r#"stepmill_action_duration_seconds_count{action="http.request"} "#,
    ] {
        let count: u64 = metrics.lines().find_map(|line| line.strip_prefix(series)).unwrap().parse().unwrap();
        assert!(count >= 20, "{series}{count}");
    }
}
