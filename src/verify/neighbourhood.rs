//! The objective around the point under examination, and how much of a change in its value is noise.

use crate::derivative::noise;
use crate::error::{Error, Interrupt};
use crate::kernel::vector;
use crate::magnitude::Magnitudes;
use crate::objective::Hints;
use crate::parameters::Scalar;
use alloc::vec::Vec;
use num_traits::Float;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// A change is visible at this multiple of the noise. The lowest of a thousand noisy values stays well within it.
const VISIBLE: f64 = 8.0;
/// However noisy the value is, the levels of a probe are set as if it had this relative precision.
const COARSEST: f64 = 1e-6;
/// A move of this many units in the last place changes the rounding of whatever is computed from it.
const FEW_ULPS: f64 = 16.0;
/// Fourth differences of a smooth function shrink by the fourth power of this factor in the spacing.
const NARROWER: f64 = 16.0;

/// The objective as the verification calls it: to be minimized, and with any L1 term in both value and gradient.
pub(crate) trait Function {
    fn evaluate(&mut self, x: &[f64], gradient: Option<&mut [f64]>) -> Result<f64, Interrupt>;

    /// The noise in the values, if it has been measured.
    fn noise(&self) -> f64 {
        0.0
    }

    /// The most by which the values can move in stairs, as far as is known.
    fn highest_stairs(&self) -> f64 {
        f64::INFINITY
    }
}

/// The floats that the objective works in.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub(super) epsilon: f64,
    pub(super) least: f64,
    pub(super) greatest: f64,
    round: fn(f64) -> f64,
}

impl Format {
    pub(crate) fn of<T: Scalar>() -> Self {
        let [least, greatest] = [T::min_positive_value(), Float::max_value()].map(T::widen);
        Self { epsilon: T::PRECISION, least, greatest, round: |value| T::narrow(value).widen() }
    }
}

/// The point at which a run has stalled, and what the run knows of it.
pub(crate) struct Candidate {
    pub(crate) x: Vec<f64>,
    pub(crate) value: f64,
    pub(crate) gradient: Vec<f64>,
    /// The box around `x` that the bounds allow, and in which an L1 term is linear.
    pub(crate) lower: Vec<f64>,
    pub(crate) upper: Vec<f64>,
    pub(crate) start: Vec<f64>,
    pub(crate) start_value: f64,
    /// Where x was when the value settled to two digits, and the value there.
    pub(crate) anchor: Option<(Vec<f64>, f64)>,
    /// The calls of the loss that the run has made.
    pub(crate) evaluations: usize,
    pub(crate) format: Format,
    pub(crate) hints: Hints,
}

/// One evaluation.
#[derive(Clone)]
pub(super) struct Sample {
    pub(super) x: Vec<f64>,
    /// The value less the candidate's; not finite outside the objective's domain.
    pub(super) change: f64,
    /// Empty until it is [asked for](Neighbourhood::differentiate), where it costs more than the value.
    pub(super) gradient: Vec<f64>,
}

/// Changes in value that are far enough above the noise to show a shape, yet small enough to be local.
#[derive(Clone, Copy)]
pub(super) struct Levels {
    pub(super) visible: f64,
    pub(super) least: f64,
    pub(super) target: f64,
    pub(super) most: f64,
}

/// The objective as a function of the variables that may move. Every vector here has one entry for each of those.
pub(super) struct Neighbourhood<'a> {
    function: &'a mut dyn Function,
    candidate: &'a Candidate,
    variables: Vec<usize>,
    centre: Sample,
    sizes: Vec<f64>,
    /// Room for a whole point and its gradient.
    point: Vec<f64>,
    gradient: Vec<f64>,
    noise: f64,
    looks: usize,
    /// The loss's latest error. It marks a wall, and is reported only if that wall is in the way.
    error: Option<Error>,
    rng: Xoshiro256PlusPlus,
}

