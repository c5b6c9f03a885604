//! The calls of Confluent's Schema Registry API that Stepmill makes.

use std::error::Error;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::SetupError;
use crate::framing::SchemaId;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const TIMEOUT: Duration = Duration::from_secs(5);
/// The `error_code` of an unknown subject, version and schema.
const NOT_FOUND: [i64; 3] = [40401, 40402, 40403];

#[derive(Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("it has no such schema")]
    NotFound,
    /// No answer, or one that asks for another try.
    #[error("{0}")]
    Outage(String),
    /// A wrong path or password, or a schema that the registry does not take.
    #[error("it answered {status}: {message}")]
    Refused { status: StatusCode, message: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stored {
    pub schema: String,
    /// Absent for Avro.
    pub schema_type: Option<String>,
    pub references: Option<Vec<Reference>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct Reference {
    pub subject: String,
    pub version: i32,
}

#[derive(Default, Deserialize)]
struct Complaint {
    error_code: i64,
    message: String,
}

pub(crate) struct Api {
    http: Client,
    /// Without the user and password.
    base: Url,
    login: Option<(String, String)>,
}

impl Api {
    pub fn new(url: &str) -> Result<Self, SetupError> {
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut base = base.ok_or(SetupError::Url)?;
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let has_login = !base.username().is_empty() || base.password().is_some();
        let login = has_login.then(|| (decode(base.username()), decode(base.password().unwrap_or_default())));
        base.set_username("").and(base.set_password(None)).map_err(|()| SetupError::Url)?;

        #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
        rustls::crypto::ring::default_provider().install_default().ok();
        // Like Kafka and the store, it is reached directly.
        let mut http = Client::builder().timeout(TIMEOUT).no_proxy();
        if base.scheme() == "http" {
            // Loading the system's certificates fails in a container that has none.
            http = http.tls_certs_only([]);
        }
        Ok(Self { http: http.build().map_err(|error| SetupError::Client(explain(error)))?, base, login })
    }

    pub async fn schema(&self, id: SchemaId) -> Result<Stored, ApiError> {
        let is_guid = matches!(id, SchemaId::Guid(_));
        let path = ["schemas", if is_guid { "guids" } else { "ids" }, &id.to_string()];
        match send(self.request(Method::GET, &path)).await {
            // A registry from before GUIDs does not have the path.
            Err(ApiError::Refused { status: StatusCode::NOT_FOUND, .. }) if is_guid => Err(ApiError::NotFound),
            answer => answer,
        }
    }

    /// Also finds a version that was soft-deleted, as records may still need it.
    pub async fn referenced(&self, Reference { subject, version }: &Reference) -> Result<Stored, ApiError> {
        let request = self.request(Method::GET, &["subjects", subject, "versions", &version.to_string()]);
        send(request.query(&[("deleted", "true")])).await
    }

    /// Gives the schema's id, also if the subject has the schema already.
    pub async fn register(&self, subject: &str, schema: &str) -> Result<i32, ApiError> {
        #[derive(Deserialize)]
        struct Registered {
            id: i32,
        }
        let request = self.request(Method::POST, &["subjects", subject, "versions"]).header(CONTENT_TYPE, MEDIA_TYPE);
        let registered: Registered = send(request.json(&serde_json::json!({ "schema": schema }))).await?;
        Ok(registered.id)
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        let request = self.http.request(method, url).header(ACCEPT, format!("{MEDIA_TYPE}, application/json"));
        match &self.login {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request,
        }
    }
}

async fn send<Answer: DeserializeOwned>(request: RequestBuilder) -> Result<Answer, ApiError> {
    let outage = |error| ApiError::Outage(explain(error));
    let response = request.send().await.map_err(outage)?;
    let status = response.status();
    if status.is_success() {
        return response.json().await.map_err(outage);
    }
    if status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) {
        return Err(ApiError::Outage(format!("it answered {status}")));
    }
    // A 404 without the registry's own code may be a proxy's, and says nothing about the schema.
    match response.json::<Complaint>().await.unwrap_or_default() {
        Complaint { error_code, .. } if NOT_FOUND.contains(&error_code) => Err(ApiError::NotFound),
        Complaint { message, .. } => Err(ApiError::Refused { status, message }),
    }
}

/// The innermost cause is the one that helps, such as "Connection refused".
fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
