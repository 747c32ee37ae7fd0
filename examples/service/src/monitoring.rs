//! The pages for operators: Prometheus metrics, and the tasks that are running.

use std::time::Duration;

use anyhow::Result;
use axum::{Router, extract::State, routing::get};
use ebbpool::{Outcome, PoolHandle};
use metrics::{counter, gauge, histogram};
use metrics_exporter_prometheus::PrometheusBuilder;

type Pools = [PoolHandle; 2];

pub fn router(pools: Pools) -> Result<Router> {
    let prometheus = PrometheusBuilder::new().install_recorder()?;
    // Samples would pile up if nobody asked for the page.
    let exporter = prometheus.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            exporter.run_upkeep();
        }
    });

    let metrics = async move |State(pools): State<Pools>| {
        pools.iter().for_each(record_stats);
        prometheus.render()
    };
    Ok(Router::new()
        .route("/metrics", get(metrics))
        .route("/running", get(running))
        .with_state(pools))
}

/// The `after_task` hook. The exporter turns these samples into percentiles.
pub fn record_task(outcome: Outcome<'_>) {
    if let (Some(task), Some(waited), Some(ran)) = (outcome.name(), outcome.waited(), outcome.ran())
    {
        histogram!("task_waited_seconds", "task" => task).record(waited);
        histogram!("task_ran_seconds", "task" => task).record(ran);
    }
}

fn record_stats(pool: &PoolHandle) {
    let (stats, labels) = (pool.stats(), [("pool", pool.name().to_string())]);
    for (name, level) in [
        ("pool_workers", stats.size),
        ("pool_max_workers", stats.max_size),
        ("pool_active", stats.active),
        ("pool_queued", stats.queued),
    ] {
        gauge!(name, &labels).set(level as f64);
    }
    for (name, total) in [
        ("pool_accepted_total", stats.accepted),
        ("pool_completed_total", stats.completed),
        ("pool_cancelled_total", stats.cancelled),
        ("pool_expired_total", stats.expired),
        ("pool_rejected_total", stats.rejected),
        ("pool_panicked_total", stats.panicked),
    ] {
        counter!(name, &labels).absolute(total);
    }
}

/// A line for each running task: its pool, its name and how long it has run.
async fn running(State(pools): State<Pools>) -> String {
    let mut page = String::new();
    for pool in &pools {
        for task in pool.running() {
            let (name, elapsed) =
                (task.name.unwrap_or("unnamed"), task.elapsed.unwrap_or_default());
            page += &format!("{} {name} {elapsed:.1?}\n", pool.name());
        }
    }
    page
}
