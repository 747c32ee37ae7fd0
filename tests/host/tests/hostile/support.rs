//! Ways to misbehave, and to survive a test that does.

use std::{
    env, panic,
    process::{Command, Output},
    sync::mpsc::{self, RecvTimeoutError},
    task::{Context, Poll, Waker},
    thread,
};

use ebbpool_host_tests::PATIENCE;

/// Panics without the panic hook, whose backtraces are slow.
pub fn blow_up<T: Send + 'static>(payload: T) -> ! {
    panic::resume_unwind(Box::new(payload))
}

/// Calls its closure when it is dropped.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// A value that panics when it is dropped.
pub fn bomb() -> OnDrop<fn()> {
    OnDrop(|| blow_up("a destructor"))
}

/// A task that owns `value`.
pub fn owning<T: Send>(value: T) -> impl FnOnce() + Send {
    move || drop(value)
}

/// Polls a future that must not be ready.
#[track_caller]
pub fn start_waiting(future: &mut (impl Future + Unpin), waker: &Waker) {
    let polled = std::pin::Pin::new(future).poll(&mut Context::from_waker(waker));
    assert!(matches!(polled, Poll::Pending));
}

/// Runs `test` on a thread of its own, so that a deadlock is a failure and not a hang.
pub fn without_hanging(test: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _running = running;
        test();
    });
    assert_eq!(ended.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected), "it hangs");
    thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
}

/// Runs the calling test again in a child process. The child runs `body`, and gets `None`.
pub fn in_child(body: impl FnOnce()) -> Option<Output> {
    const MARK: &str = "EBBPOOL_TEST_CHILD";
    if env::var_os(MARK).is_some() {
        body();
        return None;
    }
    let me = thread::current();
    let test = me.name().expect("the harness names a test's thread after it");
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args([test, "--exact", "--nocapture"]).env(MARK, "1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"), "{output:?}");
    Some(output)
}
