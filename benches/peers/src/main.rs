//! Runs downhill beside its peers on the same work, checks that the answers agree, and prints the ratios as Markdown.
//! Arguments select rows; README.md has the details.

mod adapters;
mod data;
mod evaluations;
mod external;
mod mgh;
mod optimizer;
mod problems;
mod regression;
mod report;
mod solvers;
mod timing;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut report = report::Report::new(std::env::args().skip(1));
    optimizer::run(&mut report);
    regression::run(&mut report);
    evaluations::run(&mut report);
    if report.finish() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
