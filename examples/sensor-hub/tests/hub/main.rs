//! The hub's logic, on the host and in the hub's own capacities.

mod bench;

use std::time::Duration;

use sensor_hub::{
    Command, DEBOUNCE, HOUSEKEEPING_PERIOD, Report, STUCK_AFTER, WATCHDOG_PERIOD, WINDOW,
};

use crate::bench::{Bench, CLIMATE};

const MS: Duration = Duration::from_millis(1);
/// Long enough for the reports in hand to go out.
const A_WHILE: Duration = Duration::from_millis(40);

/// Moves the button, which bounces for longer than `DEBOUNCE` but is never still for so long.
fn bounce_to(bench: &Bench, is_down: bool) -> Vec<Report> {
    for level in [is_down, !is_down, is_down, !is_down] {
        bench.set_button(level);
        assert_eq!(bench.run(DEBOUNCE / 4), []);
    }
    bench.set_button(is_down);
    assert_eq!(bench.run(DEBOUNCE), []);
    bench.run(8 * MS)
}

#[test]
fn two_bouncing_presses_count_as_two() {
    let bench = Bench::new();
    for presses in [1, 2] {
        assert_eq!(bounce_to(&bench, true), [Report::Button { presses }]);
        assert_eq!(bounce_to(&bench, false), []);
    }
}

#[test]
fn a_spike_on_the_button_s_line_is_no_press() {
    let bench = Bench::new();
    bench.set_button(true);
    bench.run(DEBOUNCE - MS);
    bench.set_button(false);
    assert_eq!(bench.run(A_WHILE), []);
}

#[test]
fn frames_are_found_however_the_bytes_are_split() {
    let stream = [0, 7].map(|number| Command::Ping(number).to_frame()).concat();
    for chunk in 1..=stream.len() {
        let bench = Bench::new();
        for bytes in stream.chunks(chunk) {
            bench.receive(bytes);
            bench.urgent.settle();
        }
        assert_eq!(bench.run(A_WHILE), [Report::Pong(0), Report::Pong(7)]);
    }
}

#[test]
fn a_bad_frame_is_reported_and_the_next_is_obeyed() {
    let mut damaged = Command::Ping(1).to_frame();
    damaged[2] ^= 0x10;
    let too_long = [&[1; 300][..], &[0]].concat();
    for bad in [&damaged[..], &too_long, &[9, 0], &[1, 0]] {
        let bench = Bench::new();
        bench.receive(&[bad, &Command::Ping(2).to_frame()].concat());
        assert_eq!(bench.run(A_WHILE), [Report::BadFrame, Report::Pong(2)]);
    }
}

#[test]
fn the_climate_is_reported_each_period_and_on_request() {
    let bench = Bench::new();
    assert_eq!(bench.run(2 * HOUSEKEEPING_PERIOD + A_WHILE), [CLIMATE; 2]);
    bench.receive(&Command::ReadClimate.to_frame());
    assert_eq!(bench.run(A_WHILE), [CLIMATE]);
    assert_eq!(bench.run(2 * HOUSEKEEPING_PERIOD), [CLIMATE; 2]);
}

#[test]
fn data_ready_interrupts_that_come_together_share_one_read() {
    let bench = Bench::new();
    for half in [0, 1] {
        (0..WINDOW / 2).for_each(|index| bench.sample([1, -100 * half, index as i16]));
        bench.urgent.advance(5 * MS);
    }
    assert_eq!(bench.run(A_WHILE), [Report::Vibration { peak: 100 }]);
    assert_eq!(bench.hardware().fifo_reads, 2);
}

#[test]
fn samples_that_come_while_housekeeping_has_the_bus_are_all_read_afterwards() {
    let bench = Bench::new();
    bench.hardware().stall_ms = 20;
    bench.run(HOUSEKEEPING_PERIOD);
    for index in 0..WINDOW {
        assert!(index >= 20 || bench.hardware().fifo_reads == 0);
        bench.sample([0, 0, i16::MIN + index as i16]);
        bench.urgent.advance(MS);
    }
    let sent = bench.run(A_WHILE);
    assert!(sent.contains(&CLIMATE) && sent.contains(&Report::Vibration { peak: 32_768 }));
}

#[test]
fn silent_sensors_are_reported_and_read_again_when_they_return() {
    let bench = Bench::new();
    bench.hardware().are_sensors_silent = true;
    bench.sample([0; 3]);
    let faults = [Report::VibrationFault, Report::ClimateFault];
    assert_eq!(bench.run(HOUSEKEEPING_PERIOD + A_WHILE), faults);
    bench.hardware().are_sensors_silent = false;
    assert_eq!(bench.run(HOUSEKEEPING_PERIOD), [CLIMATE]);
}

#[test]
fn an_overload_sheds_reports_but_no_work_item() {
    let bench = Bench::new();
    bench.run(HOUSEKEEPING_PERIOD - MS);
    (0..10).for_each(|number| bench.receive(&Command::Ping(number).to_frame()));
    let sent = bench.run(2 * A_WHILE);
    let stats = bench.background.stats();
    assert_eq!((stats.largest, stats.rejected, sent.len()), (2, 4, 7));
    assert_eq!(sent.last(), Some(&CLIMATE));
}

#[test]
fn the_watchdog_is_fed_until_a_job_is_stuck_and_then_learns_its_name() {
    let bench = Bench::new();
    bench.hardware().stall_ms = 60_000;
    bench.run(HOUSEKEEPING_PERIOD + MS);
    // The accelerometer's item now waits for the bus too, on an urgent worker.
    bench.sample([0; 3]);
    bench.run(STUCK_AFTER - 2 * MS);
    let feeds = (bench.urgent.elapsed().as_millis() / WATCHDOG_PERIOD.as_millis()) as u32;
    assert_eq!(bench.hardware().stuck_job, None);
    bench.run(10 * WATCHDOG_PERIOD);
    let hardware = bench.hardware();
    assert_eq!((hardware.feeds, hardware.stuck_job), (feeds, Some("housekeeping")));
}

#[test]
fn the_watchdog_blames_a_stuck_urgent_job_and_not_those_behind_it() {
    let bench = Bench::new();
    bench.hardware().stall_ms = 60_000;
    bench.sample([0; 3]);
    bench.run(3 * HOUSEKEEPING_PERIOD);
    assert_eq!(bench.hardware().stuck_job, Some("vibration"));
}

#[test]
fn shutdown_sends_what_was_accepted_and_ignores_later_events() {
    let bench = Bench::new();
    bench.receive(&Command::Ping(1).to_frame());
    bench.set_button(true);
    bench.urgent.shutdown();
    assert!(bench.urgent.await_termination(A_WHILE));
    bench.background.shutdown();
    bench.receive(&Command::Ping(2).to_frame());
    assert_eq!(
        bench.run(2 * HOUSEKEEPING_PERIOD),
        [Report::Pong(1), Report::Button { presses: 1 }]
    );
}
