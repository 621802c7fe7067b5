//! The optimizer's settings, and their builders.

#[cfg(feature = "serde")]
mod file;

use crate::batch::FullBatch;
use crate::direction::{self, Steepest};
use crate::error::{Result, require};
use crate::parameters::{Parameters, Scalar, widened};
use crate::penalty::{Penalty, PerEntry};
use crate::step::{self, Backtracking};
use crate::stop::{Stop, UntilStationary};
use alloc::vec::Vec;

/// The optimizer: x ← x + αd, with a strategy each for the direction d, the step α, the batch and the stop.
///
/// It holds settings only, so one value serves any number of runs. Its builders never fail: a run checks the settings
/// as it starts. To keep one in a struct, or to choose one at run time, see [`Optimizer`](crate::Optimizer).
/// With the feature `serde` it can be read from a file, as can each built-in strategy that holds no closure.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
///     *g = [2.0 * (x - 3.0), 20.0 * y];
///     (x - 3.0).powi(2) + 10.0 * y * y
/// });
/// let optimizer = GradientDescent::new()
///     .direction(Momentum::new(0.5))
///     .step(Fixed(0.05))
///     .stop(GradientNorm(1e-8).or(MaxIterations(1000)));
/// assert!(optimizer.minimize(&f, [0.0, 1.0])?.converged());
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct GradientDescent<D = Steepest, S = Backtracking, B = FullBatch, R = UntilStationary> {
    pub(super) direction: D,
    pub(super) step: S,
    pub(super) batch: B,
    pub(super) stop: R,
    pub(crate) penalty: Penalty,
}

impl GradientDescent {
    /// Steepest descent with backtracking, on the full batch, until `x` is stationary.
    pub fn new() -> Self {
        let (direction, step, batch, stop) = Default::default();
        Self { direction, step, batch, stop, penalty: Penalty::default() }
    }
}

impl Default for GradientDescent {
    fn default() -> Self {
        Self::new()
    }
}

impl<D, S, B, R> GradientDescent<D, S, B, R> {
    /// Sets the [direction](crate::direction).
    pub fn direction<New>(self, direction: New) -> GradientDescent<New, S, B, R> {
        GradientDescent { direction, step: self.step, batch: self.batch, stop: self.stop, penalty: self.penalty }
    }

    /// Sets the [step rule](crate::step).
    pub fn step<New>(self, step: New) -> GradientDescent<D, New, B, R> {
        GradientDescent { direction: self.direction, step, batch: self.batch, stop: self.stop, penalty: self.penalty }
    }

    /// Sets the [batching](crate::batch).
    pub fn batch<New>(self, batch: New) -> GradientDescent<D, S, New, R> {
        GradientDescent { direction: self.direction, step: self.step, batch, stop: self.stop, penalty: self.penalty }
    }

    /// Sets the [stopping rule](crate::stop).
    pub fn stop<New: Stop>(self, stop: New) -> GradientDescent<D, S, B, New> {
        GradientDescent { direction: self.direction, step: self.step, batch: self.batch, stop, penalty: self.penalty }
    }

    /// Keeps `lower` ≤ x ≤ `upper`. Each is a point, a slice, or one number for all entries; ±∞ leaves a side open.
    ///
    /// The objective is never evaluated outside the bounds, and a start outside them is moved to the nearest point inside.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let f = from_fn(|x: &f64, g: &mut f64| { *g = 2.0 * (x - 3.0); (x - 3.0).powi(2) });
    /// assert_eq!(GradientDescent::lbfgs().bounds(0.0, 1.0).minimize(&f, 0.5)?.x, 1.0);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn bounds(mut self, lower: impl EntryValues, upper: impl EntryValues) -> Self {
        self.penalty.bounds = Some([per_entry(&lower), per_entry(&upper)]);
        self
    }

    /// Adds Σ wᵢ|xᵢ| to what is minimized, or subtracts it from what is maximized.
    /// `weights` is a point, a slice, or one number for all entries. Under full batch, entries reach exactly zero.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let f = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
    ///     *g = [x - 3.0, y - 0.25];
    ///     (g[0] * g[0] + g[1] * g[1]) / 2.0
    /// });
    /// let [x, y] = GradientDescent::lbfgs().l1(0.5).minimize(&f, [1.0, 1.0])?.x;
    /// assert!((x - 2.5).abs() < 1e-12 && y == 0.0);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn l1(mut self, weights: impl EntryValues) -> Self {
        self.penalty.l1 = Some(per_entry(&weights));
        self
    }

    /// The bounds and L1 weights, for an objective that hands the optimizer other coordinates than the caller's.
    #[cfg(feature = "std")]
    pub(crate) fn penalty(&self) -> &Penalty {
        &self.penalty
    }
}

/// What [`bounds`](GradientDescent::bounds) and [`l1`](GradientDescent::l1) take: one number for all entries, or a point
/// or a slice with one for each.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be bounds or weights",
    note = "use one float for all entries, or a point or a slice of floats with one for each"
)]
pub trait EntryValues {
    /// Whether one number stands for all entries.
    const IS_SHARED: bool = false;

    /// The numbers.
    fn values(&self) -> Vec<f64>;
}

#[diagnostic::do_not_recommend]
impl<P: Parameters> EntryValues for P {
    const IS_SHARED: bool = P::IS_BARE;

    fn values(&self) -> Vec<f64> {
        widened(self)
    }
}

macro_rules! borrowed_values {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<T: Scalar, $($generics)*> EntryValues for &$type {
            fn values(&self) -> Vec<f64> {
                self.iter().map(|value| value.widen()).collect()
            }
        }
    )+};
}
borrowed_values!([] [T], [] Vec<T>, [const N: usize] [T; N]);

fn per_entry<V: EntryValues>(values: &V) -> PerEntry {
    match values.values()[..] {
        [value] if V::IS_SHARED => PerEntry::All(value),
        ref each => PerEntry::Each(each.to_vec()),
    }
}

/// Refuses strategies that cannot work together.
pub(super) fn require_pairing(direction: direction::Kind, step: step::Kind, is_sampled: bool) -> Result<()> {
    use {direction::Kind as D, step::Kind as S};
    require!(
        !(is_sampled
            && (matches!(direction, D::Conjugate | D::Curvature)
                || matches!(step, S::FullBatchSearch | S::NonMonotone))),
        "BFGS, L-BFGS, conjugate gradient and the exact and Barzilai-Borwein steps need the whole objective at each step, \
         because differences across mini-batches are noise; use the full batch, or momentum or Adam with a fixed step"
    );
    require!(
        !(direction == D::Conjugate && step == S::Blind),
        "conjugate gradient needs a line search, not a fixed step or a schedule; use `Wolfe::new(1e-4, 0.1)`"
    );
    require!(
        !(direction == D::Biased && step != S::Blind),
        "weight decay is no part of the objective, so a line search would undo it; use a fixed step or a schedule"
    );
    Ok(())
}
