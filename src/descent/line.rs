//! The current point, and trial points along a line from it.

use super::source::Source;
use crate::batch::Batch;
use crate::direction::{Position, Secant};
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::objective::{Differentiable, Value};
use crate::parameters::{Parameters, Scalar, exchange, first_non_finite};
use crate::penalty::{Move, Region};
use crate::step::Trial;
use core::mem::swap;

/// How a method that a fixed step calls is compiled: for any run, or for one that is known to have no penalty.
/// The compiler cannot find that out in time to keep a small point in registers.
pub(super) const GENERAL: bool = true;
pub(super) const PLAIN: bool = false;

/// A point with its figures. The value includes the penalty.
pub(super) struct Site<P> {
    pub(super) x: P,
    pub(super) gradient: P,
    pub(super) value: f64,
    pub(super) norm: f64,
}

impl<P: Parameters> Site<P> {
    /// Forgives infinite slopes that only press against a bound. Returns whether the gradient may have changed.
    #[inline(always)]
    fn excuse(&mut self, region: Option<&Region<P>>) -> bool {
        let Some(region) = region.filter(|_| !(self.norm < f64::INFINITY)) else { return false };
        self.norm = region.excuse(self.x.entries(), self.gradient.entries_mut());
        true
    }
    #[inline(always)]
    pub(super) fn is_finite(&self) -> bool {
        // One comparison serves both: the product is NaN unless the value is finite.
        self.value * 0.0 + self.norm < f64::INFINITY
    }
}

pub(super) struct Line<'a, F: Differentiable + ?Sized, B: Batch<F>> {
    pub(super) source: Source<'a, F, B>,
    pub(super) region: Option<Region<F::Point>>,
    /// The current point. Its norm is of the smallest subgradient.
    pub(super) here: Site<F::Point>,
    /// The latest trial. After a step, its `x` is the previous point.
    pub(super) there: Site<F::Point>,
    pub(super) direction: F::Point,
    /// The gradient of `kept`.
    pub(super) spare: F::Point,
    /// The trial in `there`, if it is finite, and the lowest earlier one with its value and norm.
    pub(super) last: Option<Trial>,
    pub(super) kept: Option<(Trial, f64, f64)>,
    pub(super) start_value: f64,
    pub(super) iteration: usize,
    /// Whether the direction has the length of a Newton step.
    pub(super) scaled: bool,
    /// The best size on the last line; 0 if there is none to go by.
    pub(super) last_best: f64,
}

impl<'a, F: Differentiable + ?Sized, B: Batch<F>> Line<'a, F, B> {
    pub(super) const EPSILON: f64 = Value::<F>::PRECISION;

    #[inline(always)]
    pub(super) fn new(source: Source<'a, F, B>, region: Option<Region<F::Point>>, x: F::Point) -> Self {
        let site = |x: F::Point| Site { gradient: x.clone(), x, value: f64::NAN, norm: f64::NAN };
        let (there, direction, spare) = (site(x.clone()), x.clone(), x.clone());
        let (last, kept, start_value, iteration, scaled, last_best) = (None, None, f64::NAN, 0, false, 0.0);
        Self {
            source,
            region,
            here: site(x),
            there,
            direction,
            spare,
            last,
            kept,
            start_value,
            iteration,
            scaled,
            last_best,
        }
    }

