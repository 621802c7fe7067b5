//! The slope of a function whose value, or one term of it, moves in jumps, as a rounded one does.
//!
//! Between two jumps that term is flat and no noise shows, so the search for a step settles there. But jumps matter
//! less the longer the step is, whereas a kink stays as rough and a curve gets rougher. Longer steps tell them apart.

use super::noise::TABLE_SPAN;
use super::section::Section;
use super::stencil::{Goal, Stencil};
use crate::error::Interrupt;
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
