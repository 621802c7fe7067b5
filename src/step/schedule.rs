//! Step sizes that depend only on the iteration.

use super::{Kind, Path, Step};
use crate::archive::Archive;
use crate::error::{Interrupt, Result, require, require_non_negative, require_positive};
use alloc::boxed::Box;
use core::{f64::consts::PI, fmt};
use num_traits::Float;

/// A learning rate for each iteration. Every schedule is a [`Step`] rule, and also suits an
/// [`Updater`](crate::Updater). [`Scheduled`] makes one from a closure, and `Box<dyn Schedule>` holds one that is
/// chosen at run time.
///
/// ```
/// use downhill::prelude::*;
///
/// /// αₖ = 1/√(k + 1).
/// struct InverseRoot;
///
/// impl Schedule for InverseRoot {
///     fn rate(&self, iteration: usize) -> f64 {
///         (iteration as f64 + 1.0).sqrt().recip()
///     }
/// }
///
/// let decays = true;
/// let schedule: Box<dyn Schedule> = if decays { Box::new(InverseRoot) } else { Box::new(Fixed(0.1)) };
/// assert_eq!(schedule.rate(3), 0.5);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a fixed step or a schedule",
    note = "use `Fixed(0.1)`, `InverseTime`, `Exponential`, `Cosine` or `Scheduled::new(|k| ..)`"
)]
pub trait Schedule {
    /// The size of step number `iteration`, counted from 0. It must be finite and at least 0.
    fn rate(&self, iteration: usize) -> f64;

    /// Checks the settings.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

impl<S: Schedule + ?Sized> Schedule for Box<S> {
    #[inline]
    fn rate(&self, iteration: usize) -> f64 {
        (**self).rate(iteration)
    }

    fn check(&self) -> Result<()> {
        (**self).check()
    }
}

#[inline(always)]
pub(crate) fn checked_rate(schedule: &impl Schedule, iteration: usize) -> Result<f64> {
    let rate = schedule.rate(iteration);
    require!((0.0..1e308).contains(&rate), "the schedule's rate must be finite and at least 0, but is {rate}");
    Ok(rate)
}

#[diagnostic::do_not_recommend]
impl<F: ?Sized, S: Schedule> Step<F> for S {
    type State = ();

    #[inline(always)]
    fn size(&self, _: &mut (), path: &mut impl Path<F>) -> Result<Option<f64>, Interrupt> {
        Ok(Some(checked_rate(self, path.iteration())?))
    }

    fn validate(&self) -> Result<()> {
        self.check()
    }

    #[inline(always)]
    fn kind(&self) -> Kind {
        Kind::Blind
    }

    fn record(&self, _: &mut (), archive: &mut Archive) {
        archive.tag("schedule");
    }
}

/// A constant learning rate: αₖ = α. Steepest descent converges if α < 2/L, for a gradient with Lipschitz constant L.
///
/// ```
/// # use downhill::prelude::*;
/// assert_eq!(Fixed(0.1).rate(7), 0.1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Fixed(pub f64);

impl Schedule for Fixed {
    #[inline(always)]
    fn rate(&self, _: usize) -> f64 {
        self.0
    }

    fn check(&self) -> Result<()> {
        require_positive("the fixed step", self.0)
    }
}

/// αₖ = α₀ / (1 + decay·k).
///
/// ```
/// # use downhill::prelude::*;
/// assert_eq!(InverseTime::new(0.5, 0.25).rate(4), 0.25);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct InverseTime {
    initial: f64,
    decay: f64,
}

impl InverseTime {
    /// `initial` is α₀.
    pub fn new(initial: f64, decay: f64) -> Self {
        Self { initial, decay }
    }
}

impl Schedule for InverseTime {
    #[inline]
    fn rate(&self, iteration: usize) -> f64 {
        self.initial / (1.0 + self.decay * iteration as f64)
    }

    fn check(&self) -> Result<()> {
        require_positive("the initial step", self.initial)?;
        require_non_negative("the decay", self.decay)
    }
}

