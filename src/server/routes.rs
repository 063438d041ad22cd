//! The HTTP routes.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use super::guard::{Guard, Unanswered};
use super::http::refuse;
use super::metrics::{self, Metrics};
use super::readiness::Readiness;

pub fn webhook(guard: Arc<Guard>, metrics: Arc<Metrics>) -> Router {
    let answer = post(async move |uri: Uri, body: Body| answer(&guard, &metrics, uri.path(), body).await);
    // The API server calls `/` until a replica has written a path into the webhook configuration.
    let paths = ["/", "/validate", "/validate/{token}", "/mutate", "/mutate/{token}"];
    paths.into_iter().fold(Router::new(), |router, path| router.route(path, answer.clone()))
}

async fn answer(guard: &Guard, metrics: &Metrics, path: &str, body: Body) -> Response {
    // The listener has read the body within its limits, so this neither waits nor copies.
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let (webhook, caller) = guard.callers.identify(path);
    match guard.review(webhook, caller, body).await {
        Ok(answer) => ([(CONTENT_TYPE, "application/json")], answer).into_response(),
        Err(reason @ Unanswered::Stranger) => refuse(metrics, StatusCode::FORBIDDEN, &reason),
        Err(reason) => refuse(metrics, StatusCode::BAD_REQUEST, &reason),
    }
}

pub fn admin(readiness: Arc<Readiness>, metrics: Arc<Metrics>) -> Router {
    let readyz = async move || match readiness.obstacle() {
        None => "ok\n".into_response(),
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, format!("{obstacle}\n")).into_response(),
    };
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readyz))
        .route("/metrics", get(async move || ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics.render())))
}
