//! Directions that divide each entry by the size of its past gradients.

use super::{Direction, Position, SparseDirection};
use crate::archive::Archive;
use crate::error::{Result, require_fraction, require_non_negative};
use crate::kernel::{sweep, vector::flush};
use crate::parameters::{Parameters, Scalar, clear, zeros_like};
use core::ops::Range;

/// The ε that keeps a division by the root of a mean square finite.
pub(super) const EPSILON: f64 = 1e-8;

/// `-numerator / (√squares + epsilon)`. Where the squares overflowed it is NaN, which a run reports;
/// the plain formula would give a silent zero step.
#[inline(always)]
pub(super) fn normalized<T: Scalar>(numerator: T, squares: T, epsilon: T) -> T {
    if squares < T::infinity() { -numerator / (squares.sqrt() + epsilon) } else { T::nan() }
}

/// ε as a `T`, kept above zero so that 0/0 cannot arise.
#[inline(always)]
pub(super) fn guard<T: Scalar>(epsilon: f64) -> T {
    T::narrow(epsilon).max(T::min_positive_value())
}

/// Adagrad: s ← s + g², and d = -g / (√s + ε), entry by entry.
///
/// Duchi, Hazan and Singer, *Adaptive subgradient methods for online learning and stochastic optimization*, 2011.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let x = GradientDescent::adagrad(0.25).stop(MaxIterations(1)).minimize(&f, 1.0)?.x; // f = x²/2
/// assert!((x - 0.75).abs() < 1e-8);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Adagrad {
    epsilon: f64,
}

/// RMSProp: s ← ρs + (1 - ρ)g², and d = -g / (√s + ε), entry by entry. By default ρ is 0.9.
///
/// Tieleman and Hinton, *Neural networks for machine learning*, lecture 6.5, 2012.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let rmsprop = GradientDescent::new().direction(RmsProp::new(0.75)).step(Fixed(0.25));
/// let x = rmsprop.stop(MaxIterations(1)).minimize(&f, 1.0)?.x; // f = x²/2
/// assert!((x - 0.5).abs() < 1e-7);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct RmsProp {
    decay: f64,
    epsilon: f64,
}

impl Default for Adagrad {
    fn default() -> Self {
        Self { epsilon: EPSILON }
    }
}

impl RmsProp {
    /// `decay` is ρ, at least 0 and below 1.
    pub fn new(decay: f64) -> Self {
        Self { decay, epsilon: EPSILON }
    }
}

impl Default for RmsProp {
    fn default() -> Self {
        Self::new(0.9)
    }
}

/// `$weights` gives the factors of the old squares and of the new one.
macro_rules! with_squares {
    ($name:ident, $field:literal, |$this:ident| $weights:expr, $check:expr) => {
        impl $name {
            /// Sets ε, 1e-8 by default.
            #[must_use]
            pub fn epsilon(mut self, epsilon: f64) -> Self {
                self.epsilon = epsilon;
                self
            }
        }

        impl<P: Parameters> Direction<P> for $name {
            type State = P;

            fn start(&$this, x: &P) -> Result<P> {
                require_non_negative("epsilon", $this.epsilon)?;
                $check.map(|()| zeros_like(x))
            }

            #[inline(always)]
            fn direct(&$this, squares: &mut P, at: Position<'_, P>, direction: &mut P) {
                let ([old, new], epsilon) = ($weights.map(P::Scalar::narrow), guard($this.epsilon));
                sweep([squares.entries_mut(), direction.entries_mut()], [at.gradient.entries()], move |[s, d], [g]| {
                    *s = flush(old * *s + new * g * g);
                    *d = normalized(g, *s, epsilon);
                    []
                });
            }

            fn reset(&self, squares: &mut P) {
                clear(squares);
            }

            fn record(&self, squares: &mut P, archive: &mut Archive) {
                archive.floats($field, squares.entries_mut());
            }
        }
    };
}
with_squares!(Adagrad, "adagrad.squares", |self| [1.0, 1.0], Ok(()));
with_squares!(
    RmsProp,
    "rmsprop.squares",
    |self| [self.decay, 1.0 - self.decay],
    require_fraction("the decay", self.decay)
);

impl<P: Parameters<Scalar = T>, T: Scalar> SparseDirection<P> for Adagrad {
    #[inline]
    fn advance(&self, squares: &mut P, entries: Range<usize>, x: &mut [T], gradient: &mut [T], size: T) {
        let epsilon = guard(self.epsilon);
        for ((x, g), squares) in x.iter_mut().zip(gradient).zip(&mut squares.entries_mut()[entries]) {
            // It is too late to refuse the step, so the sum saturates.
            let sum = flush(*squares + *g * *g);
            *squares = if sum < T::max_value() { sum } else { T::max_value() };
            (*x, *g) = (*x + size * normalized(*g, *squares, epsilon), T::zero());
        }
    }
}
