//! The requests that do work on a pool.
//!
//! When a client goes away, axum drops its handler's future, and that cancels the task.

use std::{
    sync::{Arc, RwLock},
    time::Duration,
};

use axum::{
    Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use ebbpool::{JoinError, Keyed, PoolHandle, RejectError, RunError, current};
use rusqlite::ErrorCode;

use crate::notes;

pub struct App {
    /// The database pool, with a lane for each user: their requests run one at a time, in order.
    pub users: Keyed<String>,
    pub compute: PoolHandle,
    pub deadline: RwLock<Duration>,
}

impl App {
    fn deadline(&self) -> Duration {
        *self.deadline.read().unwrap()
    }
}

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/notes/{user}", get(list_notes).post(add_note))
        .route("/primes/{below}", get(primes))
        .with_state(app)
}

/// `run` waits for room in a full pool, until the deadline.
async fn add_note(
    State(app): State<Arc<App>>,
    Path(user): Path<String>,
    note: String,
) -> Result<StatusCode, Failure> {
    let lane = app.users.lane(user.clone()).named("add_note").with_deadline(app.deadline());
    lane.run(move || notes::add(&user, &note)).await??;
    Ok(StatusCode::CREATED)
}

async fn list_notes(
    State(app): State<Arc<App>>,
    Path(user): Path<String>,
) -> Result<String, Failure> {
    let lane = app.users.lane(user.clone()).named("list_notes").with_deadline(app.deadline());
    Ok(lane.run(move || notes::list(&user)).await??)
}

/// `try_submit` is refused at once by a full pool.
async fn primes(State(app): State<Arc<App>>, Path(below): Path<u64>) -> Result<String, Failure> {
    let pool = app.compute.named("primes").with_deadline(app.deadline());
    let task = pool.try_submit(move || count_primes(below)).map_err(RejectError::from)?;
    Ok(format!("{}\n", task.cancel_on_drop().await??))
}

fn count_primes(below: u64) -> Result<u64, Failure> {
    let mut count = 0;
    for number in 2..below {
        if current::is_interrupted() {
            return Err(Failure::OutOfTime);
        }
        count += u64::from((2..=number.isqrt()).all(|divisor| number % divisor != 0));
    }
    Ok(count)
}

enum Failure {
    /// The pool is saturated or shutting down.
    Unavailable(String),
    OutOfTime,
    Internal(String),
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (status, text) = match self {
            Self::Unavailable(why) => (StatusCode::SERVICE_UNAVAILABLE, why),
            Self::OutOfTime => (StatusCode::GATEWAY_TIMEOUT, "the request ran out of time".into()),
            Self::Internal(why) => (StatusCode::INTERNAL_SERVER_ERROR, why),
        };
        (status, text + "\n").into_response()
    }
}

impl From<RejectError> for Failure {
    fn from(error: RejectError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<JoinError> for Failure {
    fn from(error: JoinError) -> Self {
        if error.is_expired() {
            Self::OutOfTime
        } else if error.is_cancelled() {
            Self::Unavailable(error.to_string())
        } else {
            Self::Internal(error.to_string())
        }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error {
            _ if error.is_expired() => Self::OutOfTime,
            RunError::Rejected(error) => error.into(),
            RunError::Failed(error) => error.into(),
        }
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted | ErrorCode::DatabaseBusy) => Self::OutOfTime,
            _ => Self::Internal(error.to_string()),
        }
    }
}
