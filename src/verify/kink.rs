//! Gradient sampling, for a point where the gradient jumps.
//!
//! Along a kink the value can fall although it rises along every axis. The shortest mean of the gradients on all sides
//! of x is the steepest way down. Only a mean of zero shows a minimum, to within how far their planes pass below x.

use super::bracket::STRIDE;
use super::hull::Hull;
use super::neighbourhood::{Neighbourhood, Sample, scaled};
use super::sampler::{MOST_WHITENED, Sampler};
use crate::error::{Interrupt, fault};
use crate::kernel::vector;
use alloc::vec::Vec;
use num_traits::Float;

/// Each kink that meets the others needs a few samples, and room for one.
const MOST_SAMPLES: usize = 600;
const MOST_KEPT: usize = 128;
/// So many samples in a row may fail to cut the mean to this share.
const MOST_IDLE: usize = 24;
const SHORTER: f64 = 0.998;
/// After so many gradients the run goes on by itself, which is faster where the objective is smooth.
const MOST_GRADIENTS: usize = 2000;
/// Coordinates may be made more even this many times in one place.
const MOST_ROUNDS: usize = 8;
/// A mean this short is zero, as far as its square can tell. In even coordinates a longer one will do, if none is
/// shorter.
const ZERO: f64 = 1e-7;
const SHORT: f64 = 1e-3;
/// The least spread, as a multiple of the noise. Differences need more room than a gradient does.
const SPREAD: f64 = 16.0;
const DIFFERENCED_SPREAD: f64 = 4096.0;
/// A minimum is not known if it may be this share of the variables' sizes away.
const COARSEST: f64 = 1e-4;
/// Unless the value is zero, the spread is set as if a whole size changed it by no more than this factor.
const STEEPEST: f64 = 1e3;
const GOLDEN_SECTION: f64 = 0.381_966;

/// Returns the lowest sample that it finds. If that is next to the centre and a minimum, the gain counts as noise.
/// Fails if it finds neither a minimum nor a clear gain.
pub(super) fn descend_kinks(space: &mut Neighbourhood) -> Result<Sample, Interrupt> {
    // What probes have taken for noise may have been the kinks themselves.
    let mut base = space.centre().clone();
    let noise = space.noise().min(2.0 * space.jitter(&base)?);
    let Some(slope) = slope_of_kinks(space, noise)? else { return Ok(base) };
    // A variable whose size is far too large would set a spread that hides all the others.
    let value = space.candidate().value.abs();
    let scale = if value > STEEPEST * space.epsilon() * slope { slope.min(STEEPEST * value) } else { slope };
    let finest = noise.max(space.epsilon() * scale) * if space.is_differenced() { DIFFERENCED_SPREAD } else { SPREAD };
    let coarsest = slope * if space.len() == 1 { 1.0 } else { COARSEST };
    // The finer the spread, the shorter the steps. Where those are too slow, half the digits must do.
    let half = (Float::sqrt(space.epsilon()) * scale.min(space.scale())).min(coarsest).max(finest);
    for spread in [finest, half].into_iter().skip(usize::from(space.len() > MOST_WHITENED || finest == half)) {
        let mut sampler = Sampler::new(space, slope, spread);
        let is_minimum = descend(space, &mut sampler, &mut base)?;
        // Rounding may leave both the value and some direction with only a few digits.
        let is_vague = (spread..STRIDE * spread / COARSEST).contains(&value) && sampler.reach(space) > COARSEST;
        if base.change < -half {
            return Ok(base);
        } else if is_minimum && spread <= coarsest && !is_vague {
            space.add_noise(spread.max(-base.change) / STRIDE);
            return Ok(base);
        }
    }
    let remedy = "smooth them, as Huber's loss does, or leave absolute values of variables to `l1`";
    Err(fault!(NotConverged, "x is stuck where kinks of the objective meet, and may not be the minimum; {remedy}")
        .into())
}

/// Moves `base` down the kinks. Returns whether it has come to their minimum.
fn descend(space: &mut Neighbourhood, sampler: &mut Sampler, base: &mut Sample) -> Result<bool, Interrupt> {
    let cost = if space.is_differenced() { 2 * space.len() + 1 } else { 1 };
    let (last_look, mut rounds, mut is_minimum) = (space.looks() + cost * MOST_GRADIENTS, 0, false);
    while rounds < MOST_ROUNDS {
        if space.looks() >= last_look {
            return Ok(false);
        }
        let is_even = sampler.whiten(space, base)?;
        match steepest_descent(space, sampler, base)? {
            Outcome::Lower(lower) => (*base, rounds) = (lower, 0),
            outcome => {
                (rounds, is_minimum) = (rounds + 1, matches!(outcome, Outcome::Minimum));
                if is_even && (is_minimum || !sampler.is_whitened()) {
                    break;
                }
            }
        }
    }
    Ok(is_minimum)
}

