//! Second derivatives from values alone.
//!
//! A differenced gradient has too few digits to be differenced again, and its error jumps wherever its step changes.

use super::noise::precision;
use super::slope::{first_step, unitless_step};
use crate::error::Result;
use crate::magnitude::Magnitudes;
use crate::objective::{Context, Objective, Value};
use crate::parameters::{Parameters, Scalar};
use alloc::vec::Vec;
use num_traits::Float;

/// Up to this roughness an estimate is of use, and up to the next it is no accident of noise.
const USABLE: f64 = 0.05;
const CLEAR: f64 = 1e-3;

/// A second derivative.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bend {
    pub(super) value: f64,
    pub(super) error: f64,
    /// The step that gave it, and the size of the second difference there.
    step: f64,
    size: f64,
    /// The error as a share of `size`.
    roughness: f64,
}

impl Bend {
    pub(super) fn is_resolved(&self) -> bool {
        self.roughness <= USABLE
    }
}

/// One second difference.
#[derive(Clone, Copy)]
struct Rung {
    step: f64,
    /// The product of the two displacements, as they were rounded.
    area: f64,
    quotient: f64,
    /// The rounding of the largest value.
    rounding: f64,
}

/// The quotient at a step of zero, from three rungs (Richardson's extrapolation).
fn extrapolate(rungs: &[Rung]) -> f64 {
    let weight = |k: usize| [1, 2].map(|m| 1.0 / (1.0 - rungs[k].area / rungs[(k + m) % 3].area));
    (0..3).map(|k| rungs[k].quotient * weight(k).iter().product::<f64>()).sum()
}

/// The values of a function around one point.
pub(super) struct Surface<'a, F: Objective + ?Sized> {
    f: &'a F,
    x: &'a F::Point,
    value: f64,
}

impl<'a, F: Objective + ?Sized> Surface<'a, F> {
    pub(super) fn new(f: &'a F, x: &'a F::Point) -> Result<Self> {
        Ok(Self { f, x, value: f.try_value(x, &mut Context::default())?.widen() })
    }

    /// ∂²f/∂xᵢ², or `None` at the edge of the domain.
    pub(super) fn pure(&self, i: usize) -> Result<Option<Bend>> {
        let (entry, epsilon) = (self.x.entries()[i], Value::<F>::PRECISION);
        let size = entry.widen().abs();
        let usual = first_step(entry, &Magnitudes::of(self.x.entries()), 0.25).max(unitless_step::<Value<F>>());
        // Moving the entry by h twice gives the values at x + 2h, x and x - 2h.
        let climb = |first| self.climb([(i, 0.5); 2], [first, usual, size.max(1.0) / epsilon], 0.0);
        // The very shortest steps come second, since they can move some terms of a loss and round away in others.
        let bend = climb(core::f64::consts::SQRT_2 * precision::<Value<F>>(0.75) * size.max(1.0))?;
        if bend.is_some_and(|bend| bend.size > 0.0 && bend.roughness <= precision::<Value<F>>(1.0 / 3.0)) {
            return Ok(bend);
        }
        let fine = climb((32.0 * epsilon * size).max(4.0 * Float::sqrt(Value::<F>::min_positive_value().widen())))?;
        let is_better = |fine: &Bend| {
            fine.size > 0.0 && bend.is_none_or(|bend| bend.size == 0.0 || fine.roughness < bend.roughness)
        };
        Ok(fine.filter(is_better).or(bend))
    }

    /// ∂²f/∂xᵢ∂xⱼ, in multiples of the steps that suit the two pure derivatives.
    pub(super) fn mixed(&self, (i, first): (usize, Bend), (j, second): (usize, Bend)) -> Result<Option<Bend>> {
        let scale = Float::sqrt(first.size) * Float::sqrt(second.size);
        // Only a step that precision ended, and no feature of the function, may be exceeded.
        let reach = if scale > 0.0 { CLEAR / first.roughness.max(second.roughness) } else { f64::INFINITY };
        let longest = 16.0 * reach.clamp(1.0, 1.0 / Value::<F>::PRECISION);
        self.climb([(i, first.step), (j, second.step)], [1.0 / 64.0, 1.0, longest], scale)
    }

