//! The objective along one line from the current point, as step rules see it.

use super::evaluator::Evaluator;
use super::failure;
use super::iterate::Iterate;
use crate::batch::Batch;
use crate::direction::{Direction, Position};
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::magnitude::Magnitudes;
use crate::objective::{Differentiable, Quadratic, Value};
use crate::parameters::{Parameters, Scalar, first_non_finite};
use crate::penalty::{ActiveSet, Move};
use crate::step::{Path, Trial};
use core::mem::swap;

/// The share of its own magnitude by which the first step moves a variable.
const FIRST_MOVE: f64 = 0.3;
/// In a box, a bolder one finds the active bounds sooner. With few variables it would jump between basins.
const FIRST_MOVE_IN_BOX: f64 = 1.0;
const FEW_VARIABLES: usize = 32;

/// About ε^⅓: a step of this share of x is so short that slopes describe it better than noisy values do.
const fn short_step<T: Scalar>() -> f64 {
    if size_of::<T>() == 8 { 6e-6 } else { 5e-3 }
}

/// How far two values that are computed with care may differ by rounding alone.
#[inline]
pub(super) fn rounding<T: Scalar>(value: f64) -> f64 {
    4.0 * T::PRECISION * value.abs()
}

/// The vectors that lines reuse.
pub(super) struct LineBuffers<P> {
    pub(super) direction: P,
    /// The latest trial. After a step, its `x` is the previous point.
    pub(super) trial: Iterate<P>,
    lowest_gradient: P,
}

impl<P: Parameters> LineBuffers<P> {
    pub(super) fn new(x: &P) -> Self {
        Self { direction: x.clone(), trial: Iterate::unevaluated(x.clone()), lowest_gradient: x.clone() }
    }
}

/// What a line knows of the run so far.
#[derive(Clone, Copy)]
pub(super) struct LineHints {
    pub(super) iteration: usize,
    pub(super) epoch: usize,
    /// The direction's momentum.
    pub(super) momentum: f64,
    /// The size to try first; 0 if there is none to go by.
    pub(super) suggestion: f64,
    /// How far the value has fallen since the start.
    pub(super) fall: f64,
}

/// φ(α) = f(clip(x + αd)). It keeps its last and its lowest trial, so that taking either costs nothing more.
pub(super) struct LineFunction<'r, 'a, F: Differentiable + ?Sized, B: Batch<F>> {
    evaluator: &'r mut Evaluator<'a, F, B>,
    active: Option<&'r ActiveSet<F::Point>>,
    current: &'r Iterate<F::Point>,
    buffers: &'r mut LineBuffers<F::Point>,
    hints: LineHints,
    /// The trial in the buffers, if it is finite, and the lowest earlier one with its value and norm.
    last: Option<Trial>,
    lowest: Option<(Trial, f64, f64)>,
    /// That of the last trial.
    end_curvature: f64,
}

impl<'r, 'a, F: Differentiable + ?Sized, B: Batch<F>> LineFunction<'r, 'a, F, B> {
    #[inline]
    pub(super) fn new(
        evaluator: &'r mut Evaluator<'a, F, B>,
        active: Option<&'r ActiveSet<F::Point>>,
        current: &'r Iterate<F::Point>,
        buffers: &'r mut LineBuffers<F::Point>,
        hints: LineHints,
    ) -> Self {
        Self { evaluator, active, current, buffers, hints, last: None, lowest: None, end_curvature: 1.0 }
    }

