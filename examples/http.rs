//! An HTTP server on loopback that answers 503 when its pool is saturated, and shuts down with a
//! deadline.
//!
//!     cargo run --example http -- [PORT]
//!
//! `/sleep/MS` takes that many milliseconds, and any other path answers at once with the pool's
//! stats. Press Enter to stop it.

use std::{
    env,
    error::Error,
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use ebbpool::{Context, PoolHandle, Queue, ThreadPool};

const DEADLINE: Duration = Duration::from_secs(1);
const SLOWEST_CLIENT: Duration = Duration::from_secs(5);

fn main() -> Result<(), Box<dyn Error>> {
    let port = env::args().nth(1).map_or(Ok(8080), |port| port.parse());
    let port = port.map_err(|_| "the port must be a number from 0 to 65535")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    println!("listening on http://{}; press Enter to stop", listener.local_addr()?);

    let builder = ThreadPool::builder().name("http").core_size(1).max_size(2).grow_first(true);
    let pool = builder.queue(Queue::Bounded(2)).build()?;
    let handle = pool.handle();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let pool = handle.clone();
            let client = Client::new(stream);
            // Under the default policy a refused closure comes back, and dropping it says 503.
            if let Err(refused) = handle.execute_with(move |context| client.serve(&pool, context)) {
                eprintln!("{refused}");
            }
        }
    });

    // With no input, as under a service manager, it serves until it is killed.
    if io::stdin().read_line(&mut String::new())? == 0 {
        loop {
            thread::park();
        }
    }
    let handle = pool.handle();
    let report = pool.shutdown_timeout(DEADLINE);
    println!("stopped: {} interrupted, {} never started", report.stragglers, report.unrun.len());
    drop(report.unrun);
    // The interrupted requests need a moment to say so.
    handle.await_termination(DEADLINE);
    Ok(())
}

/// A connection that always gets an answer: 503, unless a task gives it a better one.
struct Client {
    stream: TcpStream,
    answer: (&'static str, String),
}

impl Client {
    fn new(stream: TcpStream) -> Self {
        Self { stream, answer: ("503 Service Unavailable", "busy: try again".into()) }
    }

    fn serve(mut self, pool: &PoolHandle, context: &Context<'_>) {
        let Ok(path) = self.read_path() else {
            self.answer = ("400 Bad Request", "send an HTTP request of at most 8 KiB".into());
            return;
        };
        self.answer = match path.strip_prefix("/sleep/").map(str::parse) {
            None => ("200 OK", pool.stats().to_string()),
            Some(Err(_)) => ("400 Bad Request", "/sleep/ takes a number of milliseconds".into()),
            Some(Ok(millis)) => match context.sleep(Duration::from_millis(millis)) {
                Ok(()) => ("200 OK", format!("slept {millis} ms")),
                Err(_) => ("503 Service Unavailable", "shutting down".into()),
            },
        };
    }

    fn read_path(&mut self) -> Result<String, Box<dyn Error>> {
        self.stream.set_read_timeout(Some(SLOWEST_CLIENT))?;
        let (mut head, mut filled) = ([0; 8192], 0);
        loop {
            match self.stream.read(&mut head[filled..])? {
                0 => return Err("the request is cut short or too long".into()),
                bytes => filled += bytes,
            }
            let mut headers = [httparse::EMPTY_HEADER; 64];
            let mut request = httparse::Request::new(&mut headers);
            if request.parse(&head[..filled])?.is_complete() {
                return Ok(request.path.unwrap_or("/").into());
            }
        }
    }

    fn send_answer(&mut self) -> io::Result<()> {
        let (status, body) = &self.answer;
        let length = body.len() + 1;
        let head = "Content-Type: text/plain\r\nConnection: close\r\nContent-Length:";
        self.stream.write_all(
            format!("HTTP/1.1 {status}\r\n{head} {length}\r\n\r\n{body}\n").as_bytes(),
        )?;
        self.stream.shutdown(Shutdown::Write)?;
        // Closing on an unread request resets the connection, which can cost the client its answer.
        self.stream.set_read_timeout(Some(Duration::from_millis(20)))?;
        self.stream.read(&mut [0; 8192]).map(drop)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // A client that has gone needs no answer.
        let _ = self.send_answer();
    }
}
