//! Tells progress from stalling, and growth from divergence, without a constant that has units.

use crate::archive::Archive;
use crate::derivative::noise::precision;
use crate::error::{Result, fault};
use crate::kernel::vector;
use crate::parameters::Scalar;
use crate::record::Record;
use alloc::vec::Vec;
use num_traits::Float;

/// A gradient norm is a record at this share of the last one.
const NORM_RECORD: f64 = 0.9;
/// The epochs without a record after which a run is first looked at.
const FIRST_PATIENCE: usize = 3;
/// Growth is sustained once the rise above the starting value has doubled this often.
/// Adam, started next to a minimum, manages three.
const DOUBLINGS: usize = 5;
/// The built-in budget in epochs, and in epochs without a record: under full batch, and under mini-batches.
const MOST_EPOCHS: [usize; 2] = [1_000_000, 100_000];
const MOST_IDLE: [usize; 2] = [10_000, 1_000];
/// How often the verification may have to move a run on. One that needs more is crawling, at great cost.
const MOST_RESCUES: usize = 300;
/// A costly move counts once more for each so many gradients.
const GRADIENTS_IN_RESCUE: usize = 64;
/// It counts this many times more if the run has added less than this share to its fall since the last one.
const FUTILE_RESCUES: usize = 8;
const FUTILE: f64 = 1e-4;
/// The units in the last place that count as rounding: in one step, and in all that a fixed step leaves undone.
const STEP_ULPS: f64 = 8.0;
const DISTANCE_ULPS: f64 = 512.0;

/// The records of the value and of the gradient norm, and when their absence is next looked into.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stall {
    value: Record,
    norm: f64,
    /// Epochs since either record.
    idle: usize,
    /// How long a stall must be to be looked at, and at what length the present one will be.
    patience: usize,
    due: usize,
    /// A gradient norm at or below this suggests that entries are heading for exactly zero.
    vanishing: f64,
    /// What the verification's moves have cost, and how far the value had fallen at the last one.
    rescues: usize,
    fall_at_rescue: f64,
}

impl Stall {
    pub(super) fn new(value: f64, norm: f64, epsilon: f64) -> Self {
        let (patience, vanishing) = (FIRST_PATIENCE, norm * epsilon);
        Self {
            value: Record::at(value, 0),
            norm,
            idle: 0,
            patience,
            due: patience,
            vanishing,
            rescues: 0,
            fall_at_rescue: 0.0,
        }
    }

    #[inline]
    pub(super) fn lowest_value(&self) -> f64 {
        self.value.lowest()
    }

    /// Takes in figures of the whole objective.
    #[inline]
    pub(super) fn track(&mut self, value: f64, norm: f64, rounding: f64, epoch: usize) {
        if self.value.age(value, rounding, epoch) > 0 && norm >= NORM_RECORD * self.norm {
            self.idle += 1;
        } else {
            (self.norm, self.idle, self.due) = (norm, 0, self.patience);
        }
    }

    #[inline]
    pub(super) fn is_due(&self) -> bool {
        self.idle >= self.due
    }

    #[inline]
    pub(super) fn is_vanishing(&self, norm: f64) -> bool {
        norm <= self.vanishing
    }

    /// Waits until the gradient has lost another quarter of its digits.
    pub(super) fn postpone_vanishing(&mut self, norm: f64, epsilon: f64) {
        self.vanishing = norm * Float::sqrt(Float::sqrt(epsilon));
    }

    /// Whether the stall is too long for a line search that is still converging. A run that took these `epochs` for
    /// its first eight digits gains half a digit in each sixteenth of them.
    pub(super) fn is_telling(&self, epochs: usize) -> bool {
        self.idle >= 4 + epochs / 16
    }

    /// Whether it is too long even for the uneven progress of momentum, or of a run whose values all tie.
    /// Under mini-batches it must be found sooner than the default rule gives up.
    pub(super) fn is_long(&self, epochs: usize, is_sampled: bool) -> bool {
        self.idle >= if is_sampled { 8 } else { 20 + epochs / 8 }
    }