    /// The difference over the four corners that `step` times each of two `moves` reaches.
    fn rung(&self, moves: [(usize, f64); 2], step: f64) -> Result<Rung> {
        let [(i, along), (j, across)] = moves.map(|(i, length)| {
            // Rounded on the side away from zero, a displacement is exact on both.
            let size = self.x.entries()[i].widen().abs();
            (i, Value::<F>::narrow(size + step * length).widen() - size)
        });
        let (mut sum, mut largest) = (0.0, self.value.abs());
        for (first, second) in [(1.0, 1.0), (-1.0, -1.0), (1.0, -1.0), (-1.0, 1.0)] {
            if i == j && first != second {
                break;
            }
            let mut probe = self.x.clone();
            for (k, offset) in [(i, first * along), (j, second * across)] {
                let entry = &mut probe.entries_mut()[k];
                *entry = Scalar::narrow(entry.widen() + offset);
            }
            let value = self.f.try_value(&probe, &mut Context::default())?.widen();
            (sum, largest) = (sum + first * second * (value - self.value), largest.max(value.abs()));
        }
        let area = 4.0 * along * across;
        let rounding = Value::<F>::PRECISION * largest.max(Value::<F>::min_positive_value().widen());
        Ok(Rung { step, area, quotient: sum / area, rounding })
    }

    /// Doubles the step from `first` until the estimate stops improving. Errors count against `scale` too.
    /// `None` if the domain ends before the `usual` step and before there is an estimate.
    fn climb(&self, moves: [(usize, f64); 2], [first, usual, longest]: [f64; 3], scale: f64) -> Result<Option<Bend>> {
        let (mut rungs, mut step) = (Vec::new(), first);
        let mut best = Bend { value: 0.0, error: f64::INFINITY, step: usual, size: 0.0, roughness: f64::INFINITY };
        let (mut noise, mut least_error, mut is_level) = (0.0, f64::INFINITY, true);
        while step <= longest {
            let rung = self.rung(moves, step)?;
            if !(rung.quotient.is_finite() && rung.area.is_finite()) {
                break;
            }
            // A long sum rounds many times.
            is_level &= rung.quotient.abs() * rung.area <= 2.0 * precision::<Value<F>>(-1.0 / 7.0) * rung.rounding;
            rungs.push(rung);
            step *= 2.0;
            let Some(window @ [base, ..]) = rungs.last_chunk::<4>() else { continue };
            let value = extrapolate(&window[..3]);
            // Two estimates can agree by chance, so the most that any step left unexplained stands for the noise.
            noise = ((value - extrapolate(&window[1..])).abs() * base.area).max(4.0 * base.rounding).max(noise);
            let (error, size) = (noise / base.area, base.quotient.abs() + scale);
            let roughness = error / size;
            least_error = least_error.min(error);
            if rungs.len() >= 6 && roughness < best.roughness {
                best = Bend {
                    value: if value.abs() > error { value } else { 0.0 },
                    error,
                    step: base.step,
                    size,
                    roughness,
                };
            }
            // Beyond a feature of the function a long step can look smooth again.
            if best.roughness <= precision::<Value<F>>(0.65)
                || (best.roughness <= CLEAR && roughness > 16.0 * best.roughness)
            {
                break;
            }
        }
        Ok(if best.is_resolved() {
            Some(best)
        } else if step < usual || rungs.len() < 6 {
            None
        } else if is_level {
            Some(Bend { value: 0.0, error: least_error, step: usual, size: 0.0, roughness: 0.0 })
        } else {
            Some(best)
        })
    }
}
