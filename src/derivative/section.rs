//! A function along one line, which is never called outside its limits.

use super::noise::{self, TABLE_SPAN, precision};
use crate::error::Interrupt;
use crate::parameters::Scalar;
use num_traits::Float;

/// The shortest step, in gaps between floats. It keeps all the nodes apart.
const SHORTEST_STEP: f64 = 32.0;
/// The rounding of the argument may cost the value two thirds of its digits, as a power of ε.
const MOST_EXCUSED: f64 = 1.0 / 3.0;

/// A function of one variable that can fail.
pub(crate) type Function<'a, T> = &'a mut dyn FnMut(T) -> Result<f64, Interrupt>;

/// A function of one variable, and the point at which its derivatives are wanted.
pub(crate) struct Section<'a, T> {
    function: Function<'a, T>,
    at: T,
    value: f64,
    /// The function is never called outside these.
    limits: (T, T),
    /// The size of the numbers that a step is added to, which decides how it is rounded.
    magnitude: f64,
    /// A step of a likely size for a variable that shows nothing: its own size, and at least 1.
    unit: f64,
    /// Whether steps are known to be shorter than any feature of the function.
    is_resolved: bool,
}

impl<'a, T: Scalar> Section<'a, T> {
    /// `value` is the function's value `at` the point.
    pub(crate) fn new(function: Function<'a, T>, at: T, value: f64) -> Self {
        let (limits, magnitude) = ((Float::min_value(), Float::max_value()), at.widen().abs());
        Self { function, at, value, limits, magnitude, unit: magnitude.max(1.0), is_resolved: false }
    }

    pub(crate) fn between(self, lower: T, upper: T) -> Self {
        Self { limits: (Float::max(lower, self.limits.0), Float::min(upper, self.limits.1)), ..self }
    }

    /// For a variable that is a displacement from a point, which has that `magnitude` and `unit` in its terms.
    pub(crate) fn displacing(self, magnitude: f64, unit: f64) -> Self {
        Self { magnitude, unit, ..self }
    }

    /// For a search that starts from a step which was smooth nearby.
    pub(crate) fn assume_resolved(&mut self) {
        self.is_resolved = true;
    }

    pub(crate) fn magnitude(&self) -> f64 {
        self.magnitude
    }

    pub(crate) fn unit(&self) -> f64 {
        self.unit
    }

    /// What the function loses over a `step` that makes this `change`, if it rounds its argument, as x/3 does.
    pub(crate) fn argument_rounding(&self, step: f64, change: f64) -> f64 {
        // Far from the origin, that would excuse ripples as large as the value.
        let most = if self.is_resolved { f64::INFINITY } else { precision::<T>(MOST_EXCUSED) * self.value.abs() };
        (T::PRECISION * (self.magnitude / step) * change).min(most)
    }

    pub(crate) fn value(&self) -> f64 {
        self.value
    }

    /// The distances to the lower and the upper limit.
    fn room(&self) -> (f64, f64) {
        (self.at.widen() - self.limits.0.widen(), self.limits.1.widen() - self.at.widen())
    }

    /// The sign of the side that has more room, and that room.
    pub(crate) fn wider_side(&self) -> (f64, f64) {
        let (below, above) = self.room();
        if above >= below { (1.0, above) } else { (-1.0, below) }
    }

    /// The shortest and the longest step. Beyond the longest, the point itself would be rounded away.
    pub(crate) fn step_limits(&self) -> (f64, f64) {
        let (below, above) = self.room();
        let shortest = SHORTEST_STEP * (T::PRECISION * self.magnitude).max(T::min_positive_value().widen());
        (shortest, below.max(above).min(self.unit / T::PRECISION))
    }

    /// The displacement as it was rounded and limited, and the change of the value there.
    pub(crate) fn sample(&mut self, offset: f64) -> Result<(f64, f64), Interrupt> {
        let to = Float::min(Float::max(T::narrow(self.at.widen() + offset), self.limits.0), self.limits.1);
        Ok((to.widen() - self.at.widen(), if to == self.at { 0.0 } else { (self.function)(to)? - self.value }))
    }

    /// A [`sample`](Self::sample) at `step` ahead, or behind if there is too little room ahead and more behind.
    pub(crate) fn one_sided(&mut self, step: f64) -> Result<(f64, f64), Interrupt> {
        let (below, above) = self.room();
        self.sample(if above >= step.min(below) { step } else { -step })
    }

    /// The noise beside the point, from values that are spaced between `shortest` and `reach`.
    pub(crate) fn noise(&mut self, shortest: f64, reach: f64) -> Result<f64, Interrupt> {
        let (side, room) = self.wider_side();
        let longest = reach.min(room / TABLE_SPAN);
        noise::estimate(&mut |offset| Ok(self.sample(side * offset)?.1), shortest.min(longest), longest)
    }

    /// The changes at `step` ahead and behind. One is NaN where there is no room for it.
    pub(crate) fn pair(&mut self, step: f64) -> Result<[(f64, f64); 2], Interrupt> {
        let (below, above) = self.room();
        let mut side = |room: f64, offset| if room >= step { self.sample(offset) } else { Ok((offset, f64::NAN)) };
        Ok([side(above, step)?, side(below, -step)?])
    }

    /// [`pair`](Self::pair) or, where a limit is in the way, the changes at `step` and half of it on the other side.
    pub(crate) fn two_values(&mut self, step: f64) -> Result<[(f64, f64); 2], Interrupt> {
        let (below, above) = self.room();
        if below.min(above) >= step || below.max(above) < step {
            return self.pair(step);
        }
        let step = if above >= below { step } else { -step };
        Ok([self.sample(step)?, self.sample(step / 2.0)?])
    }
}
