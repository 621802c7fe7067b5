//! How a run ends: [`Termination`] for an `Ok`, [`Error`] for everything else.

use alloc::{boxed::Box, string::String, vec::Vec};
use core::fmt;

/// Why a run ended with `Ok`.
///
/// The variants are ordered by rank: when several hold at once, the first is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Termination {
    /// Converged: the gradient norm met the caller's tolerance.
    GradientNorm,
    /// Converged: the value reached the caller's target.
    TargetValue,
    /// Converged: the change in value met the caller's tolerance.
    ValueChange,
    /// Converged: the change in `x` met the caller's tolerance.
    PointChange,
    /// Converged: `x` is a minimum, as exactly as the arithmetic allows.
    PrecisionFloor,
    /// Not converged: the value stopped improving.
    Plateau,
    /// Not converged: an observer, a closure or the caller asked to stop.
    Requested,
    /// Not converged: the iteration budget is spent.
    MaxIterations,
    /// Not converged: the epoch budget is spent.
    MaxEpochs,
    /// Not converged: the evaluation budget is spent.
    MaxEvaluations,
    /// Not converged: the time budget is spent.
    MaxTime,
    /// Not converged: the value has settled, but only as `x` runs off to infinity, so no point is the minimum.
    // Last, because some formats store a variant by its position.
    Asymptote,
}

impl Termination {
    /// True for a tolerance or the precision floor; false for a budget, a plateau, a request or an asymptote.
    pub fn converged(self) -> bool {
        self <= Self::PrecisionFloor
    }
}

impl fmt::Display for Termination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::GradientNorm => "the gradient norm is within tolerance",
            Self::TargetValue => "the value reached its target",
            Self::ValueChange => "the change in value is within tolerance",
            Self::PointChange => "the change in x is within tolerance",
            Self::PrecisionFloor => "x is a minimum, as exactly as the arithmetic allows",
            Self::Plateau => "the value stopped improving",
            Self::Requested => "a stop was requested",
            Self::MaxIterations => "the iteration budget is spent",
            Self::MaxEpochs => "the epoch budget is spent",
            Self::MaxEvaluations => "the evaluation budget is spent",
            Self::MaxTime => "the time budget is spent",
            Self::Asymptote => "the value has settled, but only as x runs off to infinity",
        })
    }
}

/// The best point that a failed run saw. A new run can start from it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Best {
    /// The entries of the point, widened to `f64`.
    pub x: Vec<f64>,
    /// The objective there, penalty included, in the caller's sign.
    pub value: f64,
}

/// What went wrong, and how far the run had come. Every [`Error`] holds one.
#[derive(thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    message: String,
    best: Option<Best>,
}

/// Why there is no answer. The message names the cause and the remedy.
///
/// ```
/// use downhill::{Error, prelude::*};
///
/// let slope = from_fn(|x: &f64, gradient: &mut f64| {
///     *gradient = 2.0;
///     2.0 * x
/// });
/// let error = minimize(&slope, 0.0).unwrap_err();
/// assert!(matches!(error, Error::Unbounded(_)));
/// assert!(error.best().is_some());
/// ```
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, the start or the data cannot be used.
    #[error("invalid input: {0}")]
    InvalidInput(Box<Failure>),
    /// A NaN or an infinity appeared where the run cannot step around it.
    #[error("not finite: {0}")]
    NonFinite(Box<Failure>),
    /// The value kept growing.
    #[error("diverged: {0}")]
    Diverged(Box<Failure>),
    /// No finite optimum exists.
    #[error("unbounded: {0}")]
    Unbounded(Box<Failure>),
    /// The gradient is not the derivative of the value.
    #[error("gradient mismatch: {0}")]
    GradientMismatch(Box<Failure>),
    /// The run cannot reach a minimum, or cannot tell that it has.
    #[error("not converged: {0}")]
    NotConverged(Box<Failure>),
    /// The loss returned an error of its own, which is this error's `source`.
    #[error("the objective failed: {0}")]
    Objective(Box<Failure>, #[source] Box<dyn core::error::Error + Send + Sync>),
}

