//! Ways to survive a test that hangs or ends its process.

use std::{
    env, panic,
    process::{Command, Output},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
};

use crate::PATIENCE;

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
        // A child that aborts on purpose should leave no core file.
        #[cfg(unix)]
        rlimit::Resource::CORE.set(0, 0).unwrap();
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