/// αₖ = α₀·factorᵏ.
///
/// ```
/// # use downhill::prelude::*;
/// assert_eq!(Exponential::new(1.0, 0.5).rate(3), 0.125);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct Exponential {
    initial: f64,
    factor: f64,
}

impl Exponential {
    /// `initial` is α₀; `factor` is above 0 and at most 1.
    pub fn new(initial: f64, factor: f64) -> Self {
        Self { initial, factor }
    }
}

impl Schedule for Exponential {
    #[inline]
    fn rate(&self, iteration: usize) -> f64 {
        self.initial * Float::powf(self.factor, iteration as f64)
    }

    fn check(&self) -> Result<()> {
        let factor = self.factor;
        require!(factor > 0.0 && factor <= 1.0, "the decay factor must be above 0 and at most 1, but is {factor}");
        require_positive("the initial step", self.initial)
    }
}

/// A linear warm-up over W steps, αₖ = peak·(k + 1)/W, then half a cosine down to step T:
/// αₖ = last + (peak - last)·(1 + cos(π(k - W)/(T - W)))/2. From T on it is `last`.
///
/// Loshchilov and Hutter, *SGDR: stochastic gradient descent with warm restarts*, 2017.
///
/// ```
/// # use downhill::prelude::*;
/// let cosine = Cosine::new(1.0, 110).warm_up(10);
/// assert_eq!([cosine.rate(0), cosine.rate(10), cosine.rate(110)], [0.1, 1.0, 0.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct Cosine {
    peak: f64,
    #[cfg_attr(feature = "serde", serde(default))]
    last: f64,
    steps: usize,
    #[cfg_attr(feature = "serde", serde(default))]
    warm_up: usize,
}

impl Cosine {
    /// `steps` is T. There is no warm-up, and `last` is 0.
    pub fn new(peak: f64, steps: usize) -> Self {
        Self { peak, last: 0.0, steps, warm_up: 0 }
    }

    /// Sets W.
    #[must_use]
    pub fn warm_up(self, steps: usize) -> Self {
        Self { warm_up: steps, ..self }
    }

    /// Sets the final rate.
    #[must_use]
    pub fn last(self, rate: f64) -> Self {
        Self { last: rate, ..self }
    }
}

impl Schedule for Cosine {
    #[inline]
    fn rate(&self, iteration: usize) -> f64 {
        let [k, warm_up, steps] = [iteration, self.warm_up, self.steps].map(|count| count as f64);
        if k < warm_up {
            return self.peak * (k + 1.0) / warm_up;
        }
        let done = ((k - warm_up) / (steps - warm_up)).min(1.0);
        self.last + (self.peak - self.last) * (1.0 + Float::cos(PI * done)) / 2.0
    }

    fn check(&self) -> Result<()> {
        let Self { peak, last, steps, warm_up } = *self;
        require!(warm_up < steps, "the warm-up of {warm_up} steps must be shorter than the schedule's {steps}");
        require_positive("the peak step", peak)?;
        require_non_negative("the last step", last)
    }
}

/// αₖ from a closure of k.
///
/// ```
/// # use downhill::prelude::*;
/// let staircase = Scheduled::new(|k| if k < 100 { 0.1 } else { 0.01 });
/// assert_eq!(staircase.rate(100), 0.01);
/// ```
#[derive(Clone, Copy)]
pub struct Scheduled<C>(C);

impl<C: Fn(usize) -> f64> Scheduled<C> {
    /// `rate` takes the iteration, counted from 0.
    pub fn new(rate: C) -> Self {
        Self(rate)
    }
}

impl<C> fmt::Debug for Scheduled<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduled").finish_non_exhaustive()
    }
}

impl<C: Fn(usize) -> f64> Schedule for Scheduled<C> {
    #[inline(always)]
    fn rate(&self, iteration: usize) -> f64 {
        (self.0)(iteration)
    }
}
