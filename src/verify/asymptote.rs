//! Whether a level valley is a set of minima, or the tail of a fall that never ends.

use super::descent::Basis;
use super::model::Suspect;
use super::neighbourhood::{Candidate, Neighbourhood, Sample, difference, scaled};
use super::valley::{End, relax};
use crate::error::Interrupt;
use crate::kernel::vector;
use alloc::vec::Vec;
use num_traits::Float;

/// A valley is open on a side where it stays level for this multiple of the distance at which the other side rises.
const OPEN: f64 = 4.0;

/// A rise r with slope r′ has the decay length r/r′. This many of those nearer, e⁻³ of an exponential tail is left, and
/// more of an algebraic one, but less than half that of a power up to the eighth, such as a squared hinge.
const DECAY_LENGTHS: f64 = 3.0;
const LEFT_OF_TAIL: f64 = 0.025;
/// A decay length of this share of x is a tail's in any case, since the rise is so small.
const LONG_DECAY: f64 = 0.05;
/// Terms that cancel have grown by this factor, and so has the noise.
const RUN_OFF: f64 = 100.0;
/// A variable has been driven if it has grown by this factor, and the valley is level for this share of that way more.
const GROWN: f64 = 2.0;
const LEVEL_AHEAD: f64 = 0.3;
/// Behind, it must end within this share of that way, since any valley is lost next to the origin.
const MOST_BEHIND: f64 = 0.95;
/// A flat minimum has tails too, but its ends are about equally far.
const LOPSIDED: f64 = 0.75;
/// Enough to find one level between the least and the greatest float, and then to close in on it.
const MOST_BISECTIONS: usize = 40;