impl<'a> Neighbourhood<'a> {
    pub(super) fn new(function: &'a mut dyn Function, candidate: &'a Candidate) -> Self {
        let Candidate { x, gradient, start, format, .. } = candidate;
        // An entry that has all but vanished says nothing of its unit.
        let vanished = Float::sqrt(format.epsilon) * vector::largest(x).max(vector::largest(start));
        let sizes: Vec<f64> = x
            .iter()
            .zip(start)
            .map(|(x, start)| {
                if x.abs() > vanished {
                    x.abs()
                } else if *start == 0.0 {
                    0.0
                } else {
                    start.abs().max(x.abs())
                }
            })
            .collect();
        let typical = Magnitudes::of(&sizes).typical();
        let noise = function.noise().max(format.epsilon * candidate.value.abs()).max(format.least);
        let mut this = Self {
            function,
            candidate,
            variables: (0..x.len()).collect(),
            centre: Sample { x: x.clone(), change: 0.0, gradient: gradient.clone() },
            sizes: sizes.into_iter().map(|size| if size.is_normal() { size } else { typical }).collect(),
            point: x.clone(),
            gradient: gradient.clone(),
            noise,
            looks: 0,
            error: None,
            rng: Xoshiro256PlusPlus::seed_from_u64(0),
        };
        this.retain(&(0..x.len()).map(|i| candidate.lower[i] < candidate.upper[i]).collect::<Vec<_>>());
        this
    }

    /// Holds the variables that are not `kept` where they are.
    pub(super) fn retain(&mut self, kept: &[bool]) {
        fn filter<T>(entries: &mut Vec<T>, kept: &[bool]) {
            let mut kept = kept.iter();
            entries.retain(|_| kept.next() == Some(&true));
        }
        filter(&mut self.variables, kept);
        for entries in [&mut self.centre.x, &mut self.centre.gradient, &mut self.sizes] {
            filter(entries, kept);
        }
        self.point.copy_from_slice(&self.candidate.x);
    }

    pub(super) fn len(&self) -> usize {
        self.variables.len()
    }