    /// Writes the point at `size`. `None` if it is not finite.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn place(&mut self, size: f64) -> Option<Move> {
        let (LineBuffers { direction, trial, .. }, Iterate { x, gradient, .. }) = (&mut *self.buffers, self.current);
        let (to, size) = (trial.x.entries_mut(), Scalar::narrow(size));
        let step = match self.active {
            Some(active) => active.advance(to, x.entries(), size, direction.entries()),
            None => Move::plain(vector::advance(to, x.entries(), size, direction.entries(), gradient.entries())),
        };
        self.if_finite(step)
    }

    #[inline]
    fn if_finite(&self, step: Move) -> Option<Move> {
        (step.predicted.is_finite() || first_non_finite(self.buffers.trial.x.entries()).is_none()).then_some(step)
    }

    /// Leaves the point at `size` as the trial, without a search and without evaluating it. A `fused` direction has not
    /// been written, and writes the point itself. Returns whether that differs from the current point, if it is finite.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn step_blindly<D: Direction<F::Point>>(
        &mut self,
        size: f64,
        fused: Option<(&D, &mut D::State)>,
    ) -> Option<bool> {
        let step = if let Some((direction, state)) = fused {
            let at = Position::reduced(&self.current.x, &self.current.gradient, self.current.norm, None);
            let predicted = direction.fused_step(state, at, Scalar::narrow(size), &mut self.buffers.trial.x);
            if (f64::MIN..0.0).contains(&predicted) {
                return Some(true);
            }
            self.if_finite(Move::plain(predicted))
        } else {
            self.place(size)
        };
        Some(step?.predicted != 0.0 || self.buffers.trial.x.entries() != self.current.x.entries())
    }

    /// Leaves the trial at `size` in the buffers and returns it, if the search made and kept it.
    #[inline]
    pub(super) fn recall(&mut self, size: f64) -> Option<&Trial> {
        if self.last.as_ref().is_none_or(|last| last.size != size) {
            self.recall_earlier(size)?;
        }
        self.last.as_ref()
    }

    #[inline(never)]
    fn recall_earlier(&mut self, size: f64) -> Option<()> {
        let (trial, value, norm) = self.lowest.take().filter(|(lowest, ..)| lowest.size == size)?;
        self.place(size);
        let LineBuffers { trial: at, lowest_gradient, .. } = &mut *self.buffers;
        swap(&mut at.gradient, lowest_gradient);
        (at.value, at.norm) = (value, norm);
        self.keep(trial);
        Some(())
    }

    /// Makes `trial` the last. Its curvature is worked out at once, while its figures are still in registers.
    #[inline(always)]
    fn keep(&mut self, trial: Trial) {
        let Trial { size, change, start_slope, slope, tie, .. } = trial;
        let mean = size * (slope - start_slope);
        let is_telling = !tie && mean > short_step::<Value<F>>() * short_step::<Value<F>>() * self.current.value.abs();
        self.end_curvature =
            if is_telling { (size * (4.0 * slope + 2.0 * start_slope) - 6.0 * change) / mean } else { 1.0 };
        self.last = Some(trial);
    }

    /// The [`Secant::end_curvature`](crate::direction::Secant::end_curvature) of the trial in the buffers.
    #[inline]
    pub(super) fn end_curvature(&self) -> f64 {
        self.end_curvature
    }

    /// Whether the fall that a whole step predicts is within the noise.
    #[cold]
    pub(super) fn promises_only_noise(&self) -> bool {
        self.start_slope().abs() <= self.noise()
    }

    /// A loss that cancels digits, as a sum of small residuals does, is noisy to about ε^⅔ of its scale.
    #[inline]
    fn noise(&self) -> f64 {
        short_step::<Value<F>>() * short_step::<Value<F>>() * self.current.value.abs().max(self.hints.fall)
    }

    /// Leaves the lowest trial in the buffers, if it is below the current point. Returns whether it is.
    #[cold]
    pub(super) fn recall_lowest(&mut self) -> bool {
        let trials = self.lowest.map(|(lowest, ..)| lowest).into_iter().chain(self.last);
        let lowest = trials.filter(|trial| trial.change < 0.0).min_by(|a, b| a.change.total_cmp(&b.change));
        lowest.and_then(|lowest| self.recall(lowest.size)).is_some()
    }

    /// The trial at the point that was placed, given its `value`, but without its slope.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn compare(&self, size: f64, step: &Move, value: f64) -> Result<Trial, Interrupt> {
        if value == f64::NEG_INFINITY {
            return Err(failure::infinite_value(self.evaluator.is_maximizing()).into());
        }
        let change = if value.is_nan() { f64::INFINITY } else { value - self.current.value };
        let (rounding, larger) = (rounding::<Value<F>>(self.current.value), change.abs().max(-step.predicted));
        let is_real_fall = change < -rounding && change >= 2.0 * step.predicted;
        let tie = larger <= rounding || (!is_real_fall && (larger <= self.noise() || change == 0.0) && self.is_short());
        let first_bend = if step.bent && change >= 0.0 { self.first_bend() } else { 0.0 };
        Ok(Trial { tie, bent: step.bent, first_bend, ..Trial::new(size, change, step.predicted / size, f64::NAN) })
    }

    fn is_short(&self) -> bool {
        let (from, to) = (self.current.x.entries(), self.buffers.trial.x.entries());
        vector::distance(to, from) <= short_step::<Value<F>>() * vector::norm(from)
    }

    fn first_bend(&self) -> f64 {
        self.active.map_or(0.0, |active| active.first_bend(self.current.x.entries(), self.buffers.direction.entries()))
    }

    /// Evaluates the point that was placed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn measure(&mut self, size: f64, step: &Move) -> Result<Trial, Interrupt> {
        let (at, from) = (&mut self.buffers.trial, self.current.x.entries());
        self.evaluator.value_and_gradient(at, self.active, step.penalty)?;
        let mut change;
        (change, at.norm) = vector::arrival(at.x.entries(), from, at.gradient.entries());
        if let Some(active) = self.active.filter(|_| !(at.norm < f64::INFINITY)) {
            active.mask_active_bounds(at.x.entries(), at.gradient.entries_mut());
            (change, at.norm) = vector::arrival(at.x.entries(), from, at.gradient.entries());
        }
        let (value, is_finite) = (at.value, at.is_finite());
        let mut trial = self.compare(size, step, value)?;
        if is_finite {
            trial.slope = (change + step.penalty_change) / size;
            self.keep(trial);
        } else {
            (trial.change, trial.tie) = (f64::INFINITY, false);
        }
        Ok(trial)
    }

    /// A trial that is not worth evaluating, because its point overflowed or its path has bent uphill.
    #[cold]
    fn too_long(&self, size: f64) -> Option<Trial> {
        let trial =
            Trial { first_bend: self.first_bend(), ..Trial::new(size, f64::INFINITY, self.start_slope(), f64::NAN) };
        (trial.start_slope < 0.0 && size.is_finite()).then_some(trial)
    }

    fn start_slope(&self) -> f64 {
        let gradient = self.active.map_or(&self.current.gradient, ActiveSet::reduced_gradient);
        vector::dot(gradient.entries(), self.buffers.direction.entries())
    }
}

