//! A server that shows requests as they were sent, and answers with any bytes, well-formed or not.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

pub struct Server {
    pub url: String,
    pub port: u16,
    seen: Arc<Seen>,
}

#[derive(Default)]
struct Seen {
    requests: Mutex<Vec<Request>>,
    connections: AtomicUsize,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET /path?query`.
    pub line: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Vec<&str> {
        self.headers.iter().filter(|(key, _)| key == name).map(|(_, value)| value.as_str()).collect()
    }

    pub fn read(reader: &mut impl BufRead) -> Option<Self> {
        let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next()?.strip_suffix(" HTTP/1.1")?.to_owned();
        let headers = lines.filter_map(|line| line.split_once(": ").map(|(key, value)| (key.into(), value.into())));
        let mut request = Self { line, headers: headers.collect(), body: String::new() };
        let length = request.header("content-length").first().map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut request.body).ok()?;
        Some(request)
    }
}

pub fn reply(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n{headers}\r\n", body.as_ref().len());
    [head.as_bytes(), body.as_ref()].concat()
}

impl Server {
    pub fn always(reply: Vec<u8>) -> Self {
        Self::answering(move |_| reply.clone())
    }

    pub fn answering(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::on("127.0.0.1", move |request, mut stream| drop(stream.write_all(&answer(request))))
    }

    pub fn on(address: &str, handle: impl Fn(&Request, &TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((address, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let server = Self { url: format!("http://{address}"), port: address.port(), seen: Arc::default() };
        let (seen, handle) = (server.seen.clone(), Arc::new(handle));
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                seen.connections.fetch_add(1, Ordering::SeqCst);
                let (seen, handle) = (seen.clone(), handle.clone());
                std::thread::spawn(move || {
                    let mut reader = BufReader::new(&stream);
                    while let Some(request) = Request::read(&mut reader) {
                        seen.requests.lock().unwrap().push(request.clone());
                        handle(&request, &stream);
                    }
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.requests.lock().unwrap().clone()
    }

    pub fn last(&self) -> Request {
        self.requests().pop().expect("a request has arrived")
    }

    pub fn connections(&self) -> usize {
        self.seen.connections.load(Ordering::SeqCst)
    }
}
