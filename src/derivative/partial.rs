//! One entry of a differenced gradient, and what it leaves for the next gradient to use.
//!
//! A fit gives the step, the noise and the polynomial through the values. A later difference subtracts the terms of that
//! polynomial which would spoil it. So one call is as exact as the fit was, for as long as those terms stay the same.

use super::interval::best_stencil;
use super::noise::{TABLE_SPAN, exact_spacing, precision};
use super::power::{ONE_SIDED_SHARE, ONE_SIDED_STEP};
use super::section::Section;
use super::stairs::{over_hidden_stairs, stair_reach};
use super::stencil::{Goal, NOISE_MARGIN, Stencil};
use crate::error::Interrupt;
use crate::magnitude::octave;
use crate::parameters::Scalar;
use num_traits::Float;

/// A step is fitted again once the variable's size, or its curvature, has changed by this factor.
const MOST_CHANGE: f64 = 16.0;
/// The slope -3f(0) + 4f(½) - f(1) magnifies the errors of the values by √26.
const ONE_SIDED_GAIN: f64 = 5.0;

/// What the last fit found.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Shape {
    /// Nothing to build on: no fit yet, a kink, or no finite value.
    #[default]
    Unknown,
    /// The variable had no effect.
    Flat,
    Smooth,
}

/// A partial derivative.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Partial {
    pub(crate) slope: f64,
    pub(crate) error: f64,
    shape: Shape,
    /// The variable when the curvature was measured.
    at: f64,
    /// The fitted step, and the polynomial's terms over it.
    step: f64,
    quadratic: f64,
    cubic: f64,
    quartic: f64,
    /// The error of a value, and the size of the value, when the step was fitted.
    pub(crate) noise: f64,
    size: f64,
}

/// How many calls an entry gets, unless its values show that it needs a fit.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Effort {
    /// One.
    OneSided,
    /// Two, which measure the curvature again.
    Central,
    /// Four or more, which find the best step.
    Fit,
}

/// What the entries of one gradient share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub(crate) effort: Effort,
    pub(crate) variables: usize,
    pub(crate) value: f64,
    /// The noise along all the variables at once, or zero.
    pub(crate) noise: f64,
    /// The shares of the quadratic and of the higher terms that may have changed since they were measured.
    pub(crate) drift: f64,
    pub(crate) higher_drift: f64,
}

impl Partial {
    /// How many numbers [`to_numbers`](Self::to_numbers) gives.
    pub(crate) const NUMBERS: usize = 10;

    /// Takes the slope of `section`, whose variable is `at`. `first` is the step to try if none is known.
    pub(crate) fn update<T: Scalar>(
        &mut self,
        section: &mut Section<'_, T>,
        (at, first): (f64, f64),
        request: &Request,
    ) -> Result<(), Interrupt> {
        let shape = if self.has_changed_size::<T>(at, request.value) { Shape::Unknown } else { self.shape };
        let is_done = match (shape, request.effort) {
            (Shape::Flat, Effort::OneSided) if (at - self.at).abs() <= self.step => {
                section.one_sided(self.step)?.1 == 0.0
            }
            (Shape::Smooth, Effort::OneSided) => self.one_sided(section, request)?,
            (Shape::Smooth, Effort::Central) => self.central(section, at, request)?,
            _ => false,
        };
        if !is_done {
            self.fit(section, (at, first), shape, request)?;
        }
        // A slope that the rounding of the variable explains would only move x off an exact minimum.
        let rounding = self.slope_change(T::PRECISION * at.abs().max(self.step));
        if self.slope.abs() <= rounding.min(NOISE_MARGIN * self.error) {
            self.slope = 0.0;
        }
        Ok(())
    }

    /// Seeks the step anew, from the last one if the `shape` still holds.
    fn fit<T: Scalar>(
        &mut self,
        section: &mut Section<'_, T>,
        (at, first): (f64, f64),
        shape: Shape,
        request: &Request,
    ) -> Result<(), Interrupt> {
        let goal =
            if request.effort == Effort::Fit { Goal::best_slope::<T>() } else { Goal::slope::<T>(request.variables) };
        let (mut step, noise) = (first, request.noise);
        if (shape, request.effort) == (Shape::Smooth, Effort::Fit) {
            section.assume_resolved();
            // The quadratic term grows as the square of the step. Twice what the goal needs is a margin.
            let shortfall = noise.max(T::PRECISION * request.value.abs()) / (goal.quadratic * self.quadratic.abs());
            step = self.step * octave(2.0 * Float::sqrt(shortfall)).clamp(1.0, precision::<T>(-ONE_SIDED_SHARE));
        }
        *self = Self::fitted(&best_stencil(section, step, noise, goal)?, at, first, request.value);
        Ok(())
    }

    /// The fitted step, or zero if there is none.
    pub(crate) fn smooth_step(&self) -> f64 {
        if self.shape == Shape::Smooth { self.step } else { 0.0 }
    }

