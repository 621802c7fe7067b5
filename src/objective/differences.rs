//! What a run remembers between differenced gradients, and how many calls the next one gets.
//!
//! Each gradient gets the cheapest differences whose error is small against the gradient that is expected. Far from
//! the minimum those are one-sided. Once they no longer do, the noise is measured and the steps are fitted. From then
//! on one call or two are nearly as exact as that fit, the more so the nearer the run stays to it.

use crate::archive::Archive;
use crate::derivative::interval::first_step;
use crate::derivative::noise;
use crate::derivative::partial::{Effort, Partial, Request};
use crate::derivative::section::{Function, Section};
use crate::derivative::stairs::{find_jump, stair_reach};
use crate::derivative::stencil::NOISE_MARGIN;
use crate::error::Interrupt;
use crate::magnitude::Magnitudes;
use crate::parameters::Scalar;
use alloc::{vec, vec::Vec};
use num_traits::Float;

/// A gradient should be this many times its error. It can fall that much in one step of a quasi-Newton method.
const MARGIN: f64 = 100.0;
/// A step to where one gradient says that the minimum is leaves the errors of two in the next.
const EXHAUSTED: f64 = 2.0;
/// More calls are not worth it if they cannot shrink the error by this factor.
const WORTHWHILE_GAIN: f64 = 8.0;
/// The share of the conditioning that is kept at each step. Not every step in a valley follows its floor.
const MEMORY: f64 = 0.75;
/// The curvature is measured again after this many one-sided gradients, however large they are.
const MOST_AGE: usize = 16;
/// The noise that a fit measured holds until the value has changed by this share.
const FIT_RANGE: f64 = 0.1;
/// The spacing of a second noise table, as a share of the first's. What a bend shows falls by this, or by its square.
const CLOSER_TABLE: f64 = 1.0 / 256.0;

