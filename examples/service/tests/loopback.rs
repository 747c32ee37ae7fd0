//! Drives the service as its clients and its operator would.
#![cfg(unix)]

use std::{
    fs,
    io::{self, BufRead, BufReader, Lines, Read, Write},
    net::TcpStream,
    process::{Child, ChildStdout, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rusqlite::Connection;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_service");
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const ENDLESS: &str = "/primes/18446744073709551615";
/// One worker and one slot for computing, and a deadline that no test reaches.
const SMALL: &str = "deadline = '1h'
    grace = '50ms'
    database = { max_size = 2 }
    compute = { max_size = 1, queue = { bounded = 1 } }";

struct Service {
    process: Child,
    log: Lines<BufReader<ChildStdout>>,
    address: String,
    folder: TempDir,
}

impl Service {
    fn start(settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        write_settings(&folder, settings);
        let mut command = Command::new(PROGRAM);
        command.arg("settings.toml").current_dir(&folder).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let log = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut service = Self { process, log, address: String::new(), folder };
        service.address = service.next_line().strip_prefix("listening on http://").unwrap().into();
        service
    }

    fn next_line(&mut self) -> String {
        self.log.next().unwrap().unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// Gives the first line of what the service says to it.
    fn reload(&mut self, settings: &str) -> String {
        write_settings(&self.folder, settings);
        self.signal(Signal::HUP);
        self.next_line()
    }

    fn get(&self, path: &str) -> Request {
        self.send("GET", path, "")
    }

    fn send(&self, method: &str, path: &str, body: &str) -> Request {
        let mut request = self.open(method, path, &format!("Content-Length: {}", body.len()));
        request.write(body);
        request
    }

    /// Sends a POST without its body, and returns once the service is waiting for the body.
    fn begin_post(&self, path: &str, length: usize) -> Request {
        let headers = format!("Content-Length: {length}\r\nExpect: 100-continue");
        let mut request = self.open("POST", path, &headers);
        let mut reply = [0; 25];
        request.0.read_exact(&mut reply).unwrap();
        assert_eq!(&reply, b"HTTP/1.1 100 Continue\r\n\r\n");
        request
    }

    fn open(&self, method: &str, path: &str, headers: &str) -> Request {
        let mut request = Request(TcpStream::connect(&self.address).unwrap());
        request.0.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers = format!("Host: localhost\r\nConnection: close\r\n{headers}");
        request.write(&format!("{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n"));
        request
    }

    fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.next_line(), "stopping");
    }

    /// Asks for a page until one of its lines starts with `text`.
    #[track_caller]
    fn wait_for(&self, path: &str, text: &str) {
        let start = Instant::now();
        loop {
            let (_, page) = self.get(path).answer();
            if page.lines().any(|line| line.starts_with(text)) {
                return;
            }
            assert!(start.elapsed() < PATIENCE, "no `{text}` in:\n{page}");
            thread::yield_now();
        }
    }

    #[track_caller]
    fn wait_for_metric(&self, name: &str, pool: &str, value: u64) {
        self.wait_for("/metrics", &format!("pool_{name}{{pool=\"{pool}\"}} {value}"));
    }

    /// One endless task that runs, and one that fills the queue.
    fn saturate(&self) -> [Request; 2] {
        let running = self.get(ENDLESS);
        self.wait_for("/running", "compute primes ");
        let queued = self.get(ENDLESS);
        self.wait_for_metric("queued", "compute", 1);
        [running, queued]
    }

    /// Keeps every write waiting until the connection is dropped.
    fn lock_database(&self) -> Connection {
        let connection = Connection::open(self.folder.path().join("notes.db")).unwrap();
        connection.execute_batch("BEGIN IMMEDIATE").unwrap();
        connection
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn write_settings(folder: &TempDir, settings: &str) {
    let text = format!("address = '127.0.0.1:0'\n{settings}");
    fs::write(folder.path().join("settings.toml"), text).unwrap();
}

/// Dropping it hangs up.
struct Request(TcpStream);

impl Request {
    fn write(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).unwrap();
    }

    /// The status and the body.
    fn answer(self) -> (u16, String) {
        let answer = io::read_to_string(self.0).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
    }

    fn status(self) -> u16 {
        self.answer().0
    }
}

#[test]
fn finished_tasks_show_as_counts_and_percentiles() {
    let service = Service::start(SMALL);
    assert_eq!(service.get("/primes/100").answer(), (200, "25\n".into()));
    service.wait_for_metric("completed_total", "compute", 1);
    service.wait_for("/metrics", r#"task_ran_seconds{task="primes",quantile="0.99"} 0."#);
    service.wait_for("/metrics", r#"task_waited_seconds_count{task="primes"} 1"#);
}

#[test]
fn a_users_requests_keep_their_order_and_hold_up_nobody_else() {
    let service = Service::start(SMALL);
    let lock = service.lock_database();
    let mut accepted = 0;
    let mut send_in_turn = |method, note| {
        let request = service.send(method, "/notes/a", note);
        accepted += 1;
        service.wait_for_metric("accepted_total", "database", accepted);
        request
    };
    let writes = ["one", "two", "three"].map(|note| send_in_turn("POST", note));
    let read = send_in_turn("GET", "");

    assert_eq!(service.get("/notes/b").answer(), (200, String::new()));
    drop(lock);
    assert_eq!(writes.map(Request::status), [201; 3]);
    assert_eq!(read.answer(), (200, "one\ntwo\nthree\n".into()));
}

#[test]
fn a_saturated_pool_answers_503_and_the_other_still_serves() {
    let service = Service::start(SMALL);
    let _requests = service.saturate();
    let (status, why) = service.get("/primes/10").answer();
    assert_eq!(status, 503);
    assert!(why.contains("\"compute\" is saturated"), "{why}");
    service.wait_for_metric("rejected_total", "compute", 1);
    assert_eq!(service.send("POST", "/notes/a", "one").status(), 201);
}

#[test]
fn clients_that_hang_up_free_their_slot_and_their_worker() {
    let service = Service::start(SMALL);
    let [running, queued] = service.saturate();
    drop(queued);
    service.wait_for_metric("cancelled_total", "compute", 1);
    drop(running);
    assert_eq!(service.get("/primes/10").answer(), (200, "4\n".into()));
}

#[test]
fn stuck_tasks_end_at_the_deadline_with_504() {
    let service = Service::start("deadline = '50ms'");
    let _lock = service.lock_database();
    let stuck = [service.get(ENDLESS), service.send("POST", "/notes/a", "one")];
    assert_eq!(stuck.map(Request::status), [504; 2]);
    service.wait_for_metric("active", "compute", 0);
    service.wait_for_metric("active", "database", 0);
}

#[test]
fn a_reload_grows_a_saturated_pool() {
    let mut service = Service::start(SMALL);
    let _requests = service.saturate();
    assert_eq!(service.reload("deadline = '1h'\ncompute = { max_size = 3 }"), "reloaded");
    service.wait_for_metric("active", "compute", 2);
    assert_eq!(service.get("/primes/10").status(), 200);
}

#[test]
fn a_faulty_reload_is_named_and_changes_nothing() {
    let mut service = Service::start(SMALL);
    let said = service.reload("database = { max_size = 7 }\ncompute = { max_size = 0 }");
    assert!(said.starts_with("not reloaded: in [compute]: max size is 0"), "{said}");
    service.wait_for_metric("max_workers", "database", 2);
}

#[test]
fn a_shutdown_answers_every_request_within_its_grace() {
    let mut service = Service::start(SMALL);
    let requests = service.saturate();
    service.stop();
    assert_eq!(service.next_line(), "database stopped: 0 interrupted, 0 never started");
    assert_eq!(service.next_line(), "compute stopped: 1 interrupted, 1 never started");
    assert_eq!(requests.map(Request::status), [504, 503]);
    assert!(service.process.wait().unwrap().success());
}

#[test]
fn a_request_whose_body_is_still_arriving_at_a_shutdown_is_served() {
    let mut service = Service::start("deadline = '1h'\ngrace = '1h'");
    let mut request = service.begin_post("/notes/a", "one two".len());
    request.write("one");
    service.stop();
    request.write(" two");
    assert_eq!(request.status(), 201);
    assert_eq!(service.next_line(), "database stopped: 0 interrupted, 0 never started");
    assert!(service.process.wait().unwrap().success());
}

#[test]
fn a_body_that_never_arrives_does_not_hold_a_shutdown_for_ever() {
    let mut service = Service::start(SMALL);
    let _request = service.begin_post("/notes/a", 1);
    service.stop();
    assert_eq!(service.process.wait().unwrap().code(), Some(1));
}

#[test]
fn the_sample_settings_pass_the_check() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/settings.toml");
    let output = Command::new(PROGRAM).args(["--check", sample]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