    /// Evaluates the current point: at the start, and for each new batch. Returns whether all is finite.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn refresh(&mut self) -> Result<bool, Interrupt> {
        let Site { x, gradient, value, norm } = &mut self.here;
        *value = self.source.evaluate(x, gradient, self.region.as_ref().map(Region::bounds))?;
        if let Some(region) = &self.region {
            *value = Self::round(*value + region.value(x.entries()));
        }
        *norm = vector::norm(gradient.entries());
        self.here.excuse(self.region.as_ref());
        let is_finite = self.here.is_finite();
        self.reduce();
        Ok(is_finite)
    }

    #[inline(always)]
    pub(super) fn round(value: f64) -> f64 {
        Value::<F>::narrow(value).widen()
    }

    #[inline(always)]
    pub(super) fn reduce(&mut self) {
        if let Some(region) = &mut self.region {
            self.here.norm = region.reduce(self.here.x.entries(), self.here.gradient.entries());
        }
    }

    /// The gradient, or under a penalty the smallest subgradient.
    #[inline(always)]
    pub(super) fn reduced(&self) -> &[Value<F>] {
        self.region.as_ref().map_or(&self.here.gradient, |region| &region.reduced).entries()
    }

    /// Has `direct` write the direction of a new line.
    #[inline(always)]
    pub(super) fn aim<const MODE: bool>(&mut self, direct: impl FnOnce(Position<'_, F::Point>, &mut F::Point)) {
        direct(
            Position::new(
                &self.here.x,
                &self.here.gradient,
                self.here.norm,
                self.region.as_ref().filter(|_| MODE == GENERAL),
            ),
            &mut self.direction,
        );
        self.forget_trials();
    }

    #[inline(always)]
    pub(super) fn forget_trials(&mut self) {
        (self.last, self.kept) = (None, None);
    }

    /// Writes the point at `size` to `there`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn place<const MODE: bool>(&mut self, size: f64) -> Move {
        let (to, from, direction) = (self.there.x.entries_mut(), self.here.x.entries(), self.direction.entries());
        let size = Scalar::narrow(size);
        match self.region.as_ref().filter(|_| MODE == GENERAL) {
            Some(region) => region.advance(to, from, size, direction),
            None => Move {
                predicted: vector::advance(to, from, size, direction, self.here.gradient.entries()),
                ..Move::default()
            },
        }
    }

    /// [`place`](Self::place) along -g, without a penalty.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn place_downhill(&mut self, size: f64) -> Move {
        let Site { x, gradient, .. } = &self.here;
        let predicted =
            vector::descend(self.there.x.entries_mut(), x.entries(), Scalar::narrow(size), gradient.entries());
        Move { predicted, ..Move::default() }
    }

    /// Whether the point that was placed is finite.
    #[inline(always)]
    pub(super) fn landed(&self, step: &Move) -> bool {
        step.predicted * 0.0 == 0.0 || first_non_finite(self.there.x.entries()).is_none()
    }

    /// Evaluates the point that was placed, but for the norm.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn evaluate<const MODE: bool>(&mut self, step: &Move) -> Result<(), Interrupt> {
        let Site { x, gradient, value, .. } = &mut self.there;
        let region = self.region.as_ref().filter(|_| MODE == GENERAL);
        *value = self.source.evaluate(x, gradient, region.map(Region::bounds))?;
        if region.is_some() {
            *value = Self::round(*value + step.penalty);
        }
        Ok(())
    }

    /// Evaluates the point that was placed without a search. Returns whether all is finite.
    #[inline(always)]
    pub(super) fn arrive<const MODE: bool>(&mut self, step: &Move) -> Result<bool, Interrupt> {
        self.evaluate::<MODE>(step)?;
        self.there.norm = vector::norm(self.there.gradient.entries());
        self.there.excuse(self.region.as_ref().filter(|_| MODE == GENERAL));
        Ok(self.there.is_finite())
    }

    /// Evaluates the point that was placed, as a trial.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn measure(&mut self, size: f64, step: &Move) -> Result<Trial, Interrupt> {
        self.evaluate::<GENERAL>(step)?;
        let mut change;
        (change, self.there.norm) =
            vector::arrival(self.there.x.entries(), self.here.x.entries(), self.there.gradient.entries());
        if self.there.excuse(self.region.as_ref()) {
            change = vector::arrival(self.there.x.entries(), self.here.x.entries(), self.there.gradient.entries()).0;
        }
        let slope = (change + step.penalty_change) / size;
        let mut trial = self.compare(size, step, self.there.value)?;
        if self.there.is_finite() {
            trial.slope = slope;
            self.last = Some(trial);
        } else {
            (trial.change, trial.tie) = (f64::INFINITY, false);
        }
        Ok(trial)
    }

    /// A trial without its slope.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn compare(&self, size: f64, step: &Move, value: f64) -> Result<Trial, Interrupt> {
        if value == f64::NEG_INFINITY {
            return Err(super::trouble::infinite_value(self.source.maximizing).into());
        }
        let change = if value.is_nan() { f64::INFINITY } else { value - self.here.value };
        let (rounding, larger) = (self.rounding(), change.abs().max(-step.predicted));
        let is_real_fall = change < -rounding && change >= 2.0 * step.predicted;
        let tie = larger <= rounding || (!is_real_fall && (larger <= self.noise() || change == 0.0) && self.is_short());
        Ok(Trial {
            size,
            change,
            start_slope: step.predicted / size,
            slope: f64::NAN,
            tie,
            bent: step.bent,
            first_bend: self.first_bend(step.bent && change >= 0.0),
        })
    }

    #[inline(always)]
    pub(super) fn first_bend(&self, is_wanted: bool) -> f64 {
        let region = self.region.as_ref().filter(|_| is_wanted);
        region.map_or(0.0, |region| region.first_bend(self.here.x.entries(), self.direction.entries()))
    }

    /// How far two values that are computed with care may differ by rounding alone.
    #[inline(always)]
    pub(super) fn rounding(&self) -> f64 {
        4.0 * Self::EPSILON * self.here.value.abs()
    }

    /// How far they may differ if the loss cancels digits, as a sum of small residuals does: by ε^⅔ of its scale.
    #[inline(always)]
    pub(super) fn noise(&self) -> f64 {
        Self::fraction_of_digits(2) * self.scale()
    }

    /// The larger of the value and its fall since the start.
    #[inline(always)]
    pub(super) fn scale(&self) -> f64 {
        self.here.value.abs().max(self.start_value - self.here.value)
    }

    /// About ε^(`thirds`/3).
    #[inline(always)]
    pub(super) const fn fraction_of_digits(thirds: usize) -> f64 {
        (if Self::EPSILON < 1e-10 { [1.0, 6e-6, 4e-11] } else { [1.0, 5e-3, 2.4e-5] })[thirds]
    }

    /// Whether the trial is so near that slopes describe the line better than noisy values do.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_short(&self) -> bool {
        let (from, to) = (self.here.x.entries(), self.there.x.entries());
        vector::distance(to, from) <= Self::fraction_of_digits(1) * vector::norm(from)
    }

    /// Whether any entry of `there` differs from `here` by more than both a share of itself and a distance.
    pub(super) fn is_apart(&self, share: f64, distance: f64) -> bool {
        let mut pairs = self.there.x.entries().iter().zip(self.here.x.entries());
        pairs.any(|(&to, &from)| (to - from).widen().abs() > distance.max(share * from.widen().abs()))
    }

    /// Whether a whole step would change no entry by more than a few units in its last place.
    #[inline(always)]
    pub(super) fn is_negligible(&self) -> bool {
        let mut pairs = self.direction.entries().iter().zip(self.here.x.entries());
        pairs.all(|(d, x)| d.widen().abs() <= 4.0 * Self::EPSILON * x.widen().abs())
    }

    /// Leaves the trial at `size` in `there`, if the search kept it. Returns it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn recall(&mut self, size: f64) -> Option<Trial> {
        if self.last.is_none_or(|last| last.size != size) {
            let (trial, value, norm) = self.kept.take().filter(|(kept, ..)| kept.size == size)?;
            self.place::<GENERAL>(size);
            swap(&mut self.there.gradient, &mut self.spare);
            (self.last, self.there.value, self.there.norm) = (Some(trial), value, norm);
        }
        self.last
    }

    /// The lowest trial on this line, if it is below the current point.
    pub(super) fn lowest(&self) -> Option<Trial> {
        let trials = self.kept.map(|(kept, ..)| kept).into_iter().chain(self.last);
        trials.filter(|trial| trial.change < 0.0).min_by(|a, b| a.change.total_cmp(&b.change))
    }

    /// Notes where the slopes of the accepted `trial` put the minimum of its line.
    #[inline(always)]
    pub(super) fn remember(&mut self, trial: &Trial) {
        let flattening = 1.0 - trial.slope / trial.start_slope;
        self.last_best = trial.size / if flattening > 0.0 { flattening.max(1e-3) } else { 0.5 };
    }

    #[inline(always)]
    pub(super) fn secant(&self) -> Secant<'_, F::Point> {
        let free = self.region.as_ref().map(|region| &region.free[..]);
        Secant { from: &self.here.x, to: &self.there.x, before: &self.here.gradient, after: &self.there.gradient, free }
    }

    /// Makes `there` the current point.
    #[inline(always)]
    pub(super) fn commit<const MODE: bool>(&mut self) {
        let Self { here, there, .. } = self;
        exchange(&mut here.x, &mut there.x);
        exchange(&mut here.gradient, &mut there.gradient);
        (here.value, here.norm) = (there.value, there.norm);
        self.forget_trials();
        if MODE == GENERAL {
            self.reduce();
        }
    }
}
