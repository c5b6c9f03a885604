use super::*;

async fn confidential(secret: &str, url: &str, inputs: &str) -> CallResult {
    actions().call(Call { confidential: vec![secret.to_owned()], ..call_to(url, inputs) }).await
}

#[tokio::test]
async fn an_echo_is_masked_in_results_and_in_failures() {
    for status in [200, 400] {
        let server = Server::answering(move |request| {
            let (line, auth, body) = (&request.line, request.header("authorization")[0], &request.body);
            let echo = format!(r#"{{"line": "{line}", "auth": "{auth}", "json": {body}}}"#);
            reply(status, &[JSON, &format!("x-echo: {line}")], echo)
        });
        let url = format!("http://me:top%2Fs3cret@127.0.0.1:{}", server.port);
        let inputs = r#""query": {"k": "top/s3cret"}, "json": {"top/s3cret": ["is top/s3cret", 7]}"#;
        let result = confidential("top/s3cret", &url, inputs).await;
        let response = result.unwrap_or_else(|failure| failure.response.unwrap());
        let body = r#"{"line": "POST /?k=***", "auth": "Basic bWU6***", "json": {"***": ["is ***", 7]}}"#;
        assert_eq!(response.get("body"), Some(&json(body)));
        assert_eq!(response.get("headers").unwrap().get("x-echo"), Some(&"POST /?k=***".into()));
        assert_eq!(server.last().line, "POST /?k=top%2Fs3cret");
    }
}

#[tokio::test]
async fn numbers_header_names_and_plain_text_are_masked() {
    let server = Server::always(reply(200, &[JSON, "x-987654: a"], r#"{"pin": 987654}"#));
    let result = confidential("987654", &server.url, "").await.unwrap();
    assert_eq!(result.get("body"), Some(&json(r#"{"pin": "***"}"#)));
    assert_eq!(result.get("headers").unwrap().get("x-***"), Some(&"a".into()));

    let server = Server::always(reply(200, &[JSON], "pin 987654"));
    assert_eq!(confidential("987654", &server.url, "").await.unwrap().get("body"), Some(&"pin ***".into()));
}

#[tokio::test]
async fn no_part_of_a_secret_url_shows_in_a_failure() {
    let (_held, closed) = closed_port();
    let missing = Server::answering(|request| reply(404, &[], format!("Cannot {}", request.line)));
    let forbidden = Server::on("127.0.0.2", |_, _| {});
    for (origin, kind) in
        [(&closed, ErrorKind::Connect), (&missing.url, ErrorKind::Http), (&forbidden.url, ErrorKind::Egress)]
    {
        let url = format!("{origin}/hooks/T0KEN");
        for secret in [url.clone(), format!(r#"{{"hook": "{url}"}}"#)] {
            let failure = confidential(&secret, &url, "").await.unwrap_err();
            assert_eq!(failure.kind, kind);
            assert!(failure.message.starts_with("GET ***: ") && !failure.message.contains("127."), "{failure:?}");
        }
        let failure = format!("{:?}", confidential(&url, &url, "").await);
        assert!(!failure.contains("T0KEN"), "{failure}");
    }
}

#[tokio::test]
async fn a_message_about_an_input_is_masked() {
    let (_held, url) = closed_port();
    let result = confidential("s3 cret", &url, r#""headers": {"s3 cret": "a"}"#).await;
    expect_failure(result, ErrorKind::Expression, Verdict::Final, "`***` is not a valid header name");
}
