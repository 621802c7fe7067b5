//! Which rows run, and their Markdown.

use crate::timing::Timed;
use std::collections::BTreeSet;

/// Contenders that mark a limit, and are no peers.
pub const HAND_WRITTEN: &str = "hand-written loop";
pub const ONE_READ: &str = "one read of X";

/// One setting of one contender on one row. An error says why it could not run.
pub struct Entry {
    pub name: &'static str,
    pub setting: &'static str,
    pub outcome: Result<Timed, String>,
}

#[derive(Default)]
pub struct Report {
    filter: Vec<String>,
    rows: usize,
    has_header: bool,
    missing: BTreeSet<String>,
    disagreements: Vec<String>,
}

impl Report {
    /// Runs the rows whose title has every word of `filter` among its own.
    pub fn new(filter: impl Iterator<Item = String>) -> Self {
        Self { filter: filter.map(|word| word.to_lowercase()).collect(), ..Self::default() }
    }

    pub fn selects(&mut self, title: &str) -> bool {
        let title = title.to_lowercase();
        let is_selected = self.filter.iter().all(|word| title.split([' ', ',']).any(|own| own == word));
        self.rows += usize::from(is_selected);
        is_selected
    }

    pub fn note_missing(&mut self, name: &str, reason: &str) {
        self.missing.insert(format!("{name} is not installed, or failed: {reason}"));
    }

    /// Prints a row. The first entry is downhill's, and `agrees` compares its answer with another.
    /// Each peer counts with its fastest setting that agrees.
    pub fn row(&mut self, title: &str, entries: &[Entry], agrees: impl Fn(&[f64], &[f64]) -> bool) {
        if !std::mem::replace(&mut self.has_header, true) {
            println!("| Work | downhill | Fastest peer ÷ downhill | Others (best setting; its time ÷ downhill's) |");
            println!("|---|---|---|---|");
        }
        let ours = entries[0].outcome.as_ref().expect("downhill is always there");
        let (mut cells, mut fastest) = (Vec::new(), f64::NAN);
        for settings in entries[1..].chunk_by(|a, b| a.name == b.name) {
            let name = settings[0].name;
            let timed = || settings.iter().filter_map(|entry| Some((entry.setting, entry.outcome.as_ref().ok()?)));
            let is_right = |theirs: &Timed| name == ONE_READ || agrees(&ours.answer, &theirs.answer);
            let best =
                timed().filter(|(_, theirs)| is_right(theirs)).min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
            cells.push(if let Some((setting, theirs)) = best {
                let ratio = theirs.seconds / ours.seconds;
                if ![HAND_WRITTEN, ONE_READ].contains(&name) {
                    fastest = fastest.min(ratio);
                }
                let separator = if setting.is_empty() { "" } else { "; " };
                format!("{name} {} ({setting}{separator}{ratio:.2}×)", duration(theirs.seconds))
            } else if let Some((_, theirs)) = timed().next() {
                let [ours, theirs] = [ours, theirs].map(|timed| &timed.answer[..timed.answer.len().min(3)]);
                self.disagreements.push(format!("{title}: downhill answers {ours:?}, but {name} {theirs:?}"));
                format!("{name} **disagrees**")
            } else {
                format!("{name} **missing**")
            });
            settings
                .iter()
                .filter_map(|entry| entry.outcome.as_ref().err())
                .for_each(|why| self.note_missing(name, why));
        }
        let lead = if fastest.is_nan() { "–".into() } else { format!("**{fastest:.2}×**") };
        println!("| {title} | {} | {lead} | {} |", duration(ours.seconds), cells.join(", "));
    }

    /// Prints what went wrong. Returns whether some row ran, and all answers agreed.
    pub fn finish(self) -> bool {
        println!();
        self.missing.iter().chain(&self.disagreements).for_each(|problem| println!("- {problem}"));
        if self.rows == 0 {
            println!("No row has all of the words {:?} in its title; README.md lists the titles.", self.filter);
        }
        self.rows > 0 && self.disagreements.is_empty()
    }
}

fn duration(seconds: f64) -> String {
    let (figure, unit) = if seconds < 1e-3 { (seconds * 1e6, "µs") } else { (seconds * 1e3, "ms") };
    format!("{figure:.*} {unit}", usize::from(figure < 100.0) + usize::from(figure < 10.0))
}
