//! The slope of a function of one variable, from its values at one step size.

use super::noise::{grain, precision};
use crate::error::Interrupt;
use crate::parameters::Scalar;
use num_traits::Float;

/// Where the function is evaluated, in steps, for as long as the estimate needs more. No period fits them all.
const CENTRAL: [f64; 6] = [1.0, -1.0, 0.618, -0.618, 0.283, -0.283];
const ONE_SIDED: [f64; 6] = [1.0, 0.472, 0.236, 0.764, 0.09, 0.91];

/// What follows `term` in a geometric series that starts with `first`.
fn next_term(term: f64, first: f64) -> f64 {
    if first > 0.0 { term * (term / first) } else { 0.0 }
}

/// A function of one variable, and the point at which its slope is wanted.
pub(super) struct Section<T, C> {
    function: C,
    pub(super) at: T,
    pub(super) value: f64,
    /// The function is never called outside these.
    limits: (T, T),
    /// Whether two values are never trusted without a third.
    is_thorough: bool,
}

/// What one step size shows. All but `slope` and `step` are changes of the value over one step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stencil {
    pub(super) slope: f64,
    pub(super) step: f64,
    /// The parts of the change that are linear and quadratic in the step.
    pub(super) rise: f64,
    pub(super) bend: f64,
    /// The last correction to the estimate, and the rounding of one value.
    pub(super) correction: f64,
    pub(super) rounding: f64,
    /// Whether a polynomial explains the values.
    pub(super) is_smooth: bool,
    /// Whether no value seen is below the centre's, with points on both sides of it.
    pub(super) is_trough: bool,
}

impl Stencil {
    pub(super) fn variation(&self) -> f64 {
        self.rise + self.bend
    }

    pub(super) fn is_flat(&self) -> bool {
        self.variation() == 0.0
    }

    /// The share of the variation that is unexplained.
    pub(super) fn roughness(&self) -> f64 {
        if self.slope.is_finite() { self.correction / self.variation() } else { f64::INFINITY }
    }

    /// An estimate of the error in the slope.
    pub(super) fn error(&self) -> f64 {
        (self.correction + self.rounding) / self.step
    }
}

/// Newton's interpolating polynomial through the origin, and its slope there.
#[derive(Default)]
struct Polynomial {
    nodes: [f64; 7],
    differences: [f64; 7],
    degree: usize,
    slope: f64,
}

impl Polynomial {
    /// Passes the polynomial through one more point. Returns what that adds to the slope.
    fn add(&mut self, node: f64, value: f64) -> f64 {
        let (mut difference, mut product) = (value, 1.0);
        for k in 0..=self.degree {
            difference = (difference - self.differences[k]) / (node - self.nodes[k]);
            product *= if k == 0 { 1.0 } else { -self.nodes[k] };
        }
        self.degree += 1;
        (self.nodes[self.degree], self.differences[self.degree]) = (node, difference);
        self.slope += difference * product;
        difference * product
    }
}

impl<T: Scalar, C: FnMut(T) -> Result<f64, Interrupt>> Section<T, C> {
    pub(super) fn new(function: C, at: T, value: f64) -> Self {
        Self { function, at, value, limits: (Float::min_value(), Float::max_value()), is_thorough: false }
    }

    pub(super) fn between(self, lower: T, upper: T) -> Self {
        Self { limits: (Float::max(lower, self.limits.0), Float::min(upper, self.limits.1)), ..self }
    }

    pub(super) fn thorough(self) -> Self {
        Self { is_thorough: true, ..self }
    }

    /// The distances to the lower and the upper limit.
    pub(super) fn room(&self) -> (f64, f64) {
        (self.at.widen() - self.limits.0.widen(), self.limits.1.widen() - self.at.widen())
    }

    /// The displacement as it was rounded, and the value there.
    fn sample(&mut self, offset: f64) -> Result<(f64, f64), Interrupt> {
        let to = Float::min(Float::max(T::narrow(self.at.widen() + offset), self.limits.0), self.limits.1);
        Ok((to.widen() - self.at.widen(), (self.function)(to)?))
    }

    /// The slope of the chord to the farther limit, for limits too close to hold a stencil.
    pub(super) fn chord(&mut self) -> Result<f64, Interrupt> {
        let (below, above) = self.room();
        if below.max(above) == 0.0 {
            return Ok(0.0);
        }
        let (offset, value) = self.sample(if above >= below { above } else { -below })?;
        Ok((value - self.value) / offset)
    }

