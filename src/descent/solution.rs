//! The result of a run.

use crate::error::Termination;
use crate::parameters::Parameters;
use core::fmt;

/// How many entries of `x` are displayed.
const SHOWN: usize = 8;

/// Where a run ended, and why. Either a rule of the caller's ended it, or `x` is a minimum, as exactly as the
/// arithmetic allows.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let solution = GradientDescent::new().step(Fixed(0.5)).stop(MaxIterations(1)).minimize(&f, 1.0)?; // f = x²/2
/// assert_eq!(solution.to_string(), "\
/// not converged: the iteration budget is spent
///   x              [0.5]
///   value          0.125
///   gradient norm  5.00e-1
///   iterations     1
///   evaluations    2");
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(
    feature = "serde",
    serde(bound(
        serialize = "P: serde::Serialize, P::Scalar: serde::Serialize",
        deserialize = "P: serde::Deserialize<'de>, P::Scalar: serde::Deserialize<'de>"
    ))
)]
#[non_exhaustive]
pub struct Solution<P: Parameters> {
    /// The last iterate.
    pub x: P,
    /// The whole objective at `x`, penalty included, in the caller's sign.
    pub value: P::Scalar,
    /// ‖∇f(x)‖₂; under bounds or L1, of the smallest subgradient.
    pub gradient_norm: P::Scalar,
    /// Steps taken.
    pub iterations: usize,
    /// Calls of the loss. A value and its gradient count as one, and so does a mini-batch.
    pub evaluations: usize,
    /// Why the run ended.
    pub termination: Termination,
}

impl<P: Parameters> Solution<P> {
    /// True if a tolerance or the precision floor ended the run; false for a budget, a plateau or a request.
    pub fn converged(&self) -> bool {
        self.termination.converged()
    }
}

impl<P: Parameters> fmt::Display for Solution<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let x = self.x.entries();
        writeln!(f, "{}converged: {}", if self.converged() { "" } else { "not " }, self.termination)?;
        write!(f, "  x              {:?}", &x[..x.len().min(SHOWN)])?;
        if x.len() > SHOWN {
            write!(f, " and {} more", x.len() - SHOWN)?;
        }
        writeln!(f, "\n  value          {:?}\n  gradient norm  {:.2e}", self.value, self.gradient_norm)?;
        write!(f, "  iterations     {}\n  evaluations    {}", self.iterations, self.evaluations)
    }
}