    pub(super) fn candidate(&self) -> &'a Candidate {
        self.candidate
    }

    pub(super) fn highest_stairs(&self) -> f64 {
        self.function.highest_stairs()
    }

    pub(super) fn epsilon(&self) -> f64 {
        self.candidate.format.epsilon
    }

    pub(super) fn centre(&self) -> &Sample {
        &self.centre
    }

    /// A first guess at each variable's unit.
    pub(super) fn sizes(&self) -> &[f64] {
        &self.sizes
    }

    /// Learns that a `step` of a variable shows its curvature, so that its unit is no larger than that suggests.
    pub(super) fn limit_size(&mut self, variable: usize, step: f64) {
        let unit = (step.abs() / self.first_share()).max(self.centre.x[variable].abs());
        self.sizes[variable] = self.sizes[variable].min(unit);
    }

    /// The sizes, evened out where they differ only by chance, which would spoil the condition of a well-scaled problem.
    /// No size stays below its evened one.
    pub(super) fn even_sizes(&mut self) -> Vec<f64> {
        let magnitudes = Magnitudes::of(&self.sizes);
        let even = |size: &mut f64| {
            let even = magnitudes.typical() * magnitudes.relative(*size);
            *size = size.max(even);
            even
        };
        self.sizes.iter_mut().map(even).collect()
    }

    /// The first move of a variable, as a share of its size. On a well-scaled problem it changes half the value's digits.
    pub(super) fn first_share(&self) -> f64 {
        Float::sqrt(Float::sqrt(self.epsilon()))
    }

    /// Where the run began.
    pub(super) fn start(&self) -> Vec<f64> {
        self.part(&self.candidate.start)
    }

    /// The entries of a `whole` point that may move.
    pub(super) fn part(&self, whole: &[f64]) -> Vec<f64> {
        self.variables.iter().map(|&i| whole[i]).collect()
    }

    pub(super) fn bounds(&self, variable: usize) -> (f64, f64) {
        let i = self.variables[variable];
        (self.candidate.lower[i], self.candidate.upper[i])
    }

    /// The sign of the only way that a variable can move, or 0 if it is off its bounds.
    pub(super) fn inward(&self, variable: usize) -> f64 {
        let (x, (lower, upper)) = (self.centre.x[variable], self.bounds(variable));
        f64::from(x <= lower) - f64::from(x >= upper)
    }

    /// The evaluations made so far. A value and its gradient count as one.
    pub(super) fn looks(&self) -> usize {
        self.looks
    }

    pub(super) fn take_error(&mut self) -> Option<Error> {
        self.error.take()
    }

    /// A factor of either sign, from 0.5 to 1.5 in size.
    pub(super) fn random(&mut self) -> f64 {
        let draw: f64 = self.rng.random_range(-1.0..1.0);
        draw + 0.5.copysign(draw)
    }

    /// All entries of the point that has these `entries` for the variables that may move.
    pub(super) fn whole(&self, entries: &[f64]) -> Vec<f64> {
        let mut whole = self.candidate.x.clone();
        self.variables.iter().zip(entries).for_each(|(&i, &entry)| whole[i] = entry);
        whole
    }

    /// `from + size·direction`, rounded and kept in the box.
    pub(super) fn advance(&self, from: &[f64], size: f64, direction: &[f64]) -> Vec<f64> {
        let entry = |i: usize| {
            let (lower, upper) = self.bounds(i);
            (self.candidate.format.round)(from[i] + size * direction[i]).clamp(lower, upper)
        };
        (0..self.len()).map(entry).collect()
    }

    /// The displacement of `x` from the centre.
    pub(super) fn offset(&self, x: &[f64]) -> Vec<f64> {
        difference(x, &self.centre.x)
    }

    /// The largest entry of `step`, as a multiple of its variable's size.
    pub(super) fn length(&self, step: &[f64]) -> f64 {
        step.iter().zip(&self.sizes).fold(0.0, |length, (step, size)| length.max(step.abs() / size))
    }

    /// The variable that `step` moves the most for its size.
    pub(super) fn leading(&self, step: &[f64]) -> usize {
        let share = |i: usize| step[i].abs() / self.sizes[i];
        (0..step.len()).max_by(|&i, &j| share(i).total_cmp(&share(j))).unwrap_or_default()
    }

    /// The multiple of `direction` that moves some entry of `from` by one unit in its last place.
    pub(super) fn ulp(&self, from: &[f64], direction: &[f64]) -> f64 {
        let Format { epsilon, least, .. } = self.candidate.format;
        let multiples = from.iter().zip(direction).map(|(x, d)| (epsilon * x.abs()).max(least) / d.abs());
        multiples.fold(f64::INFINITY, f64::min).max(f64::MIN_POSITIVE)
    }

    /// Evaluates `size` times `direction` away from the centre.
    pub(super) fn look(&mut self, size: f64, direction: &[f64]) -> Result<Sample, Interrupt> {
        self.look_at(self.advance(&self.centre.x, size, direction))
    }

    pub(super) fn look_at(&mut self, x: Vec<f64>) -> Result<Sample, Interrupt> {
        let mut sample = Sample { x, change: f64::NAN, gradient: Vec::new() };
        if sample.x.iter().all(|x| x.is_finite()) {
            self.looks += 1;
            self.evaluate(&mut sample, !self.candidate.hints.cheap_value)?;
        }
        Ok(sample)
    }

    /// Gives `sample` its gradient. Returns whether both that and the value are finite.
    pub(super) fn differentiate(&mut self, sample: &mut Sample) -> Result<bool, Interrupt> {
        if sample.gradient.is_empty() && sample.change.is_finite() {
            self.evaluate(sample, true)?;
        }
        Ok(sample.change.is_finite() && sample.gradient.iter().all(|g| g.is_finite()))
    }

    fn evaluate(&mut self, sample: &mut Sample, with_gradient: bool) -> Result<(), Interrupt> {
        self.variables.iter().zip(&sample.x).for_each(|(&i, &x)| self.point[i] = x);
        match self.function.evaluate(&self.point, with_gradient.then_some(&mut self.gradient)) {
            Ok(value) => sample.change = value - self.candidate.value,
            Err(Interrupt::Fail(error @ Error::Objective(..))) => (sample.change, self.error) = (f64::NAN, Some(error)),
            Err(interrupt) => return Err(interrupt),
        }
        if with_gradient {
            sample.gradient = self.part(&self.gradient);
        }
        Ok(())
    }

    /// How far the value has fallen since the start.
    pub(super) fn fall(&self) -> f64 {
        self.candidate.start_value - self.candidate.value
    }

    /// The larger of the value and its fall.
    pub(super) fn scale(&self) -> f64 {
        self.candidate.value.abs().max(self.fall())
    }

    /// Whether values tie only because they are large, so that slopes still tell which way is down.
    pub(super) fn has_sharp_slopes(&self) -> bool {
        !self.candidate.hints.differenced && self.noise <= 2.0 * self.epsilon() * self.candidate.value.abs()
    }

    /// The typical error of a value next to the centre, as far as it is known.
    pub(super) fn noise(&self) -> f64 {
        self.noise
    }

    /// Takes in evidence of more noise. Returns whether it changes the levels by much.
    pub(super) fn add_noise(&mut self, noise: f64) -> bool {
        let known = self.noise;
        self.noise = known.max(if noise.is_finite() { noise } else { 0.0 });
        self.noise > 2.0 * known
    }

    /// The levels above this `noise`: a quarter, a half and three quarters of the digits that the value has.
    pub(super) fn levels_above(&self, noise: f64) -> Levels {
        let scale = self.scale();
        let precision = (noise / scale).min(COARSEST).max(self.epsilon());
        let precision = if scale > noise { precision } else { COARSEST };
        let quarter = 1.0 / Float::sqrt(Float::sqrt(precision));
        let (least, target) = (noise * quarter, noise * quarter * quarter);
        Levels { visible: VISIBLE * noise, least, target, most: target * quarter }
    }

    pub(super) fn levels(&self) -> Levels {
        self.levels_above(self.noise)
    }

    /// Measures the noise next to `from`, at spacings between these multiples of `direction`.
    pub(super) fn measure_noise(
        &mut self,
        from: &Sample,
        direction: &[f64],
        shortest: f64,
        longest: f64,
    ) -> Result<f64, Interrupt> {
        let shortest = shortest.max(FEW_ULPS * self.ulp(&from.x, direction));
        let (is_wide, coarse) = (shortest * self.length(direction) > self.first_share(), COARSEST * self.scale());
        let mut change = |size| Ok(self.look_at(self.advance(&from.x, size, direction))?.change - from.change);
        let noise = noise::estimate(&mut change, shortest, longest)?;
        if !(is_wide && noise > coarse) {
            return Ok(noise);
        }
        // A wide table may span a feature. Unlike noise, that is all but gone from a narrower one.
        let narrower = noise::estimate(&mut change, shortest / NARROWER, longest)?;
        Ok(if narrower < noise / (NARROWER * NARROWER) { narrower } else { noise })
    }

    /// The noise at a sample that was reached by `step`. Away from the centre, terms can be far larger and cancel.
    pub(super) fn noise_at(&mut self, sample: &Sample, step: &[f64]) -> Result<f64, Interrupt> {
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

    /// Whether a sample is below the centre by more than the noise at either.
    pub(super) fn is_lower(&mut self, sample: &Sample) -> Result<bool, Interrupt> {
        if !(sample.change < -self.levels().visible) {
            return Ok(false);
        }
        let step = self.offset(&sample.x);
        let (length, mut noise) = (self.length(&step), self.noise_at(sample, &step)?);
        if sample.change < -VISIBLE * noise {
            // A small term is rounded alike all along the step, unless it moves by as much as a large one's last place.
            let share = (FEW_ULPS * FEW_ULPS * self.epsilon() * length.max(1.0)).min(Float::sqrt(self.epsilon()));
            let across: Vec<f64> =
                (0..self.len()).map(|i| self.random() * share * self.sizes[i].max(sample.x[i].abs())).collect();
            noise = noise.max(self.measure_noise(sample, &across, 1.0, 1.0)?);
        }
        let is_lower = sample.change < -VISIBLE * noise;
        if !is_lower && length <= self.first_share() {
            self.add_noise(noise);
        }
        Ok(is_lower)
    }
}

pub(super) fn difference(to: &[f64], from: &[f64]) -> Vec<f64> {
    to.iter().zip(from).map(|(to, from)| to - from).collect()
}

pub(super) fn scaled(factor: f64, v: &[f64]) -> Vec<f64> {
    v.iter().map(|entry| factor * entry).collect()
}
