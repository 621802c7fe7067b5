//! Curve fits and inverse kinematics, beside the crate `levenberg-marquardt` and SciPy's `curve_fit`.

mod arm;
mod contenders;
mod models;
mod nist;

use crate::external::Program;
use crate::timing::Timed;
use contenders::{Contender, Curve, Data, Outcome};
use nist::Dataset;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use std::{env, fs, path::Path};

/// The seconds for which each short fit is repeated.
const SECONDS: f64 = 0.01;
/// Each of downhill's settings, and the peer's on the same slopes.
const PAIRS: [(&str, [Contender; 2]); 2] = [
    ("autodiff; the crate with num-dual", [Contender::Autodiff, Contender::PeerWithNumDual]),
    ("both by hand", [Contender::ByHand, Contender::PeerByHand]),
];

type Test<'a> = Box<dyn Fn(&[f64]) -> bool + 'a>;

/// A fit, and the test of its answer.
struct Problem<'a> {
    name: &'a str,
    curve: Curve,
    data: &'a Data,
    start: &'a [f64],
    is_solved: Test<'a>,
}

/// Prints the table. Returns whether downhill solved at least as much as each peer.
pub fn run() -> bool {
    println!(
        "| Work | Slopes | Solved: downhill, peer | downhill | Peer ÷ downhill: total | typical | least | Evaluations: downhill, peer |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut is_fine = match env::var_os("DOWNHILL_REFERENCE_DIR") {
        Some(folder) => nist(&Path::new(&folder).join("nist-nonlinear")),
        None => {
            println!("| NIST | **missing**: set DOWNHILL_REFERENCE_DIR |");
            true
        }
    };
    is_fine &= spectrum(&mut random);
    let poses: Vec<_> =
        (0..100).map(|_| arm::reach([(); 7].map(|()| random.random_range(-1.5..1.5)), SECONDS)).collect();
    is_fine
        & row("100 poses of a 7-joint arm", PAIRS[0].0, &poses, |_, answer| {
            answer.last().is_some_and(|&sum| sum < 1e-20)
        })
}

fn nist(folder: &Path) -> bool {
    let datasets = Dataset::read_all(folder).expect("NIST's files can be read");
    let runs = datasets.iter().flat_map(|set| set.starts.iter().map(move |start| (set, start)));
    let problems = runs.map(|(set, start)| Problem {
        name: &set.name,
        curve: models::nist(&set.name),
        data: &set.data,
        start,
        is_solved: Box::new(|answer| set.is_solved(answer)),
    });
    compare("NIST's 54 runs", "autodiff; SciPy with differences", &problems.collect::<Vec<_>>())
}

/// Six peaks on a slope. Each point is measured twice, with opposite errors, so the truth is the minimum.
fn spectrum(random: &mut Xoshiro256PlusPlus) -> bool {
    let peaks = (0..6).flat_map(|k| [5.0 + f64::from(k * k % 7), 15.0 + 14.0 * f64::from(k), 3.0 + f64::from(k % 3)]);
    let truth: Vec<f64> = [2.0, 0.01].into_iter().chain(peaks).collect();
    let mut data = Data { inputs: Vec::new(), targets: Vec::new() };
    for x in (0..50_000).map(|i| f64::from(i) / 500.0) {
        let heights: f64 = truth[2..].chunks(3).map(|peak| peak[0] * (-((x - peak[1]) / peak[2]).powi(2)).exp()).sum();
        let error = random.random_range(-0.5..0.5);
        data.inputs.extend([[x, 0.0]; 2]);
        data.targets.extend([error, -error].map(|error| truth[0] + truth[1] * x + heights + error));
    }
    let guesses = (0..6).flat_map(|k| [6.0, 16.0 + 13.5 * f64::from(k), 4.0]);
    let start: Vec<f64> = [1.0, 0.0].into_iter().chain(guesses).collect();
    let is_solved = Box::new(|answer: &[f64]| {
        !answer.is_empty() && truth.iter().zip(answer).all(|(truth, found)| (found / truth - 1.0).abs() < 1e-6)
    });
    let problem = Problem { name: "spectrum", curve: models::SPECTRUM, data: &data, start: &start, is_solved };
    compare("A spectrum, 10⁵ × 20", "autodiff; SciPy by hand", &[problem])
}

