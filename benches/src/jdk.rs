//! The JDK's own `ThreadPoolExecutor`, in a child process that runs a workload on request.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
    time::Duration,
};

use crate::{
    measure::Entrant,
    workloads::{Load, Task, Workload},
};

/// Gives `None` for memory, which a collected heap does not make comparable.
pub fn entrant(workload: Workload, tasks: u64, workers: usize) -> Option<Entrant> {
    let at_once = |task| Load { task, gap: Duration::ZERO, is_random: false };
    let (name, producers, load) = match workload {
        Workload::Flood { producers, task } => match task {
            Task::Empty => ("spin", producers, at_once(Duration::ZERO)),
            Task::Spin(span) => ("spin", producers, at_once(span)),
            Task::Sleep(span) => ("sleep", producers, at_once(span)),
        },
        Workload::RoundTrip => ("round-trip", 1, at_once(Duration::ZERO)),
        Workload::ProcessorTime(load) => ("processor-time", 1, load),
        Workload::Latency(load) => ("latency", 1, load),
        Workload::Backlog => return None,
    };
    let (task, gap) = (load.task.as_nanos(), load.gap.as_nanos());
    let request = format!("{name} {workers} {tasks} {producers} {task} {gap} {}", load.is_random);
    let mut jdk = None;
    Some(Entrant::new("JDK", move || jdk.get_or_insert_with(|| Jdk::warm(&request)).run(&request)))
}

struct Jdk {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Jdk {
    /// Starts Java, and gives its compiler two runs to work on.
    fn warm(request: &str) -> Self {
        let mut command = Command::new("java");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/Jdk.java"));
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.expect("--jdk needs `java`, from JDK 17 or later, on the PATH");
        let mut jdk = Self { answers: BufReader::new(child.stdout.take().unwrap()), child };
        (0..2).for_each(|_| _ = jdk.run(request));
        jdk
    }

    fn run(&mut self, request: &str) -> f64 {
        writeln!(self.child.stdin.as_mut().unwrap(), "{request}").unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        answer.trim().parse().expect("Jdk.java answers with a number")
    }
}

impl Drop for Jdk {
    fn drop(&mut self) {
        // `wait` closes its input first, which ends it.
        self.child.wait().unwrap();
    }
}
