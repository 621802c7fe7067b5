//! The slope of a function whose value, or one term of it, moves in jumps, as a rounded one does.
//!
//! Between two jumps that term is flat and no noise shows, so the search for a step settles there. But jumps matter
//! less the longer the step is, whereas a kink stays as rough and a curve gets rougher. Longer steps tell them apart.

use super::noise::{TABLE_SPAN, precision};
use super::power::HALF_DIGITS;
use super::section::Section;
use super::stencil::{Goal, NOISE_MARGIN, Stencil};
use crate::error::{Error, Interrupt};
use crate::parameters::Scalar;

/// The first step, as a multiple of the one that met a jump.
const FIRST_STRIDE: f64 = 128.0;
/// Each later one, as a multiple of the last. A curve gets hundreds of times rougher by it.
const STRIDE: f64 = 8.0;
/// So many strides span all the digits of an `f64`.
const MOST_STRIDES: usize = 16;
/// One jump near the end of a stencil leaves a twelfth of the residual that many do, and residuals vary by chance.
const MOST_GROWTH: f64 = 32.0;
/// So over the first step, stairs are at least this much smoother.
const LEAST_GAIN: f64 = FIRST_STRIDE / MOST_GROWTH;
/// The shares of the step over which its noise is measured. One table can miss stairs, if they fit its spacing or the
/// curvature hides them.
const TABLE_SHARES: [f64; 2] = [1.0, 1.0 / core::f64::consts::PI];

/// The search for a jump lengthens its step by this factor at a time.
const RUNG: f64 = 10.0;
/// It looks into a change that misses the parabola through the last one by this share.
const SURPRISE: f64 = 0.05;
/// A jump keeps this share of the miss while its interval is halved this often. Whatever is continuous loses it.
const KEPT: f64 = 1.0 / 256.0;
const HALVINGS: usize = 20;

/// The multiple of a fitted step over which a parabola rises by a few times the value.
pub(crate) fn stair_reach<T: Scalar>() -> f64 {
    2.0 * precision::<T>(-HALF_DIGITS / 2.0)
}

/// The distance to a jump of a function whose `change` is a parabola with this `slope` up to the `first` step.
/// The search ends at `last`, and where the function bends smoothly or fails.
pub(crate) fn find_jump(
    change: &mut dyn FnMut(f64) -> Result<f64, Interrupt>,
    slope: f64,
    [first, last]: [f64; 2],
    noise: f64,
) -> Result<Option<f64>, Interrupt> {
    let mut rise = |step: f64| match change(step) {
        Err(Interrupt::Fail(Error::Objective(..))) => Ok(f64::NAN),
        outcome => outcome.map(|change| change - slope * step),
    };
    let (mut step, mut known) = (first, rise(first)?);
    while RUNG * step <= last && known.is_finite() {
        let (expected, found) = (RUNG * RUNG * known, rise(RUNG * step)?);
        let miss = found - expected;
        if miss.is_finite() && miss.abs() > SURPRISE * expected.abs() + RUNG * RUNG * NOISE_MARGIN * noise {
            let (mut near, mut far) = ((1.0, 0.0), (RUNG, miss));
            for _ in 0..HALVINGS {
                let t = f64::midpoint(near.0, far.0);
                let middle = (t, rise(t * step)? - known * t * t);
                *if (middle.1 - near.1).abs() >= (far.1 - middle.1).abs() { &mut far } else { &mut near } = middle;
                if !((far.1 - near.1).abs() >= KEPT * miss.abs()) {
                    return Ok(None);
                }
            }
            return Ok(Some(far.0 * step));
        }
        (step, known) = (RUNG * step, found);
    }
    Ok(None)
}

/// The best stencil over many stairs, if a smooth `step`, with its `slope` and `noise`, lies
/// within a single stair that ends before `reach`.
pub(super) fn over_hidden_stairs<T: Scalar>(
    section: &mut Section<'_, T>,
    (step, slope, noise): (f64, f64, f64),
    reach: f64,
    goal: Goal,
) -> Result<Option<Stencil>, Interrupt> {
    let (side, room) = section.wider_side();
    let change = &mut |step: f64| Ok(section.sample(side * step)?.1);
    let Some(distance) = find_jump(change, side * slope, [step, reach.min(room)], noise)? else { return Ok(None) };
    let rough = Stencil::measure(section, (2.0 * distance).min(room), noise, Goal { fewest_values: 4, ..goal })?;
    over_stairs(section, &rough, goal)
}

/// The best stencil over many stairs, if jumps are why the `rough` one is not smooth.
pub(super) fn over_stairs<T: Scalar>(
    section: &mut Section<'_, T>,
    rough: &Stencil,
    goal: Goal,
) -> Result<Option<Stencil>, Interrupt> {
    let (mut step, mut allowed) = (FIRST_STRIDE * rough.step, rough.roughness() / LEAST_GAIN);
    let (mut best, mut jump) = (None, rough.residual);
    for _ in 0..MOST_STRIDES {
        if !jump.is_finite() || step > section.step_limits().1 {
            break;
        }
        let mut stencil = Stencil::measure(section, step, jump, Goal { fewest_values: rough.values, ..goal })?;
        // Where the value is all but zero, as a sum of squares can be, its noise grows with the step.
        let growth = if stencil.variation() > section.value().abs() { LEAST_GAIN * step / rough.step } else { 0.0 };
        if !(stencil.residual <= rough.residual * growth.max(MOST_GROWTH)) || stencil.is_overgrown {
            break;
        } else if stencil.roughness() <= allowed {
            jump = jump.max(stencil.residual);
            stencil.noise = stencil.noise.max(jump);
            (best, allowed) = (Some(stencil).filter(Stencil::is_clear), stencil.roughness());
            if goal.is_met(&stencil, section.value()) {
                break;
            }
        } else if best.is_some() || stencil.residual > MOST_GROWTH * jump {
            // Next to one jump, the others may be many steps away. Only a residual that grows ends the climb.
            break;
        }
        step *= STRIDE;
    }
    // A bend next to the point also matters less the longer the step is. But only stairs are rough all the way.
    let Some(best) = best else { return Ok(None) };
    for share in TABLE_SHARES {
        if LEAST_GAIN * MOST_GROWTH * section.noise(share * best.step / TABLE_SPAN, best.step)? >= jump {
            return Ok(Some(best));
        }
    }
    Ok(None)
}
