//! What a rank tells the others when it cannot simply add its share, and what they all make of it.

use crate::error::{Error, Failure, Interrupt, Termination};
use alloc::{boxed::Box, string::String, string::ToString, vec, vec::Vec};

/// The variants of [`Termination`], by discriminant.
const TERMINATIONS: &[Termination] = {
    use Termination::*;
    &[
        GradientNorm,
        TargetValue,
        ValueChange,
        PointChange,
        PrecisionFloor,
        Plateau,
        Requested,
        MaxIterations,
        MaxEpochs,
        MaxEvaluations,
        MaxTime,
        Asymptote,
    ]
};

/// The variants of [`Error`], as [`Notice::of`] numbers them.
const ERRORS: [fn(Box<Failure>) -> Error; 7] = [
    Error::InvalidInput,
    Error::NonFinite,
    Error::Diverged,
    Error::Unbounded,
    Error::GradientMismatch,
    Error::NotConverged,
    Error::objective,
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Notice {
    /// Nothing is wrong here.
    Fine,
    /// The point has this many entries, which is not what the ranks last agreed on.
    Resize(usize),
    Stop(Termination),
    /// An index into [`ERRORS`], and the message.
    Fail(usize, String),
}

impl Notice {
    pub(super) fn of(reason: Option<&Interrupt>) -> Self {
        let (kind, failure) = match reason {
            None => return Self::Fine,
            Some(Interrupt::Stop(termination)) => return Self::Stop(*termination),
            Some(Interrupt::Fail(error)) => match error {
                Error::InvalidInput(failure) => (0, failure),
                Error::NonFinite(failure) => (1, failure),
                Error::Diverged(failure) => (2, failure),
                Error::Unbounded(failure) => (3, failure),
                Error::GradientMismatch(failure) => (4, failure),
                Error::NotConverged(failure) => (5, failure),
                Error::Objective(failure, _) => (6, failure),
            },
        };
        Self::Fail(kind, failure.to_string())
    }

    /// Notices are rare and short, so they travel as floats like everything else.
    pub(super) fn encode(&self) -> Vec<f64> {
        match self {
            Self::Fine => vec![],
            Self::Resize(length) => vec![0.0, *length as f64],
            Self::Stop(termination) => vec![1.0, f64::from(*termination as u8)],
            Self::Fail(kind, message) => {
                [2.0, *kind as f64].into_iter().chain(message.bytes().map(f64::from)).collect()
            }
        }
    }

    pub(super) fn decode(words: &[f64]) -> Self {
        match *words {
            [0.0, length] => Self::Resize(length as usize),
            [1.0, index] => Self::Stop(TERMINATIONS[index as usize]),
            [2.0, kind, ref message @ ..] => {
                let bytes: Vec<u8> = message.iter().map(|&byte| byte as u8).collect();
                Self::Fail(kind as usize, String::from_utf8_lossy(&bytes).into())
            }
            _ => Self::Fine,
        }
    }
}

/// The one reason that all ranks end with, if any has one: the first error, or else the termination of highest rank.
/// `own` is the reason behind this rank's notice.
pub(super) fn verdict(notices: &[Notice], rank: usize, own: Option<Interrupt>) -> Option<Interrupt> {
    if notices.iter().all(|notice| *notice == notices[rank]) {
        return own;
    }
    let mut best: Option<Termination> = None;
    for (origin, notice) in notices.iter().enumerate() {
        match notice {
            Notice::Fail(kind, message) => {
                let failure = Failure::new(format_args!("on rank {origin}, {message}"));
                return Some(Interrupt::Fail(match own {
                    // A loss's own error cannot travel, but its rank can still downcast it.
                    Some(Interrupt::Fail(Error::Objective(_, source))) if origin == rank => {
                        Error::Objective(failure, source)
                    }
                    _ => ERRORS[*kind](failure),
                }));
            }
            Notice::Stop(termination) => best = Some(best.map_or(*termination, |best| best.min(*termination))),
            Notice::Fine | Notice::Resize(_) => {}
        }
    }
    best.map(Interrupt::Stop)
}
