//! Runs downhill beside its peers on the same work, checks that the answers agree, and prints the ratios as Markdown.
//! Arguments select rows; README.md has the details.

mod adapters;
mod curves;
mod data;
mod derivatives;
mod evaluations;
mod external;
mod likelihoods;
mod mgh;
mod models;
mod optimizer;
mod penalized;
mod problems;
mod regression;
mod report;
mod solvers;
mod sparse;
mod timing;
mod training;

use std::process::ExitCode;

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    if words == ["training"] {
        training::run();
        return ExitCode::SUCCESS;
    }
    if words == ["curves"] {
        return if curves::run() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    if words == ["autodiff"] {
        return if derivatives::run() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    if words.first().is_some_and(|word| word == "likelihoods") {
        let seed = words.get(1).map_or(0, |seed| seed.parse().expect("the seed is a number"));
        return if likelihoods::run(seed) { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let mut report = report::Report::new(words.into_iter());
    optimizer::run(&mut report);
    regression::run(&mut report);
    sparse::run(&mut report);
    penalized::run(&mut report);
    evaluations::run(&mut report);
    if report.finish() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
