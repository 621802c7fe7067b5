//! Whether an optimizer converges, and to what.

use super::check::{Check, Effort};
use super::counterexample::{Counterexample, Fault, Verdict};
use crate::Optimizer;
use crate::error::require_non_negative;
use crate::kernel::vector;
use crate::objective::Differentiable;
use crate::parameters::{Parameters, require_length};
use proptest::strategy::Strategy;

/// Checks that `optimizer` [converges](crate::Solution::converged) from every start, to whichever minimum.
/// An error fails the check, and so does a run that a budget ends. Runs go wherever the optimizer takes them.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let f = from_fn(|x: &f64, gradient: &mut f64| { *gradient = 2.0 * x; x * x });
/// let with_step = |step| GradientDescent::new().step(Fixed(step)).stop(GradientNorm(1e-9));
/// assert!(check_converges(&with_step(0.4), &f, within(-1.0, 1.0)).is_ok());
/// assert!(check_converges(&with_step(1.5), &f, within(-1.0, 1.0)).is_err());
/// ```
pub fn check_converges<F: Differentiable + ?Sized>(
    optimizer: &(impl Optimizer<F> + ?Sized),
    f: &F,
    starts: impl Strategy<Value = F::Point>,
) -> Result<(), Counterexample> {
    Check::new().converges(optimizer, f, starts)
}

/// [`check_converges`], and that every run ends within the Euclidean distance `tolerance` of `minimizer`.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let f = StandardFunction::booth();
/// check_converges_to(&GradientDescent::bfgs(), &f, f.domain(), &f.minimizers[0], 1e-9)?;
/// # Ok::<(), Counterexample>(())
/// ```
pub fn check_converges_to<F: Differentiable + ?Sized>(
    optimizer: &(impl Optimizer<F> + ?Sized),
    f: &F,
    starts: impl Strategy<Value = F::Point>,
    minimizer: &F::Point,
    tolerance: f64,
) -> Result<(), Counterexample> {
    Check::new().converges_to(optimizer, f, starts, minimizer, tolerance)
}

/// [`check_converges`], and that every run ends within the Euclidean distance `tolerance` of the first.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let f = StandardFunction::himmelblau();
/// let found = check_common_minimum(&GradientDescent::lbfgs(), &f, f.domain(), 1e-6).unwrap_err();
/// assert_eq!(found.fault, Fault::WrongMinimum);
/// ```
pub fn check_common_minimum<F: Differentiable + ?Sized>(
    optimizer: &(impl Optimizer<F> + ?Sized),
    f: &F,
    starts: impl Strategy<Value = F::Point>,
    tolerance: f64,
) -> Result<(), Counterexample> {
    Check::new().common_minimum(optimizer, f, starts, tolerance)
}

impl Check {
    /// See [`check_converges`].
    pub fn converges<F: Differentiable + ?Sized>(
        self,
        optimizer: &(impl Optimizer<F> + ?Sized),
        f: &F,
        starts: impl Strategy<Value = F::Point>,
    ) -> Result<(), Counterexample> {
        self.judge_ends(optimizer, f, starts, |_, _| Ok(()))
    }

    /// See [`check_converges_to`].
    pub fn converges_to<F: Differentiable + ?Sized>(
        self,
        optimizer: &(impl Optimizer<F> + ?Sized),
        f: &F,
        starts: impl Strategy<Value = F::Point>,
        minimizer: &F::Point,
        tolerance: f64,
    ) -> Result<(), Counterexample> {
        require_non_negative("the tolerance", tolerance)?;
        self.judge_ends(optimizer, f, starts, |start, end| require_near(start, end, minimizer, tolerance))
    }

    /// See [`check_common_minimum`].
    pub fn common_minimum<F: Differentiable + ?Sized>(
        self,
        optimizer: &(impl Optimizer<F> + ?Sized),
        f: &F,
        starts: impl Strategy<Value = F::Point>,
        tolerance: f64,
    ) -> Result<(), Counterexample> {
        require_non_negative("the tolerance", tolerance)?;
        let mut first = None;
        self.judge_ends(optimizer, f, starts, |start, end| {
            let (first_start, first_end) = first.get_or_insert_with(|| (start.clone(), end.clone()));
            require_near(start, end, first_end, tolerance).map_err(|found| found.point("as reached from", first_start))
        })
    }

    /// Requires each run to converge, and has `judge` look at its start and its end.
    fn judge_ends<F: Differentiable + ?Sized>(
        self,
        optimizer: &(impl Optimizer<F> + ?Sized),
        f: &F,
        starts: impl Strategy<Value = F::Point>,
        mut judge: impl FnMut(&F::Point, &F::Point) -> Verdict,
    ) -> Verdict {
        for (_, cases) in self.draw(f, starts, Effort::per_run)? {
            cases.run(|[start, _], _| match optimizer.minimize(f, start.clone()) {
                Ok(solution) if solution.converged() => judge(start, &solution.x),
                Ok(solution) => {
                    let headline = format_args!("not converged: {}", solution.termination);
                    let found = Counterexample::new(Fault::NotConverged, headline).point("start", start);
                    Err(found
                        .point("end", &solution.x)
                        .line("gradient norm", format_args!("{:?}", solution.gradient_norm)))
                }
                Err(error) => Err(Counterexample::from(error).point("start", start)),
            })?;
        }
        Ok(())
    }
}

fn require_near<P: Parameters>(start: &P, end: &P, expected: &P, tolerance: f64) -> Verdict {
    require_length("the minimizer", expected, end.entries().len())?;
    let distance = vector::distance(end.entries(), expected.entries());
    if distance <= tolerance {
        return Ok(());
    }
    let found = Counterexample::new(Fault::WrongMinimum, "a run converged to another point than expected");
    let found = found.point("start", start).point("end", end).point("expected", expected);
    Err(found.comparing(("distance", distance), ("tolerance", tolerance)))
}
