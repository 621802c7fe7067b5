//! Whether a stalled run is at the precision floor, or only its method is stuck.
//!
//! An entry of the gradient is *settled* when moving `x` a few units in its last place changes the entry by as much as
//! its own size. If all are, `x` is the exact stationary point of a problem that differs only by rounding.
//! Entries that are not are followed downhill, at growing distances, until they settle or the value falls.

use super::audit::Audit;
use super::line::{GENERAL, Line};
use super::trouble;
use crate::batch::Batch;
use crate::error::{Interrupt, fault};
use crate::kernel::{sweep, vector};
use crate::objective::{Differentiable, Value};
use crate::parameters::{Parameters, Scalar};
use crate::step::{Trial, Wolfe};
use core::mem::swap;
use num_traits::{Float, Zero};

/// The nearest and the farthest move, in units of ε, that count as rounding.
const NEAREST: f64 = 8.0;
const FARTHEST: f64 = 512.0;
/// Rounding `x` changes the value by about ε² of its fall, unless `x` is far larger than its travel or the problem is
/// badly conditioned. This allows 10⁸ times that in `f64`, and is never met in `f32`.
const FINE_GRAIN: f64 = 1e-22;
const SEARCH: Wolfe = Wolfe::new(1e-4, 0.5);

pub(super) struct Probe<'r, 'a, F: Differentiable + ?Sized, B: Batch<F>> {
    pub(super) line: &'r mut Line<'a, F, B>,
    pub(super) scratch: &'r mut F::Point,
    /// The largest entry of the start or of the current point.
    pub(super) reach: f64,
    demand: Demand,
}

/// How the gradient answered a move within rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Settling {
    Unsettled,
    /// Settled, but floats are so far apart here that a valley could hide between them.
    Coarse,
    Fine,
}

/// What a lower point must offer to refute the floor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Demand {
    /// Any distance beyond rounding, even on the word of slopes alone.
    Distance,
    /// That, and a visibly lower value.
    Value,
    /// A visible share of the digits: for a fixed step, which stops moving `x` before the very last of them.
    Digits,
}

impl<'r, 'a, F: Differentiable + ?Sized, B: Batch<F>> Probe<'r, 'a, F, B> {
    pub(super) const EPSILON: f64 = Value::<F>::PRECISION;

    pub(super) fn new(
        line: &'r mut Line<'a, F, B>,
        scratch: &'r mut F::Point,
        start_reach: f64,
        demand: Demand,
    ) -> Self {
        let reach = vector::largest(line.here.x.entries()).max(start_reach);
        Self { line, scratch, reach: if reach > 0.0 { reach } else { 1.0 }, demand }
    }

    /// The scale of an entry: its own, however small, since a larger move could unsettle the objective altogether.
    pub(super) fn size(&self) -> impl Fn(Value<F>) -> Value<F> + Copy + Send + use<F, B> {
        let least = Value::<F>::narrow(Self::EPSILON * self.reach).max(Float::min_positive_value());
        move |x| if x.is_normal() { x.abs() } else { least }
    }

    /// Points each entry downhill, at its own scale.
    pub(super) fn aim_downhill(&mut self) {
        let size = self.size();
        self.line.aim::<GENERAL>(|at, direction| {
            sweep([direction.entries_mut()], [at.x.entries(), at.gradient.entries()], move |[d], [x, g]| {
                *d = if g.is_zero() { g } else { size(x).copysign(-g) };
                []
            });
        });
    }

    /// Evaluates the line at `size`, whichever way it slopes. `None` if the point overflows.
    fn look(&mut self, size: f64) -> Result<Option<Trial>, Interrupt> {
        self.line.forget_trials();
        let step = self.line.place::<GENERAL>(size);
        self.line.landed(&step).then(|| self.line.measure(size, &step)).transpose()
    }

    /// [`look`](Self::look), with `None` also where the value or the gradient is not finite.
    pub(super) fn look_finite(&mut self, size: f64) -> Result<Option<Trial>, Interrupt> {
        Ok(self.look(size)?.filter(|trial| trial.change.is_finite()))
    }

