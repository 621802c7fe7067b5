//! Following a direction by values, to where they first change.

use super::bracket::{Bracket, STRIDE, farthest};
use super::descent::{Basis, Effort, descend};
use super::neighbourhood::{Levels, Neighbourhood, Sample, difference, scaled};
use crate::error::Interrupt;
use crate::kernel::vector;
use alloc::vec::Vec;
use num_traits::Float;

/// Between these multiples of a variable's size, a plateau is crossed in short strides, since a dip may be narrow.
const CAREFUL: core::ops::Range<f64> = 0.1..1e4;
/// What one return to the floor of a valley may spend, and one side of a valley.
const RELAXATION: Effort = Effort { looks: 12, patience: 1 };
const MOST_LOOKS: usize = 200;
/// A rise that a return to the floor cuts to this share was the valley's wall.
const WALL_SHARE: f64 = 1e-6;
/// A valley that can be followed only in steps shorter than this share of the way so far has been lost.
const LEAST_GROWTH: f64 = 1.05;

/// How a valley ends.
pub(super) enum End {
    /// It falls, down to this sample.
    Fall(Sample),
    /// It rises, first at this sample.
    Rise(Sample),
    /// It stays level as far as this sample: to the end of the range, the box, or what can be followed.
    Level(Sample),
    /// It stays level up to a jump, or the edge of the domain.
    Wall(Sample),
}

/// Descends to the floor of a valley, whose walls `across` spans.
pub(super) fn relax(
    space: &mut Neighbourhood,
    across: &Basis,
    sample: Sample,
    levels: &Levels,
) -> Result<(Sample, bool), Interrupt> {
    let floor = levels.visible.max(WALL_SHARE * sample.change);
    if !(sample.change > floor) {
        return Ok((sample, true));
    }
    let mut descent = descend(space, across, sample, RELAXATION, &|sample| sample.change <= floor)?;
    if descent.lowest.change <= floor {
        descent.lowest.change = descent.lowest.change.min(0.0);
    }
    Ok((descent.lowest, descent.is_finished))
}

/// Follows the valley that sets out along `direction`, and whose walls `across` spans.
pub(super) fn follow(space: &mut Neighbourhood, across: &Basis, direction: &[f64]) -> Result<End, Interrupt> {
    let (shortest, longest) = (2.0 * space.ulp(&space.centre().x, direction), farthest(space, direction));
    let (unit, last_look) = (space.length(direction), space.looks() + MOST_LOOKS);
    let mut bracket = Bracket::new(shortest, longest);
    // Each point has its size: how far along the valley it is, as a multiple of `direction`.
    let (mut level, mut beyond) = ((0.0, space.centre().clone()), None::<(f64, Sample)>);
    let (mut size, mut tangent, mut most_growth) = (shortest.max(1.0), direction.to_vec(), f64::INFINITY);
    // The noise at size 1, if it grows as cancelling squares make it.
    let mut noise = 0.0;
    loop {
        let levels = space.levels_above(space.noise().max(noise * size * size));
        let sample = space.look_at(space.advance(&level.1.x, size - level.0, &tangent))?;
        if sample.x == level.1.x && beyond.is_none() {
            return Ok(End::Level(level.1));
        }
        let (mut sample, is_on_floor) = relax(space, across, sample, &levels)?;
        if !is_on_floor && level.0 > 0.0 && beyond.is_none() && sample.change.is_finite() {
            // The valley bends too much for a step this long.
            most_growth = Float::sqrt((size / level.0).min(STRIDE * STRIDE));
            if most_growth < LEAST_GROWTH || space.looks() > last_look {
                return Ok(End::Level(level.1));
            }
            size = most_growth * level.0;
            continue;
        }
        let is_short = levels.is_too_short(sample.change);
        if !is_short && sample.change.is_finite() && (beyond.is_none() || !levels.is_too_long(sample.change)) {
            let here = space.noise_at(&sample)?;
            if space.levels_above(here).visible >= sample.change.abs() {
                (noise, beyond, bracket) = (here / (size * size), None, Bracket::new(shortest, longest));
                sample.change = 0.0;
            } else if !levels.is_too_long(sample.change) {
                return conclude(space, sample, &scaled(size, &tangent));
            }
        }
        let mut next = bracket.next(size, sample.change, &levels);
        if levels.is_too_short(sample.change) {
            tangent = scaled(1.0 / (size - level.0), &difference(&sample.x, &level.1.x));
            level = (size, sample);
        } else {
            beyond = Some((size, sample));
        }
        match &beyond {
            Some((size, sample)) if sample.change.is_finite() && *size <= STRIDE * level.0 => {
                tangent = scaled(1.0 / (size - level.0), &difference(&sample.x, &level.1.x));
            }
            Some(_) => {}
            None => {
                let careful =
                    if size * unit < CAREFUL.end { (STRIDE * size).max(CAREFUL.start / unit) } else { longest };
                next = next.map(|next| next.min(careful).min(most_growth * size));
            }
        }
        match next {
            Some(next) if space.looks() <= last_look => size = next,
            _ if beyond.is_some() => return Ok(End::Wall(level.1)),
            _ => return Ok(End::Level(level.1)),
        }
    }
}

/// What the first change along a valley means. `step` is the way there, as the valley now heads.
fn conclude(space: &mut Neighbourhood, mut sample: Sample, step: &[f64]) -> Result<End, Interrupt> {
    if sample.change > 0.0 {
        return Ok(End::Rise(sample));
    }
    // A fall with no slope to it is the work of underflow or overflow.
    if !(space.differentiate(&mut sample)? && vector::dot(&sample.gradient, step) < sample.change / 16.0) {
        return Ok(End::Wall(space.centre().clone()));
    }
    Ok(End::Fall(extend(space, sample)?))
}

/// Goes on along the line from the centre through `lowest`, for as long as the value falls.
pub(super) fn extend(space: &mut Neighbourhood, mut lowest: Sample) -> Result<Sample, Interrupt> {
    let mut growth = STRIDE;
    loop {
        let step: Vec<f64> = space.offset(&lowest.x);
        let mut sample = space.look(growth, &step)?;
        if !(sample.change < lowest.change && space.differentiate(&mut sample)?) {
            return Ok(lowest);
        }
        if space.length(&step) > CAREFUL.end {
            growth = (growth * growth).min(1.0 / space.epsilon());
        }
        lowest = sample;
    }
}
