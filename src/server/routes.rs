//! What each path answers.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use super::guard::Guard;
use super::http::refuse;
use super::metrics::{self, Metrics};
use super::readiness::Readiness;
use crate::admission::Door;

pub fn webhook(guard: &Arc<Guard>, metrics: &Arc<Metrics>) -> Router {
    let entrance = |door| {
        let (guard, metrics) = (guard.clone(), metrics.clone());
        post(move |body: Body| async move { review(&guard, &metrics, door, body).await })
    };
    Router::new().route("/validate", entrance(Door::Validate)).route("/mutate", entrance(Door::Mutate))
}

async fn review(guard: &Guard, metrics: &Metrics, door: Door, body: Body) -> Response {
    // The listener has read the body within its limits, so this neither waits nor copies.
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    match guard.review(door, &body).await {
        Ok(answer) => {
            let mut response = Response::new(Body::from(answer));
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            response
        }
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
