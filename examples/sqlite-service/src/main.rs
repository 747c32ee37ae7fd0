//! A tokio service that sends SQLite queries to a pool. Each worker opens one connection, when it
//! first needs it, and a query that times out is cancelled, also in the middle of running.
//!
//!     cargo run -p sqlite-service

use std::{
    cell::OnceCell,
    path::Path,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Context as _, Result};
use ebbpool::{PoolHandle, Queue, ThreadPool};
use rusqlite::Connection;
use tokio::{task::JoinSet, time::timeout};

static CONNECTIONS_OPENED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    // Closed when its worker retires.
    static CONNECTION: OnceCell<Connection> = const { OnceCell::new() };
}

#[derive(Clone)]
struct Database {
    pool: PoolHandle,
    path: Arc<Path>,
}

impl Database {
    /// Runs a query that gives one number. The limit covers the wait for room, the queue and the run.
    async fn number(&self, sql: String, limit: Duration) -> Result<i64> {
        let path = Arc::clone(&self.path);
        let query = async {
            let interest = Arc::new(());
            let asker = Arc::downgrade(&interest);
            let handle = self.pool.submit_async(move || run(&path, &sql, asker)).await?;
            // A time-out drops this future: the handle takes a queued query back, and the loss of
            // `interest` stops a running one.
            handle.cancel_on_drop().await?
        };
        timeout(limit, query).await.context("the query timed out")?
    }
}

fn run(path: &Path, sql: &str, asker: Weak<()>) -> Result<i64> {
    CONNECTION.with(|slot| {
        let connection = match slot.get() {
            Some(connection) => connection,
            None => {
                let opened = Connection::open(path)?;
                CONNECTIONS_OPENED.fetch_add(1, Ordering::Relaxed);
                slot.get_or_init(|| opened)
            }
        };
        connection.progress_handler(1000, Some(move || asker.strong_count() == 0));
        Ok(connection.query_row(sql, [], |row| row.get(0))?)
    })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let path: Arc<Path> = directory.path().join("tides.db").into();
    Connection::open(&path)?.execute_batch(
        "CREATE TABLE tides (hour, centimetres);
         WITH RECURSIVE hours(h) AS (SELECT 0 UNION ALL SELECT h + 1 FROM hours WHERE h < 99)
         INSERT INTO tides SELECT h, h * 2 FROM hours",
    )?;

    let pool = ThreadPool::builder().name("sqlite").max_size(2).queue(Queue::Bounded(8)).build()?;
    let database = Database { pool: pool.handle(), path };

    // More requests than the pool has room for: the rest wait, and block no thread.
    let mut requests = JoinSet::new();
    for hour in 0..100 {
        let database = database.clone();
        let sql = format!("SELECT centimetres FROM tides WHERE hour = {hour}");
        requests.spawn(async move { database.number(sql, Duration::from_secs(60)).await });
    }
    let total: i64 = requests.join_all().await.into_iter().sum::<Result<_>>()?;
    println!("100 queries sum to {total}");

    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
    match database.number(endless.into(), Duration::from_millis(100)).await {
        Ok(number) => println!("the endless query gave {number}"),
        Err(error) => println!("the endless query: {error}"),
    }

    pool.shutdown();
    pool.terminated().await;
    println!("connections opened: {}", CONNECTIONS_OPENED.load(Ordering::Relaxed));
    println!("{}", pool.stats());
    Ok(())
}
