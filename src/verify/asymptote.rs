//! Whether a level valley is a set of minima, or the tail of a fall that never ends.

use super::descent::Basis;
use super::neighbourhood::{Levels, Neighbourhood, Sample, difference, scaled};
use super::valley::{End, relax};
use crate::error::Interrupt;
use crate::kernel::vector;
use num_traits::Float;

/// A valley is open on a side where it stays level for this multiple of the distance at which the other side rises.
const OPEN: f64 = 4.0;
/// A rise at this multiple of a variable's size shows only that the direction was not exactly the valley's.
const LOST: f64 = 1e4;
/// A rise r with slope r′ has the decay length r/r′. This many of those nearer, e⁻³ of an exponential tail is left, and
/// more of an algebraic one, but less than half that of a power up to the eighth, such as a squared hinge.
const DECAY_LENGTHS: f64 = 3.0;
const LEFT_OF_TAIL: f64 = 0.025;
/// A decay length of this share of x is a tail's in any case, since the rise is so small.
const LONG_DECAY: f64 = 0.05;
/// Enough to find one level between the least and the greatest float, and then to close in on it.
const MOST_BISECTIONS: usize = 40;

/// Whether the valley with these two ends is an asymptote.
pub(super) fn is_asymptote(space: &mut Neighbourhood, across: &Basis, ends: [&End; 2]) -> Result<bool, Interrupt> {
    for (end, other) in [(ends[0], ends[1]), (ends[1], ends[0])] {
        let open = match end {
            End::Level(open) | End::Wall(open) => open,
            End::Rise(edge) if space.length(&space.offset(&edge.x)) > LOST => edge,
            _ => continue,
        };
        let outward = space.offset(&open.x);
        let i = space.leading(&outward);
        let is_boxed = (if outward[i] > 0.0 { space.bounds(i).1 } else { space.bounds(i).0 }).is_finite();
        if is_boxed || space.length(&outward) < 1.0 {
            continue;
        }
        let found = match other {
            End::Rise(edge) if space.length(&outward) < OPEN * space.length(&space.offset(&edge.x)) => false,
            End::Rise(edge) if is_behind(space, edge) && is_tail(space, across, edge.clone())? => true,
            _ => has_tail_behind(space, across, &outward)?,
        };
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether x has run off from `edge`: that lies back towards the start or the origin, and not far beyond them.
fn is_behind(space: &Neighbourhood, edge: &Sample) -> bool {
    let (x, start, step) = (&space.centre().x, space.start(), space.offset(&edge.x));
    let i = space.leading(&step);
    [start[i], 0.0].iter().any(|origin| (0.0..=2.0).contains(&(step[i] / (origin - x[i]))))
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
    let (way, levels) = (difference(&x, &behind), space.levels());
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
        let Levels { least, most, .. } = levels;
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
