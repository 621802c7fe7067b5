//! The step of a finite difference.
//!
//! The error that noise causes falls as the step grows, so the best step is the longest at which the next higher
//! differences are still noise. The search lengthens a step whose differences are noise, shortens one whose
//! differences are not, and bisects once it has one of each. It ends early at a step that is exact enough.
//!
//! Shi, Xie, Xuan and Nocedal, *Adaptive finite-difference interval estimation for noisy derivative-free
//! optimization*, 2022.

use super::noise::precision;
use super::stencil::{Goal, NOISE_MARGIN, Section, Stencil};
use crate::error::Interrupt;
use crate::magnitude::{Magnitudes, octave};
use crate::parameters::Scalar;
use num_traits::Float;

/// The most steps that one search tries. It lets a variable's unit be 10^±30 times the guess.
const MOST_STEPS: usize = 16;
/// The most by which a step is shortened at once. A residual as large as the value calls for about this, ε^⅕.
const MOST_SHRINKING: f64 = 1024.0;
/// A derivative is clear if the errors of the values are at most this share of their variation.
const CLEAR: f64 = 0.02;
/// Over a step this many times as long, a kink is as rough as before, and a curve is rougher.
const STAIR_STRIDE: f64 = 128.0;
/// A staircase is at least this much smoother: one jump near the end of a stencil shows a twelfth as much as many.
const STAIR_GAIN: f64 = 4.0;
/// From there the step grows by this factor. A curve gets hundreds of times rougher by it.
const CLIMB: f64 = 8.0;

/// The step that suits a central difference if the variable's unit is about its size: ε^⅓ of that.
pub(crate) fn first_step<T: Scalar>(entry: T, magnitudes: &Magnitudes) -> f64 {
    let unit = entry.widen().abs().max(magnitudes.typical() * magnitudes.relative(entry));
    // Nearby points share an octave, and so their steps.
    // With a full mantissa, values end in zeros only where the loss has lost digits.
    core::f64::consts::SQRT_2 * precision::<T>(1.0 / 3.0) * octave(unit)
}

impl Goal {
    /// For the slope of a function of so many `variables`, each of which can claim only its share of the value.
    ///
    /// A central difference at its best step has an error of ε^⅔ of the linear term, and next to a minimum ε^⅓ of the
    /// quadratic one. The goal is a little short of that, so that a fair first step is kept.
    pub(crate) fn slope<T: Scalar>(variables: usize) -> Self {
        let share = (variables as f64).min(precision::<T>(-0.2));
        Self {
            linear: share * precision::<T>(0.58),
            quadratic: precision::<T>(0.3),
            fewest_values: 2,
            needs_smoothness: false,
        }
    }

    /// For the slopes with which a run ends. A narrow valley magnifies their errors by its condition number.
    pub(crate) fn best_slope<T: Scalar>() -> Self {
        Self { linear: precision::<T>(0.75), quadratic: precision::<T>(0.5), fewest_values: 4, needs_smoothness: true }
    }

    /// For the second derivative, until the error of a value is this `share` of the quadratic term.
    pub(crate) fn curvature(share: f64) -> Self {
        Self { linear: 0.0, quadratic: share, fewest_values: 6, needs_smoothness: false }
    }
}

/// The longest step that was not too long, and the shortest that was.
#[derive(Clone, Copy, Default)]
struct Bracket {
    short: Option<Stencil>,
    long: Option<Stencil>,
}

impl Stencil {
    /// Whether the polynomial stands out from the errors of the values. At a kink or on a plateau it does not.
    pub(crate) fn is_clear(&self) -> bool {
        self.roughness() <= CLEAR
    }

    fn roughness(&self) -> f64 {
        self.value_error() / self.variation()
    }
}

