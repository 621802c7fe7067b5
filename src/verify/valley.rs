//! Following a direction by values, to where they first change.

use super::bracket::{Bracket, STRIDE, farthest};
use super::descent::{Basis, Effort, descend};
use super::neighbourhood::{Levels, Neighbourhood, Sample, difference, scaled};
use crate::error::Interrupt;
use crate::kernel::vector;
use alloc::vec::Vec;
use num_traits::Float;

/// Between these multiples of a variable's size, a plateau is crossed by doublings, since a dip may be narrow.
const CAREFUL: core::ops::Range<f64> = 0.1..1e4;
/// On the way to the origin, where features are likeliest, it is crossed by way of these shares of the variable.
const LANDMARKS: [f64; 5] = [0.5, 0.25, 0.06, 0.004, 0.0];
/// Within this multiple of a variable's size, the loss is taken to be computed as well as at the centre.
const NEAR: f64 = 2.0;
/// What one return to the floor of a valley may spend, and one side of a valley.
const RELAXATION: Effort = Effort::new(24, 2);
const MOST_LOOKS: usize = 200;
/// A rise that a return to the floor has cut to this share, and is still cutting, was the valley's wall.
const WALL_SHARE: f64 = 1e-6;
/// A valley that can be followed only in steps shorter than this share of the way so far has been lost.
const LEAST_GROWTH: f64 = 1.05;
/// A direction that is shorter than the first look by this factor is followed from its own length too.
const FAR_SHORTER: f64 = 1e3;

/// The powers by which a minimum may rise, from a kink to a flat one.
const POWERS: core::ops::Range<f64> = 0.9..12.0;

/// A valley with no more walls than this is worth three more looks at each.
const FEW_WALLS: usize = 8;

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

impl End {
    pub(super) fn sample(&self) -> &Sample {
        let (Self::Fall(sample) | Self::Rise(sample) | Self::Level(sample) | Self::Wall(sample)) = self;
        sample
    }
}

/// Descends to the floor of a valley, whose walls `across` spans.
pub(super) fn relax(
    space: &mut Neighbourhood,
    across: &Basis,
    sample: Sample,
    levels: &Levels,
) -> Result<(Sample, bool), Interrupt> {
    if !(sample.change > levels.visible && sample.change.is_finite()) {
        return Ok((sample, true));
    }
    let wall = sample.change;
    let is_done = |space: &Neighbourhood, at: &Sample| {
        at.change <= levels.visible || across.reach(space, &at.gradient) <= space.first_share() * at.change
    };
    let mut descent = descend(space, across, sample, RELAXATION, &is_done)?;
    if !descent.is_finished && descent.lowest.change <= WALL_SHARE * wall {
        (descent.lowest.change, descent.is_finished) = (descent.lowest.change.min(0.0), true);
    }
    if let Basis::Dense(columns) = across
        && space.is_differenced()
        && columns.len() <= FEW_WALLS
    {
        for column in columns {
            if (levels.visible..levels.most).contains(&descent.lowest.change) {
                let size = STRIDE * Float::sqrt(descent.lowest.change);
                descent.lowest = to_vertex(space, descent.lowest, column, size)?;
            }
        }
    }
    Ok((descent.lowest, descent.is_finished))
}

/// Goes by values to the lowest point along a `column`, from two looks at this `size`.
/// A differenced gradient vanishes beside it.
pub(super) fn to_vertex(
    space: &mut Neighbourhood,
    from: Sample,
    column: &[f64],
    size: f64,
) -> Result<Sample, Interrupt> {
    let mut look = |size| space.look_at(space.advance(&from.x, size, column));
    let [ahead, behind] = [look(size)?.change, look(-size)?.change];
    let vertex = look(size * (behind - ahead) / (2.0 * (ahead + behind - 2.0 * from.change)))?;
    Ok(if vertex.change < from.change { vertex } else { from })
}

