//! One request on the wire, and how a redirect turns it into the next.

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri, response};
use http_body_util::Full;
use url::{Position, Url};

const PRODUCT: &str = concat!("stepmill/", env!("CARGO_PKG_VERSION"));

pub struct Hop {
    pub method: Method,
    pub target: Target,
    /// The step's own, its credentials and its idempotency key: all that is meant for the first origin only.
    pub headers: HeaderMap,
    pub body: Option<Body>,
}

pub struct Body {
    /// Unless the step sets one.
    pub content_type: &'static str,
    pub bytes: Bytes,
}

/// An HTTP or HTTPS URL without credentials.
pub struct Target {
    url: Url,
    uri: Uri,
}

impl Target {
    /// The problem completes a sentence about the URL.
    pub fn new(mut url: Url) -> Result<Self, String> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err("must start with http:// or https://".into());
        }
        if url.port() == Some(0) {
            return Err("cannot have port 0".into());
        }
        url.set_password(None).and(url.set_username("")).map_err(|()| "has no host")?;
        let uri = Uri::try_from(&url[..Position::AfterQuery]).map_err(|error| format!("cannot be sent: {error}"))?;
        Ok(Self { url, uri })
    }

    pub fn origin(&self) -> &str {
        &self.url[..Position::BeforePath]
    }
}

impl Hop {
    pub fn request(&self) -> Request<Full<Bytes>> {
        let mut headers = self.headers.clone();
        headers.entry(USER_AGENT).or_insert(const { HeaderValue::from_static(PRODUCT) });
        headers.entry(ACCEPT).or_insert(const { HeaderValue::from_static("*/*") });
        headers.insert(ACCEPT_ENCODING, const { HeaderValue::from_static("gzip") });
        let mut bytes = Bytes::new();
        if let Some(body) = &self.body {
            headers.entry(CONTENT_TYPE).or_insert_with(|| HeaderValue::from_static(body.content_type));
            bytes = body.bytes.clone();
        }
        // hyper gives an empty body no length, and some servers answer that with 411.
        if bytes.is_empty() && matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
        }
        let mut request = Request::new(Full::new(bytes));
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.target.uri.clone();
        *request.headers_mut() = headers;
        request
    }

    /// Where `reply` sends this request on to, if it is a redirect.
    pub fn redirect(&self, reply: &response::Parts) -> Option<Result<Target, String>> {
        if !matches!(reply.status.as_u16(), 301 | 302 | 303 | 307 | 308) {
            return None;
        }
        let location = String::from_utf8_lossy(reply.headers.get(LOCATION)?.as_bytes());
        Some(self.target.url.join(&location).map_err(|error| format!("is not valid: {error}")).and_then(Target::new))
    }

    pub fn follow(&mut self, status: StatusCode, target: Target) {
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            self.method = Method::GET;
            self.body = None;
            self.headers.remove(CONTENT_TYPE);
            self.headers.remove(CONTENT_ENCODING);
        }
        if target.origin() != self.target.origin() {
            self.headers.clear();
        }
        self.target = target;
    }
}