    /// Whether it has lasted so long that x is in a cycle, and will come no nearer.
    pub(super) fn is_cycle(&self, epochs: usize, is_sampled: bool) -> bool {
        Self { idle: if is_sampled { self.idle } else { self.idle / 2 }, ..*self }.is_long(epochs, is_sampled)
    }

    /// Looks again later. Each fruitless verification doubles the wait, so a run makes only a logarithmic number.
    /// It also sets the record of the gradient `norm` anew, since a run that has left a good start may be coming back.
    pub(super) fn postpone(&mut self, was_verified: bool, norm: f64) {
        if was_verified {
            self.norm = self.norm.max(norm);
            self.patience = self.patience.saturating_mul(2);
        }
        self.due = self.idle.saturating_add(if was_verified { self.patience } else { FIRST_PATIENCE });
    }

    #[inline]
    pub(super) fn was_rescued(&self) -> bool {
        self.rescues > 0
    }

    /// Counts a move that the verification made, for this many gradients, after this `fall` of the run.
    pub(super) fn count_rescue(&mut self, gradients: usize, fall: f64) -> Result<()> {
        let is_futile = fall - core::mem::replace(&mut self.fall_at_rescue, fall) < FUTILE * fall;
        self.rescues += 1 + gradients / GRADIENTS_IN_RESCUE + if is_futile { FUTILE_RESCUES } else { 0 };
        if self.rescues <= MOST_RESCUES {
            return Ok(());
        }
        Err(fault!(
            NotConverged,
            "the method keeps getting stuck short of the minimum; smooth any kinks of the objective, \
             centre and scale the variables, or use `minimize`"
        ))
    }

    /// Fails once a stall has outlasted the built-in budget.
    pub(super) fn require_progress(&self, epochs: usize, is_sampled: bool, is_still: bool, norm: f64) -> Result<()> {
        if self.idle < MOST_IDLE[usize::from(is_sampled)].max(epochs / 2) {
            return Ok(());
        }
        let what = if is_still {
            "the steps are too small to move x; use a larger step"
        } else {
            "x keeps moving, as in a cycle; use a smaller or decaying step"
        };
        let idle = self.idle;
        Err(fault!(
            NotConverged,
            "{idle} passes made no progress at a gradient norm of {norm:.3e}: {what}, a line search, or a budget"
        ))
    }

    pub(super) fn record(&mut self, archive: &mut Archive) {
        let mut figures = self.value.figures();
        archive.floats("stall.value", &mut figures);
        self.value = Record::from_figures(figures);
        archive.float("stall.norm", &mut self.norm);
        archive.float("stall.vanishing", &mut self.vanishing);
        archive.counter("stall.idle", &mut self.idle);
        archive.count("stall.patience", &mut self.patience, usize::MAX);
        archive.count("stall.due", &mut self.due, usize::MAX);
        archive.counter("stall.rescues", &mut self.rescues);
        archive.float("stall.fall_at_rescue", &mut self.fall_at_rescue);
    }
}

/// Fails once a run has spent the built-in budget.
#[inline]
pub(super) fn require_built_in_budget(epochs: usize, is_sampled: bool, norm: f64) -> Result<()> {
    #[cold]
    fn spent(most: usize, norm: f64) -> crate::Error {
        fault!(
            NotConverged,
            "the gradient norm is still {norm:.3e} after the built-in budget of {most} passes; \
             centre and scale the variables, use a quasi-Newton method with an exact gradient, or set a budget with `stop`"
        )
    }
    let most = MOST_EPOCHS[usize::from(is_sampled)];
    if epochs < most { Ok(()) } else { Err(spent(most, norm)) }
}

/// How far a step moved x, entry by entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Movement {
    /// By a few units in the last place.
    Rounding,
    /// In the second half of the digits.
    Slight,
    Clear,
}

