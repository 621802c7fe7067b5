//! How many evaluations each optimizer needs on the Moré–Garbow–Hillstrom functions.

use crate::external::{ENSMALLEN, LBFGSPP, SCIPY};
use crate::mgh::{self, Function};
use crate::problems::{Job, Problem};
use crate::report::Report;
use crate::solvers;
use std::cell::{Cell, RefCell};

const TOLERANCE: f64 = 1e-6;
/// The optimizers are asked for more than is counted, so that none stops short by testing the largest of 12 entries.
const JOB: Job = Job { iterations: 500, tolerance: TOLERANCE / 4.0 };

/// Counts evaluations up to the first whose gradient is within tolerance, at a published minimum.
/// Calls at the same point in a row count as one, since some peers ask for the value and the gradient apart.
struct Counter<'a> {
    function: &'a Function,
    last: RefCell<Vec<f64>>,
    calls: Cell<usize>,
    count: Cell<usize>,
    solved_at: Cell<Option<usize>>,
}

impl Counter<'_> {
    fn evaluate(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        self.calls.update(|calls| calls + 1);
        if self.last.replace(x.to_vec()) != x {
            self.count.update(|count| count + 1);
        }
        self.function.value_and_gradient(x, gradient)
    }
}

impl Problem for Counter<'_> {
    fn value(&self, x: &[f64]) -> f64 {
        self.evaluate(x, &mut x.to_vec())
    }

    fn value_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        let value = self.evaluate(x, gradient);
        if gradient.iter().map(|g| g * g).sum::<f64>().sqrt() <= TOLERANCE && self.function.is_minimum(value) {
            self.solved_at.update(|first| first.or(Some(self.count.get())));
        }
        value
    }

    fn is_exhausted(&self) -> bool {
        self.calls.get() > 20 * JOB.iterations
    }
}

/// One setting's counts, by function. `None` is a function that it did not solve.
struct Column {
    name: &'static str,
    setting: &'static str,
    counts: Vec<Option<usize>>,
}

impl Column {
    /// The geometric mean of these counts over `other`'s, on the functions that both solve.
    fn relative_to(&self, other: &Self) -> f64 {
        let pairs = self.counts.iter().zip(&other.counts);
        let logs: Vec<f64> = pairs.filter_map(|(&a, &b)| Some((a? as f64 / b? as f64).ln())).collect();
        (logs.iter().sum::<f64>() / logs.len() as f64).exp()
    }
}

fn counters(functions: &[Function]) -> Vec<(Counter<'_>, &[f64])> {
    let counter = |function| Counter {
        function,
        last: RefCell::default(),
        calls: 0.into(),
        count: 0.into(),
        solved_at: None.into(),
    };
    functions.iter().map(|function| (counter(function), &function.start[..])).collect()
}

pub fn run(report: &mut Report) {
    if !report.selects("Evaluations, MGH") {
        return;
    }
    let (functions, mut columns) = (mgh::all(), Vec::new());
    let mut add = |name, setting, counters: &[(Counter, &[f64])]| {
        columns.push(Column { name, setting, counts: counters.iter().map(|(one, _)| one.solved_at.get()).collect() });
    };
    for (name, setting, solve) in solvers::quasi_newton() {
        let counters = counters(&functions);
        for (counter, start) in &counters {
            solve(counter, start, JOB);
        }
        add(name, setting, &counters);
    }
    for (name, program, settings) in [LBFGSPP, ENSMALLEN, SCIPY] {
        for setting in settings {
            let counters = counters(&functions);
            match program.serve(setting, JOB, &counters) {
                Ok(()) => add(name, setting, &counters),
                Err(reason) => report.note_missing(name, &reason),
            }
        }
    }
    print(&functions, &columns);
}

fn print(functions: &[Function], all: &[Column]) {
    let ours = &all[0];
    let mut shown = Vec::new();
    for settings in all.chunk_by(|a, b| a.name == b.name) {
        if settings[0].name == ours.name {
            shown.extend(settings);
        } else {
            shown.extend(settings.iter().min_by(|a, b| a.relative_to(ours).total_cmp(&b.relative_to(ours))));
        }
    }
    let line = |title: &str, cell: &dyn Fn(&Column) -> String| {
        println!("| {title} | {} |", shown.iter().map(|column| cell(column)).collect::<Vec<_>>().join(" | "));
    };
    println!();
    line(&format!("Evaluations to ‖g‖ ≤ {TOLERANCE:e}"), &|column| {
        format!("{} ({})", column.name, column.setting)
    });
    line("---", &|_| "--:".into());
    for (i, function) in functions.iter().enumerate() {
        let title = format!("{}, n={}", function.name, function.start.len());
        line(&title, &|column| column.counts[i].map_or("–".into(), |count| count.to_string()));
    }
    line(&format!("**Solved, of {}**", functions.len()), &|column| column.counts.iter().flatten().count().to_string());
    line("**Geometric mean ÷ downhill's, where both solve**", &|column| format!("{:.2}×", column.relative_to(ours)));
}
