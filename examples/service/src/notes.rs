//! The users' notes, in SQLite. Each worker of the database pool has a connection of its own.

use std::{cell::RefCell, path::Path, time::Duration};

use ebbpool::current;
use rusqlite::{Connection, Result};

thread_local! {
    // Closed when its worker retires.
    static CONNECTION: RefCell<Option<Connection>> = const { RefCell::new(None) };
}

pub fn create(file: &Path) -> Result<()> {
    Connection::open(file)?.execute_batch(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, user TEXT, note TEXT);
         CREATE INDEX IF NOT EXISTS notes_by_user ON notes (user)",
    )
}

/// Opens this worker's connection. A long query, or a wait for the file's lock, ends when its task is
/// interrupted: by its deadline, a client that has gone, or a shutdown.
pub fn connect(file: &Path) -> Result<()> {
    let connection = Connection::open(file)?;
    connection.progress_handler(1000, Some(current::is_interrupted));
    connection.busy_handler(Some(|_| current::sleep(Duration::from_millis(2)).is_ok()))?;
    CONNECTION.set(Some(connection));
    Ok(())
}

pub fn add(user: &str, note: &str) -> Result<()> {
    with_connection(|connection| {
        connection.execute("INSERT INTO notes (user, note) VALUES (?, ?)", [user, note]).map(drop)
    })
}

/// A user's notes, oldest first, one to a line.
pub fn list(user: &str) -> Result<String> {
    with_connection(|connection| {
        let mut query =
            connection.prepare_cached("SELECT note FROM notes WHERE user = ? ORDER BY id")?;
        query.query_map([user], |row| Ok(row.get::<_, String>(0)? + "\n"))?.collect()
    })
}

fn with_connection<T>(query: impl FnOnce(&Connection) -> T) -> T {
    CONNECTION.with_borrow(|slot| query(slot.as_ref().expect("the start hook has connected")))
}
