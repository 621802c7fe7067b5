//! What a failed check returns.

use crate::error::Error;
use crate::parameters::{Parameters, widened};
use core::fmt::{self, Write};
use std::{format, string::String, string::ToString, vec::Vec};

/// How many entries of a point are displayed.
const SHOWN: usize = 16;

/// The property that a [`Counterexample`] violates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// The strategy or an argument of the check cannot be used.
    InvalidInput,
    /// The value or the gradient is NaN or infinite among the generated points.
    NonFinite,
    /// An entry of the gradient is not written, or the gradient has another length than the point.
    Unwritten,
    /// `value`, `gradient` and `value_and_gradient` disagree.
    Inconsistent,
    /// The gradient is not the slope of the value.
    WrongGradient,
    /// The loss lies above a chord, or less far below it than strong convexity demands.
    NotConvex,
    /// The gradient changes faster than the Lipschitz constant allows.
    NotLipschitz,
    /// Batches do not average to the whole.
    WrongBatch,
    /// A run failed, or ended without converging.
    NotConverged,
    /// A run converged to another point than it should have.
    WrongMinimum,
}

/// Evidence against a property. `Debug` prints what `Display` does, so it reads well under `unwrap` and `?`.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let f = finite_diff(|x: &f64| -x * x);
/// let counterexample = check_convex(&f, within(-1.0, 1.0)).unwrap_err();
/// assert_eq!(counterexample.fault, Fault::NotConvex);
/// let [w, z, midpoint] = [0, 1, 2].map(|k| f.value(&counterexample.points[k][0]));
/// assert!(midpoint > (w + z) / 2.0);
/// ```
#[derive(Clone, PartialEq, thiserror::Error)]
#[error("{report}")]
#[non_exhaustive]
pub struct Counterexample {
    /// The property that failed.
    pub fault: Fault,
    /// The points of the message, in its order, widened to `f64`. For convexity: w, z and their midpoint.
    pub points: Vec<Vec<f64>>,
    /// The entry at fault, counted from 0, if it is one entry.
    pub entry: Option<usize>,
    /// The left and the right side of the equation or inequality that failed.
    pub sides: Option<(f64, f64)>,
    report: String,
}

/// The outcome of a check, or of one case.
pub(super) type Verdict<T = ()> = Result<T, Counterexample>;

impl Counterexample {
    pub(super) fn new(fault: Fault, headline: impl fmt::Display) -> Self {
        Self { fault, points: Vec::new(), entry: None, sides: None, report: headline.to_string() }
    }

    pub(super) fn of_entry(fault: Fault, entry: usize, what: impl fmt::Display) -> Self {
        Self { entry: Some(entry), ..Self::new(fault, format_args!("entry {entry} of {what}")) }
    }

    pub(super) fn line(mut self, label: &str, text: impl fmt::Display) -> Self {
        // Writing to a string cannot fail.
        let _ = write!(self.report, "\n  {label:<20} {text}");
        self
    }

    pub(super) fn point<P: Parameters>(mut self, label: &str, point: &P) -> Self {
        self.points.push(widened(point));
        let (shown, rest) = point.entries().split_at(point.entries().len().min(SHOWN));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        self.line(label, format_args!("{shown:?}{more}"))
    }

    pub(super) fn comparing(self, left: (&str, f64), right: (&str, f64)) -> Self {
        let with_sides = Self { sides: Some((left.1, right.1)), ..self };
        with_sides.line(left.0, format_args!("{:?}", left.1)).line(right.0, format_args!("{:?}", right.1))
    }

    /// By how much the two sides differ; zero if there is no such number.
    pub(super) fn gap(&self) -> f64 {
        self.sides.map(|(left, right)| (left - right).abs()).filter(|gap| gap.is_finite()).unwrap_or(0.0)
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.fault, self.entry) == (other.fault, other.entry)
    }
}

/// Lets `?` pass on a run's or a constructor's error, in a test that returns a `Counterexample`.
impl From<Error> for Counterexample {
    fn from(error: Error) -> Self {
        let fault = match error {
            Error::InvalidInput(_) => Fault::InvalidInput,
            Error::NonFinite(_) => Fault::NonFinite,
            Error::GradientMismatch(_) => Fault::WrongGradient,
            _ => Fault::NotConverged,
        };
        Self::new(fault, error)
    }
}

impl fmt::Debug for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}
