//! Answers and refusals, and the headers that keep them inert in a browser.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use serde_json::{Value, json};

use crate::base::text::excerpt;

const REFUSAL: &str = include_str!("refusal.html");

/// For everything but the page: even a browser that is sent straight there runs nothing.
const INERT: &str = "default-src 'none'; frame-ancestors 'none'; sandbox";
/// Every answer has these, unless it sets its own.
pub const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", INERT),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub type Reply = Result<Response, Refusal>;

pub fn json(value: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], format!("{value}\n")).into_response()
}

#[derive(Clone, Debug)]
pub struct Refusal {
    status: StatusCode,
    cause: String,
}

impl Refusal {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        Self { status, cause: excerpt(&format!("{cause:#}")) }
    }

    pub fn unfinished() -> Self {
        Self::new(StatusCode::REQUEST_TIMEOUT, "the request was not finished")
    }

    /// For a browser that was sent to the address.
    pub fn to_page(&self) -> Response {
        let page = REFUSAL.replace("CAUSE", &self.cause.replace('&', "&amp;").replace('<', "&lt;"));
        let policy = format!("style-src 'unsafe-inline'; {INERT}");
        (self.status, [(CONTENT_SECURITY_POLICY, policy)], Html(page)).into_response()
    }

    /// For a client that has made no request, which hyper cannot answer. The body ends with the connection.
    pub fn to_http(&self) -> String {
        let headers = HEADERS.map(|(name, value)| format!("{name}: {value}\r\n")).concat();
        let body = json!({ "error": self.cause });
        format!("HTTP/1.1 {}\r\n{headers}content-type: application/json\r\n\r\n{body}\n", self.status)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json(&json!({ "error": self.cause }));
        (self.status, axum::Extension(self), body).into_response()
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, error)
    }
}