    /// Central where the limits and the function's domain allow it, and otherwise one-sided.
    pub(super) fn stencil(&mut self, step: f64) -> Result<Stencil, Interrupt> {
        let (below, above) = self.room();
        let mut side = |room: f64, offset| if room >= step { self.sample(offset) } else { Ok((0.0, f64::NAN)) };
        let (ahead, behind) = (side(above, step)?, side(below, -step)?);
        match (ahead.1.is_finite(), behind.1.is_finite()) {
            (true, true) => self.refine(step, &CENTRAL, &[ahead, behind]),
            (false, true) => self.refine(-step, &ONE_SIDED, &[behind]),
            (_, false) => self.refine(step, &ONE_SIDED, &[ahead]),
        }
    }

    /// Adds the nodes of `pattern`, of which the first are `known`, until the slope stops changing.
    fn refine(&mut self, step: f64, pattern: &[f64; 6], known: &[(f64, f64)]) -> Result<Stencil, Interrupt> {
        let (centre, is_central) = (self.value.abs(), known.len() == 2);
        let (mut polynomial, mut term) = (Polynomial::default(), 0.0);
        let (mut largest, mut finest, mut is_trough) = (centre, f64::INFINITY, is_central);
        let (mut rise, mut bend, mut correction, mut is_smooth) = (0.0, 0.0, 0.0, false);
        let rounding = |largest: f64, finest: f64| (T::PRECISION * largest).max(finest.min(largest));
        for (k, node) in pattern.iter().enumerate() {
            let (offset, value) = known.get(k).map_or_else(|| self.sample(node * step), |&sample| Ok(sample))?;
            let change = value - self.value;
            (largest, finest) = (largest.max(value.abs()), finest.min(grain(change)));
            if k >= known.len() && change != 0.0 && known.iter().any(|outer| outer.1 == value) {
                // The function levels off within the step, and a round level is no sign of lost digits.
                finest = 0.0;
            }
            is_trough &= change >= 0.0;
            let earlier = core::mem::replace(&mut term, polynomial.add(offset / step, change).abs());
            rise = polynomial.slope.abs();
            if !rise.is_finite() {
                (polynomial.slope, rise, is_trough) = (f64::NAN, f64::NAN, false);
                break;
            }
            if k == 1 {
                // The error is about the square of the bend's share. Only a large change can hide an odd function.
                (bend, correction) = (term, next_term(term, rise));
                // No bend at all, where there are digits to show one, may be as many stairs up as down.
                let is_suspect =
                    bend <= rounding(largest, finest) && rounding(largest, finest) < precision::<T>(0.5) * rise;
                is_smooth =
                    !(self.is_thorough || is_suspect) && bend <= precision::<T>(0.25) * rise && rise <= 0.01 * centre;
            } else if k > 1 {
                // Every other term of an odd function vanishes, so the one before has a say.
                correction = if k == 2 { term } else { term.max(next_term(earlier, rise + bend)) };
                // A long sum rounds many times, and the loss rounds its argument too.
                let roundings = if k == 2 { 4.0 } else { 2.0 * precision::<T>(-1.0 / 7.0) };
                let allowed = precision::<T>(0.5) * rise
                    + 4.0 * precision::<T>(1.0 / 3.0) * bend.min(centre)
                    + roundings * rounding(largest, finest)
                    + 4.0 * T::PRECISION * (self.at.widen() / step).abs() * (rise + bend);
                // A slope that only the latest node produced waits for that node's mirror image.
                let is_lopsided = is_central && k % 2 == 0 && rise < 2.0 * correction;
                is_smooth = correction <= allowed && !is_lopsided;
            }
            // Where the changes dwarf the value, a shorter step loses no digits and is safer than a higher degree.
            if is_smooth || (k == 3 && rise + bend > centre) {
                break;
            }
        }
        let rounding = rounding(largest, if finest.is_finite() { finest } else { 0.0 });
        // An exact zero lets a run end, where noise or the bottom of a kink would keep it searching.
        let is_kink = is_trough && correction > 0.05 * (rise + bend);
        let slope = if rise <= 2.0 * rounding || is_kink { 0.0 } else { polynomial.slope / step };
        Ok(Stencil { slope, step: step.abs(), rise, bend, correction, rounding, is_smooth, is_trough })
    }
}