impl<F: Differentiable + ?Sized, B: Batch<F>> Path<F> for LineFunction<'_, '_, F, B> {
    #[inline]
    fn iteration(&self) -> usize {
        self.hints.iteration
    }

    #[inline]
    fn epoch(&self) -> Option<usize> {
        self.evaluator.is_sampled().then_some(self.hints.epoch)
    }

    #[inline]
    fn batch_weight(&self) -> f64 {
        self.evaluator.batch_weight()
    }

    #[inline]
    fn momentum(&self) -> f64 {
        self.hints.momentum
    }

    #[inline]
    fn value(&self) -> f64 {
        self.current.value
    }

    #[inline]
    fn suggestion(&self) -> f64 {
        if self.hints.suggestion > 0.0 {
            return self.hints.suggestion;
        }
        first_size(self.current.x.entries(), self.buffers.direction.entries(), self.active.map(ActiveSet::bounds))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn trial(&mut self, size: f64) -> Result<Option<Trial>, Interrupt> {
        if !(size > 0.0) {
            return Ok(None);
        }
        let is_lowest = |last: &Trial| self.lowest.is_none_or(|(lowest, ..)| last.gain() > lowest.gain());
        if let Some(last) = self.last.take().filter(is_lowest) {
            let LineBuffers { trial, lowest_gradient, .. } = &mut *self.buffers;
            swap(&mut trial.gradient, lowest_gradient);
            self.lowest = Some((last, trial.value, trial.norm));
        }
        let Some(step) = self.place(size).filter(|step| !(step.bent && step.predicted >= 0.0)) else {
            return Ok(self.too_long(size));
        };
        if !(step.predicted < 0.0) {
            return Ok(None);
        }
        if self.evaluator.hints().cheap_value && self.evaluator.is_whole() {
            let value = self.evaluator.value(&self.buffers.trial.x, self.active, step.penalty)?;
            let trial = self.compare(size, &step, value)?;
            if trial.change > 0.0 && !trial.tie {
                return Ok(Some(trial));
            }
        }
        self.measure(size, &step).map(Some)
    }

    fn exact(&mut self) -> Result<f64, Interrupt>
    where
        F: Quadratic,
    {
        let direction = &mut self.buffers.direction;
        if let Some(active) = self.active {
            active.restrict(self.current.x.entries(), direction.entries_mut());
        }
        let curvature = self
            .evaluator
            .consult(None, |objective, _, context| context.spend(1).map(|()| objective.curvature(direction)))?;
        Ok(-self.start_slope() / self.evaluator.signed(curvature))
    }
}

/// A size that moves no variable by more than a share of its magnitude.
#[inline(never)]
fn first_size<T: Scalar>(x: &[T], direction: &[T], bounds: Option<(&[T], &[T])>) -> f64 {
    let is_boxed = bounds
        .filter(|_| x.len() > FEW_VARIABLES)
        .is_some_and(|(lower, upper)| lower.iter().chain(upper).all(|bound| bound.is_finite()));
    let magnitudes = Magnitudes::of(x);
    let speed = if magnitudes.is_uniform() {
        vector::largest(direction)
    } else {
        direction.iter().zip(x).fold(0.0, |speed, (d, &x)| f64::max(speed, d.widen().abs() / magnitudes.relative(x)))
    };
    (if is_boxed { FIRST_MOVE_IN_BOX } else { FIRST_MOVE }) * magnitudes.typical() / speed
}
