use super::*;
use Verdict::{Final, HarmlessToRepeat, MayHaveHappened, NothingHappened};
use std::io::Write;
use std::net::{Shutdown, TcpListener};
use std::time::SystemTime;

#[tokio::test]
async fn status_and_method_give_the_verdict() {
    for (status, method, verdict) in [
        (408, "POST", NothingHappened),
        (429, "POST", NothingHappened),
        (503, "PATCH", NothingHappened),
        (500, "GET", HarmlessToRepeat),
        (502, "PUT", HarmlessToRepeat),
        (504, "DELETE", HarmlessToRepeat),
        (500, "POST", MayHaveHappened),
        (502, "PATCH", MayHaveHappened),
        (599, "PURGE", MayHaveHappened),
        (302, "GET", Final),
        (404, "GET", Final),
        (409, "POST", Final),
    ] {
        let server = Server::always(reply(status, &[JSON], r#"{"why": "no"}"#));
        let result = request(&server.url, &format!(r#""method": "{method}""#)).await;
        let words = format!("{method} {}: answered {status}", server.url);
        let response = expect_failure(result, ErrorKind::Http, verdict, &words).response.unwrap();
        assert_eq!(response.get("status"), Some(&i64::from(status).into()));
        assert_eq!(response.get("body"), Some(&json(r#"{"why": "no"}"#)));
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn an_accepted_status_is_a_result() {
    let server = Server::always(reply(404, &[], ""));
    for accept in [r#""accept": [409, 404]"#, r#""accept": 404"#] {
        assert_eq!(request(&server.url, accept).await.unwrap().get("status"), Some(&Value::Int(404)));
    }
}

#[tokio::test]
async fn retry_after_is_seconds_or_a_date() {
    let seconds = async |text: &str| {
        let server = Server::always(reply(429, &[&format!("retry-after: {text}")], ""));
        request(&server.url, "").await.unwrap_err().retry_after.map(|wait| wait.as_secs())
    };
    assert_eq!(seconds("7").await, Some(7));
    assert_eq!(seconds("Sun, 06 Nov 1994 08:49:37 GMT").await, Some(0));
    assert_eq!(seconds("soon").await, None);
    let in_an_hour = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
    assert!((3500..=3600).contains(&seconds(&in_an_hour).await.unwrap()));
}

#[tokio::test]
async fn without_a_connection_nothing_happened() {
    let (_held, url) = closed_port();
    expect_failure(request(&url, r#""json": 1"#).await, ErrorKind::Connect, NothingHappened, "refused");
}

#[tokio::test]
async fn a_lost_answer_leaves_a_post_in_doubt() {
    for sent in ["", "nonsense\r\n\r\n", "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf"] {
        let server = Server::on("127.0.0.1", move |_, mut stream| {
            stream.write_all(sent.as_bytes()).unwrap();
            stream.shutdown(Shutdown::Both).ok();
        });
        expect_failure(request(&server.url, r#""json": 1"#).await, ErrorKind::Connect, MayHaveHappened, "lost");
        expect_failure(request(&server.url, "").await, ErrorKind::Connect, HarmlessToRepeat, "lost");
        assert_eq!(server.requests().len(), 2);
    }
}

#[tokio::test]
async fn a_time_out_is_judged_by_how_far_the_call_got() {
    let hurried =
        |url: &str, inputs: &str| actions().call(Call { timeout: Duration::from_millis(500), ..call_to(url, inputs) });
    let silent = Server::always(Vec::new());
    let stalled = Server::always(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf".into());
    expect_failure(hurried(&silent.url, r#""json": 1"#).await, ErrorKind::Timeout, MayHaveHappened, "500ms");
    expect_failure(hurried(&stalled.url, "").await, ErrorKind::Timeout, HarmlessToRepeat, "500ms");

    let no_handshake = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", no_handshake.local_addr().unwrap());
    expect_failure(hurried(&url, r#""json": 1"#).await, ErrorKind::Timeout, NothingHappened, "connecting");
}
