//! The step of a finite difference.
//!
//! The error that noise causes falls as the step grows, so the best step is the longest at which the next higher
//! differences are still noise. The search lengthens a step whose differences are noise, shortens one whose
//! differences are not, and bisects once it has one of each. It ends early at a step that is exact enough.
//!
//! Shi, Xie, Xuan and Nocedal, *Adaptive finite-difference interval estimation for noisy derivative-free
//! optimization*, 2022.

use super::noise::{exact_spacing, precision};
use super::power::{CENTRAL_STEP, ONE_SIDED_STEP};
use super::section::Section;
use super::stairs::over_stairs;
use super::stencil::{Goal, NOISE_MARGIN, Stencil};
use crate::error::Interrupt;
use crate::magnitude::{Magnitudes, octave};
use crate::parameters::Scalar;
use num_traits::Float;

/// The most steps that one search tries. It lets a variable's unit be 10^±30 times the guess.
const MOST_STEPS: usize = 16;
/// The least by which a step changes until it is bracketed. Half of that is a margin, since each try costs calls.
const LEAST_FACTOR: f64 = 4.0;
/// The most by which a step is shortened at once. A residual as large as the value calls for about this, ε^⅕.
const MOST_SHRINKING: f64 = 1024.0;

/// The step that suits a central difference if the variable's unit is about its size: ε^⅓ of that.
pub(crate) fn first_step<T: Scalar>(entry: T, magnitudes: &Magnitudes) -> f64 {
    let unit = entry.widen().abs().max(magnitudes.typical() * magnitudes.relative(entry));
    // Nearby points share an octave, and so their steps.
    // With a full mantissa, values end in zeros only where the loss has lost digits.
    core::f64::consts::SQRT_2 * precision::<T>(CENTRAL_STEP) * octave(unit)
}

/// The longest step that was not too long, and the shortest that was.
#[derive(Clone, Copy, Default)]
struct Bracket {
    short: Option<Stencil>,
    long: Option<Stencil>,
}

/// The stencil at the best step, which is sought from `first` on. `noise` is what is known of it, or zero.
/// Its terms are NaN if the function is finite on neither side.
pub(crate) fn best_stencil<T: Scalar>(
    section: &mut Section<'_, T>,
    first: f64,
    noise: f64,
    goal: Goal,
) -> Result<Stencil, Interrupt> {
    let (shortest, longest) = section.step_limits();
    if longest < shortest {
        return chord(section, longest);
    }
    let Bracket { short, long } = search(section, first, noise, goal)?;
    let Some(long) = long else { return Ok(short.unwrap_or_default()) };
    if let Some(stencil) = over_stairs(section, &long, goal)? {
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
fn chord<T: Scalar>(section: &mut Section<'_, T>, room: f64) -> Result<Stencil, Interrupt> {
    let (offset, change) = section.one_sided(room)?;
    let mut chord = Stencil::default();
    (chord.step, chord.linear) = if offset == 0.0 { (1.0, 0.0) } else { (room, change * offset.signum()) };
    chord.residual = change.abs();
    Ok(chord)
}

fn search<T: Scalar>(
    section: &mut Section<'_, T>,
    first: f64,
    mut noise: f64,
    goal: Goal,
) -> Result<Bracket, Interrupt> {
    let (shortest, longest) = section.step_limits();
    let (mut bracket, mut step) = (Bracket::default(), first.clamp(shortest, longest));
    let mut has_measured_noise = false;
    for _ in 0..MOST_STEPS {
        let mut stencil = Stencil::measure(section, step, noise, goal)?;
        let is_exact = goal.is_met(&stencil, section.value());
        if !(is_exact || stencil.is_smooth() || stencil.is_overgrown || has_measured_noise)
            && stencil.residual.is_finite()
        {
            // Right beside the point, no feature of the function can be taken for noise.
            noise = noise.max(section.noise(exact_spacing::<T>(shortest, section.magnitude()), step)?);
            has_measured_noise = true;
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
            Bracket { long: None, .. } => lengthened(section, &stencil, goal).min(longest),
            Bracket { short: None, .. } => shortened(&stencil).max(shortest),
        };
        if next == step || bracket.short.is_some_and(|short| next == short.step) {
            break;
        }
        step = next;
    }
    Ok(bracket)
}

/// The step at which a smooth stencil should meet the `goal`, with a margin.
fn lengthened<T: Scalar>(section: &Section<'_, T>, stencil: &Stencil, goal: Goal) -> f64 {
    if stencil.is_flat() {
        // A variable that shows nothing even over its own size is all but zero, which says nothing of its unit.
        let least =
            if stencil.step >= section.magnitude() { precision::<T>(ONE_SIDED_STEP) * section.unit() } else { 0.0 };
        // A central step that shows nothing grows to the size that it was guessed from.
        return stencil.step * octave(least / stencil.step).clamp(precision::<T>(-CENTRAL_STEP), f64::MAX);
    }
    // A term that the noise hides may be as large as the noise.
    let shortfall = |term: f64, share: f64| (stencil.value_error() / term.abs()).min(1.0) / share;
    let growth = shortfall(stencil.linear, goal.linear).min(Float::sqrt(shortfall(stencil.quadratic, goal.quadratic)));
    stencil.step * octave(LEAST_FACTOR * growth.max(1.0))
}

/// The step at which the residual, a fifth difference, should fall to the noise.
fn shortened(stencil: &Stencil) -> f64 {
    let excess = if stencil.is_overgrown { f64::INFINITY } else { stencil.residual / (NOISE_MARGIN * stencil.noise) };
    let mut factor = LEAST_FACTOR;
    while factor < MOST_SHRINKING && !(Float::powi(factor, 5) >= excess) {
        factor *= 2.0;
    }
    stencil.step / factor
}
