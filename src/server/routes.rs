//! What each path answers.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use super::guard::Guard;
use super::heavy_lane::HeavyLane;
use super::http::refuse;
use super::metrics::{self, Metrics};
use super::readiness::Readiness;
use crate::admission::{Webhook, is_heavy};

pub fn webhook(guard: Arc<Guard>, metrics: Arc<Metrics>) -> std::io::Result<Router> {
    let handler = Arc::new(Handler { guard, metrics, heavy_lane: HeavyLane::start()? });
    let entrance = |webhook| {
        let handler = Arc::clone(&handler);
        post(move |body: Body| handler.receive(webhook, body))
    };
    Ok(Router::new()
        .route("/validate", entrance(Webhook::Validate))
        .route("/mutate", entrance(Webhook::Mutate)))
}

struct Handler {
    guard: Arc<Guard>,
    metrics: Arc<Metrics>,
    heavy_lane: HeavyLane,
}

impl Handler {
    async fn receive(self: Arc<Self>, webhook: Webhook, body: Body) -> Response {
        // The listener has read the body within its limits, so this neither waits nor copies.
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
        if !is_heavy(&body) {
            return self.answer(webhook, body).await;
        }
        let handler = Arc::clone(&self);
        let answered =
            self.heavy_lane.run(Box::pin(async move { handler.answer(webhook, body).await })).await;
        answered.unwrap_or_else(|error| refuse(&self.metrics, StatusCode::INTERNAL_SERVER_ERROR, &error))
    }

    async fn answer(&self, webhook: Webhook, body: Bytes) -> Response {
        match self.guard.review(webhook, body).await {
            Ok(answer) => {
                let mut response = Response::new(Body::from(answer));
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
                response
            }
            Err(reason) => refuse(&self.metrics, StatusCode::BAD_REQUEST, &reason),
        }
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
