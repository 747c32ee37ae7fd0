//! A job system: it delivers messages to three hosts, which a mock on loopback stands in for.
//!
//!     cargo run --example jobs -- jobs.txt
//!
//! Type `pause` or `resume` while it runs, or start it with `--paused`. Ctrl-C saves the unfinished
//! jobs in the file, and the next run takes them up. If there is no such file, it makes up some jobs.

mod mock;
mod sender;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    env, fs,
    io::{self, ErrorKind, Write},
    net::{SocketAddr, TcpStream},
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use ebbpool::ThreadPool;
use sender::{Job, Sender};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let (file, is_paused) = match &arguments[..] {
        [file] if !file.starts_with('-') => (file, false),
        [flag, file] if flag == "--paused" => (file, true),
        _ => bail!("usage: jobs [--paused] FILE"),
    };
    let jobs = load(file).with_context(|| format!("cannot read {file}"))?;
    let address = mock::start()?;

    let pool = ThreadPool::adaptive();
    let sender = Sender::new(&pool, move |job| deliver(address, job));
    let handle = pool.handle();
    ctrlc::set_handler(move || drop(handle.shutdown_now()))?;
    if is_paused {
        sender.pause();
    }
    println!("{} jobs", jobs.len());
    jobs.into_iter().for_each(|job| sender.send(job));

    let console = Arc::clone(&sender);
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            match line.trim() {
                "pause" => console.pause(),
                "resume" => console.resume(),
                _ => eprintln!("type `pause` or `resume`"),
            }
        }
    });

    let unfinished = sender.finish();
    save(file, &unfinished).with_context(|| format!("cannot write {file}"))?;
    println!("{} unfinished", unfinished.len());
    Ok(())
}

fn deliver(address: SocketAddr, Job { host, message }: &Job) -> io::Result<()> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(5)))?;
    writeln!(stream, "{host} {message}")?;
    let reply = io::read_to_string(stream)?;
    println!("{host} {message}: {reply}");
    if reply == "ok" { Ok(()) } else { Err(io::Error::other(reply)) }
}

/// A job is a line: its host, a space and its message.
fn load(file: &str) -> Result<BTreeSet<Job>> {
    let made_up = |number: usize| format!("{} {number}\n", ["ash", "elm", "oak"][number % 3]);
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => (0..120).map(made_up).collect(),
        text => text?,
    };
    let parse = |line: &str| {
        let (host, message) =
            line.split_once(' ').with_context(|| format!("`{line}` is no job"))?;
        Ok(Job { host: host.into(), message: message.into() })
    };
    text.lines().map(parse).collect()
}

fn save(file: &str, jobs: &BTreeSet<Job>) -> io::Result<()> {
    let lines = jobs.iter().map(|Job { host, message }| format!("{host} {message}\n"));
    fs::write(file, String::from_iter(lines))
}