    /// Writes to `scratch` the direction without the entries that the last look settled, stopped or took far away.
    /// Returns how many remain, and by what factor the move must grow for the first of them to settle.
    fn sift(&mut self, size: f64) -> (usize, f64) {
        let (line, mut open, mut growth) = (&*self.line, 0, f64::INFINITY);
        let moves =
            line.there.x.entries().iter().zip(line.here.x.entries()).map(|(&to, &from)| (to - from).widen().abs());
        let changes =
            line.there.gradient.entries().iter().zip(line.here.gradient.entries()).map(|(&to, &from)| to - from);
        let entries = self.scratch.entries_mut().iter_mut().zip(line.direction.entries()).zip(line.reduced());
        for (((remaining, &d), g), (moved, change)) in entries.zip(moves.zip(changes)) {
            let ratio = (g.widen() / change.widen()).abs();
            let is_open =
                !d.is_zero() && ratio > 1.0 && moved > 0.5 * size * d.widen().abs() && moved < 64.0 * self.reach;
            *remaining = if is_open { d } else { Zero::zero() };
            if is_open {
                (open, growth) = (open + 1, growth.min(ratio));
            }
        }
        (open, growth)
    }

    /// Σ|Δgᵢ·Δxᵢ| over the last look. Without the absolute values it would cancel along a valley.
    fn grain(&self) -> f64 {
        let Line { here, there, .. } = &*self.line;
        let moves = there.x.entries().iter().zip(here.x.entries());
        let changes = there.gradient.entries().iter().zip(here.gradient.entries());
        moves
            .zip(changes)
            .map(|((&to, &from), (&after, &before))| ((to - from).widen() * (after - before).widen()).abs())
            .sum()
    }

    /// Whether every entry settles within rounding. It usually takes one evaluation.
    pub(super) fn settle(&mut self) -> Result<Settling, Interrupt> {
        self.aim_downhill();
        let (mut size, mut grain) = (NEAREST * Self::EPSILON, 0.0);
        while size <= FARTHEST * Self::EPSILON && self.look_finite(size)?.is_some() {
            grain = self.grain().max(grain);
            let (open, growth) = self.sift(size);
            if open == 0 {
                // A far start makes any grain look fine, so it must also suit the value, unless that is itself rounding.
                let (value, fall) = (self.line.here.value.abs(), self.line.start_value - self.line.here.value);
                let is_fine = grain < FINE_GRAIN * fall && (grain < 1e3 * FINE_GRAIN * value || value < grain);
                return Ok(if is_fine { Settling::Fine } else { Settling::Coarse });
            }
            swap(&mut self.line.direction, self.scratch);
            size *= (2.0 * growth).max(4.0);
        }
        Ok(Settling::Unsettled)
    }

    /// Searches the line from `first`. Returns whether it left a point in `there` that refutes the floor.
    #[inline(never)]
    pub(super) fn search(&mut self, first: f64) -> Result<bool, Interrupt> {
        let line = &mut *self.line;
        let Some(size) = SEARCH.search(line, first)? else { return Ok(false) };
        let Some(trial) = line.recall(size) else { return Ok(false) };
        let fall = if trial.tie { 0.0 } else { -trial.change };
        let is_visible = fall > line.rounding();
        Ok(match self.demand {
            Demand::Distance => line.is_apart(64.0 * Self::EPSILON, 0.0),
            Demand::Value => line.is_apart(64.0 * Self::EPSILON, 0.0) && is_visible,
            Demand::Digits => {
                let is_large = is_visible && fall > 16.0 * Self::EPSILON * (line.start_value - line.here.value);
                line.is_apart(FARTHEST * Self::EPSILON, 0.0) && (is_large || self.is_far())
            }
        })
    }

    /// Whether `there` differs from `here` in the first half of the digits.
    pub(super) fn is_far(&self) -> bool {
        self.line.is_apart(Float::sqrt(Self::EPSILON), Line::<F, B>::fraction_of_digits(2) * self.reach)
    }

    /// Follows the unsettled entries downhill. Returns whether it left a point in `there` that refutes the floor.
    pub(super) fn follow_entries(&mut self) -> Result<bool, Interrupt> {
        self.aim_downhill();
        let (mut size, mut audit, mut jitter) = (NEAREST * Self::EPSILON, Audit::default(), 0.0);
        let mut open = self.line.direction.entries().iter().filter(|d| !d.is_zero()).count();
        while open > 0 {
            let Some(trial) = self.look(size)? else { return self.search(size) };
            if !trial.change.is_finite() {
                let what = trouble::describe(&self.line.there, self.line.source.signed(self.line.there.value));
                return self.search(size)?.then_some(true).ok_or_else(|| {
                    fault!(NonFinite, "just downhill of x, {what}; set `bounds` strictly inside the objective's domain")
                        .into()
                });
            }
            self.cross_examine(&mut audit, &trial)?;
            jitter = self.jitter(&trial).max(jitter);
            let (remaining, growth) = self.sift(size);
            let (is_far, has_fallen) = (self.is_far(), !trial.tie && trial.change < -self.line.rounding());
            if size > FARTHEST * Self::EPSILON && (remaining < open || has_fallen) {
                if self.search(size)? {
                    return Ok(true);
                }
                if is_far && !has_fallen {
                    self.require_nothing_left(&trial, jitter)?;
                }
            }
            swap(&mut self.line.direction, self.scratch);
            (open, size) = (remaining, size * (2.0 * growth).max(4.0).min(size.max(64.0)));
        }
        Ok(false)
    }

