//! A line as step rules see it.

use super::line::{GENERAL, Line};
use crate::batch::Batch;
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::magnitude::Magnitudes;
use crate::objective::{Differentiable, Quadratic, Value};
use crate::parameters::{Parameters, Scalar};
use crate::penalty::Region;
use crate::step::{Path, Trial};
use core::mem::swap;
use num_traits::Float;

/// The share of its own magnitude by which the first step moves a variable.
const FIRST_MOVE: f64 = 0.3;

impl<F: Differentiable + ?Sized, B: Batch<F>> Path<F> for Line<'_, F, B> {
    #[inline(always)]
    fn iteration(&self) -> usize {
        self.iteration
    }

    #[inline(always)]
    fn value(&self) -> f64 {
        self.here.value
    }

    #[inline(always)]
    fn suggestion(&self) -> f64 {
        if self.scaled {
            1.0
        } else if self.last_best > 0.0 {
            self.last_best
        } else {
            self.first_size()
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn trial(&mut self, size: f64) -> Result<Option<Trial>, Interrupt> {
        if !(size > 0.0) {
            return Ok(None);
        }
        if let Some(last) = self.last.take().filter(|last| self.kept.is_none_or(|(kept, ..)| last.gain() > kept.gain()))
        {
            swap(&mut self.there.gradient, &mut self.spare);
            self.kept = Some((last, self.there.value, self.there.norm));
        }
        let step = self.place::<GENERAL>(size);
        if !self.landed(&step) || (step.bent && step.predicted >= 0.0) {
            return self.too_long(size);
        }
        if !(step.predicted < 0.0) {
            return Ok(None);
        }
        if self.source.objective.hints().cheap_value && self.source.is_whole() {
            let value = self.source.value(&self.there.x, self.region.as_ref().map(Region::bounds))?;
            let trial = self.compare(size, &step, Self::round(value + step.penalty))?;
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
        if let Some(region) = &self.region {
            region.restrict(self.here.x.entries(), self.direction.entries_mut());
        }
        self.source.spending(None, |_, context| context.spend(1))?;
        let curvature = self.source.signed(self.source.objective.curvature(&self.direction));
        Ok(-self.start_slope() / curvature)
    }
}

impl<F: Differentiable + ?Sized, B: Batch<F>> Line<'_, F, B> {
    /// A size that moves no variable by more than a share of its magnitude.
    #[inline(never)]
    fn first_size(&self) -> f64 {
        let (x, direction) = (self.here.x.entries(), self.direction.entries());
        let magnitudes = Magnitudes::of(x);
        let speed = if magnitudes.is_uniform() {
            vector::largest(direction)
        } else {
            direction
                .iter()
                .zip(x)
                .fold(0.0, |speed, (d, &x)| f64::max(speed, d.widen().abs() / magnitudes.relative(x)))
        };
        FIRST_MOVE * magnitudes.typical() / speed
    }

    /// A trial that is not worth evaluating, because its point overflowed or its path has bent uphill.
    /// It is too long, unless a falling value has already led `x` to the edge of its range.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn too_long(&self, size: f64) -> Result<Option<Trial>, Interrupt> {
        if self.is_at_edge() {
            return Err(super::trouble::runaway_point().into());
        }
        let (start_slope, first_bend) = (self.start_slope(), self.first_bend(true));
        let trial =
            Trial { size, change: f64::INFINITY, start_slope, slope: f64::NAN, tie: false, bent: false, first_bend };
        Ok((start_slope < 0.0 && size.is_finite()).then_some(trial))
    }

    #[cold]
    fn is_at_edge(&self) -> bool {
        self.here.value < self.start_value
            && vector::largest(self.here.x.entries()) > Value::<F>::max_value().widen() * 1e-3
    }

    #[inline(never)]
    fn start_slope(&self) -> f64 {
        vector::dot(self.reduced(), self.direction.entries())
    }
}