impl<T: Scalar> Section<'_, T> {
    /// The stencil at the best step, which is sought from `first` on. `noise` is what is known of it, or zero.
    /// Its terms are NaN if the function is finite on neither side.
    pub(crate) fn differentiate(&mut self, first: f64, noise: f64, goal: Goal) -> Result<Stencil, Interrupt> {
        let (shortest, longest) = self.step_limits();
        if longest < shortest {
            return self.chord(longest);
        }
        let Bracket { short, long } = self.search(first, noise, goal)?;
        let Some(long) = long else { return Ok(short.unwrap_or_default()) };
        if let Some(stencil) = self.over_stairs(&long, goal)? {
            return Ok(stencil);
        }
        let mut best = short.unwrap_or(long);
        // At the bottom of a kink, zero is a subgradient.
        if long.is_trough && !long.is_clear() && !best.is_clear() {
            best.linear = 0.0;
        }
        Ok(best)
    }

    /// All that can be had between limits that are too close to hold a stencil.
    fn chord(&mut self, room: f64) -> Result<Stencil, Interrupt> {
        let (offset, change) = self.one_sided(room)?;
        let mut chord = Stencil::default();
        (chord.step, chord.linear) = if offset == 0.0 { (1.0, 0.0) } else { (room, change * offset.signum()) };
        chord.residual = change.abs();
        Ok(chord)
    }

    fn search(&mut self, first: f64, mut noise: f64, goal: Goal) -> Result<Bracket, Interrupt> {
        let (shortest, longest) = self.step_limits();
        let (mut bracket, mut step) = (Bracket::default(), first.clamp(shortest, longest));
        let mut has_measured_noise = false;
        for _ in 0..MOST_STEPS {
            let mut stencil = self.stencil(step, noise, goal)?;
            let is_exact = goal.is_met(&stencil, self.value());
            if !(is_exact || stencil.is_smooth() || stencil.is_overgrown || has_measured_noise)
                && stencil.residual.is_finite()
            {
                (noise, has_measured_noise) = (noise.max(self.noise(step)?), true);
                stencil.noise = stencil.noise.max(noise);
            }
            if is_exact || stencil.is_smooth() {
                bracket.short = Some(stencil);
            } else {
                bracket.long = Some(stencil);
            }
            let next = match bracket {
                Bracket { short: Some(short), long: Some(long) } => {
                    short.step * octave(Float::sqrt(long.step / short.step))
                }
                Bracket { long: None, .. } if is_exact => break,
                Bracket { long: None, .. } => self.lengthened(&stencil, goal).min(longest),
                Bracket { short: None, .. } => shortened(&stencil).max(shortest),
            };
            if next == step || bracket.short.is_some_and(|short| next == short.step) {
                break;
            }
            step = next;
        }
        Ok(bracket)
    }

    /// The stencil over many stairs, if `rough` is so because the value, or one term of it, moves in jumps.
    /// Between two jumps that term looks flat, and no noise shows. But jumps matter less the longer the step is.
    fn over_stairs(&mut self, rough: &Stencil, goal: Goal) -> Result<Option<Stencil>, Interrupt> {
        let (mut step, mut allowed) = (STAIR_STRIDE * rough.step, rough.roughness() / STAIR_GAIN);
        let (mut best, mut jump) = (None, rough.residual);
        for _ in 0..MOST_STEPS {
            if !jump.is_finite() || rough.is_overgrown || step > self.step_limits().1 {
                break;
            }
            let mut stencil = self.stencil(step, 0.0, Goal { fewest_values: rough.values, ..goal })?;
            // Where the value is all but zero, as a sum of squares can be, its noise grows with the step.
            let growth = if stencil.variation() > self.value().abs() { step / rough.step } else { 1.0 };
            let most_residual = rough.residual * (STAIR_STRIDE / STAIR_GAIN).max(STAIR_GAIN * growth);
            step *= CLIMB;
            if !(stencil.residual <= most_residual) || stencil.is_overgrown {
                break;
            } else if stencil.roughness() <= allowed {
                jump = jump.max(stencil.residual);
                stencil.noise = stencil.noise.max(jump);
                (best, allowed) = (Some(stencil).filter(Stencil::is_clear), stencil.roughness());
                if goal.is_met(&stencil, self.value()) {
                    break;
                }
            } else if best.is_some() || stencil.residual > STAIR_STRIDE / STAIR_GAIN * jump {
                // Next to one jump, the others may be many steps away. Only a residual that grows ends the climb.
                break;
            }
        }
        Ok(best)
    }

    /// The step at which a smooth stencil should meet the `goal`, with a margin.
    fn lengthened(&self, stencil: &Stencil, goal: Goal) -> f64 {
        if stencil.is_flat() {
            // A variable that shows nothing even over its own size is all but zero, which says nothing of its unit.
            let (magnitude, unit) = self.sizes();
            let least = if stencil.step >= magnitude { precision::<T>(0.5) * unit } else { 0.0 };
            return stencil.step * octave(least / stencil.step).clamp(precision::<T>(-1.0 / 3.0), f64::MAX);
        }
        // A term that the noise hides may be as large as the noise.
        let shortfall = |term: f64, share: f64| (stencil.value_error() / term.abs()).min(1.0) / share;
        let growth =
            shortfall(stencil.linear, goal.linear).min(Float::sqrt(shortfall(stencil.quadratic, goal.quadratic)));
        stencil.step * octave(4.0 * growth.max(1.0))
    }
}

/// The step at which the residual, a fifth difference, should fall to the noise.
fn shortened(stencil: &Stencil) -> f64 {
    let excess = if stencil.is_overgrown { f64::INFINITY } else { stencil.residual / (NOISE_MARGIN * stencil.noise) };
    let mut factor = 4.0;
    while factor < MOST_SHRINKING && !(Float::powi(factor, 5) >= excess) {
        factor *= 2.0;
    }
    stencil.step / factor
}