impl Movement {
    /// Of one step. An entry that has all but vanished beside `reach` has no digits of its own to move in.
    pub(super) fn between<T: Scalar>(from: &[T], to: &[T], reach: f64) -> Self {
        Self::of(from, to, STEP_ULPS, T::PRECISION, reach)
    }

    /// Of the whole way that is left to the minimum, in floats of type `T`.
    pub(super) fn to_minimum<T: Scalar>(from: &[f64], to: &[f64], reach: f64) -> Self {
        Self::of(from, to, DISTANCE_ULPS, T::PRECISION, reach)
    }

    fn of<T: Scalar>(from: &[T], to: &[T], ulps: f64, epsilon: f64, reach: f64) -> Self {
        let (half, floor) = (Float::sqrt(epsilon), Float::cbrt(epsilon).powi(2) * reach);
        let entries = from.iter().zip(to).map(|(from, to)| {
            let (distance, size) = ((to.widen() - from.widen()).abs(), from.widen().abs());
            if distance <= ulps * epsilon * size {
                Self::Rounding
            } else if distance <= floor.max(half * size) {
                Self::Slight
            } else {
                Self::Clear
            }
        });
        entries.max().unwrap_or(Self::Rounding)
    }
}

/// Whether a `step` from `x` is in the last sixth of the digits, both of each entry and of the way from the start.
/// The second is in the curvature's own measure, where a step's length is the root of its share of the run's fall.
pub(super) fn is_last_step<T: Scalar>(step: &[T], x: &[T], share_of_fall: f64) -> bool {
    let share = precision::<T>(5.0 / 6.0);
    let vanished = precision::<T>(0.5) * vector::largest(x);
    let is_short = |i: usize| step[i].widen().abs() <= share * x[i].abs().widen().max(vanished);
    share_of_fall <= share * share && (0..x.len()).all(is_short)
}

/// `x`, with zero for the entries that are `within` this distance of it, if there are any.
pub(super) fn snap_to_zero<T: Scalar>(x: &[T], within: f64, bounds: Option<(&[T], &[T])>) -> Option<Vec<f64>> {
    let allows_zero = |i: usize| bounds.is_none_or(|(lower, upper)| (lower[i]..=upper[i]).contains(&T::zero()));
    let is_near = |i: usize| !x[i].is_zero() && x[i].widen().abs() <= within && allows_zero(i);
    (0..x.len()).any(is_near).then(|| (0..x.len()).map(|i| if is_near(i) { 0.0 } else { x[i].widen() }).collect())
}

/// How often the value's rise above its start has doubled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Growth {
    /// The rise at the last doubling, how many there were, and the iteration of the last.
    rise: f64,
    doublings: usize,
    doubled_at: usize,
}

impl Growth {
    pub(super) fn new(rounding: f64) -> Self {
        Self { rise: rounding, doublings: 0, doubled_at: 0 }
    }

    #[inline]
    pub(super) fn track(&mut self, rise: f64, iteration: usize) {
        if rise > 2.0 * self.rise {
            (self.rise, self.doublings, self.doubled_at) = (rise, self.doublings + 1, iteration);
        }
    }

    fn has_doubled(&self, times: usize, iteration: usize) -> bool {
        self.doublings >= times && iteration - self.doubled_at <= (iteration / 4).max(2)
    }

    /// Whether the value has been growing, and still is.
    pub(super) fn is_diverging(&self, iteration: usize) -> bool {
        self.has_doubled(DOUBLINGS, iteration)
    }

    /// Whether growth explains an overflow, for which less evidence is enough.
    pub(super) fn explains_overflow(&self, iteration: usize) -> bool {
        self.has_doubled(2, iteration)
    }

    pub(super) fn record(&mut self, iteration: usize, archive: &mut Archive) {
        archive.float("growth.rise", &mut self.rise);
        archive.count("growth.doublings", &mut self.doublings, iteration);
        archive.count("growth.doubled_at", &mut self.doubled_at, iteration);
    }
}