    fn cross_examine(&self, audit: &mut Audit, trial: &Trial) -> Result<bool, Interrupt> {
        let line = &*self.line;
        let is_trusted = line.source.objective.hints().trusted_gradient;
        Ok(!is_trusted && audit.see(trial, line.rounding(), line.noise(), line.source.signed(1.0))?)
    }

    /// The noise in the values that a trial betrays: a change that no slope explains, or no change at all.
    /// A large one is a jump, not noise.
    fn jitter(&self, trial: &Trial) -> f64 {
        let (line, explained) = (&*self.line, trial.size * trial.start_slope.abs().max(trial.slope.abs()));
        let is_noise = trial.change == 0.0 || trial.change.abs() > 4.0 * explained;
        let noise = trial.change.abs().max(explained);
        if is_noise && noise <= Line::<F, B>::fraction_of_digits(1) * line.scale() { noise } else { 0.0 }
    }

    /// Fails if the slopes of `trial` promise a fall that no search found, and that noise could not hide.
    fn require_nothing_left(&self, trial: &Trial, jitter: f64) -> Result<(), Interrupt> {
        let (line, steepness) = (&*self.line, -trial.start_slope);
        let promised = trial.size * steepness * (0.5 * steepness / (trial.slope + steepness).abs()).min(1.0);
        let hidden = line.noise() + 100.0 * jitter;
        if promised <= hidden || line.lowest().is_some_and(|lowest| !lowest.tie && lowest.change < -1e-3 * promised) {
            return Ok(());
        }
        let message = "the gradient promises a better value nearby, but the value jumps or stays there";
        Err(Interrupt::Fail(if line.source.objective.hints().trusted_gradient {
            fault!(NotConverged, "{message}; make the objective smooth, and set `bounds` in place of walls")
        } else {
            fault!(
                GradientMismatch,
                "{message}; test it with `testing::check_gradient`, and set `bounds` in place of walls"
            )
        }))
    }

    /// Compares value and gradient along a line of no special kind. A wrong gradient can vanish anywhere,
    /// and an entry that is wrongly zero is never followed.
    pub(super) fn audit(&mut self) -> Result<(), Interrupt> {
        if self.line.source.objective.hints().trusted_gradient {
            return Ok(());
        }
        let (x, reach) = (self.line.here.x.entries(), self.reach);
        for (i, (d, x)) in self.line.direction.entries_mut().iter_mut().zip(x).enumerate() {
            // Multiples of the golden ratio follow no pattern that a problem is likely to share.
            let (turn, size) = (Float::fract(0.618_033_988_749_895 * (i + 1) as f64), x.widen().abs());
            *d = Scalar::narrow((0.5 + turn) * if size > 0.0 { size } else { reach });
        }
        let (mut audit, mut size) = (Audit::default(), Line::<F, B>::fraction_of_digits(1));
        for _ in 0..3 {
            match self.look(size)? {
                Some(trial) if self.cross_examine(&mut audit, &trial)? => size /= 16.0,
                _ => break,
            }
        }
        Ok(())
    }

    /// Tries exactly zero for the entries that have all but reached it, which would otherwise shrink through
    /// three hundred more decades. Returns whether that left a better point in `there`.
    pub(super) fn snap_to_zero(&mut self) -> Result<bool, Interrupt> {
        let near = Value::<F>::narrow(Float::sqrt(Self::EPSILON) * self.reach);
        self.line.aim::<GENERAL>(|at, direction| {
            sweep([direction.entries_mut()], [at.x.entries()], move |[d], [x]| {
                *d = if x.abs() <= near { -x } else { Zero::zero() };
                []
            });
        });
        if self.line.is_negligible() {
            return Ok(false);
        }
        let is_lower = self.look(1.0)?.is_some_and(|trial| trial.change <= self.line.rounding());
        Ok(is_lower && (self.line.region.is_some() || self.line.there.norm < self.line.here.norm))
    }
}
