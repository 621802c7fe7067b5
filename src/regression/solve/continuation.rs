//! A second way to a fit under a slight penalty: from a strong one, in stages.
//!
//! Where the data can be matched exactly, such a fit rests on a few rows at the edge of a flat stretch of the loss.
//! Newton's steps keep losing and finding those rows, unless they start with the right ones, as each stage does.

use super::problem::{Problem, Solved};
use super::smooth::{self, WarmStart};
use crate::error::{Error, Result};
use crate::regression::loss::Family;

/// The first stage has the penalties times 10 to this power, and each later one a tenth of those before.
const STAGES: i32 = 12;
/// A fit that takes more steps has been losing and finding rows. It may rest on one whose pull is below the rounding of
/// its score, and so could be either way.
const MANY_STEPS: usize = 100;

/// [`smooth::solve`], and then the stages if that does not settle, or only slowly.
pub(super) fn solve(problem: &Problem, warm: &mut WarmStart) -> Result<Solved> {
    let has_stages = problem.settings.is_penalized() && !problem.is_least_squares();
    match smooth::solve(problem, warm) {
        Err(error @ Error::NotConverged(_)) if has_stages => in_stages(problem, warm).map_err(|_| error),
        Ok(first) if has_stages && first.iterations > MANY_STEPS && problem.loss.family() == Family::Custom => {
            let mut other = WarmStart::default();
            match in_stages(problem, &mut other) {
                Ok(second) if second.value < first.value => {
                    *warm = other;
                    let (iterations, evaluations) =
                        (first.iterations + second.iterations, first.evaluations + second.evaluations);
                    Ok(Solved { iterations, evaluations, ..second })
                }
                _ => Ok(first),
            }
        }
        result => result,
    }
}

fn in_stages(problem: &Problem, warm: &mut WarmStart) -> Result<Solved> {
    let (mut stage, mut iterations, mut evaluations) = (problem.clone(), 0, 0);
    for factor in (1..=STAGES).rev().map(|power| 10_f64.powi(power)) {
        (stage.settings.l1, stage.settings.l2) = (factor * problem.settings.l1, factor * problem.settings.l2);
        let solved = smooth::solve(&stage, warm)?;
        (iterations, evaluations) = (iterations + solved.iterations, evaluations + solved.evaluations);
    }
    let last = smooth::solve(problem, warm)?;
    Ok(Solved { iterations: iterations + last.iterations, evaluations: evaluations + last.evaluations, ..last })
}
