//! Whether a level valley is a set of minima, or the tail of a fall that never ends.

use super::descent::Basis;

use super::neighbourhood::{Neighbourhood, Sample, difference, scaled};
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
/// One of more than this share of the way to the centre is that of a bowl around it.
const BOWL_DECAY: f64 = 0.3;
/// Enough to find one level between the least and the greatest float, and then to close in on it.
const MOST_BISECTIONS: usize = 40;

/// Whether the valley with these two ends is an asymptote.
pub(super) fn is_asymptote(space: &mut Neighbourhood, across: &Basis, ends: [&End; 2]) -> Result<bool, Interrupt> {
    for (end, other) in [(ends[0], ends[1]), (ends[1], ends[0])] {
        let open = end.sample();
        let outward = space.offset(&open.x);
        let i = typical_mover(space, &outward);
        let is_boxed = (if outward[i] > 0.0 { space.bounds(i).1 } else { space.bounds(i).0 }).is_finite();

        if is_boxed || space.length(&outward) < 1.0 {
            continue;
        }
        // A far rise may show only that the floor was lost, but it is no ground for a long search.
        let is_open = !matches!(end, End::Rise(_));
        let found = match other {
            _ if !is_open && space.length(&outward) < OPEN => false,
            End::Rise(edge) if outward[i].abs() < OPEN * space.offset(&edge.x)[i].abs() => false,
            End::Rise(edge) if is_behind(space, edge, i) && is_tail(space, across, edge.clone())? => true,
            _ => is_open && has_tail_behind(space, across, &outward, i)?,
        };
        if found && is_straight(space, across, other.sample())? && is_straight(space, across, open)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Of the variables that move along `outward`, the one that has come the median way along it since the start.
/// The one that moves most for its size may only happen to be next to zero.
fn typical_mover(space: &Neighbourhood, outward: &[f64]) -> usize {
    let (x, start) = (&space.centre().x, space.start());
    let mut movers: Vec<usize> = (0..x.len()).filter(|&i| space.moves(outward, i)).collect();
    let travel = |i: usize| (x[i] - start[i]) / outward[i];
    movers.sort_by(|&i, &j| travel(i).total_cmp(&travel(j)));
    movers.get(movers.len() / 2).copied().unwrap_or_default()
}

/// Whether the valley sets out straight towards `end`. Where one bends, a rise may show only that its floor was lost.
fn is_straight(space: &mut Neighbourhood, across: &Basis, end: &Sample) -> Result<bool, Interrupt> {
    let (way, levels) = (space.offset(&end.x), space.levels());
    let near = space.look((OPEN / space.length(&way)).min(1.0), &way)?;
    let near = relax(space, across, near, &levels)?.0;
    let middle = space.look(0.5, &space.offset(&near.x))?;
    let noise = space.jitter(&middle)?.max(space.noise());
    Ok(middle.change
        <= end.change.min(near.change).clamp(0.0, space.first_share() * space.scale())
            + space.levels_above(noise).least)
}

/// Whether variable `i` has run off from `edge`: that lies back towards the start or the origin, and not far beyond
/// them.
fn is_behind(space: &Neighbourhood, edge: &Sample, i: usize) -> bool {
    let x = space.centre().x[i];
    // Where another variable has grown by half the digits, this one has too few left to stay on the floor.
    100.0 * Float::sqrt(space.epsilon()) * space.length(&space.offset(&edge.x)) < 1.0
        && [space.start()[i], 0.0].iter().any(|origin| (0.0..=2.0).contains(&((edge.x[i] - x) / (origin - x))))
}

/// Whether the rise at `edge` fades towards the centre without ever ending.
fn is_tail(space: &mut Neighbourhood, across: &Basis, mut edge: Sample) -> Result<bool, Interrupt> {
    if !space.differentiate(&mut edge)? {
        return Ok(false);
    }
    let inward = difference(&space.centre().x, &edge.x);
    let decay = edge.change / -vector::dot(&edge.gradient, &inward);
    if !(decay > 0.0 && decay <= BOWL_DECAY) {
        return Ok(false);
    }
    if decay * space.length(&inward) >= LONG_DECAY {
        return Ok(true);
    }
    let (nearer, levels) = (space.look_at(space.advance(&edge.x, DECAY_LENGTHS * decay, &inward))?, space.levels());
    let left = relax(space, across, nearer, &levels)?.0;
    if !(left.change > 2.0 * space.noise() && left.change < edge.change) {
        return Ok(false);
    }
    // High up, a tail may not have its final shape yet.
    Ok(left.change > LEFT_OF_TAIL * edge.change || (left.change > levels.least && is_tail(space, across, left)?))
}

/// Looks for the edge of a valley that is open `outward` on the way back to the start. x may have run so far that
/// steps from it would pass over all that lies there.
fn has_tail_behind(
    space: &mut Neighbourhood,
    across: &Basis,
    outward: &[f64],
    leading: usize,
) -> Result<bool, Interrupt> {
    let (x, start) = (space.centre().x.clone(), space.start());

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
            let is_algebraic =
                0.0 < share && share < 0.25 && relax(space, across, farther, &levels)?.0.change > levels.visible;
            return Ok(is_on_floor && (is_algebraic || is_tail(space, across, sample)?));
        }
        if sample.change < least && bisections == 0 {
            break;
        }
        *if sample.change < least { &mut low } else { &mut high } = share;
    }
    Ok(false)
}
