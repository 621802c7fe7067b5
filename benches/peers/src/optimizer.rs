//! The optimizer's timed rows. Each answer is the last value.

use crate::external::{ENSMALLEN, LBFGSPP, ONE_THREAD, Peer, SCIPY};
use crate::problems::{Job, Quadratic, Rosenbrock};
use crate::report::{Entry, Report};
use crate::solvers::{self, Solver};
use crate::timing::least;
use std::hint::black_box;

const ROSENBROCK_START: [f64; 2] = [-1.2, 1.0];

fn time<P>(
    problem: &P,
    start: &[f64],
    job: Job,
    solvers: Vec<Solver<P>>,
    peers: &[Peer],
    words: &[&str],
) -> Vec<Entry> {
    let rust = solvers.into_iter().map(|(name, setting, solve)| {
        let timed = least(|| solve(problem, black_box(start), black_box(job)), |value| vec![value]);
        Entry { name, setting, outcome: Ok(timed) }
    });
    let external = peers.iter().flat_map(|&(name, program, settings)| {
        settings.iter().map(move |setting| Entry {
            name,
            setting,
            outcome: program.time(&job.arguments(setting, words)),
        })
    });
    rust.chain(external).collect()
}

pub fn run(report: &mut Report) {
    let title = "Fixed step, Rosenbrock, n=2, 10000 iterations";
    if report.selects(title) {
        let (job, peers) = (Job { iterations: 10_000, tolerance: 0.0 }, [(ENSMALLEN.0, ENSMALLEN.1, &["fixed"][..])]);
        let entries = time(&Rosenbrock, &ROSENBROCK_START, job, solvers::fixed_step(), &peers, &["rosenbrock"]);
        // One step more or less changes the value by 8e-4 of itself.
        report.row(title, &entries, |ours, theirs| (ours[0] / theirs[0] - 1.0).abs() < 1e-8);
    }

    let title = "Quasi-Newton, Rosenbrock, n=2, to ‖g‖ ≤ 1e-8";
    if report.selects(title) {
        let (job, peers) = (Job { iterations: 1000, tolerance: 1e-8 }, [LBFGSPP, ENSMALLEN, SCIPY]);
        let entries =
            time(&Rosenbrock, &ROSENBROCK_START, job, solvers::quasi_newton_in_two(), &peers, &["rosenbrock"]);
        // The least curvature at the minimum is 0.4, so f ≤ ‖g‖²/0.8; twice that admits SciPy's largest-entry test.
        report.row(title, &entries, |ours, theirs| ours[0] <= 2.5e-16 && theirs[0] <= 2.5e-16);
    }

    for n in [100, 10_000, 1_000_000] {
        let title = format!("L-BFGS, quadratic, n={n}, 50 iterations");
        if report.selects(&title) {
            let job = Job { iterations: 50, tolerance: 0.0 };
            let peers = [
                LBFGSPP,
                (ENSMALLEN.0, ENSMALLEN.1, &["L-BFGS", ONE_THREAD][..]),
                (SCIPY.0, SCIPY.1, &["L-BFGS-B"][..]),
            ];
            let words = ["quadratic", &n.to_string()];
            let entries = time(&Quadratic::new(n), &vec![1.0; n], job, solvers::lbfgs(), &peers, &words);
            // The value falls a millionfold or more, along paths that differ with the line search.
            report.row(&title, &entries, |ours, theirs| (ours[0] / theirs[0]).log10().abs() < 1.0);
        }
    }
}
