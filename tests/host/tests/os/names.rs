//! The names that Linux shows, which have room for 15 bytes.
#![cfg(target_os = "linux")]

use std::{fs, thread};

use ebbpool::{Builder, ThreadPool};
use ebbpool_host_tests::occupy;

/// A worker's name to Rust, and to the OS.
fn names(pool: &ThreadPool) -> [String; 2] {
    let read = || {
        let shown = fs::read_to_string("/proc/thread-self/comm").unwrap();
        [thread::current().name().unwrap().into(), shown.trim_end().into()]
    };
    pool.submit(read).unwrap().join().unwrap()
}

#[test]
fn a_long_name_is_cut_before_its_number() {
    for (name, shown) in [
        ("thumbnail-worker", "thumbnail-wor-1"),
        ("thirteen-long", "thirteen-long-1"),
        ("fourteen-bytes", "fourteen-byte-1"),
        ("миниатюры", "миниат-1"),
        ("", "-1"),
    ] {
        let pool = Builder::single().name(name).build().unwrap();
        assert_eq!(names(&pool), [format!("{name}-1"), shown.into()]);
    }
}

#[test]
fn a_longer_number_takes_more_of_the_name() {
    let pool = Builder::fixed(10).name("thumbnail-worker").build().unwrap();
    let _busy = occupy(&pool, 9);
    assert_eq!(names(&pool), ["thumbnail-worker-10", "thumbnail-wo-10"]);
}

#[test]
fn a_name_that_the_factory_chose_stays() {
    let pool = Builder::single()
        .name("thumbnail-worker")
        .thread_factory(|builder, work| builder.name("mine".into()).spawn(work));
    assert_eq!(names(&pool.build().unwrap()), ["mine", "mine"]);
}
