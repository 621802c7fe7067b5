//! Property tests for losses and optimizers.
//!
//! Each check takes a loss and any [`proptest`] strategy of points, and returns a shrunk [`Counterexample`] if the
//! property fails. A pass means that no violation was found, not that none exists.
//!
//! ```
//! use downhill::prelude::*;
//! use downhill::testing::{check_converges, check_convex, check_gradient, within};
//!
//! let f = from_fn(|&[x, y]: &[f64; 2], gradient: &mut [f64; 2]| {
//!     *gradient = [2.0 * (x - 3.0), y.sinh()];
//!     (x - 3.0).powi(2) + y.cosh()
//! });
//! let points = within([-2.0; 2], [2.0; 2]);
//! check_gradient(&f, points)?;
//! check_convex(&f, points)?;
//! check_converges(&GradientDescent::lbfgs(), &f, points)?;
//! # Ok::<(), downhill::testing::Counterexample>(())
//! ```
//!
//! Tolerances come from the rounding that a check measures in the loss, so they hold at any scale.
//! Runs are seeded and write no files; [`Check`] sets the seed and the number of cases. proptest's environment
//! variables change neither.
//!
//! # Where a loss is evaluated
//!
//! Apart from the runs of an optimizer, only in the convex hull of the generated points. An entry that the strategy
//! holds fixed is therefore not differenced, and on a simplex, say, only slopes along it are. There are two exceptions:
//! points of more than 128 entries are taken to fill the box that they span, and [`check_gradient`] looks up to 0.1%
//! around a strategy that has only one point.

mod batches;
mod check;
mod converges;
mod convex;
mod counterexample;
mod domain;
mod functions;
mod gradient;
mod lipschitz;
mod problems;
mod random;
mod rounding;
mod within;

pub use batches::check_finite_sum;
pub use check::Check;
pub use converges::{check_common_minimum, check_converges, check_converges_to};
pub use convex::{check_convex, check_strongly_convex};
pub use counterexample::{Counterexample, Fault};
pub use functions::StandardFunction;
pub use gradient::check_gradient;
pub use lipschitz::{check_lipschitz_gradient, largest_safe_step};
pub use problems::{ConvexQuadratic, RegressionData, convex_quadratics, regression_data};
pub use proptest;
pub use within::{Within, WithinTree, within};
