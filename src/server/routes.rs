//! What each path answers.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use super::guard::Guard;
use super::http::refuse;
use super::metrics::{self, Metrics};
use super::readiness::Readiness;
use crate::admission::Webhook;

pub fn webhook(guard: Arc<Guard>, metrics: Arc<Metrics>) -> Router {
    let route = |webhook| {
        let (guard, metrics) = (Arc::clone(&guard), Arc::clone(&metrics));
        post(async move |body: Body| answer(&guard, &metrics, webhook, body).await)
    };
    Router::new().route("/validate", route(Webhook::Validate)).route("/mutate", route(Webhook::Mutate))
}

async fn answer(guard: &Guard, metrics: &Metrics, webhook: Webhook, body: Body) -> Response {
    // The listener has read the body within its limits, so this neither waits nor copies.
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    match guard.review(webhook, body).await {
        Ok(answer) => ([(CONTENT_TYPE, "application/json")], answer).into_response(),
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
