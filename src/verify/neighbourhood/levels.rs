//! How much of a change in the value is noise, and what changes are therefore worth looking at.

use super::{Neighbourhood, Sample, scaled};
use crate::derivative::noise;
use crate::error::Interrupt;
use alloc::vec::Vec;
use num_traits::Float;

/// A change is visible at this multiple of the noise. The lowest of a thousand noisy values stays well within it.
const VISIBLE: f64 = 8.0;
/// However noisy the value is, the levels of a probe are set as if it had this relative precision.
const COARSEST: f64 = 1e-6;
/// A move of this many units in the last place changes the rounding of whatever is computed from it.
const FEW_ULPS: f64 = 16.0;
/// Fourth differences of a smooth function shrink by the fourth power of this factor in the spacing.
const NARROWER: f64 = 16.0;
/// A step that changes the value by this multiple of a stair crosses many of them.
const MANY_STAIRS: f64 = 1e4;
/// Beside a kink, the slope changes by less than this share of what it does across.
const STRAIGHT: f64 = 0.02;
/// Fewer moves than this would too often all leave the rounding as it was.
const JITTERS: usize = 3;

/// Changes in value that are far enough above the noise to show a shape, yet small enough to be local.
#[derive(Clone, Copy)]
pub(in crate::verify) struct Levels {
    pub(in crate::verify) visible: f64,
    pub(in crate::verify) least: f64,
    pub(in crate::verify) target: f64,
    pub(in crate::verify) most: f64,
}