/// The work on one entry: its index, its state, and the loss as a function of that entry.
pub(crate) type Task<'a, T> = &'a (dyn Fn(usize, &mut Partial, Function<'_, T>) -> Result<(), Interrupt> + Sync);

/// The loss around one point.
pub(crate) trait Neighborhood<T> {
    /// The value where the entries are as `entry` gives them.
    fn value(&mut self, entry: &dyn Fn(usize) -> T) -> Result<f64, Interrupt>;

    /// Runs `task` on each of `partials`, in any order.
    fn for_each(&mut self, partials: &mut [Partial], task: Task<'_, T>) -> Result<(), Interrupt>;
}

/// The state of a run's finite differences. It is empty, and allocates nothing, until the first of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Differences {
    partials: Vec<Partial>,
    /// Where a gradient is worked out. It replaces `partials` once it is whole.
    scratch: Vec<Partial>,
    /// The last point whose value alone was asked for, and that value.
    known: (Vec<f64>, f64),
    /// The point of the last gradient, and the value there.
    point: Vec<f64>,
    value: f64,
    /// The point from which the run steps, and the gradient there without what bounds and an L1 penalty cancel.
    iterate: Vec<f64>,
    reduced: Vec<f64>,
    /// How many times less clear the slope along the run's steps is than the gradient. In a narrow valley, a gradient
    /// that is many times its error can still point the wrong way.
    conditioning: f64,
    /// The gradients since the curvature was measured.
    age: usize,
    fit: Option<Fit>,
    /// The value at which the run was last stuck.
    stuck_value: Option<f64>,
    /// The error of the last gradient, as a multiple of the least that it could have had.
    coarseness: f64,
    phase: Phase,
}

/// The last fit of all the steps.
#[derive(Clone, Copy, Debug, Default)]
struct Fit {
    value: f64,
    noise: f64,
    /// The drift from there to where the curvature was last measured.
    drift: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Descending,
    /// The run is stuck, and the next gradient is as exact as can be.
    Refining,
    /// Nothing more is to be had. Gradients serve the verification, and leave no trace.
    Verifying,
}

impl Differences {
    /// Notes a value, since a line search asks for the gradient at the same point next.
    pub(crate) fn remember<T: Scalar>(&mut self, x: &[T], value: f64) {
        copy(&mut self.known.0, x);
        self.known.1 = value;
    }

    /// The value at `x`, if it is the one that was noted last.
    pub(crate) fn recall<T: Scalar>(&mut self, x: &[T]) -> Option<f64> {
        let is_known = self.known.0.drain(..).map(f64::to_bits).eq(x.iter().map(|entry| entry.widen().to_bits()));
        is_known.then_some(self.known.1)
    }

    /// Writes the `gradient` at `x`, where the loss has the finite `value`.
    pub(crate) fn gradient<T: Scalar>(
        &mut self,
        loss: &mut dyn Neighborhood<T>,
        (x, value): (&[T], f64),
        bounds: Option<(&[T], &[T])>,
        gradient: &mut [T],
    ) -> Result<(), Interrupt> {
        if self.partials.len() != x.len() {
            *self = Self { partials: vec![Partial::default(); x.len()], ..Self::default() };
        }
        self.scratch.clone_from(&self.partials);
        let (request, magnitudes) = (self.choose::<T>(x, value), Magnitudes::of(x));
        let is_fit = request.effort == Effort::Fit;
        let request =
            if is_fit { Request { noise: self.measure_noise(loss, (x, value), bounds)?, ..request } } else { request };
        loss.for_each(&mut self.scratch, &|i, partial, function| {
            let section = &mut section(function, i, (x, value), bounds);
            partial.update(section, (x[i].widen(), first_step(x[i], &magnitudes)), &request)
        })?;
        if is_fit && has_jump(loss, &self.scratch, (x, value), bounds)? {
            loss.for_each(&mut self.scratch, &|i, partial, function| {
                partial.span_stairs(&mut section(function, i, (x, value), bounds))
            })?;
        }
        gradient.iter_mut().zip(&self.scratch).for_each(|(entry, partial)| *entry = T::narrow(partial.slope));
        if self.phase == Phase::Verifying {
            return Ok(());
        }
        self.coarseness = self.coarseness::<T>(&request);
        core::mem::swap(&mut self.partials, &mut self.scratch);
        copy(&mut self.point, x);
        if self.iterate.is_empty() {
            copy(&mut self.iterate, x);
            copy(&mut self.reduced, gradient);
        }

        (self.value, self.phase) = (value, Phase::Descending);
        self.age = if request.effort == Effort::OneSided { self.age + 1 } else { 0 };
        if is_fit {
            self.fit = Some(Fit { value, noise: request.noise, drift: 0.0 });
        } else if let (Effort::Central, Some(fit)) = (request.effort, &mut self.fit) {
            fit.drift = request.higher_drift;
        }
        Ok(())
    }

    /// The cheapest differences that are exact enough at `x`.
    fn choose<T: Scalar>(&self, x: &[T], value: f64) -> Request {
        let drifts = self.partials.iter().zip(x).map(|(partial, at)| partial.drift::<T>(at.widen(), value));
        let drift = drifts.fold(0.0, f64::max);
        let (noise, higher_drift) = self.fit.map_or((0.0, 1.0), |fit| (fit.noise, (fit.drift + drift).min(1.0)));
        let request = |effort| Request { effort, variables: x.len(), value, noise, drift, higher_drift };
        let is_verifying = self.phase == Phase::Verifying;
        if self.phase == Phase::Refining {
            return request(Effort::Fit);
        } else if self.iterate.is_empty() {
            return request(Effort::OneSided);
        }
        // The verification steps away from the minimum, so its gradients are larger than the last.
        let distance = |i: usize| if is_verifying { x[i].widen() - self.iterate[i] } else { 0.0 };
        let expected = |i: usize| self.reduced[i].abs() + self.partials[i].slope_change(distance(i));
        let is_enough = |effort| {
            let request = request(effort);
            self.clarity(&expected, &|partial| partial.expected_error::<T>(&request))
                >= MARGIN * self.conditioning.max(1.0)
                || (self.fit.is_some() && self.coarseness::<T>(&request) <= WORTHWHILE_GAIN)
        };
        request(if is_enough(Effort::OneSided) && (is_verifying || self.age < MOST_AGE) {
            Effort::OneSided
        } else if is_verifying || is_enough(if self.fit.is_some() { Effort::Central } else { Effort::OneSided }) {
            Effort::Central
        } else {
            Effort::Fit
        })
    }

    /// By how much a fit would shrink the error that some entry has under that `request`.
    fn coarseness<T: Scalar>(&self, request: &Request) -> f64 {
        let fit = Request { effort: Effort::Fit, ..*request };
        let gain = |partial: &Partial| partial.expected_error::<T>(request) / partial.expected_error::<T>(&fit);
        self.partials.iter().map(gain).fold(1.0, f64::max)
    }

    /// The noise along a line on which every variable moves, so that one table serves them all.
    fn measure_noise<T: Scalar>(
        &self,
        loss: &mut dyn Neighborhood<T>,
        (x, value): (&[T], f64),
        bounds: Option<(&[T], &[T])>,
    ) -> Result<f64, Interrupt> {
        let mut measure = |share: f64| {
            let entry = |i: usize, spacings: f64| {
                displaced(x, i, spacings * self.partials[i].noise_spacing::<T>(x[i].widen(), value, share), bounds)
            };
            if (0..x.len()).all(|i| entry(i, 1.0) == x[i]) {
                return Ok(0.0);
            }
            let longest = Partial::most_widening::<T>() / share;
            noise::estimate(&mut |spacings| Ok(loss.value(&|i| entry(i, spacings))? - value), 1.0, longest)
        };
        let noise = measure(1.0)?;
        if noise <= NOISE_MARGIN * self.highest_stairs() {
            return Ok(noise);
        }
        // The steps were fitted elsewhere, and the table may have crossed a bend. That shrinks with it, and noise does not.
        let closer = measure(CLOSER_TABLE)?;
        Ok(if NOISE_MARGIN * closer >= noise { noise } else { closer })
    }

    /// Takes in that the run is about to step from the point of the last gradient, and returns whether that gradient is
    /// no larger than its own error. `reduced` is the gradient without what bounds and an L1 penalty cancel.
    pub(crate) fn is_exhausted<T: Scalar>(&mut self, reduced: &[T]) -> bool {
        if self.point.len() != reduced.len() {
            return false;
        }
        if self.iterate != self.point {
            let step = |i: usize| self.point[i] - self.iterate[i];
            let slope: f64 = (0..reduced.len()).map(|i| self.reduced[i] * step(i)).sum();
            let squares: f64 =
                (0..reduced.len()).map(|i| Float::powi(self.partials[i].error * step(i) / slope, 2)).sum();
            let conditioning = self.last_clarity() * Float::sqrt(squares).min(1.0);
            self.conditioning = conditioning.min(1.0 / T::PRECISION).max(MEMORY * self.conditioning);
        }
        self.iterate.clone_from(&self.point);
        copy(&mut self.reduced, reduced);
        self.phase = Phase::Descending;
        self.last_clarity() <= EXHAUSTED
    }

    /// How many times larger a gradient is than its error, in units in which each variable's curvature is 1.
    /// Variables that show no curvature count one by one, and those that are held not at all.
    fn clarity(&self, slope: &dyn Fn(usize) -> f64, error: &dyn Fn(&Partial) -> f64) -> f64 {
        let (mut slopes, mut errors, mut largest) = (0.0, 0.0, 0.0);
        for (i, partial) in self.partials.iter().enumerate().filter(|&(i, _)| slope(i) != 0.0) {
            match partial.unit() {
                Some(unit) => {
                    slopes += Float::powi(slope(i) * unit, 2);
                    errors += Float::powi(error(partial) * unit, 2);
                }
                None => largest = (slope(i).abs() / error(partial)).max(largest),
            }
        }
        Float::sqrt(slopes / errors).max(largest)
    }

    fn last_clarity(&self) -> f64 {
        self.clarity(&|i| self.reduced[i], &|partial| partial.error)
    }

    /// The noise that was measured last, or zero.
    pub(crate) fn noise(&self) -> f64 {
        self.fit.map_or(0.0, |fit| fit.noise)
    }

    /// The greatest change of the value that the fits of the steps leave to noise or to stairs.
    pub(crate) fn highest_stairs(&self) -> f64 {
        NOISE_MARGIN * self.partials.iter().map(|partial| partial.noise).fold(0.0, f64::max)
    }

    /// The run is stuck. Returns whether the next gradient will be more exact than the last.
    pub(crate) fn refine(&mut self) -> bool {
        if self.point.is_empty() || self.phase == Phase::Verifying {
            return false;
        }
        let noise = self.highest_stairs();
        let is_near = |value: f64, range: f64| (self.value - value).abs() <= range * value.abs() + noise;
        // All that is known here is of the last gradient, which after a failed search is a trial's.
        let is_exact = self.point == self.iterate
            && self.coarseness <= WORTHWHILE_GAIN
            && self.fit.is_some_and(|fit| is_near(fit.value, FIT_RANGE));
        // A fit that led to no visible change is not worth repeating.
        let is_best = is_exact || self.stuck_value.is_some_and(|value| is_near(value, 0.0));
        if !is_best {
            self.stuck_value = Some(self.value);
        }
        self.phase = if is_best { Phase::Verifying } else { Phase::Refining };
        !is_best
    }

    /// A run whose objective takes no differences, or a checkpoint of format version 1, has none of these fields.
    pub(crate) fn record(&mut self, archive: &mut Archive) {
        if archive.is_loading() || !self.point.is_empty() {
            archive.optional("differences", |archive| self.record_fields(archive));
        }
    }

    fn record_fields(&mut self, archive: &mut Archive) {
        let mut numbers: Vec<f64> = self.partials.iter().flat_map(|partial| partial.to_numbers()).collect();
        archive.list("partials", &mut numbers);
        self.partials = numbers.as_chunks().0.iter().copied().map(Partial::from_numbers).collect();
        for (name, entries) in
            [("point", &mut self.point), ("iterate", &mut self.iterate), ("reduced", &mut self.reduced)]
        {
            entries.resize(self.partials.len(), 0.0);
            archive.floats(name, entries);
        }
        let mut stuck_value = self.stuck_value.unwrap_or(f64::NAN);
        let (mut is_fitted, mut fit) = (self.fit.is_some(), self.fit.unwrap_or_default());
        for (name, number) in [
            ("value", &mut self.value),
            ("conditioning", &mut self.conditioning),
            ("coarseness", &mut self.coarseness),
            ("stuck_value", &mut stuck_value),
            ("fit.value", &mut fit.value),
            ("fit.noise", &mut fit.noise),
            ("fit.drift", &mut fit.drift),
        ] {
            archive.float(name, number);
        }
        archive.flag("is_fitted", &mut is_fitted);

        (self.fit, self.stuck_value) = (is_fitted.then_some(fit), Some(stuck_value).filter(|value| !value.is_nan()));
        archive.counter("age", &mut self.age);
        let mut phase = self.phase as usize;
        archive.count("phase", &mut phase, Phase::Verifying as usize);
        self.phase = [Phase::Descending, Phase::Refining, Phase::Verifying][phase];
    }
}

/// The loss as a `function` of entry `i`, within its bounds.
fn section<'a, T: Scalar>(
    function: Function<'a, T>,
    i: usize,
    (x, value): (&[T], f64),
    bounds: Option<(&[T], &[T])>,
) -> Section<'a, T> {
    let section = Section::new(function, x[i], value);
    match bounds {
        Some((lower, upper)) => section.between(lower[i], upper[i]),
        None => section,
    }
}

