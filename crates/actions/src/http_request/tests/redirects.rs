use super::*;

fn redirect(status: u16, location: &str) -> Vec<u8> {
    reply(status, &[&format!("location: {location}")], "")
}

#[tokio::test]
async fn the_status_decides_the_next_method() {
    for (status, method, next) in [
        (301, "POST", "GET"),
        (302, "POST", "GET"),
        (302, "PUT", "PUT"),
        (303, "PUT", "GET"),
        (307, "POST", "POST"),
        (308, "PATCH", "PATCH"),
    ] {
        let server = Server::answering(move |request| {
            if request.line.ends_with("/old") { redirect(status, "new?a=1") } else { reply(200, &[], "") }
        });
        let inputs = format!(r#""method": "{method}", "json": 1, "headers": {{"x-token": "t"}}"#);
        request(&format!("{}/v1/old", server.url), &inputs).await.unwrap();
        let sent = server.last();
        assert_eq!(sent.line, format!("{next} /v1/new?a=1"));
        assert_eq!(sent.body, if next == "GET" { "" } else { "1" });
        assert_eq!((sent.header("x-token"), sent.header("idempotency-key")), (vec!["t"], vec!["key-1"]));
    }
}

#[tokio::test]
async fn another_origin_gets_none_of_the_steps_headers() {
    let other = Server::always(reply(200, &[], ""));
    let first = Server::always(redirect(307, &other.url));
    let url = format!("http://me:pw@127.0.0.1:{}", first.port);
    request(&url, r#""json": 1, "headers": {"x-token": "t", "cookie": "c", "user-agent": "mine"}"#).await.unwrap();
    let sent = other.last();
    let mut names: Vec<&str> = sent.headers.iter().map(|(name, _)| name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(names, ["accept", "accept-encoding", "content-length", "content-type", "host", "user-agent"]);
    assert_ne!(sent.header("user-agent"), ["mine"]);
}

#[tokio::test]
async fn ten_redirects_are_the_most() {
    let server = Server::always(redirect(302, "/again"));
    expect_failure(request(&server.url, "").await, ErrorKind::Limit, Verdict::Final, "10 redirects");
    assert_eq!(server.requests().len(), 11);
}

#[tokio::test]
async fn an_accepted_redirect_is_not_followed() {
    let server = Server::always(redirect(302, "/next"));
    let result = request(&server.url, r#""accept": [302]"#).await.unwrap();
    assert_eq!(result.get("headers").unwrap().get("location"), Some(&"/next".into()));
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_redirect_stays_on_http() {
    let server = Server::always(redirect(302, "mailto:nobody"));
    expect_failure(request(&server.url, "").await, ErrorKind::Http, Verdict::Final, "http:// or https://");
}

#[tokio::test]
async fn a_request_that_was_dealt_with_did_not_do_nothing() {
    let (_held, closed) = closed_port();
    let busy = Server::always(reply(503, &[], ""));
    for (next, kind) in [(&closed, ErrorKind::Connect), (&busy.url, ErrorKind::Http)] {
        for (status, method, verdict) in [
            (303, "POST", Verdict::MayHaveHappened),
            (302, "POST", Verdict::MayHaveHappened),
            (303, "PUT", Verdict::HarmlessToRepeat),
            (307, "POST", Verdict::NothingHappened),
        ] {
            let first = Server::always(redirect(status, next));
            let result = request(&first.url, &format!(r#""method": "{method}""#)).await;
            expect_failure(result, kind, verdict, &format!("redirected to {next}"));
        }
    }
}
