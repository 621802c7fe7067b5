//! The search along a line for the nearest distance at which the value changes by a telling amount.

use super::neighbourhood::{Levels, Neighbourhood, Sample};
use crate::error::Interrupt;
use num_traits::Float;

/// The first factor for a move in the dark. It is squared on each use, so that any scale is a few moves away.
const FIRST_LEAP: f64 = 32.0;
/// The least factor by which a distance changes until it is bracketed.
pub(super) const STRIDE: f64 = 4.0;
/// Halvings of a bracket after which what it holds is a jump. They resolve a second among timestamps.
const MOST_BISECTIONS: usize = 36;
/// Fewer where it holds the edge of the domain, next to which overflow has spoiled the values already.
const MOST_BISECTIONS_AT_WALL: usize = 8;

/// What a search found.
pub(super) enum Outcome {
    /// A sample whose change is between the levels, or is a visible fall no larger.
    Visible(Sample),
    /// Nothing changes, as far as the range or the box allows.
    Flat,
    /// The nearest sample whose change is too large, or not finite, with none of the right size before it.
    Abrupt(Sample),
}

/// Two distances, of which one is too short and the other too long.
pub(super) struct Bracket {
    short: f64,
    long: f64,
    limits: (f64, f64),
    leap: f64,
    bisections: usize,
}

impl Levels {
    pub(super) fn is_too_short(&self, change: f64) -> bool {
        (-self.visible..self.least).contains(&change)
    }

    pub(super) fn is_too_long(&self, change: f64) -> bool {
        !(change.abs() <= self.most)
    }
}

impl Bracket {
    pub(super) fn new(shortest: f64, longest: f64) -> Self {
        Self { short: 0.0, long: f64::INFINITY, limits: (shortest, longest), leap: FIRST_LEAP, bisections: 0 }
    }

    /// Forgets the distance that was too long, after the levels have risen.
    pub(super) fn reopen(&mut self) {
        (self.long, self.bisections) = (f64::INFINITY, 0);
    }

    /// Takes in a `change` at `size` that is too small or too large. Returns the size to try next, if one is left.
    pub(super) fn next(&mut self, size: f64, change: f64, levels: &Levels) -> Option<f64> {
        let is_short = levels.is_too_short(change);
        *if is_short { &mut self.short } else { &mut self.long } = size;
        if self.short > 0.0 && self.long < f64::INFINITY {
            if self.long > STRIDE * self.short {
                return Some(Float::sqrt(self.short) * Float::sqrt(self.long));
            }
            self.bisections += 1;
            let most = if change.is_finite() { MOST_BISECTIONS } else { MOST_BISECTIONS_AT_WALL };
            return (self.bisections <= most).then(|| self.short.midpoint(self.long));
        }
        let is_first = self.leap == FIRST_LEAP;
        let leap = self.leap;
        self.leap *= leap;
        // A parabola is the likeliest shape. One that has been tried makes way for a straight line.
        let ratio = levels.target / change.abs();
        let factor = match (is_short, change.is_finite()) {
            (true, _) if change.abs() > levels.visible => Float::sqrt(ratio).max(STRIDE),
            (true, _) => leap,
            (false, true) => (if is_first { Float::sqrt(ratio) } else { ratio }).min(1.0 / STRIDE),
            (false, false) => 1.0 / leap,
        };
        let next = (size * factor).min(self.limits.1).max(self.limits.0);
        (if is_short { next > size } else { next < size }).then_some(next)
    }
}

/// The multiple of `direction` beyond which x has lost all digits of where it began.
pub(super) fn farthest(space: &Neighbourhood, direction: &[f64]) -> f64 {
    let multiples = space.sizes().iter().zip(direction).map(|(size, d)| size.max(1.0) / d.abs());
    (multiples.fold(f64::INFINITY, f64::min) / space.epsilon()).min(f64::MAX)
}

/// Searches `direction` from the centre, starting at its own length, and no nearer than the multiple `shortest`.
pub(super) fn calibrate(space: &mut Neighbourhood, direction: &[f64], shortest: f64) -> Result<Outcome, Interrupt> {
    let shortest = shortest.max(2.0 * space.ulp(&space.centre().x, direction));
    let (levels, mut bracket) = (space.levels(), Bracket::new(shortest, farthest(space, direction)));
    let (mut size, mut abrupt) = (shortest.max(1.0), None);
    loop {
        let sample = space.look(size, direction)?;
        let next = bracket.next(size, sample.change, &levels);
        if levels.is_too_long(sample.change) {
            abrupt = Some(sample.clone());
        } else if !levels.is_too_short(sample.change) {
            return Ok(Outcome::Visible(sample));
        }
        match next {
            Some(next) if abrupt.is_some() || space.advance(&space.centre().x, next, direction) != sample.x => {
                size = next
            }
            _ => return Ok(abrupt.map_or(Outcome::Flat, Outcome::Abrupt)),
        }
    }
}
