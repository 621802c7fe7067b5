//! Runs that have stalled only because the arithmetic gave out on the way to an infinite fall.

use super::neighbourhood::{Neighbourhood, difference};
use crate::error::Interrupt;
use crate::kernel::vector;
use num_traits::Float;

/// An entry above this share of the greatest float has run out of room.
const END_OF_RANGE: f64 = 1e-3;
/// Noise of this share of the whole fall hides whether the value goes on falling.
const SWALLOWED: f64 = 1e-3;
const SWALLOWED_IF_STRAIGHT: f64 = 1e-4;
/// A value has a limit if it was settled over this share of the exponents. A logarithm is so over a fifth of that.
const SETTLED_RANGE: f64 = 0.05;

/// If x has fallen all the way to the end of the range of floats: whether the value had settled by then.
pub(super) fn at_end_of_range(space: &mut Neighbourhood) -> Result<Option<bool>, Interrupt> {
    let (x, start, greatest) = (space.centre().x.clone(), space.start(), space.candidate().format.greatest);
    if !(space.fall() > 0.0 && vector::largest(&x) > END_OF_RANGE * greatest) {
        return Ok(None);
    }
    if growth_since_settling(space) > Float::powf(greatest, SETTLED_RANGE) {
        return Ok(Some(true));
    }
    let has_run_off = |i: usize| x[i].abs() > Float::sqrt(greatest);
    let earlier = (0..x.len()).map(|i| if has_run_off(i) { start[i].midpoint(x[i]) } else { x[i] }).collect();
    Ok(Some(space.look_at(earlier)?.change.abs() <= Float::sqrt(space.epsilon()) * space.fall()))
}

/// Whether the value has fallen to where its own rounding, or overflow, swallows any further fall.
/// `is_blocked` says that something stands in the way down.
pub(super) fn is_swallowed(space: &mut Neighbourhood, is_blocked: bool) -> Result<bool, Interrupt> {
    // From here on, squares overflow.
    let (candidate, huge) = (space.candidate(), Float::sqrt(END_OF_RANGE * space.candidate().format.greatest));
    let (size, depth) = (vector::largest(&candidate.x), -candidate.value);
    let has_overflowed = depth > huge * huge || size.min(depth) > huge || (is_blocked && size.max(depth) > huge);
    if has_overflowed || !is_falling(space) {
        return Ok(has_overflowed && has_outrun_start(space));
    }
    if is_blocked || space.noise() > Float::sqrt(space.epsilon()) * depth {
        space.add_jitter()?;
    }
    // Less noise will do where the value has fallen in proportion to the distance, as it does towards no bowl.
    let way = difference(&space.start(), &space.centre().x);
    let is_straight = (SWALLOWED_IF_STRAIGHT..SWALLOWED).contains(&(space.noise() / depth))
        && has_run_off(space)
        && (0.45..0.55).contains(&(space.look(0.5, &way)?.change / space.fall()));
    Ok(is_straight || is_lost_in_noise(space)?)
}

fn has_run_off(space: &Neighbourhood) -> bool {
    space.centre().x.iter().zip(space.start()).any(|(x, start)| SWALLOWED * x.abs() > start.abs())
}

/// Whether the value has fallen by far more than it had, and did not settle while x still had far to go.
pub(super) fn is_falling(space: &Neighbourhood) -> bool {
    has_outrun_start(space) && SWALLOWED * growth_since_settling(space) < 1.0
}

/// The factor by which x has grown since the value settled.
fn growth_since_settling(space: &Neighbourhood) -> f64 {
    vector::largest(&space.centre().x) / vector::largest(&space.anchor().0)
}

fn has_outrun_start(space: &Neighbourhood) -> bool {
    space.fall() > 2.0 * space.candidate().start_value.abs()
}

/// Whether the run has gone to where the noise is far greater than at its start, and counts beside its value.
pub(super) fn is_lost_in_noise(space: &mut Neighbourhood) -> Result<bool, Interrupt> {
    let value = space.candidate().value.abs();
    let scale = if value > space.levels().visible { value } else { space.scale() };
    if !(has_run_off(space) && space.fall() > 0.0 && space.noise() >= SWALLOWED * scale) {
        return Ok(false);
    }
    // A loss that is as noisy at the start has not fallen at all. A start at exactly zero may hide that.
    let (start, way) = (space.start(), difference(&space.centre().x, &space.start()));
    for share in [0.0, SWALLOWED / 10.0] {
        let near = space.look_at(space.advance(&start, share, &way))?;
        if space.measure_noise(&near, &way, share / 4.0, share.max(space.epsilon()))? >= SWALLOWED * space.noise() {
            return Ok(false);
        }
    }
    Ok(true)
}