/// `Result`, with [`Error`] as the default error.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Builds an [`Error`] of the named variant from format arguments.
macro_rules! fault {
    ($variant:ident, $($message:tt)+) => {
        $crate::Error::$variant($crate::error::Failure::new(format_args!($($message)+)))
    };
}

/// Returns `InvalidInput` unless the condition holds. A comparison with NaN does not hold.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::fault!(InvalidInput, $($message)+).into());
        }
    };
}
pub(crate) use {fault, require};

pub(crate) fn require_positive(name: &str, value: f64) -> Result<()> {
    require!(value > 0.0 && value.is_finite(), "{name} must be positive and finite, but is {value}");
    Ok(())
}

pub(crate) fn require_non_negative(name: &str, value: f64) -> Result<()> {
    require!(value >= 0.0 && value.is_finite(), "{name} must be finite and at least 0, but is {value}");
    Ok(())
}

pub(crate) fn require_fraction(name: &str, value: f64) -> Result<()> {
    require!((0.0..1.0).contains(&value), "{name} must be at least 0 and below 1, but is {value}");
    Ok(())
}

impl Failure {
    #[cold]
    pub(crate) fn new(message: fmt::Arguments<'_>) -> Box<Self> {
        Box::new(Self { message: alloc::fmt::format(message), best: None })
    }
}

/// The [`Failure`] of any variant, borrowed as `$error` is.
macro_rules! failure_of {
    ($error:expr) => {
        match $error {
            Error::InvalidInput(failure)
            | Error::NonFinite(failure)
            | Error::Diverged(failure)
            | Error::Unbounded(failure)
            | Error::GradientMismatch(failure)
            | Error::NotConverged(failure)
            | Error::Objective(failure, _) => failure,
        }
    };
}

impl Error {
    /// An `InvalidInput`, for your own objectives and strategies to refuse a start or a setting.
    pub fn invalid_input(message: impl fmt::Display) -> Self {
        fault!(InvalidInput, "{message}")
    }

    /// Wraps a loss's own error.
    pub fn objective(source: impl Into<Box<dyn core::error::Error + Send + Sync>>) -> Self {
        let source = source.into();
        Self::Objective(Failure::new(format_args!("{source}")), source)
    }

    /// The best point seen, if the run had started.
    pub fn best(&self) -> Option<&Best> {
        failure_of!(self).best.as_ref()
    }

    pub(crate) fn with_best(mut self, best: Best) -> Self {
        failure_of!(&mut self).best = Some(best);
        self
    }
}

/// Leaves out the best point, which may have millions of entries.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let variant = match self {
            Self::InvalidInput(_) => "InvalidInput",
            Self::NonFinite(_) => "NonFinite",
            Self::Diverged(_) => "Diverged",
            Self::Unbounded(_) => "Unbounded",
            Self::GradientMismatch(_) => "GradientMismatch",
            Self::NotConverged(_) => "NotConverged",
            Self::Objective(..) => "Objective",
        };
        f.debug_tuple(variant).field(failure_of!(self)).finish()
    }
}

/// Ends a run from inside an evaluation or a step rule. Pass it on with `?`.
#[derive(Debug)]
// With a tag of its own, the compiler can see that an error never leads back into the loop.
#[repr(usize)]
pub enum Interrupt {
    /// End with `Ok`, at the last iterate.
    Stop(Termination),
    /// End with this error. The run adds its best point.
    Fail(Error),
}

impl From<Error> for Interrupt {
    #[inline(always)]
    fn from(error: Error) -> Self {
        Self::Fail(error)
    }
}

/// For an evaluation that cannot be left unfinished, such as the first of a run.
impl From<Interrupt> for Error {
    fn from(interrupt: Interrupt) -> Self {
        match interrupt {
            Interrupt::Fail(error) => error,
            Interrupt::Stop(reason) => {
                fault!(InvalidInput, "{reason} before one whole evaluation of the objective; allow more")
            }
        }
    }
}
