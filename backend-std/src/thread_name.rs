//! The name that the OS shows for a worker.

/// Linux keeps the first 15 bytes of a name, which would lose the number. This cuts the pool's name
/// instead. `Thread::name` stays whole, and a name that a factory chose is left alone.
#[cfg(any(target_os = "linux", target_os = "android"))]
#[allow(unsafe_code, reason = "std cannot set the OS's name apart from its own")]
pub(crate) fn keep_number_visible(name: &str) {
    const MOST_BYTES: usize = 15;

    if name.len() > MOST_BYTES && std::thread::current().name() == Some(name) {
        let (pool, number) = name.split_at(name.rfind('-').unwrap_or(0));
        let room = MOST_BYTES.saturating_sub(number.len());
        let end = (0..=room).rfind(|&end| pool.is_char_boundary(end)).unwrap_or(0);
        let short = format!("{}{number}\0", &pool[..end]);
        // SAFETY: the thread is alive, and the name ends in a NUL.
        unsafe { libc::pthread_setname_np(libc::pthread_self(), short.as_ptr().cast()) };
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub(crate) fn keep_number_visible(_name: &str) {}
