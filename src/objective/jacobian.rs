//! A Jacobian by differences.
//!
//! Two calls give a column and its second difference. The norm of that against the first difference's shows both how
//! much the function bends and how noisy it is, so a step that does not suit is shortened or lengthened while that helps.

use super::linearization::Detail;
use super::{Context, Hints};
use crate::derivative::interval::first_step;
use crate::derivative::noise::{grain, precision};
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::magnitude::Magnitudes;
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};
use num_traits::Float;

pub(crate) const HINTS: Hints = Hints { cheap_value: true, trusted_gradient: true, differenced: true };

/// A column will do once its error is ε to this power. The best step gives ⅔.
const ENOUGH_DIGITS: f64 = 0.45;
/// The factor between steps. After two that showed nothing, the unit is far off, and the larger one is used.
const STRIDE: f64 = 32.0;
const LEAP: f64 = 1e6;
/// The steps that are tried in each direction.
const MOST_STEPS: usize = 8;
/// A column with this error shows nothing: its second difference is half its first.
const USELESS: f64 = 0.25;
/// A second step, at this multiple, measures the error of the first. The error from bending is a quarter there.
const CHECK_STEP: f64 = 0.47;

/// Writes a function's values at a point.
type Function<'a, T> = &'a mut dyn FnMut(&[T], &mut [T]);

/// A function's values and their derivatives.
pub(crate) struct Differenced<T> {
    pub(crate) values: Vec<T>,
    /// The Jacobian, stored by columns. It is empty if only the values were asked for.
    pub(crate) columns: Vec<f64>,
    /// The largest error of a column that is not zero, as a share of its norm.
    pub(crate) error: f64,
}

/// Evaluates a function of `count` values at `x`, to the given `detail`.
pub(crate) fn differentiate<T: Scalar>(
    function: Function<'_, T>,
    x: &[T],
    count: usize,
    detail: Detail,
    context: &mut Context<'_, T>,
) -> Result<Differenced<T>, Interrupt> {
    context.spend(1)?;
    let (mut values, mut error) = (vec![T::zero(); count], 0.0);
    function(x, &mut values);
    let mut columns = vec![f64::NAN; if detail > Detail::Value { count * x.len() } else { 0 }];
    if !columns.is_empty() && values.iter().all(|value| value.is_finite()) {
        let (sides, scratch) = ([values.clone(), values.clone()], [(); 3].map(|()| vec![0.0; count]));
        let mut stencil = Stencil { function, context, x: x.to_vec(), centre: &values, sides, scratch };
        let magnitudes = Magnitudes::of(x);
        for (j, column) in columns.chunks_exact_mut(count).enumerate() {
            let mut best = stencil.search(j, first_step(x[j], &magnitudes), column)?;
            if detail == Detail::Accuracy {
                stencil.estimate(j, CHECK_STEP * best.step)?;
                best.error = vector::distance(column, &stencil.scratch[0]) / vector::norm(column);
            }
            if best.error < USELESS || (detail == Detail::Accuracy && vector::norm(column) > 0.0) {
                error = best.error.min(1.0).max(error);
            }
        }
    }
    Ok(Differenced { values, columns, error })
}

/// What one step gave.
#[derive(Clone, Copy)]
struct Estimate {
    step: f64,
    /// The relative error of the column; infinite if the function is not finite on either side.
    error: f64,
    /// Whether rounding is the larger part of it, so that no shorter step can help.
    is_too_short: bool,
}

struct Stencil<'a, 'c, T> {
    function: Function<'a, T>,
    context: &'a mut Context<'c, T>,
    x: Vec<T>,
    centre: &'a [T],
    sides: [Vec<T>; 2],
    /// The latest estimate's column, its second difference, and the rounding in its values.
    scratch: [Vec<f64>; 3],
}

