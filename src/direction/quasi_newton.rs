//! The quasi-Newton method that suits the number of variables.

mod dense;

use super::lbfgs::{FirstMatrix, Pairs};
use super::{Direction, Kind, Position, Secant};
use crate::archive::Archive;
use crate::error::Result;
use crate::parameters::Parameters;
use alloc::boxed::Box;
use dense::Dense;

/// Up to here a dense update costs a few microseconds.
const MOST_DENSE: usize = 100;
/// Beyond it, the steps that are kept have as many entries as the largest dense matrix, so that neither the cost of an
/// iteration nor what it remembers jumps. They are never fewer than this.
const LEAST_PAIRS: usize = 10;
/// The cubic is only a model, and may change the curvature by no more than this factor.
const MOST_CORRECTION: f64 = 3.0;

/// The direction of [`minimize`](crate::minimize): d = -Hg, for an estimate H of the inverse Hessian that each step s
/// with gradient change y improves. It needs fewer evaluations than [`Bfgs`](super::Bfgs) or [`Lbfgs`](super::Lbfgs).
///
/// - y is scaled to the [curvature at the end](Secant::end_curvature) of the step, which values reveal (Biggs, 1971).
/// - Up to 100 variables, H is dense. Where it proves too small, y·Hy < s·y, it takes the symmetric rank-one update
///   H ← H + wwᵀ / w·y with w = s - Hy, and otherwise that of BFGS. What is left of its first diagonal D grows whenever
///   s·y / y·Dy does, since the first steps see only the stiffest directions.
/// - With n > 100 it is L-BFGS on the last max(10, 10000 / n) steps, from a diagonal that each step updates
///   (Gilbert and Lemaréchal, 1989).
///
/// See [`GradientDescent::quasi_newton`](crate::GradientDescent::quasi_newton) for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QuasiNewton;

/// H, in the form that was chosen.
#[derive(Debug)]
pub enum Estimate<P: Parameters> {
    Dense(Dense<P>),
    Limited(Box<Pairs<P::Scalar>>),
}

macro_rules! on_either {
    ($estimate:expr, $method:ident($($argument:expr),*)) => {
        match $estimate {
            Estimate::Dense(dense) => dense.$method($($argument),*),
            Estimate::Limited(pairs) => pairs.$method($($argument),*),
        }
    };
}

impl<P: Parameters> Direction<P> for QuasiNewton {
    type State = Estimate<P>;

    fn start(&self, x: &P) -> Result<Estimate<P>> {
        let n = x.entries().len();
        if n <= MOST_DENSE {
            return Ok(Estimate::Dense(Dense::new(x)));
        }
        let pairs = Pairs::new(LEAST_PAIRS.max(MOST_DENSE.pow(2) / n), n, FirstMatrix::LearnedAfter(0))?;
        Ok(Estimate::Limited(Box::new(pairs)))
    }

    #[inline(always)]
    fn direct(&self, estimate: &mut Estimate<P>, at: Position<'_, P>, direction: &mut P) {
        on_either!(estimate, direct(at, direction));
    }

    #[inline(always)]
    fn learn(&self, estimate: &mut Estimate<P>, secant: Secant<'_, P>) {
        let stiffness = secant.end_curvature.clamp(1.0 / MOST_CORRECTION, MOST_CORRECTION);
        on_either!(estimate, learn(&secant, stiffness));
    }

    fn reset(&self, estimate: &mut Estimate<P>) {
        on_either!(estimate, forget());
    }

    #[inline(always)]
    fn is_scaled(&self, estimate: &Estimate<P>) -> bool {
        on_either!(estimate, is_scaled())
    }

    fn kind(&self) -> Kind {
        Kind::Curvature
    }

    fn record(&self, estimate: &mut Estimate<P>, archive: &mut Archive) {
        on_either!(estimate, record(archive));
    }
}