/// Follows the valley that sets out along `direction`, and whose walls `across` spans.
/// Changes like `residue` are of no account: the direction itself is that far off the floor.
pub(super) fn follow(
    space: &mut Neighbourhood,
    across: &Basis,
    direction: &[f64],
    residue: f64,
) -> Result<End, Interrupt> {
    let first = space.first_share() / space.length(direction);
    let end = follow_from(space, across, direction, first, residue)?;
    // A variable at zero has only a guess for its size, and all that matters may be as near as the direction is long.
    if first > FAR_SHORTER
        && !matches!(end, End::Fall(_))
        && let fall @ End::Fall(_) = follow_from(space, across, direction, 1.0, residue)?
    {
        return Ok(fall);
    }
    Ok(end)
}

/// [`follow`], with a `first` look at this multiple of the direction.
fn follow_from(
    space: &mut Neighbourhood,
    across: &Basis,
    direction: &[f64],
    first: f64,
    residue: f64,
) -> Result<End, Interrupt> {
    let (shortest, longest) = (2.0 * space.ulp(&space.centre().x, direction), farthest(space, direction));
    let (unit, last_look) = (space.length(direction), space.looks() + MOST_LOOKS);
    let leading = space.leading(direction);
    let to_origin = -space.centre().x[leading] / direction[leading];
    let mut bracket = Bracket::new(shortest, longest);
    // Each point has its size: how far along the valley it is, as a multiple of `direction`.
    let (mut level, mut beyond) = ((0.0, space.centre().clone()), None::<(f64, Sample)>);

    let (mut size, mut tangent, mut most_growth) = (first.max(shortest), direction.to_vec(), f64::INFINITY);
    let mut noise = space.noise().max(residue);
    loop {
        let levels = space.levels_above(noise);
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
        // The direction's own error explains a rise, but no fall.
        if is_short
            && noise == residue
            && size * unit <= NEAR
            && sample.change < -space.levels().visible
            && let Some(lower) = fall(space, across, sample.clone(), &scaled(size, &tangent))?
        {
            return Ok(End::Fall(lower));
        }
        if !is_short && sample.change.is_finite() && (beyond.is_none() || !levels.is_too_long(sample.change)) {
            let here = if is_smooth_rise(space, &sample) {
                noise
            } else {
                space.noise_at(&sample, &scaled(size, &tangent))?
            };
            if here > 2.0 * noise && space.levels_above(here).is_too_short(sample.change) {
                (noise, beyond) = (here, None);
                bracket.reopen();
                sample.change = 0.0;
            } else if sample.change < 0.0 && (size * unit <= NEAR || !levels.is_too_long(sample.change)) {
                if let Some(lower) = fall(space, across, sample.clone(), &scaled(size, &tangent))? {
                    return Ok(End::Fall(lower));
                } else if levels.is_too_long(sample.change) {
                    return Ok(End::Wall(level.1));
                }
                (noise, sample.change) = (noise.max(-sample.change), 0.0);
            } else if !levels.is_too_long(sample.change) {
                return rise(space, across, (size, sample), &level, noise.max(here));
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
                let careful = if size * unit < CAREFUL.end { (2.0 * size).max(CAREFUL.start / unit) } else { longest };
                let landmarks = LANDMARKS.iter().map(|share| (1.0 - share) * to_origin);
                let landmark = landmarks.filter(|&landmark| landmark > size).fold(careful, f64::min);
                next = next.map(|next| next.min(landmark).min(most_growth * size));
            }
        }
        // A jump that is as nothing beside the run's fall is the first of the value's own stairs.
        if next.is_none()
            && let Some((at, jump)) = beyond.take_if(|(_, jump)| jump.change.abs() <= space.epsilon() * space.scale())
        {
            (noise, next) = (jump.change.abs(), Some(at));
            bracket.reopen();
        }
        match next {
            Some(next) if space.looks() <= last_look => size = next,
            _ if beyond.is_some() => return Ok(End::Wall(level.1)),
            _ => return Ok(End::Level(level.1)),
        }
    }
}

