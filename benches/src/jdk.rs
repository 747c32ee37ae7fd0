//! The JDK's own `ThreadPoolExecutor`, in a child process that runs a workload on request.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use crate::workloads::{Task, Workload};

pub struct Jdk {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Jdk {
    /// Gives `None` where Java is not installed, or cannot run a source file.
    pub fn start() -> Option<Self> {
        let mut command = Command::new("java");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/Jdk.java"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
        let mut jdk = Self { answers: BufReader::new(child.stdout.take()?), child };
        (jdk.answer() == "ready").then_some(jdk)
    }

    /// Gives `None` for memory, which a collected heap does not make comparable.
    pub fn run(&mut self, workload: Workload, workers: usize) -> Option<f64> {
        let (name, tasks, producers, span) = match workload {
            Workload::Flood { producers, tasks, task } => match task {
                Task::Empty => ("spin", tasks, producers, Default::default()),
                Task::Spin(span) => ("spin", tasks, producers, span),
                Task::Sleep(span) => ("sleep", tasks, producers, span),
            },
            Workload::RoundTrip { tasks } => ("round-trip", tasks, 1, Default::default()),
            Workload::Trickle { tasks, gap } => ("trickle", tasks, 1, gap),
            Workload::Latency { tasks, task } => ("latency", tasks, 1, task),
            Workload::Backlog { .. } => return None,
        };
        let requests = self.child.stdin.as_mut()?;
        writeln!(requests, "{name} {workers} {tasks} {producers} {}", span.as_nanos()).unwrap();
        Some(self.answer().parse().expect("Jdk.java answers with a number"))
    }

    fn answer(&mut self) -> String {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line.trim().to_owned()
    }
}

impl Drop for Jdk {
    fn drop(&mut self) {
        // `wait` closes its input first, which ends it.
        self.child.wait().unwrap();
    }
}