/// Whether the valley with these two ends is an asymptote.
pub(super) fn is_asymptote(space: &mut Neighbourhood, across: &Basis, ends: [&End; 2]) -> Result<bool, Interrupt> {
    for (end, other) in [(ends[0], ends[1]), (ends[1], ends[0])] {
        let open = end.sample();
        let outward = space.offset(&open.x);
        let i = space.leading(&outward);
        let is_boxed = (if outward[i] > 0.0 { space.bounds(i).1 } else { space.bounds(i).0 }).is_finite();
        if !is_boxed && was_driven_along(space, across, open, other)? {
            return Ok(true);
        }
        if is_boxed || space.length(&outward) < 1.0 {
            continue;
        }
        // A far rise may show only that the floor was lost, but it is no ground for a long search.
        let is_open = !matches!(end, End::Rise(_));
        let found = match other {
            _ if is_cancelling(space, &outward) => true,
            _ if !is_open && space.length(&outward) < OPEN => false,
            End::Rise(edge) if outward[i].abs() < OPEN * space.offset(&edge.x)[i].abs() => false,
            End::Rise(edge) if is_behind(space, edge, i) && is_tail(space, across, edge.clone())? => true,
            _ => is_open && has_tail_behind(space, across, &outward)?,
        };
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether x was driven along this valley, which is level on to `open`. A gradient does not lead along one that is truly
/// level. If it is straight it may be a hinge's, unless its `other` end is a tail.
fn was_driven_along(space: &mut Neighbourhood, across: &Basis, open: &Sample, other: &End) -> Result<bool, Interrupt> {
    let (Candidate { anchor, start, value, .. }, x, edge) = (space.candidate(), &space.centre().x, other.sample());
    let i = space.leading(&space.offset(&open.x));
    let (ahead, behind, is_near) = (open.x[i] - x[i], x[i] - edge.x[i], space.length(&space.offset(&edge.x)) <= OPEN);
    let has_grown = |earlier: f64, factor: f64| x[i].abs() > factor * earlier.abs() && ahead * x[i] > 0.0;
    // The valley goes well on, but ends behind before it is back at an earlier point.
    let ends_before = |earlier: f64| {
        let [ahead, behind] = [ahead, behind].map(|way| way / (x[i] - earlier));
        is_near && ahead >= LEVEL_AHEAD && (0.0..=MOST_BEHIND.min(2.0 * ahead)).contains(&behind)
    };
    let (start, anchor) = (space.part(start)[i], anchor.as_ref().map_or(x[i], |(anchor, _)| space.part(anchor)[i]));
    // One long move may have both settled the value and carried x off.
    let may_have_leapt =
        has_grown(start, OPEN * OPEN) && !matches!(other, End::Level(_)) && space.noise() < value.abs();
    let has_end = (has_grown(anchor, GROWN) && ends_before(anchor)) || (may_have_leapt && ends_before(start));
    if !(has_end || has_grown(anchor, OPEN)) {
        return Ok(false);
    }
    let mut is_curved = false;
    for end in [edge, open] {
        let way = space.offset(&end.x);
        let chord = space.look(0.5, &way)?;
        // Far out, a straight valley's own rounding lifts it.
        is_curved |= chord.change > OPEN * end.change.max(space.levels().least)
            && chord.change > RUN_OFF * space.noise_at(&chord, &way)?;
    }
    let is_lopsided = has_end && matches!(other, End::Rise(_)) && behind / ahead < LOPSIDED;
    Ok(is_curved || (is_lopsided && is_tail(space, across, edge.clone())?))
}

/// Whether x went on travelling, after the value had settled, round the bend of a valley whose end does not show.
/// Such a valley, as where a·k is fixed and a grows, can be too narrow and too noisy to follow.
pub(super) fn has_run_off(space: &mut Neighbourhood, suspects: &[Suspect]) -> Result<bool, Interrupt> {
    let Candidate { value, start, start_value, anchor, hints, .. } = space.candidate();
    let (x, levels) = (space.centre().x.clone(), space.levels());
    let moves = |i: usize, step: &[f64]| RUN_OFF * step[i].abs() >= space.length(step) * space.sizes()[i];
    let is_suspect: Vec<bool> = (0..x.len()).map(|i| suspects.iter().any(|suspect| moves(i, &suspect.step))).collect();
    let has_grown = |i: usize, earlier: &[f64], factor: f64| x[i].abs() > factor * earlier[i].abs();

    if let Some((anchor, anchor_value)) = anchor {
        let (anchor, gain) = (space.part(anchor), anchor_value - value);
        if (0..x.len()).any(|i| is_suspect[i] && has_grown(i, &anchor, GROWN)) && bends(space, &anchor, gain)? {
            return Ok(true);
        }
        // A bowl would have a quarter of the gain left half way back.
        if (0..x.len()).any(|i| is_suspect[i] && anchor[i] != 0.0 && has_grown(i, &anchor, OPEN))
            && gain > RUN_OFF * levels.least
            && space.look(0.5, &space.offset(&anchor))?.change < gain / RUN_OFF
        {
            return Ok(true);
        }
        // What is left of a tail falls as 1/x. Where that is too little to show, the model's bowl may be made of noise.
        let resolution = RUN_OFF * if hints.differenced { levels.target } else { levels.least };
        let is_lost = |i: usize| anchor[i] != 0.0 && has_grown(i, &anchor, OPEN.max(gain / resolution));
        if (0..x.len()).any(is_lost) && crosses_wall(space, &anchor, gain)? {
            return Ok(true);
        }
    }
    // One long move may have both settled the value and carried x off.
    let start = space.part(start);
    let has_leapt = |i: usize| is_suspect[i] && start[i] != 0.0 && has_grown(i, &start, RUN_OFF * RUN_OFF);
    Ok((0..x.len()).any(has_leapt) && crosses_wall(space, &start, start_value - value)?)
}

/// Whether the straight way back to an `earlier` point, which is higher by `gain`, leads far above both.
fn crosses_wall(space: &mut Neighbourhood, earlier: &[f64], gain: f64) -> Result<bool, Interrupt> {
    Ok(space.look(0.5, &space.offset(earlier))?.change > RUN_OFF * gain.max(space.levels().visible))
}

/// Whether that way is clearly steeper at first than on the whole. It is so for no convex objective.
fn bends(space: &mut Neighbourhood, earlier: &[f64], gain: f64) -> Result<bool, Interrupt> {
    let mut least_slope = gain;
    for share in [0.5, 0.125, 0.01, 0.001] {
        let change = space.look(share, &space.offset(earlier))?.change;
        if change > GROWN * share * least_slope + space.levels().least {
            return Ok(true);
        }
        least_slope = least_slope.min(change / share);
    }
    Ok(false)
}

/// Whether terms have grown, along a valley that leads on `outward`, until their rounding hides whatever fall is left.
/// A gradient does not lead along a valley that is truly level.
fn is_cancelling(space: &Neighbourhood, outward: &[f64]) -> bool {
    let (x, start, value) = (&space.centre().x, space.start(), space.candidate().value.abs());
    let moved = (0..x.len()).filter(|&i| outward[i].abs() >= 0.5 * space.sizes()[i]);
    let has_run_off = |i: usize| outward[i] * x[i] > 0.0 && x[i].abs() > RUN_OFF * start[i].abs();
    let has_lost_digits = space.noise() > RUN_OFF * space.epsilon() * value && space.levels().visible < value;
    has_lost_digits && moved.clone().count() > 1 && moved.clone().all(has_run_off)
}

/// Whether variable `i` has run off from `edge`: that lies back towards the start or the origin, and not far beyond them.
fn is_behind(space: &Neighbourhood, edge: &Sample, i: usize) -> bool {
    let x = space.centre().x[i];
    // Where another variable has grown by half the digits, this one has too few left to stay on the floor.
    RUN_OFF * Float::sqrt(space.epsilon()) * space.length(&space.offset(&edge.x)) < 1.0
        && [space.start()[i], 0.0].iter().any(|origin| (0.0..=2.0).contains(&((edge.x[i] - x) / (origin - x))))
}

/// Whether the rise at `edge` fades towards the centre without ever ending.
fn is_tail(space: &mut Neighbourhood, across: &Basis, mut edge: Sample) -> Result<bool, Interrupt> {
    if !space.differentiate(&mut edge)? {
        return Ok(false);
    }
    let inward = difference(&space.centre().x, &edge.x);
    let decay = edge.change / -vector::dot(&edge.gradient, &inward);
    if !(decay > 0.0 && decay.is_finite()) {
        return Ok(false);
    }
    if decay * space.length(&inward) >= LONG_DECAY {
        return Ok(true);
    }
    let (nearer, levels) = (space.look_at(space.advance(&edge.x, DECAY_LENGTHS * decay, &inward))?, space.levels());
    let left = relax(space, across, nearer, &levels)?.0.change;
    Ok(left > (LEFT_OF_TAIL * edge.change).max(2.0 * space.noise()) && left < edge.change)
}

/// Looks for the edge of a valley that is open `outward` on the way back to the start. x may have run so far that
/// steps from it would pass over all that lies there.
fn has_tail_behind(space: &mut Neighbourhood, across: &Basis, outward: &[f64]) -> Result<bool, Interrupt> {
    let (x, start) = (space.centre().x.clone(), space.start());
    let leading = space.leading(outward);
    let travel = (x[leading] - start[leading]) / outward[leading];
    if !(travel > 0.0) {
        return Ok(false);
    }
    let mut behind = difference(&x, &scaled(travel, outward));
    behind[leading] = start[leading];
    // A value that has all but vanished moves in stairs, far above its own rounding.
    let stairs = space.epsilon() * space.epsilon() * space.fall();
    let (way, levels) = (difference(&x, &behind), space.levels_above(space.noise().max(stairs)));
    let (mut high, mut low) = (0.0, 1.0);
    for bisections in 0..MOST_BISECTIONS {
        let share = match bisections {
            0 => 0.0,
            _ if high == 0.0 => (low * low / 2.0).max(f64::MIN_POSITIVE),
            _ if low > 4.0 * high => Float::sqrt(high) * Float::sqrt(low),
            _ => f64::midpoint(high, low),
        };
        let sample = space.look_at(space.advance(&behind, share, &way))?;
        let (sample, is_on_floor) = relax(space, across, sample, &levels)?;
        // The higher in the tail, the better its shape shows.
        let (least, most) = (if bisections == 0 { levels.least } else { levels.target }, levels.most);
        if (least..=most).contains(&sample.change) {
            let noise = space.noise_at(&sample, &space.offset(&sample.x))?;
            if sample.change <= space.levels_above(noise).least {
                break;
            }
            // An algebraic tail outlasts its own gradient, and is still there twice as far from the start.
            let farther = space.look_at(space.advance(&behind, (2.0 * share).min(1.0), &way))?;
            let is_algebraic = share < 0.25 && relax(space, across, farther, &levels)?.0.change > levels.visible;
            return Ok(is_on_floor && (is_algebraic || is_tail(space, across, sample)?));
        }
        if sample.change < least && bisections == 0 {
            break;
        }
        *if sample.change < least { &mut low } else { &mut high } = share;
    }
    Ok(false)
}