/// Entry `i`, moved by a `distance` towards its farther bound.
fn displaced<T: Scalar>(x: &[T], i: usize, distance: f64, bounds: Option<(&[T], &[T])>) -> T {
    let (lower, upper) = bounds.map_or((-f64::INFINITY, f64::INFINITY), |(l, u)| (l[i].widen(), u[i].widen()));
    let at = x[i].widen();
    T::narrow((at + if upper - at >= at - lower { distance } else { -distance }).clamp(lower, upper))
}

/// Whether the value jumps beyond the fitted steps. A rounded term that is flat over them hides its slope, and the
/// other terms' minimum would pass for the whole one's. One line serves all the variables.
fn has_jump<T: Scalar>(
    loss: &mut dyn Neighborhood<T>,
    partials: &[Partial],
    (x, value): (&[T], f64),
    bounds: Option<(&[T], &[T])>,
) -> Result<bool, Interrupt> {
    let entry = |i: usize, steps: f64| displaced(x, i, steps * partials[i].smooth_step(), bounds);
    let slope = (0..x.len()).map(|i| partials[i].slope * (entry(i, 1.0) - x[i]).widen()).sum();
    let noise = partials.iter().map(|partial| partial.noise).fold(0.0, f64::max);
    let change = &mut |steps| Ok(loss.value(&|i| entry(i, steps))? - value);
    Ok(find_jump(change, slope, [1.0, stair_reach::<T>()], noise)?.is_some())
}

fn copy<T: Scalar>(target: &mut Vec<f64>, source: &[T]) {
    target.clear();
    target.extend(source.iter().map(|entry| entry.widen()));
}
