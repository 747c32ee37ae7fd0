//! Runs the service as its user would.

use std::process::Command;

#[test]
fn queries_share_a_connection_a_worker_and_a_time_out_stops_an_endless_one() {
    let output = Command::new(env!("CARGO_BIN_EXE_sqlite-service")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let log = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<&str> = log.lines().collect();
    assert_eq!(
        lines[..3],
        [
            "100 queries sum to 9900",
            "the endless query: the query timed out",
            "connections opened: 2"
        ]
    );
    assert!(lines[3].starts_with("terminated"), "{log}");
}
