use super::*;
use crate::http_request::reply::MOST_BYTES;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use std::io::Write;

const GZIP: &str = "content-encoding: gzip";

async fn body_of(reply: Vec<u8>) -> Value {
    request(&Server::always(reply).url, "").await.unwrap().get("body").unwrap().clone()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn the_result_has_status_headers_and_body() {
    let server = Server::always(reply(201, &[JSON, "X-Tag: a", "x-tag: b"], "[18446744073709551615]"));
    let expected = r#"{"status":201,"headers":{"content-length":"22","content-type":"application/json","x-tag":"a, b"},"body":[18446744073709551615]}"#;
    assert_eq!(request(&server.url, "").await.unwrap().to_json(), expected);
}

#[tokio::test]
async fn an_empty_body_is_null() {
    for empty in [reply(204, &[], ""), reply(200, &[JSON], ""), reply(200, &[JSON, GZIP], "")] {
        assert_eq!(body_of(empty).await, Value::Null);
    }
}

#[tokio::test]
async fn json_is_parsed_under_any_of_its_names() {
    for content_type in ["Application/JSON; charset=UTF-8", "application/vnd.api+json", "text/json"] {
        let body = body_of(reply(200, &[&format!("content-type: {content_type}")], "\u{feff}{\"é\": 1}\r\n")).await;
        assert_eq!(body, json(r#"{"é": 1}"#), "{content_type}");
    }
}

#[tokio::test]
async fn everything_else_is_text_in_its_charset() {
    assert_eq!(body_of(reply(200, &["content-type: text/html"], "[1]")).await, "[1]".into());
    assert_eq!(body_of(reply(200, &[JSON], "ok")).await, "ok".into());
    assert_eq!(body_of(reply(200, &["content-type: text/plain; charset=\"latin1\""], b"caf\xe9")).await, "café".into());
    assert_eq!(body_of(reply(200, &[], b"a\xff")).await, "a\u{fffd}".into());
}

#[tokio::test]
async fn compressed_bodies_are_unpacked() {
    assert_eq!(body_of(reply(200, &[JSON, GZIP], gzip(b"[1]"))).await, json("[1]"));
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(b"hi").unwrap();
    assert_eq!(body_of(reply(200, &["content-encoding: deflate"], zlib.finish().unwrap())).await, "hi".into());

    let corrupt = Server::always(reply(200, &[GZIP], "this is not gzip"));
    expect_failure(request(&corrupt.url, "").await, ErrorKind::Http, Verdict::Final, "decompressed");
}

#[tokio::test]
async fn a_body_is_capped_however_it_arrives() {
    assert_eq!(body_of(reply(200, &[], vec![b'a'; MOST_BYTES])).await.as_str().unwrap().len(), MOST_BYTES);

    let announced = Server::always(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", MOST_BYTES + 1).into());
    let compressed = Server::always(reply(200, &[GZIP], gzip(&vec![b'a'; MOST_BYTES + 1])));
    let endless = Server::on("127.0.0.1", |_, mut stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        while stream.write_all(&[b'a'; 65536]).is_ok() {}
    });
    for server in [announced, compressed, endless] {
        expect_failure(request(&server.url, "").await, ErrorKind::Limit, Verdict::Final, "8 MiB");
    }
}