/// Prints a row for each pair of settings, and one for SciPy.
fn compare(title: &str, with_scipy: &str, problems: &[Problem]) -> bool {
    let fit = |problem: &Problem, contender| (problem.curve)(problem.data, problem.start, contender, SECONDS);
    let (is_solved, mut is_fine) = (|k: usize, answer: &[f64]| (problems[k].is_solved)(answer), true);
    for (slopes, pair) in PAIRS {
        let outcomes: Vec<_> = problems.iter().map(|problem| pair.map(|contender| fit(problem, contender))).collect();
        is_fine &= row(title, slopes, &outcomes, is_solved);
    }
    match scipy(problems) {
        Ok(theirs) => {
            let both = problems.iter().zip(theirs).map(|(problem, theirs)| [fit(problem, Contender::Autodiff), theirs]);
            is_fine &= row(title, with_scipy, &both.collect::<Vec<_>>(), is_solved);
        }
        Err(reason) => println!("| {title} | SciPy **missing**: {reason} |"),
    }
    is_fine
}

/// Has external/curves.py fit each problem.
fn scipy(problems: &[Problem]) -> Result<Vec<Outcome>, String> {
    let line = |numbers: &[f64]| numbers.iter().map(|number| format!("{number:e} ")).collect::<String>() + "\n";
    let describe = |Problem { name, data, start, .. }: &Problem| {
        format!("{name}\n{}{}{}", line(start), line(data.inputs.as_flattened()), line(&data.targets))
    };
    let file = tempfile::NamedTempFile::new().map_err(|error| error.to_string())?;
    fs::write(file.path(), problems.iter().map(describe).collect::<String>()).map_err(|error| error.to_string())?;
    let Timed { seconds, answer } = Program::Python("curves.py").time(&[file.path().display().to_string()])?;
    let mut numbers = [seconds].into_iter().chain(answer);
    let outcome = |problem: &Problem| {
        let figures: Vec<f64> = numbers.by_ref().take(problem.start.len() + 3).collect();
        Outcome { timed: Timed { seconds: figures[0], answer: figures[2..].into() }, evaluations: figures[1] as usize }
    };
    Ok(problems.iter().map(outcome).collect())
}

/// Prints downhill's outcomes beside a peer's. Times and evaluations are of the problems that both solve, and the
/// typical ones are geometric means.
fn row(title: &str, slopes: &str, outcomes: &[[Outcome; 2]], is_solved: impl Fn(usize, &[f64]) -> bool) -> bool {
    let solves = |k: usize, side: usize| is_solved(k, &outcomes[k][side].timed.answer);
    let [ours, theirs] = [0, 1].map(|side| (0..outcomes.len()).filter(|&k| solves(k, side)).count());
    let shared: Vec<_> = (0..outcomes.len()).filter(|&k| solves(k, 0) && solves(k, 1)).map(|k| &outcomes[k]).collect();
    let total = |side: usize| shared.iter().map(|pair| pair[side].timed.seconds).sum::<f64>();
    let typical = |figure: &dyn Fn(&[Outcome; 2]) -> f64| {
        (shared.iter().map(|pair| figure(pair).ln()).sum::<f64>() / shared.len() as f64).exp()
    };
    let ratio = |pair: &[Outcome; 2]| pair[1].timed.seconds / pair[0].timed.seconds;
    let least = shared.iter().map(|pair| ratio(pair)).fold(f64::NAN, f64::min);
    let [our_calls, their_calls] = [0, 1].map(|side| typical(&|pair| pair[side].evaluations as f64));
    let (milliseconds, lead) = (1e3 * total(0), total(1) / total(0));
    print!("| {title} | {slopes} | {ours}, {theirs} | {milliseconds:.2} ms | **{lead:.1}×** ");
    println!("| {:.1}× | {least:.1}× | {our_calls:.0}, {their_calls:.0} |", typical(&ratio));
    ours >= theirs
}
