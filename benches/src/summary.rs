//! Each row's ratio to its best peer, in each state that the machine was in.

use crate::{
    measure::{Round, median, quartiles},
    rows::Row,
};

/// Rounds whose line trips differ by this factor, with none between them, are of different states.
const STATE_GAP: f64 = 1.4;
/// With fewer rounds than this a state gets no line of its own.
const FEWEST_ROUNDS: usize = 3;

/// A row, and the rounds of all its runs.
pub struct Results {
    pub row: Row,
    pub rounds: Vec<Round>,
}

/// The medians of some rounds.
pub struct Summary {
    pub ratio: f64,
    pub peer: &'static str,
    ours: f64,
    theirs: f64,
    middle_half: (f64, f64),
    line_trip: f64,
    rounds: usize,
}

impl Results {
    /// One summary, or two if the machine changed state: first with its cores near, and then far.
    pub fn summaries(&self) -> Vec<Summary> {
        let mut rounds = Vec::from_iter(&self.rounds);
        rounds.sort_by(|a, b| a.line_trip.total_cmp(&b.line_trip));
        let gap = |at: usize| rounds[at].line_trip / rounds[at - 1].line_trip;
        let splits = FEWEST_ROUNDS..=rounds.len().saturating_sub(FEWEST_ROUNDS);
        let widest =
            splits.filter(|&at| gap(at) > STATE_GAP).max_by(|&a, &b| gap(a).total_cmp(&gap(b)));
        match widest {
            Some(at) => vec![self.summarise(&rounds[..at]), self.summarise(&rounds[at..])],
            None => vec![self.summarise(&rounds)],
        }
    }

    fn summarise(&self, rounds: &[&Round]) -> Summary {
        let each = |of: &dyn Fn(&Round) -> f64| rounds.iter().map(|round| of(round)).collect();
        let figure = |entrant: usize| median(each(&|round| round.figures[entrant]));
        let has_run = |&peer: &usize| rounds.iter().any(|round| round.figures[peer].is_finite());
        let peers = (1..self.row.entrants.len()).filter(has_run);
        let best = peers.min_by(|&a, &b| figure(a).total_cmp(&figure(b))).unwrap();
        let ratios = Vec::from_iter(
            rounds
                .iter()
                .filter(|round| round.figures[best].is_finite())
                .map(|round| round.figures[0] / round.figures[best]),
        );
        let [low, ratio, high] = quartiles(ratios);
        Summary {
            ratio,
            peer: self.row.entrants[best].name,
            ours: figure(0),
            theirs: figure(best),
            middle_half: (low, high),
            line_trip: median(each(&|round| round.line_trip)),
            rounds: rounds.len(),
        }
    }

    /// Prints this row's lines of the table.
    pub fn print(&self) {
        let unit = if self.row.is_memory { "bytes" } else { "ns" };
        for summary in self.summaries() {
            let Summary { ratio, peer, ours, theirs, middle_half: (low, high), line_trip, rounds } =
                summary;
            print_line([
                self.row.name,
                &format!("{ours:.0} {unit}"),
                &format!("{peer}, {theirs:.0} {unit}"),
                &format!("{ratio:.2}"),
                &format!("{low:.2}–{high:.2}"),
                &if line_trip.is_nan() { String::new() } else { format!("{line_trip:.0} ns") },
                &rounds.to_string(),
            ]);
        }
    }
}

/// The head of a table in Markdown.
pub fn print_head() {
    print_line(["Row", "ebbpool", "Best peer", "Ratio", "Middle half", "Line trip", "Rounds"]);
    print_line(["---"; 7]);
}

fn print_line([name, ours, peer, ratio, spread, trip, rounds]: [&str; 7]) {
    println!(
        "| {name:20} | {ours:>10} | {peer:29} | {ratio:5} | {spread:11} | {trip:>9} | {rounds:>6} |"
    );
}
