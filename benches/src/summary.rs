//! Each row's ratio to its best peer, over the runs.

use crate::{
    measure::{median, range},
    rows::Row,
};

/// A row, and for each run a figure of each entrant.
pub struct Results {
    pub row: Row,
    pub runs: Vec<Vec<f64>>,
}

impl Results {
    /// The median of the runs' ratios.
    pub fn ratio(&self) -> f64 {
        median(self.ratios())
    }

    /// The best peer's name and figure.
    pub fn best_peer(&self) -> (&'static str, f64) {
        let peers = self.row.entrants.iter().enumerate().skip(1);
        let figures = peers.map(|(index, peer)| (peer.name, self.figure(index)));
        figures.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
    }

    fn ratios(&self) -> Vec<f64> {
        self.runs.iter().map(|figures| figures[0] / range(&figures[1..]).0).collect()
    }

    fn figure(&self, entrant: usize) -> f64 {
        median(self.runs.iter().map(|figures| figures[entrant]).collect())
    }

    /// Every entrant's figure in the latest run.
    pub fn print_latest(&self) {
        let figures = self.row.entrants.iter().zip(self.runs.last().unwrap());
        let figures = Vec::from_iter(
            figures.map(|(entrant, figure)| format!("{} {figure:.0}", entrant.name)),
        );
        eprintln!("{}, {} a task: {}", self.row.name, self.unit(), figures.join(", "));
    }

    fn unit(&self) -> &'static str {
        if self.row.is_memory { "bytes" } else { "ns" }
    }
}

/// A table in Markdown.
pub fn print(all: &[Results]) {
    let line = |[name, ours, peer, ratio, spread, target]: [&str; 6]| {
        println!("| {name:34} | {ours:>11} | {peer:31} | {ratio:5} | {spread:9} | {target:10} |");
    };
    println!();
    line(["Row", "ebbpool", "Best peer", "Ratio", "Range", "Target"]);
    line(["---"; 6]);
    for results in all {
        let (unit, ratio, (peer, theirs)) = (results.unit(), results.ratio(), results.best_peer());
        let (least, most) = range(&results.ratios());
        let verdict =
            |target| format!("{target:.1} {}", if ratio <= target { "met" } else { "MISSED" });
        line([
            &results.row.name,
            &format!("{:.0} {unit}", results.figure(0)),
            &format!("{peer}, {theirs:.0} {unit}"),
            &format!("{ratio:.2}"),
            &format!("{least:.2}–{most:.2}"),
            &results.row.target.map(verdict).unwrap_or_default(),
        ]);
    }
}
