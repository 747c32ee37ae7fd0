//! Settings and stats that were kept in files, under the `serde` feature.

use std::time::Duration;

use ebbpool::{Builder, Config, Policy, Queue, Stats};

const QUEUES: [Queue; 4] =
    [Queue::Bounded(7), Queue::Unbounded, Queue::HandOff, Queue::Priority(9)];
const POLICIES: [Policy; 7] = [
    Policy::Abort,
    Policy::CallerRuns,
    Policy::Discard,
    Policy::DiscardOldest,
    Policy::Block,
    Policy::BlockFor(Duration::from_micros(1500)),
    Policy::Custom,
];

#[track_caller]
fn read(text: &str) -> Config {
    toml::from_str(text).unwrap()
}

#[track_caller]
fn assert_refused(text: &str, words: &[&str]) {
    let error = toml::from_str::<Config>(text).unwrap_err();
    // The message alone: the whole error also quotes the line.
    assert!(words.iter().all(|word| error.message().contains(word)), "{error}");
}

#[test]
fn every_key_sets_its_setting() {
    let text = r#"
        core_size = 2
        max_size = 16
        keep_alive = "30s"
        queue = { bounded = 100 }
        policy = "caller_runs"
        timer_capacity = 5
        allow_core_timeout = true
        grow_first = true
        timing = true
        cancel_timers_on_shutdown = true
    "#;
    let expected = Config::new()
        .core_size(2)
        .max_size(16)
        .keep_alive(Duration::from_secs(30))
        .queue(Queue::Bounded(100))
        .policy(Policy::CallerRuns)
        .timer_capacity(5)
        .allow_core_timeout(true)
        .grow_first(true)
        .timing(true)
        .cancel_timers_on_shutdown(true);
    assert_eq!(read(text), expected);
}

#[test]
fn a_key_that_is_left_out_is_as_if_its_method_was_not_called() {
    assert_eq!(read(""), Config::new());
    let settings = |text| Builder::from(read(text)).build().unwrap().settings();
    let (unnamed, named) = (settings("max_size = 3"), settings("queue = { bounded = 4 }"));
    assert_eq!((unnamed.core_size, unnamed.policy, unnamed.grow_first), (3, Policy::Block, true));
    assert_eq!((named.policy, named.grow_first), (Policy::Abort, false));
}

#[test]
fn letter_case_and_hyphens_make_no_difference_in_a_value() {
    for name in ["caller_runs", "caller-runs", "CALLER_RUNS", "Caller-Runs", "CallerRuns"] {
        assert_eq!(read(&format!("policy = '{name}'")), Config::new().policy(Policy::CallerRuns));
    }
    assert_eq!(read("queue = 'Hand-Off'"), Config::new().queue(Queue::HandOff));
    assert_eq!(read("queue = { PRIORITY = 3 }"), Config::new().queue(Queue::Priority(3)));
    assert_eq!(
        read("policy = { Block-For = '250MS' }"),
        Config::new().policy(Policy::BlockFor(Duration::from_millis(250)))
    );
}

#[test]
fn durations_are_read_as_people_write_them() {
    for text in ["90s", "90 S", "1m 30s", "1M30S", "1.5 min", "90 Seconds", " 90000ms "] {
        let expected = Config::new().keep_alive(Duration::from_secs(90));
        assert_eq!(read(&format!("keep_alive = '{text}'")), expected, "{text}");
    }
}

#[test]
fn an_unknown_key_is_named_beside_the_known_ones() {
    assert_refused("max_sise = 4", &["`max_sise`", "`max_size`"]);
}

#[test]
fn a_faulty_value_is_named_beside_the_ways_to_write_it() {
    assert_refused("policy = 'drop'", &["\"drop\"", "\"discard_oldest\""]);
    assert_refused("policy = 'block_for'", &["`block_for` needs a value", "250ms"]);
    assert_refused("policy = { block = '1s' }", &["`block` takes no value", "block_for"]);
    assert_refused("queue = 100", &["`100`", "{ bounded = 100 }"]);
    assert_refused("queue = {}", &["empty table", "{ bounded = 100 }"]);
    assert_refused("queue = { fifo = 1 }", &["\"fifo\"", "{ bounded = 100 }"]);
    assert_refused("queue = { bounded = 1, priority = 2 }", &["both `bounded` and `priority`"]);
    assert_refused("queue = { bounded = -1 }", &["-1"]);
}

#[test]
fn a_duration_is_never_guessed() {
    for value in ["30", "'30'", "'-30s'", "'1,5s'", "''", "'soon'", "'99999999999999 years'"] {
        assert_refused(&format!("keep_alive = {value}"), &["a duration with its unit"]);
    }
}

#[test]
fn a_config_is_written_as_people_write_it() {
    let config =
        Config::new().queue(Queue::HandOff).policy(Policy::BlockFor(Duration::from_secs(2)));
    let written = serde_json::to_value(config).unwrap();
    assert_eq!(written["keep_alive"], "1m");
    assert_eq!(written["queue"], "hand_off");
    assert_eq!(written["policy"], serde_json::json!({ "block_for": "2s" }));
}

#[test]
fn what_is_written_reads_back_in_text_and_in_binary() {
    let queues = QUEUES.map(|queue| Config::new().queue(queue));
    let policies = POLICIES.map(|policy| Config::new().policy(policy));
    let spans = [Duration::ZERO, Duration::MAX].map(|span| Config::new().keep_alive(span));
    for config in queues.into_iter().chain(policies).chain(spans) {
        assert_eq!(read(&toml::to_string(&config).unwrap()), config);
        let json = serde_json::to_string(&config).unwrap();
        assert_eq!(serde_json::from_str::<Config>(&json).unwrap(), config);
        let mut buffer = [0; 256];
        let bytes = postcard::to_slice(&config, &mut buffer).unwrap();
        assert_eq!(postcard::from_bytes::<Config>(bytes).unwrap(), config);
    }
}

#[test]
fn stats_that_version_0_1_stored_still_load() {
    let stored = r#"{
      "state": "running", "size": 1, "active": 1, "queued": 0, "largest": 1, "core_size": 1, "max_size": 1,
      "queue_capacity": 1, "timers": 0, "completed": 1, "rejected": 1, "panicked": 0, "missed_runs": 0,
      "timing": {
        "waited": { "secs": 2, "nanos": 0 }, "ran": { "secs": 2, "nanos": 0 },
        "oldest_queued": null, "longest_running": { "secs": 1, "nanos": 0 }
      }
    }"#;
    let stats: Stats = serde_json::from_str(stored).unwrap();
    assert_eq!((stats.completed, stats.rejected, stats.queue_capacity), (1, 1, Some(1)));
    assert_eq!(stats.timing.unwrap().longest_running, Some(Duration::from_secs(1)));
    assert_eq!((stats.accepted, stats.cancelled, stats.expired), (0, 0, 0));
}
