//! The search for a step that is short enough to be smooth and long enough to rise above rounding.

use super::noise::precision;
use super::stencil::{Section, Stencil};
use crate::error::Interrupt;
use crate::magnitude::{Magnitudes, octave};
use crate::parameters::Scalar;
use num_traits::Float;

/// The most step sizes that one slope tries.
const MOST_STEPS: usize = 12;
/// By how much a step changes when it is near a good one, and when nothing tells how far it is.
const STRIDE: f64 = 16.0;
const LEAP: f64 = 512.0;
/// Up to this roughness a stencil is taken to show a smooth function with some noise.
const NOISY: f64 = 0.01;

/// A slope, and an estimate of its error.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slope {
    pub(super) value: f64,
    pub(super) error: f64,
}

const UNKNOWN: Slope = Slope { value: f64::NAN, error: f64::NAN };

impl From<Stencil> for Slope {
    fn from(stencil: Stencil) -> Self {
        Self { value: stencil.slope, error: stencil.error() }
    }
}

/// The first step for `entry`: about ε^`power` of its likely unit.
pub(super) fn first_step<T: Scalar>(entry: T, magnitudes: &Magnitudes, power: f64) -> f64 {
    let unit = entry.widen().abs().max(magnitudes.typical() * magnitudes.relative(entry));
    // Nearby points share an octave, and so their steps.
    // With a full mantissa, values end in zeros only where the loss has lost digits.
    (core::f64::consts::SQRT_2 * precision::<T>(power) * octave(unit)).max(T::min_positive_value().widen())
}

/// Where to look next if a step shows nothing: an entry that is all but zero says nothing of its unit.
pub(super) fn unitless_step<T: Scalar>() -> f64 {
    precision::<T>(0.5) / 3.0
}

/// By what factor a smooth stencil's step should grow to see enough digits, if at all.
/// Each of the `variables` can claim only its share of the value.
fn shortfall<T: Scalar>(stencil: &Stencil, variables: usize) -> Option<f64> {
    if stencil.is_flat() {
        return Some(precision::<T>(-1.0 / 3.0));
    }
    let (rise, bend) = (stencil.rise / stencil.rounding, stencil.bend / stencil.rounding);
    let terms = (variables as f64).min(precision::<T>(-0.2));
    let is_enough = rise * terms >= precision::<T>(-0.58) || bend * terms >= precision::<T>(-0.3);
    let growth = (precision::<T>(-2.0 / 3.0) / rise).min(Float::sqrt(precision::<T>(-0.5) / bend.max(1.0)));
    (!is_enough).then(|| octave(growth.max(4.0)))
}

/// What the steps tried so far have shown.
#[derive(Default)]
struct Evidence {
    /// The longest smooth stencil, which still sees too few digits.
    smooth: Option<Stencil>,
    /// Of the others, the least rough and the shortest.
    rough: Option<(Stencil, Stencil)>,
    began_rough: bool,
}

impl Evidence {
    /// Takes in a stencil that is not smooth. Returns whether its shorter step has made matters worse,
    /// by so little that it is noise and no feature of the function: no more than `faint`.
    fn add_rough(&mut self, stencil: Stencil, faint: f64) -> bool {
        self.began_rough |= self.smooth.is_none();
        let fairest = self.rough.map_or(stencil, |(fairest, _)| fairest);
        self.rough = Some((if fairest.roughness() <= stencil.roughness() { fairest } else { stencil }, stencil));
        self.smooth.is_none() && stencil.error() > 4.0 * fairest.error() && fairest.correction <= faint
    }

    /// The longest step that is too short and the shortest that is too long, once both are known.
    fn bracket(&self) -> Option<(f64, f64)> {
        Some((self.smooth?.step, self.rough?.1.step))
    }
}

impl<T: Scalar, C: FnMut(T) -> Result<f64, Interrupt>> Section<T, C> {
    /// The slope, starting from the step `first`, of a function that has `variables` variables in all.
    pub(super) fn slope(&mut self, first: f64, variables: usize) -> Result<Slope, Interrupt> {
        let (shortest, longest) = self.step_limits();
        if longest < shortest {
            return Ok(Slope { value: self.chord()?, error: f64::INFINITY });
        }
        let (mut evidence, mut step) = (Evidence::default(), first.max(shortest).min(longest));
        for _ in 0..MOST_STEPS {
            let stencil = self.stencil(step)?;
            if stencil.is_smooth {
                let Some(growth) = shortfall::<T>(&stencil, variables) else { return Ok(stencil.into()) };
                evidence.smooth = Some(stencil);
                step = (step * growth).max(if stencil.is_flat() { unitless_step::<T>() } else { 0.0 });
            } else if evidence.add_rough(stencil, precision::<T>(0.5) * self.value.abs()) {
                break;
            } else {
                step /= if stencil.roughness() <= NOISY { STRIDE } else { LEAP };
            }
            match evidence.bracket() {
                Some((short, long)) if long <= STRIDE * short => break,
                Some((short, long)) => step = short * octave(Float::sqrt(long / short)),
                None => step = step.max(shortest).min(longest),
            }
            if step == stencil.step {
                break;
            }
        }
        self.make_do(evidence, first)
    }