impl Neighbourhood<'_> {
    /// How far the value has fallen since the start.
    pub(in crate::verify) fn fall(&self) -> f64 {
        self.candidate.start_value - self.candidate.value
    }

    /// The larger of the value and its fall.
    pub(in crate::verify) fn scale(&self) -> f64 {
        self.candidate.value.abs().max(self.fall())
    }

    /// Whether values tie only because they are large, so that slopes still tell which way is down.
    pub(in crate::verify) fn has_sharp_slopes(&self) -> bool {
        !self.candidate.hints.differenced && self.noise <= 2.0 * self.epsilon() * self.candidate.value.abs()
    }

    /// The typical error of a value next to the centre, as far as it is known.
    pub(in crate::verify) fn noise(&self) -> f64 {
        self.noise
    }

    /// Takes in evidence of more noise. Returns whether it changes the levels by much.
    pub(in crate::verify) fn add_noise(&mut self, noise: f64) -> bool {
        let known = self.noise;
        self.noise = known.max(if noise.is_finite() { noise } else { 0.0 });
        self.noise > 2.0 * known
    }

    /// Takes in the noise that the function reports, as far as values bear it out. It was measured over a wider range.
    pub(in crate::verify) fn add_reported_noise(&mut self) -> Result<(), Interrupt> {
        let (reported, centre) = (self.function.noise(), self.centre.clone());
        let mut seen = self.noise;
        if reported > VISIBLE * seen {
            seen = self.jitter(&centre)?;
        }
        if reported > VISIBLE * seen {
            // Stairs show only over a step that climbs many of them.
            let mut step: Vec<f64> =
                (0..self.len()).map(|i| self.random() * self.first_share() * self.sizes[i]).collect();
            while self.ulp(&centre.x, &step) < 1.0 && !(self.look(1.0, &step)?.change.abs() <= MANY_STAIRS * reported) {
                step = scaled(1.0 / VISIBLE, &step);
            }
            seen = seen.max(self.measure_noise(&centre, &step, 0.1, 0.1)?);
        }
        self.add_noise(reported.min(VISIBLE * seen));
        Ok(())
    }

    /// The levels above this `noise`: a quarter, a half and three quarters of the digits that the value has.
    pub(in crate::verify) fn levels_above(&self, noise: f64) -> Levels {
        let scale = self.scale();
        let precision = (noise / scale).min(COARSEST).max(self.epsilon());
        let precision = if scale > noise { precision } else { COARSEST };
        let quarter = 1.0 / Float::sqrt(Float::sqrt(precision));
        let (least, target) = (noise * quarter, noise * quarter * quarter);
        Levels { visible: VISIBLE * noise, least, target, most: target * quarter }
    }

    pub(in crate::verify) fn levels(&self) -> Levels {
        self.levels_above(self.noise)
    }

    /// Measures the noise next to `from`, at spacings between these multiples of `direction`.
    pub(in crate::verify) fn measure_noise(
        &mut self,
        from: &Sample,
        direction: &[f64],
        shortest: f64,
        longest: f64,
    ) -> Result<f64, Interrupt> {
        // Within a few units in the last place, a kink is as good as noise.
        let least = FEW_ULPS * self.ulp(&from.x, direction);
        let (shortest, may_be_kinks) = (shortest.max(least), shortest > least);
        let (is_wide, coarse) = (shortest * self.length(direction) > self.first_share(), COARSEST * self.scale());
        let mut estimate = |shortest| {
            let mut table = Vec::new();
            let mut change = |size| {
                let change = self.look_at(self.advance(&from.x, size, direction))?.change - from.change;
                table.push((size, change));
                Ok(change)
            };
            let noise = noise::estimate(&mut change, shortest, longest)?;
            Ok::<_, Interrupt>((noise, may_be_kinks && is_convex(table)))
        };
        let (noise, may_be_kinks) = estimate(shortest)?;
        if !(noise > 0.0 && (may_be_kinks || (is_wide && noise > coarse))) {
            return Ok(noise);
        }
        // A table may span a feature, or kinks. Unlike noise, the first is all but gone from a narrower one, and the
        // second shrinks with it.
        let narrower = estimate(shortest / NARROWER)?.0;
        let shrinkage = if may_be_kinks { Float::sqrt(NARROWER) } else { NARROWER * NARROWER };
        Ok(if narrower < noise / shrinkage { narrower } else { noise })
    }

    /// The noise at a sample that was reached by `step`. Away from the centre, terms can be far larger and cancel.
    pub(in crate::verify) fn noise_at(&mut self, sample: &Sample, step: &[f64]) -> Result<f64, Interrupt> {
        // Part of the value may move in stairs, which a spacing of a few units in the last place would not reach.
        // Near the origin, a feature may be as narrow as that.
        let (root, i) = (Float::sqrt(self.epsilon()), self.leading(step));
        let nearness = if sample.x[i].abs() < self.centre.x[i].abs() { sample.x[i] / self.centre.x[i] } else { 1.0 };
        let mut spacing = (root * nearness.abs().max(root) / self.length(step)).min(0.05);
        // Up the wall of a valley the values are larger, and so is their rounding.
        let wall = (self.look_at(self.advance(&sample.x, -10.0 * spacing, step))?.change - sample.change).abs();
        spacing *= Float::sqrt(sample.change.abs() / wall).min(1.0);
        let longest = (16.0 * spacing).max(Float::cbrt(self.epsilon()));
        // Backwards, so as to stay in the box.
        Ok(self.measure_noise(sample, &scaled(-1.0, step), spacing, longest)?.max(self.noise))
    }

    /// The most by which the value at a sample changes when its entries move in their last place.
    pub(in crate::verify) fn jitter(&mut self, sample: &Sample) -> Result<f64, Interrupt> {
        let mut noise = self.epsilon() * (sample.change.abs() + self.candidate.value.abs());
        for _ in 0..JITTERS {
            let step: Vec<f64> = sample.x.iter().map(|x| self.random() * self.epsilon() * x).collect();
            let change = (self.look_at(self.advance(&sample.x, 1.0, &step))?.change - sample.change).abs();
            noise = noise.max(if change.is_finite() { change } else { 0.0 });
        }
        Ok(noise)
    }

    /// Takes in that of the centre as noise.
    pub(in crate::verify) fn add_jitter(&mut self) -> Result<(), Interrupt> {
        let noise = self.jitter(&self.centre.clone())?;
        self.add_noise(noise);
        Ok(())
    }

    /// Whether a sample is below the centre by more than the noise at either.
    pub(in crate::verify) fn is_lower(&mut self, sample: &Sample) -> Result<bool, Interrupt> {
        if !(sample.change < -self.levels().visible) {
            return Ok(false);
        }
        let step = self.offset(&sample.x);
        let (length, mut noise) = (self.length(&step), self.noise_at(sample, &step)?);
        if sample.change < -VISIBLE * noise {
            // A small term is rounded alike all along the step, unless it moves by as much as a large one's last place.
            let share = (FEW_ULPS * FEW_ULPS * self.epsilon() * length.max(1.0)).min(Float::sqrt(self.epsilon()));
            let across: Vec<f64> =
                (0..self.len()).map(|i| self.random() * share * sample.x[i].abs().max(step[i].abs())).collect();
            // Far up the wall of a valley, there is more noise than on its floor.
            let wall = (self.look_at(self.advance(&sample.x, 10.0, &across))?.change - sample.change).abs();
            let spacing = Float::sqrt(-FEW_ULPS * sample.change / wall).min(1.0);
            noise = noise.max(self.measure_noise(sample, &across, spacing, 1.0)?);
        }
        let is_lower = sample.change < -VISIBLE * noise;
        if !is_lower && length <= self.first_share() {
            self.add_noise(noise);
        }
        Ok(is_lower)
    }
}

/// Whether values at these distances only ever turn upward.
fn is_convex(mut table: Vec<(f64, f64)>) -> bool {
    table.sort_by(|a, b| a.0.total_cmp(&b.0));
    table.dedup();
    let slopes: Vec<f64> = table.windows(2).map(|pair| (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0)).collect();
    let turns = || slopes.windows(2).map(|pair| pair[1] - pair[0]);
    let sharpest = turns().fold(0.0, f64::max);
    turns().all(|turn| turn > -STRAIGHT * sharpest)
}
