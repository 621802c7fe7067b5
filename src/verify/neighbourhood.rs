//! The objective around the point under examination.

mod levels;

pub(super) use levels::Levels;

use crate::error::{Error, Interrupt};
use crate::kernel::vector;
use crate::magnitude::Magnitudes;
use crate::objective::Hints;
use crate::parameters::Scalar;
use alloc::vec::Vec;
use num_traits::Float;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

/// No variable's size is below this share of the unit that its curvature suggests.
const LEAST_SIZE: f64 = 0.01;
/// A variable counts, however small it is, if doubling it would change the value by this share.
const COUNTS: f64 = 1e-3;
/// A variable takes part in a step if, for its size, it moves this share of the most that any does.
const MOVING: f64 = 0.01;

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
        // One whose slope counts beside the value, such as a small probability in a logarithm, has not.
        let is_own_unit =
            |i: usize| x[i].abs() > vanished || (x[i] * gradient[i]).abs() > COUNTS * candidate.value.abs();
        let size = |i: usize| match start[i].abs() {
            _ if is_own_unit(i) => x[i].abs(),
            0.0 => 0.0,
            start => start.max(x[i].abs()),
        };
        let sizes: Vec<f64> = (0..x.len()).map(size).collect();
        let typical = Magnitudes::of(&sizes).typical();
        let noise = (format.epsilon * candidate.value.abs()).max(format.least);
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

    /// Whether gradients come from finite differences.
    pub(super) fn is_differenced(&self) -> bool {
        self.candidate.hints.differenced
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

    /// Learns that a `step` of a variable shows its curvature, which suggests a unit.
    /// A size that is far below that is next to zero by chance.
    pub(super) fn learn_size(&mut self, variable: usize, step: f64) {
        let (unit, size) = (step.abs() / self.first_share(), &mut self.sizes[variable]);
        *size = size.min(unit.max(self.centre.x[variable].abs())).max(LEAST_SIZE * unit);
    }

    /// The sizes, evened out where they differ only by chance, which would spoil the condition of a well-scaled
    /// problem.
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

    /// The first move of a variable, as a share of its size. On a well-scaled problem it changes half the value's
    /// digits.
    pub(super) fn first_share(&self) -> f64 {
        Float::sqrt(Float::sqrt(self.epsilon()))
    }

    /// Where the run began.
    pub(super) fn start(&self) -> Vec<f64> {
        self.part(&self.candidate.start)
    }

    /// Where x was when the value settled, or else the centre, and how much higher the value was.
    pub(super) fn anchor(&self) -> (Vec<f64>, f64) {
        let Candidate { x, value, anchor, .. } = self.candidate;
        anchor.as_ref().map_or_else(|| (self.part(x), 0.0), |(anchor, at)| (self.part(anchor), at - value))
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

    /// `from + size·direction`, rounded.
    pub(super) fn round(&self, from: &[f64], size: f64, direction: &[f64]) -> Vec<f64> {
        from.iter().zip(direction).map(|(x, d)| (self.candidate.format.round)(x + size * d)).collect()
    }

    /// The same, kept in the box.
    pub(super) fn advance(&self, from: &[f64], size: f64, direction: &[f64]) -> Vec<f64> {
        let mut x = self.round(from, size, direction);
        x.iter_mut().enumerate().for_each(|(i, x)| *x = x.clamp(self.bounds(i).0, self.bounds(i).1));
        x
    }

    /// The displacement of `x` from the centre.
    pub(super) fn offset(&self, x: &[f64]) -> Vec<f64> {
        difference(x, &self.centre.x)
    }

    /// The largest entry of `step`, as a multiple of its variable's size.
    pub(super) fn length(&self, step: &[f64]) -> f64 {
        step.iter().zip(&self.sizes).fold(0.0, |length, (step, size)| length.max(step.abs() / size))
    }

    /// Whether a variable takes part in `step`.
    pub(super) fn moves(&self, step: &[f64], variable: usize) -> bool {
        step[variable].abs() >= MOVING * self.length(step) * self.sizes[variable]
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

    /// Evaluates the nearest point to `x` that the floats and the box have.
    pub(super) fn look_near(&mut self, x: &[f64]) -> Result<Sample, Interrupt> {
        self.look_at(self.advance(x, 0.0, x))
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
}

pub(super) fn difference(to: &[f64], from: &[f64]) -> Vec<f64> {
    to.iter().zip(from).map(|(to, from)| to - from).collect()
}

pub(super) fn scaled(factor: f64, v: &[f64]) -> Vec<f64> {
    v.iter().map(|entry| factor * entry).collect()
}