    /// Fits the step over many stairs, if it has been fitted within one.
    pub(crate) fn span_stairs<T: Scalar>(&mut self, section: &mut Section<'_, T>) -> Result<(), Interrupt> {
        let (smooth, reach) = ((self.step, self.slope, self.noise), stair_reach::<T>() * self.step);
        if self.shape == Shape::Smooth
            && let Some(stencil) = over_hidden_stairs(section, smooth, reach, Goal::best_slope::<T>())?
        {
            *self = Self::fitted(&stencil, self.at, self.step, section.value());
        }
        Ok(())
    }

    fn fitted(stencil: &Stencil, at: f64, first: f64, value: f64) -> Self {
        let (slope, error) = (stencil.slope(), stencil.slope_error());
        if stencil.variation() <= stencil.noise {
            // The search may have gone very far, and the variable may yet come to matter.
            return Self { error, shape: Shape::Flat, at, step: first, ..Self::default() };
        }
        // At a step that noise sets, a polynomial fits a kink too. But its terms do not fall.
        let is_series = stencil.higher_terms() <= stencil.variation() / 2.0;
        let shape = if stencil.is_clear() && is_series { Shape::Smooth } else { Shape::Unknown };
        let (noise, size) = (stencil.value_error(), value.abs());
        let Stencil { step, quadratic, cubic, quartic, .. } = *stencil;
        Self { slope, error, shape, at, step, quadratic, cubic, quartic, noise, size }
    }

    /// A move within the step does not count, unless the value has vanished: a shorter step then shows more.
    fn has_changed_size<T: Scalar>(&self, at: f64, value: f64) -> bool {
        let (old, new) = (self.at.abs(), at.abs());
        let has_vanished = value.abs() < T::PRECISION * self.quadratic.abs();
        ((at - self.at).abs() > self.step || has_vanished) && old.max(new) > MOST_CHANGE * old.min(new)
    }

    /// Returns false if the value shows that the last fit no longer holds.
    fn one_sided<T: Scalar>(&mut self, section: &mut Section<'_, T>, request: &Request) -> Result<bool, Interrupt> {
        let (share, error) = self.plan::<T>(request);
        let step = (share * self.step).max(section.step_limits().0);
        let (offset, change) = section.one_sided(step)?;
        let t = offset / self.step;
        let slope = (change - (self.quadratic + (self.cubic + self.quartic * t) * t) * t * t) / offset;
        // A straight piece, as of Huber's loss, gives no warning of where it ends.
        let has_bent =
            self.unit().is_none() && (slope - self.slope).abs() > self.slope.abs() / 2.0 + error + self.error;
        (self.slope, self.error) = (slope, error);
        // Rounding may move the step by a little, and a limit by any amount.
        Ok(slope.is_finite() && offset.abs() >= step / 2.0 && !has_bent)
    }

    /// Returns false if the values show that the last fit no longer holds, or if one is not finite.
    fn central<T: Scalar>(
        &mut self,
        section: &mut Section<'_, T>,
        at: f64,
        request: &Request,
    ) -> Result<bool, Interrupt> {
        let (share, error) = self.plan::<T>(request);
        let samples = section.two_values((share * self.step).max(section.step_limits().0))?;
        // Without the higher terms, the chord to t has the slope linear + quadratic·t.
        let [(t, chord), (s, other_chord)] = samples.map(|(offset, change)| {
            let t = offset / self.step;
            (t, change / t - (self.cubic + self.quartic * t) * t * t)
        });
        let quadratic = (chord - other_chord) / (t - s);
        let (old, new) = (self.quadratic.abs(), quadratic.abs());
        let gain = if t * s > 0.0 { ONE_SIDED_GAIN } else { 1.0 };
        (self.slope, self.error) = ((other_chord * t - chord * s) / (t - s) / self.step, gain * error);
        (self.at, self.quadratic) = (at, quadratic);
        let hidden = gain * NOISE_MARGIN * self.value_error::<T>(request.value) / (t * t);
        Ok(self.slope.is_finite() && old.max(new) <= MOST_CHANGE * old.min(new) + hidden)
    }

    /// The error of a value of this size. The part that is its own rounding changes with it.
    fn value_error<T: Scalar>(&self, value: f64) -> f64 {
        (self.noise - T::PRECISION * self.size).max(0.0) + T::PRECISION * value.abs()
    }

