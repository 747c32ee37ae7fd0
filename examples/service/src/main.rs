//! An axum service with one pool for SQLite and one for computing.
//!
//!     cargo run -p service -- examples/service/settings.toml
//!
//! | Request | Shows |
//! |---|---|
//! | `POST /notes/USER`, `GET /notes/USER` | a connection a worker, and order for each user |
//! | `GET /primes/N` | 503 when saturated, and 504 at the deadline |
//! | `GET /metrics` | the stats and latency percentiles, for Prometheus |
//! | `GET /running` | the running tasks, to find a stuck one |
//!
//! SIGHUP reloads the settings. SIGTERM or Ctrl-C shuts down, within the grace that they give.

mod monitoring;
mod notes;
mod routes;
mod settings;
mod signals;

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use ebbpool::{Builder, ThreadPool};
use tokio::{net::TcpListener, sync::oneshot, time::timeout};

use crate::{
    routes::App,
    settings::Settings,
    signals::{Order, Signals},
};

/// How long interrupted requests get to send their answers.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args_os().skip(1).map(PathBuf::from));
    match &arguments[..] {
        [flag, path] if flag == Path::new("--check") => check(path),
        [path] if path != Path::new("--help") => serve(path).await,
        _ => bail!("usage: service [--check] SETTINGS.toml"),
    }
}

/// Prints what the file means, without serving.
fn check(path: &Path) -> Result<()> {
    let settings = Settings::read(path)?;
    build_pools(&settings)?;
    println!("{settings:#?}");
    Ok(())
}

/// The pools have no threads until tasks arrive.
fn build_pools(settings: &Settings) -> Result<[ThreadPool; 2]> {
    let file = settings.database_file.clone();
    let database = Builder::from(settings.database)
        .name("database")
        // If it panics, the worker tries again before its next task.
        .on_worker_start(move || notes::connect(&file).expect("cannot open the database"))
        .after_task(monitoring::record_task);
    let compute =
        Builder::from(settings.compute).name("compute").after_task(monitoring::record_task);
    Ok([database.build().context("in [database]")?, compute.build().context("in [compute]")?])
}

async fn serve(path: &Path) -> Result<()> {
    let mut settings = Settings::read(path)?;
    let [database, compute] = build_pools(&settings)?;
    let (file, address) = (&settings.database_file, settings.address);
    notes::create(file).with_context(|| format!("cannot open {}", file.display()))?;

    let deadline = settings.deadline.into();
    let app = Arc::new(App { users: database.keyed(), compute: compute.handle(), deadline });
    let monitoring = monitoring::router([database.handle(), compute.handle()])?;
    let router = routes::router(Arc::clone(&app)).merge(monitoring);

    let mut signals = Signals::listen()?;
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    println!("listening on http://{}", listener.local_addr()?);
    let (stop, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, router).with_graceful_shutdown(async { _ = stopped.await });
    let mut server = tokio::spawn(server.into_future());

    while let Order::Reload = signals.next().await {
        match reload(path, &database, &compute) {
            Ok(new) => {
                settings = new;
                *app.deadline.write().unwrap() = settings.deadline;
                println!("reloaded");
            }
            Err(error) => println!("not reloaded: {error:#}"),
        }
    }

    drop(stop);
    println!("stopping");
    let start = Instant::now();
    // The pools stay open meanwhile, since a request whose body is still arriving has no task yet.
    let drained = timeout(settings.grace, &mut server).await;
    // This blocks only the main thread: the runtime's own go on answering.
    for pool in [database, compute] {
        let report = pool.shutdown_timeout(settings.grace.saturating_sub(start.elapsed()));
        let (interrupted, unrun) = (report.stragglers, report.unrun.len());
        println!("{} stopped: {interrupted} interrupted, {unrun} never started", pool.name());
    }
    let served = match drained {
        Ok(served) => served,
        Err(_) => timeout(LAST_ANSWERS, server).await.context("some clients got no answer")?,
    };
    Ok(served??)
}

fn reload(path: &Path, database: &ThreadPool, compute: &ThreadPool) -> Result<Settings> {
    let settings = Settings::read(path)?;
    // A trial, so that a fault in the second table leaves the first pool unchanged too.
    build_pools(&settings)?;
    database.reconfigure(settings.database)?;
    compute.reconfigure(settings.compute)?;
    Ok(settings)
}