    /// A step must hold several floats, and fit between the limits.
    fn step_limits(&self) -> (f64, f64) {
        let ((below, above), size) = (self.room(), self.at.widen().abs());
        let shortest = (16.0 * T::PRECISION * size).max(T::min_positive_value().widen());
        (shortest, below.max(above).min(size.max(1.0) / T::PRECISION))
    }

    /// The slope where no step is both smooth and precise.
    fn make_do(&mut self, Evidence { smooth, rough, began_rough }: Evidence, first: f64) -> Result<Slope, Interrupt> {
        let Some((fairest, finest)) = rough else { return Ok(smooth.map_or(UNKNOWN, Slope::from)) };
        // Just beyond a flat stencil the change is a few jumps, however well a polynomial happens to fit them.
        let is_beyond_flat = smooth.is_some_and(|smooth| smooth.is_flat());
        let jump = finest.correction.max(if is_beyond_flat { 0.1 * finest.variation() } else { 0.0 });
        if smooth.is_some_and(|smooth| jump > LEAP * (smooth.correction + smooth.rounding))
            && let Some(slope) = self.above_stairs(finest, jump)?
        {
            return Ok(slope);
        }
        // Noise looks smooth at a step so short that rounding excuses it.
        if smooth.is_none_or(|smooth| smooth.is_flat() || (began_rough && smooth.error() > fairest.error()))
            && let Some(clear) = self.above_noise(fairest, first)?
        {
            return self.outgrow_noise(clear);
        }
        if smooth.is_none()
            && let Some(slope) = self.above_stairs(finest, jump)?
        {
            return Ok(slope);
        }
        // What is left is a kink, and at the bottom of one zero is a subgradient.
        let kink = Slope { value: if finest.is_trough { 0.0 } else { fairest.slope }, error: fairest.error() };
        Ok(smooth.map_or(kink, Slope::from))
    }

    /// The slope over many stairs, if `finest` is rough because the value, or a term of it, moves in jumps.
    /// Between two jumps that term looks flat. What jumps leave unexplained stays the same as the step grows,
    /// whereas what a kink or a curve leaves grows with it.
    fn above_stairs(&mut self, finest: Stencil, mut jump: f64) -> Result<Option<Slope>, Interrupt> {
        let mut best = finest;
        for k in 0..MOST_STEPS {
            let step = 4.0 * best.step;
            if step > self.step_limits().1 || best.rise * precision::<T>(1.0 / 3.0) > jump {
                break;
            }
            let longer = self.stencil(step)?;
            if k == 0 {
                // One correction can be small by chance.
                jump = jump.max(longer.correction);
            }
            if !(longer.slope.is_finite() && longer.correction <= 8.0 * jump) {
                break;
            }
            best = longer;
        }
        let growth = best.step / finest.step;
        let is_clear = growth >= 16.0 && 8.0 * best.correction <= growth * jump && jump <= 0.1 * best.variation();
        let value = if best.rise <= jump { 0.0 } else { best.slope };
        Ok(is_clear.then(|| Slope { value, error: best.error().max(jump / best.step) }))
    }

    /// A stencil that is all but smooth, if it is noise that roughens `fairest`.
    /// The error that noise causes falls as the step grows, and that of a kink does not.
    fn above_noise(&mut self, fairest: Stencil, first: f64) -> Result<Option<Stencil>, Interrupt> {
        if fairest.roughness() <= NOISY {
            return Ok(Some(fairest));
        }
        let longest = self.step_limits().1.min(self.at.widen().abs().max(1.0));
        let mut step = (STRIDE * fairest.step.max(first)).max(unitless_step::<T>());
        for _ in 0..MOST_STEPS {
            if step > longest {
                break;
            }
            let stencil = self.stencil(step)?;
            if !(stencil.error() < 0.25 * fairest.error()) {
                break;
            }
            if stencil.roughness() <= NOISY {
                return Ok(Some(stencil));
            }
            step *= STRIDE;
        }
        Ok(None)
    }

    /// The best of a few longer steps. One correction can be small by chance, so the largest stands for the noise.
    fn outgrow_noise(&mut self, first: Stencil) -> Result<Slope, Interrupt> {
        let (mut best, mut noise) = (first, first.correction);
        for growth in [16.0, 256.0, 4096.0] {
            let longer = self.stencil((growth * first.step).min(self.step_limits().1))?;
            let is_consistent = (longer.slope - best.slope).abs() * best.step <= 8.0 * noise.max(longer.correction);
            if !(is_consistent && longer.error() < 2.0 * noise / best.step && longer.roughness() <= NOISY) {
                break;
            }
            (best, noise) = (longer, noise.max(longer.correction));
        }
        Ok(Slope { value: if best.rise <= best.correction { 0.0 } else { best.slope }, error: best.error() })
    }
}
