//! Plays the outside world, and checks what the hub reports. A product has no such task.

use board::{Task, println};
use sensor_hub::{Command, Report, WINDOW};

use crate::{
    BACKGROUND_POOL, URGENT_POOL, URGENT_PRIORITY,
    peripherals::{self, has_watchdog_expired, sleep_ms},
    sensors::ACCELERATION,
};

pub fn start() {
    static TASK: Task<2048> = Task::new();
    TASK.spawn(c"world", URGENT_PRIORITY + 1, run);
}

fn run() {
    peripherals::enable_interrupts();

    println!("The button bounces down and up, twice.");
    for _ in 0..4 {
        peripherals::with(|chip| chip.edges_to_come = 7);
        sleep_ms(40);
    }
    expect(&[Report::Button { presses: 1 }, Report::Button { presses: 2 }]);

    println!("The accelerometer interrupts faster than the bus can answer.");
    peripherals::with(|chip| chip.samples_to_come = 3 * WINDOW);
    sleep_ms(150);
    expect(&[Report::Vibration { peak: ACCELERATION.unsigned_abs() }; 3]);

    println!("A frame comes whole, and another cut short.");
    send(&Command::Ping(7).to_frame());
    send(&Command::Ping(8).to_frame()[2..]);
    sleep_ms(30);
    expect(&[Report::Pong(7), Report::BadFrame]);

    println!("Twelve frames come faster than the radio can answer.");
    (0..12).for_each(|number| send(&Command::Ping(number).to_frame()));
    sleep_ms(80);
    let (answered, stats) = (take_reports().len() as u64, BACKGROUND_POOL.stats());
    println!("  {answered} answered and {} shed, by {} workers", stats.rejected, stats.largest);
    assert!(stats.rejected > 0 && answered + stats.rejected == 12);

    println!("The bus sticks during housekeeping.");
    assert!(!has_watchdog_expired() && peripherals::with(|chip| chip.stuck_job.is_none()));
    peripherals::with(|chip| chip.is_bus_stuck = true);
    send(&Command::ReadClimate.to_frame());
    sleep_ms(400);
    let stuck_job = peripherals::with(|chip| chip.stuck_job);
    println!("  the watchdog blames {stuck_job:?}");
    assert!(has_watchdog_expired() && stuck_job == Some("housekeeping"));

    println!("urgent: {}", URGENT_POOL.stats());
    println!("background: {}", BACKGROUND_POOL.stats());
    board::exit(0);
}

fn send(bytes: &[u8]) {
    peripherals::with(|chip| chip.wire.extend(bytes));
}

/// Shows what the radio has sent, and gives all of it but the climate, which comes at its own times.
fn take_reports() -> heapless::Vec<Report, 16> {
    let mut reports = peripherals::with(|chip| core::mem::take(&mut chip.sent));
    reports.iter().for_each(|report| println!("  {report:?}"));
    reports.retain(|report| !matches!(report, Report::Climate { .. }));
    reports
}

fn expect(reports: &[Report]) {
    assert_eq!(take_reports(), reports);
}