    /// The share of the fitted step at which the terms that have drifted are as large as the noise, and the error there.
    fn plan<T: Scalar>(&self, request: &Request) -> (f64, f64) {
        let noise = self.value_error::<T>(request.value);
        // One value and the centre's enter with weights of 1, where those of a central difference have ½.
        let (noise, quadratic, cubic) = match request.effort {
            Effort::OneSided => (2.0 * noise, request.drift, request.higher_drift),
            Effort::Central => (noise, 0.0, request.higher_drift),
            Effort::Fit => (noise, 0.0, 0.0),
        };
        let (quadratic, cubic) = (quadratic * self.quadratic.abs(), cubic * self.typical_cubic::<T>(request.value));
        let share = Float::sqrt(noise / quadratic).min(octave(Float::cbrt(noise / cubic))).min(1.0);
        // Near a value of zero, the noise that was measured is no guide to the noise a little farther away.
        let share = share.max(self.short_step::<T>() / self.step);
        (share, (noise + (quadratic + cubic * share) * share * share) / (share * self.step))
    }

    /// The size of the cubic term nearby. It vanishes at the bottom of an even function, but the terms of a Taylor
    /// series otherwise fall about geometrically.
    fn typical_cubic<T: Scalar>(&self, value: f64) -> f64 {
        let quartic = self.quartic.abs();
        let is_visible = quartic > NOISE_MARGIN * self.value_error::<T>(value);
        self.cubic.abs()
            + if is_visible { Float::sqrt(quartic) * Float::sqrt(self.quadratic.abs().max(quartic)) } else { quartic }
    }

    /// The textbook's one-sided step, √ε of the variable, unless the fit shows that to be too long.
    fn short_step<T: Scalar>(&self) -> f64 {
        (precision::<T>(ONE_SIDED_STEP) * self.at.abs()).min(precision::<T>(ONE_SIDED_SHARE) * self.step)
    }

    /// The error that the slope would have under that `request`.
    pub(crate) fn expected_error<T: Scalar>(&self, request: &Request) -> f64 {
        if self.shape == Shape::Smooth { self.plan::<T>(request).1 } else { self.error }
    }

    /// The length over which the curvature is 1, if it stands out from the noise.
    pub(crate) fn unit(&self) -> Option<f64> {
        let is_curved = self.shape == Shape::Smooth && self.quadratic.abs() > NOISE_MARGIN * self.noise;
        is_curved.then(|| self.step / Float::sqrt(self.quadratic.abs()))
    }

    /// The change of the slope that the curvature causes over a `distance`.
    pub(crate) fn slope_change(&self, distance: f64) -> f64 {
        if self.shape == Shape::Smooth {
            2.0 * (self.quadratic / self.step * (distance / self.step)).abs()
        } else {
            0.0
        }
    }

    /// The share of the curvature that may change as the variable moves to `at`.
    /// It is taken to change by itself over the variable's size, or sooner if the cubic term says so.
    pub(crate) fn drift<T: Scalar>(&self, at: f64, value: f64) -> f64 {
        let cubic = self.typical_cubic::<T>(value);
        let is_visible = cubic > NOISE_MARGIN * self.value_error::<T>(value);
        // Over t steps, the quadratic term changes by 3·cubic·t.
        let steps = if is_visible { (self.quadratic.abs() / (3.0 * cubic)).max(1.0) } else { f64::INFINITY };
        let length = self.at.abs().max(self.step).min(steps * self.step);
        if at == self.at { 0.0 } else { ((at - self.at).abs() / length).min(1.0) }
    }

    /// A `share` of a displacement that changes every rounding error, and shows no feature of the function.
    /// Zero if none is known.
    pub(crate) fn noise_spacing<T: Scalar>(&self, at: f64, value: f64, share: f64) -> f64 {
        let holds = self.shape == Shape::Smooth && !self.has_changed_size::<T>(at, value);
        // The noise grows with the value, which must therefore stay about the same over the whole table.
        let share =
            share * precision::<T>(ONE_SIDED_SHARE).min(Float::sqrt((value / self.quadratic).abs()) / TABLE_SPAN);
        if holds { exact_spacing::<T>(share * self.step, at) } else { 0.0 }
    }

    /// By how much the spacing of a noise table may grow, for the table to span about a fitted step.
    pub(crate) fn most_widening<T: Scalar>() -> f64 {
        precision::<T>(-ONE_SIDED_SHARE) / octave(TABLE_SPAN)
    }

    pub(crate) fn to_numbers(self) -> [f64; Self::NUMBERS] {
        let Self { slope, error, shape, at, step, quadratic, cubic, quartic, noise, size } = self;
        [slope, error, f64::from(shape as u8), at, step, quadratic, cubic, quartic, noise, size]
    }

    pub(crate) fn from_numbers(numbers: [f64; Self::NUMBERS]) -> Self {
        let [slope, error, shape, at, step, quadratic, cubic, quartic, noise, size] = numbers;
        let shape = [Shape::Flat, Shape::Smooth].into_iter().find(|&known| f64::from(known as u8) == shape);
        let shape = shape.filter(|_| step > 0.0 && step.is_finite()).unwrap_or_default();
        Self { slope, error, shape, at, step, quadratic, cubic, quartic, noise, size }
    }
}
