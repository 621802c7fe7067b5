//! The search for a step that is short enough to be smooth and long enough to rise above rounding.

use super::stencil::{Section, Stencil, precision};
use crate::error::Interrupt;
use crate::magnitude::Magnitudes;
use crate::parameters::Scalar;
use num_traits::Float;

/// The most step sizes that one slope tries.
const MOST_STEPS: usize = 12;
/// By how much a step shrinks when nothing tells how far it is from a good one.
const LEAP: f64 = 512.0;
/// Up to this roughness a stencil is taken to show a smooth function with some noise.
const NOISY: f64 = 0.01;

/// A slope, and an estimate of its error.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slope {
    pub(super) value: f64,
    pub(super) error: f64,
}

impl From<Stencil> for Slope {
    fn from(stencil: Stencil) -> Self {
        Self { value: stencil.slope, error: stencil.error() }
    }
}

/// The first step for `entry`: about ε^`power` of its likely unit.
pub(super) fn first_step<T: Scalar>(entry: T, magnitudes: &Magnitudes, power: f64) -> f64 {
    let unit = entry.widen().abs().max(magnitudes.typical() * magnitudes.relative(entry));
    // With a full mantissa, values end in zeros only where the loss has lost digits.
    (core::f64::consts::SQRT_2 * precision::<T>(power) * octave(unit)).max(T::min_positive_value().widen())
}

/// The largest power of two that is at most `size`. Nearby points then share their steps.
fn octave(size: f64) -> f64 {
    f64::from_bits(size.to_bits() & f64::INFINITY.to_bits())
}

/// By what factor a smooth stencil's step should grow to see enough digits, if at all.
/// Each of `terms` variables can claim only its share of the value.
fn shortfall<T: Scalar>(stencil: &Stencil, terms: f64) -> Option<f64> {
    if stencil.is_flat() {
        return Some(precision::<T>(-1.0 / 3.0));
    }
    let (rise, bend) = (stencil.rise / stencil.rounding, stencil.bend / stencil.rounding);
    let is_enough = rise * terms >= precision::<T>(-0.58) || bend * terms >= precision::<T>(-0.3);
    let growth = (precision::<T>(-2.0 / 3.0) / rise).min(Float::sqrt(precision::<T>(-0.5) / bend.max(1.0)));
    (!is_enough).then(|| octave(growth.max(4.0)))
}

impl<T: Scalar, C: FnMut(T) -> Result<f64, Interrupt>> Section<T, C> {
    /// The slope, starting from the step `first`, of a function that has `variables` variables in all.
    pub(super) fn slope(&mut self, first: f64, variables: usize) -> Result<Slope, Interrupt> {
        let ((below, above), size) = (self.room(), self.at.widen().abs());
        let shortest = (16.0 * T::PRECISION * size).max(T::min_positive_value().widen());
        let longest = below.max(above).min(size.max(1.0) / T::PRECISION);
        if longest < shortest {
            return Ok(Slope { value: self.chord()?, error: f64::INFINITY });
        }
        let terms = (variables as f64).min(precision::<T>(-0.2));
        // The longest smooth stencil, the least rough of the others, and the shortest of those.
        let (mut smooth, mut fairest, mut rough) = (None, None::<Stencil>, None::<Stencil>);
        let mut step = first.max(shortest).min(longest);
        for _ in 0..MOST_STEPS {
            let stencil = self.stencil(step)?;
            if stencil.is_smooth {
                let Some(growth) = shortfall::<T>(&stencil, terms) else { return Ok(stencil.into()) };
                smooth = Some(stencil);
                // An entry that is all but zero says nothing of its unit.
                step = (step * growth).max(if stencil.is_flat() { precision::<T>(0.5) / 3.0 } else { 0.0 });
            } else {
                fairest = fairest.filter(|fairest| fairest.roughness() <= stencil.roughness()).or(Some(stencil));
                rough = Some(stencil);
                step /= if stencil.roughness() <= NOISY { 16.0 } else { LEAP };
            }
            if let (Some(Stencil { step: short, .. }), Some(Stencil { step: long, .. })) = (smooth, rough) {
                if long <= 16.0 * short {
                    break;
                }
                step = short * octave(Float::sqrt(long / short));
            }
            step = step.max(shortest).min(longest);
            if step == stencil.step {
                break;
            }
        }
        match (smooth, fairest.zip(rough)) {
            (Some(smooth), Some((fairest, _))) if smooth.is_flat() && fairest.roughness() <= NOISY => {
                self.outgrow_noise(fairest, longest)
            }
            (Some(smooth), _) => Ok(smooth.into()),
            (None, Some((fairest, finest))) => self.without_smoothness(fairest, finest, first.min(longest), longest),
            (None, None) => Ok(Slope { value: f64::NAN, error: f64::NAN }),
        }
    }

    /// No step was smooth: the function is noisy, or has a kink at the point.
    fn without_smoothness(
        &mut self,
        fairest: Stencil,
        finest: Stencil,
        first: f64,
        longest: f64,
    ) -> Result<Slope, Interrupt> {
        let start = if fairest.roughness() <= NOISY { fairest } else { self.stencil((LEAP * first).min(longest))? };
        if start.roughness() <= NOISY && start.error() < 0.1 * finest.error() {
            return self.outgrow_noise(start, longest);
        }
        // Zero is a subgradient at the bottom of a kink.
        Ok(Slope { value: if finest.is_trough { 0.0 } else { fairest.slope }, error: fairest.error() })
    }

    /// Lengthens the step for as long as that lowers the error.
    fn outgrow_noise(&mut self, mut best: Stencil, longest: f64) -> Result<Slope, Interrupt> {
        for _ in 0..3 {
            let longer = self.stencil((16.0 * best.step).min(longest))?;
            if !(longer.error() < best.error() && (longer.slope - best.slope).abs() <= 8.0 * best.error()) {
                break;
            }
            best = longer;
        }
        Ok(best.into())
    }
}