/// Whether the slope at a `sample` next to the centre explains its rise as a power of the distance, so that it is no
/// noise.
fn is_smooth_rise(space: &Neighbourhood, sample: &Sample) -> bool {
    let step = space.offset(&sample.x);
    let is_next =
        !sample.gradient.is_empty() && sample.change > 0.0 && space.length(&step) <= 2.0 * space.first_share();
    is_next && POWERS.contains(&(vector::dot(&sample.gradient, &step) / sample.change))
}

/// Checks that no dip lies between the last `level` point of a valley and the `edge` at which it rises.
fn rise(
    space: &mut Neighbourhood,
    across: &Basis,
    (size, edge): (f64, Sample),
    level: &(f64, Sample),
    noise: f64,
) -> Result<End, Interrupt> {
    let (way, levels) = (difference(&edge.x, &level.1.x), space.levels_above(noise));
    // One level look may be on the far side of a dip.
    let (mut share, mut change, mut farther) = (1.0, edge.change, edge.change);
    while change.max(farther) > levels.visible
        && share * (size - level.0) > STRIDE * level.0.max(space.epsilon() * size)
    {
        share /= STRIDE;
        let nearer = space.look_at(space.advance(&level.1.x, share, &way))?;
        let nearer = relax(space, across, nearer, &levels)?.0;
        farther = core::mem::replace(&mut change, nearer.change);
        if change < -levels.visible
            && let Some(lower) = fall(space, across, nearer, &scaled(share, &way))?
        {
            return Ok(End::Fall(lower));
        }
    }
    Ok(End::Rise(edge))
}

/// Follows a fall to its end, unless it is noise. `step` is the way to the `sample` that shows it, as the valley now
/// heads.
pub(super) fn fall(
    space: &mut Neighbourhood,
    across: &Basis,
    mut sample: Sample,
    step: &[f64],
) -> Result<Option<Sample>, Interrupt> {
    // Far out, a fall with no slope to it is the work of underflow or overflow.
    let is_near = space.length(&space.offset(&sample.x)) <= NEAR;
    if !space.differentiate(&mut sample)? {
        return Ok(None);
    }
    let mut is_real = is_near || vector::dot(&sample.gradient, step) < sample.change / 16.0;
    if !is_real && space.is_differenced() {
        // Differences can miss a slope that values show.
        is_real = (0.1..0.9).contains(&(space.look(0.5, &space.offset(&sample.x))?.change / sample.change));
    }
    (is_real && space.is_lower(&sample)?).then(|| extend(space, across, sample)).transpose()
}

/// Tries as far again as the run has come, if the slope along that way still counts beside its fall. Far out, floats
/// are too coarse for any short step to stay in a valley.
pub(super) fn go_on(space: &mut Neighbourhood) -> Result<Option<Sample>, Interrupt> {
    let travel = difference(&space.centre().x, &space.start());
    if !(vector::dot(&travel, &space.centre().gradient).abs() > space.first_share() * space.fall()) {
        return Ok(None);
    }
    let mut sample = space.look(1.0, &travel)?;
    let is_lower =
        sample.change < -space.fall() / 2.0 && space.is_lower(&sample)? && space.differentiate(&mut sample)?;
    is_lower.then(|| extend(space, &Basis::Dense(Vec::new()), sample)).transpose()
}

/// Goes on from the centre through `lowest`, for as long as the floor of that valley falls.
pub(super) fn extend(space: &mut Neighbourhood, across: &Basis, mut lowest: Sample) -> Result<Sample, Interrupt> {
    let (mut growth, last_look) = (STRIDE, space.looks() + MOST_LOOKS);
    while space.looks() < last_look {
        let step = space.offset(&lowest.x);
        let sample = space.look(growth, &step)?;
        // A straight valley falls in proportion to the distance.
        let is_on_floor = |sample: &Sample| sample.change <= 0.9 * growth * lowest.change;
        let mut sample = descend(space, across, sample, RELAXATION, &|_, at| is_on_floor(at))?.lowest;
        if !(sample.change < lowest.change && space.differentiate(&mut sample)?) {
            break;
        }
        if space.length(&step) > CAREFUL.end && is_on_floor(&sample) {
            growth = (growth * growth).min(1.0 / space.first_share());
        }
        lowest = sample;
    }
    Ok(lowest)
}
