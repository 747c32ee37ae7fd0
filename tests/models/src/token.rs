//! One thread's way to sleep. Loom's own `unpark` also wakes a thread that waits for a mutex.

use std::{
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
};

use loom::sync::{Condvar, Mutex};

/// A token that one thread leaves and another takes. It is also a gate, and a waker.
#[derive(Debug, Default)]
pub struct Token {
    is_left: Mutex<bool>,
    changed: Condvar,
}

impl Token {
    /// The calling thread's own.
    pub fn own() -> Arc<Self> {
        loom::thread_local!(static TOKEN: Arc<Token> = Arc::default());
        TOKEN.with(Arc::clone)
    }

    /// Two ends of one token.
    pub fn pair() -> (Arc<Self>, Arc<Self>) {
        let token = Arc::new(Self::default());
        (Arc::clone(&token), token)
    }

    /// Leaves the token, whether or not anyone waits for it.
    pub fn leave(&self) {
        *self.is_left.lock().unwrap() = true;
        self.changed.notify_one();
    }

    /// Waits for the token and takes it.
    pub fn take(&self) {
        let mut is_left = self.is_left.lock().unwrap();
        while !*is_left {
            is_left = self.changed.wait(is_left).unwrap();
        }
        *is_left = false;
    }
}

impl Wake for Token {
    fn wake(self: Arc<Self>) {
        self.leave();
    }
}

/// Polls `future` once, and again only when it is woken.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (token, waker) = Token::pair();
    let (waker, mut future) = (Waker::from(waker), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => token.take(),
        }
    }
}