/// The rise over a whole size, if at some short distance the value rises in proportion to that. A smooth one does not.
fn slope_of_kinks(space: &mut Neighbourhood, noise: f64) -> Result<Option<f64>, Interrupt> {
    let (mut distance, mut nearer, mut was_straight) = (Float::cbrt(space.epsilon()).powi(2), 0.0, false);
    let direction: Vec<f64> = (0..space.len()).map(|i| space.random() * space.sizes()[i]).collect();
    while distance <= STRIDE * STRIDE * space.first_share() {
        let rise = (space.look(distance, &direction)?.change + space.look(-distance, &direction)?.change) / 2.0;
        let is_straight = nearer > SPREAD * noise && (STRIDE / 2.0..2.0 * STRIDE).contains(&(rise / nearer));
        // Where noise gives way to curvature, it is so once.
        if is_straight && was_straight {
            return Ok(Some(rise / distance));
        }
        (distance, nearer, was_straight) = (STRIDE * distance, rise, was_straight || is_straight);
    }
    Ok(None)
}

enum Outcome {
    Lower(Sample),
    Minimum,
    Unknown,
}

/// Gathers planes around `base` until their shortest mean leads down, or is zero.
fn steepest_descent(space: &mut Neighbourhood, sampler: &Sampler, base: &Sample) -> Result<Outcome, Interrupt> {
    let (mut hull, mut idle, mut mean) = (Hull::default(), 0, Sampler::scatter(space, 1.0));
    for _ in 0..MOST_SAMPLES {
        if idle == MOST_IDLE || hull.len() == MOST_KEPT {
            break;
        }
        idle += 1;
        let (length, is_first) = (vector::norm(&mean), hull.len() == 0);
        let downhill = if is_first { Sampler::scatter(space, 1.0 / STRIDE) } else { scaled(-1.0 / length, &mean) };
        let mut plane = sampler.plane(space, base, &downhill)?;
        if !is_first && plane.as_ref().is_some_and(|plane| vector::dot(&plane.slopes, &downhill) < -length / 2.0) {
            let (lowest, end) = search(space, base, &sampler.step(space, &downhill), sampler.spread())?;
            if lowest.change < base.change - sampler.spread() / STRIDE {
                return Ok(Outcome::Lower(lowest));
            }
            plane = sampler.plane(space, base, &scaled(end, &downhill))?;
        }
        if plane.is_some_and(|plane| hull.add(plane)) {
            mean = hull.shortest().slopes;
            if vector::norm(&mean) <= ZERO {
                return Ok(Outcome::Minimum);
            } else if is_first || vector::norm(&mean) < SHORTER * length {
                idle = 0;
            }
        }
    }
    Ok(if sampler.is_whitened() && hull.len() > 0 && vector::norm(&mean) <= SHORT {
        Outcome::Minimum
    } else {
        Outcome::Unknown
    })
}

/// The lowest point on the line from `base` along a `step`, and a multiple of that step at which the line has risen.
/// A golden section search, since values are all that a kink leaves to go by.
fn search(space: &mut Neighbourhood, base: &Sample, step: &[f64], spread: f64) -> Result<(Sample, f64), Interrupt> {
    let longest = space.length(step).recip() / space.first_share();
    let mut look = |size: f64| space.look_at(space.advance(&base.x, size, step));
    let (mut near, mut lowest, mut far) = (0.0, (0.0, base.clone()), 1.0);
    while far < longest {
        let sample = look(far)?;
        if !(sample.change <= lowest.1.change + spread / STRIDE) {
            break;
        } else if sample.change < lowest.1.change {
            near = core::mem::replace(&mut lowest, (far, sample)).0;
        }
        far *= STRIDE;
    }
    let end = far;
    while far - near > 1.0 / STRIDE && far - near > STRIDE * f64::EPSILON * far.max(end) {
        let is_ahead = far - lowest.0 > lowest.0 - near;
        let size = lowest.0 + GOLDEN_SECTION * (if is_ahead { far } else { near } - lowest.0);
        let sample = look(size)?;
        if sample.change < lowest.1.change {
            *if is_ahead { &mut near } else { &mut far } = core::mem::replace(&mut lowest, (size, sample)).0;
        } else {
            *if is_ahead { &mut far } else { &mut near } = size;
        }
    }
    Ok((lowest.1, end))
}