impl<T: Scalar> Stencil<'_, '_, T> {
    /// Writes the best `column` that steps around `first` give.
    fn search(&mut self, j: usize, first: f64, column: &mut [f64]) -> Result<Estimate, Interrupt> {
        let first = self.estimate(j, first)?;
        column.copy_from_slice(&self.scratch[0]);
        let mut best = first;
        for is_longer in [false, true] {
            let mut last = first;
            for steps in 0..MOST_STEPS {
                if best.error <= precision::<T>(ENOUGH_DIGITS) || (!is_longer && last.is_too_short) {
                    break;
                }
                let factor = if steps >= 2 && last.error >= USELESS { LEAP } else { STRIDE };
                let next = self.estimate(j, if is_longer { last.step * factor } else { last.step / factor })?;
                if next.error < best.error.min(USELESS) || (best.error.is_infinite() && next.error.is_finite()) {
                    column.copy_from_slice(&self.scratch[0]);
                    best = next;
                } else if best.error < USELESS || (is_longer && (next.step <= last.step || next.error.is_infinite())) {
                    break;
                }
                last = next;
            }
            if best.step < first.step && best.error < USELESS {
                break;
            }
        }
        Ok(best)
    }

    /// Evaluates one side at about this `offset`. Returns the exact offset, if all is finite there.
    fn sample(&mut self, side: usize, j: usize, offset: f64) -> Result<Option<f64>, Interrupt> {
        let at = self.x[j];
        let mut to = T::narrow(at.widen() + offset);
        if let Some((lower, upper)) = self.context.bounds() {
            to = to.max(lower[j]).min(upper[j]);
        }
        if !to.is_finite() {
            return Ok(None);
        }
        self.context.spend(1)?;
        self.x[j] = to;
        self.sides[side].fill(T::zero());
        (self.function)(&self.x, &mut self.sides[side]);
        self.x[j] = at;
        Ok(self.sides[side]
            .iter()
            .fold(true, |is_finite, value| is_finite & value.is_finite())
            .then(|| to.widen() - at.widen()))
    }

    /// Two offsets at which the function has been sampled: one on each side if it can be, or else both on one.
    fn sample_pair(&mut self, j: usize, step: f64, [below, above]: [f64; 2]) -> Result<Option<[f64; 2]>, Interrupt> {
        let mut sign = if above >= below.min(step) { 1.0 } else { -1.0 };
        let mut first = self.sample(0, j, sign * step)?;
        if below.min(above) >= step {
            if first.is_none() {
                (sign, first) = (-sign, self.sample(0, j, -sign * step)?);
            } else if let Some(second) = self.sample(1, j, -step)? {
                return Ok(first.map(|first| [first, second]));
            }
        }
        let Some(first) = first else { return Ok(None) };
        Ok(self.sample(1, j, sign * step / 2.0)?.map(|second| [first, second]))
    }

    /// Leaves the column for about this `step` in the scratch space.
    fn estimate(&mut self, j: usize, step: f64) -> Result<Estimate, Interrupt> {
        let at = self.x[j].widen();
        let room = self.context.bounds().map(|(lower, upper)| [at - lower[j].widen(), upper[j].widen() - at]);
        let (room, least) = (room.unwrap_or([f64::INFINITY; 2]), 4.0 * T::PRECISION * at.abs());
        let step = step.max(least).min(room[0].max(room[1]));
        if step < least || step == 0.0 {
            // The bounds hold this variable.
            self.scratch[0].fill(0.0);
            return Ok(Estimate { step, error: 0.0, is_too_short: true });
        }
        let Some([a, b]) = self.sample_pair(j, step, room)? else {
            self.scratch[0].fill(f64::NAN);
            return Ok(Estimate { step, error: f64::INFINITY, is_too_short: step == least });
        };
        let [column, second, rounding] = &mut self.scratch;
        let (per_a, per_b, share) = (1.0 / a, 1.0 / b, a / (a - b));
        for i in 0..column.len() {
            let [centre, at_a, at_b] = [self.centre[i], self.sides[0][i], self.sides[1][i]].map(T::widen);
            // The parabola through the three values: its slope, and how much that changes over a step.
            let (chord_a, chord_b) = ((at_a - centre) * per_a, (at_b - centre) * per_b);
            column[i] = chord_a - share * (chord_a - chord_b);
            second[i] = 2.0 * share * (chord_a - chord_b);
            rounding[i] = if at_a == at_b { 0.0 } else { grain(at_a).min(grain(at_b)) };
        }
        let norm = vector::norm(column);
        let (bend, rounding) = (Float::powi(vector::norm(second) / norm, 2), vector::norm(rounding) / step / norm);
        // A column of zeros gives NaN, which shows nothing either.
        let is_too_short = step == least || rounding >= bend || vector::largest(second) + norm == 0.0;
        Ok(Estimate { step, error: (bend + rounding).min(USELESS), is_too_short })
    }
}
