//! Steps from gradients that the caller brings.

use super::settings::{GradientDescent, require_pairing};
use crate::direction::{Direction, Position};
use crate::error::{Result, fault};
use crate::kernel::vector;
use crate::parameters::{Parameters, Scalar, assign, first_non_finite, require_length, require_usable_start};
use crate::penalty::ActiveSet;
use crate::step::{self, Schedule, checked_rate};
use core::fmt;

/// Updates a point in place from gradients that you compute: for streams and training loops.
///
/// It has the direction, schedule, bounds and L1 penalty of the optimizer that made it. When to stop is up to you.
///
/// ```
/// use downhill::prelude::*;
///
/// // The running mean of a stream, by steps of 1/(k + 1).
/// let mut mean = 0.0;
/// let mut updater = GradientDescent::new().step(InverseTime::new(1.0, 1.0)).updater(&mean)?;
/// for sample in [2.0, 4.0, 9.0] {
///     let gradient = mean - sample;
///     updater.update(&mut mean, &gradient)?;
/// }
/// assert_eq!(mean, 5.0);
/// # Ok::<(), downhill::Error>(())
/// ```
pub struct Updater<P: Parameters, D: Direction<P>, S> {
    direction: D,
    state: D::State,
    schedule: S,
    active: Option<ActiveSet<P>>,
    heading: P,
    next: P,
    iterations: usize,
}

impl<D, S: Schedule, B, R> GradientDescent<D, S, B, R> {
    /// An [`Updater`] for points like `shape`. The step must be fixed or a schedule; the batch and the stop are ignored.
    pub fn updater<P: Parameters>(self, shape: &P) -> Result<Updater<P, D, S>>
    where
        D: Direction<P>,
    {
        self.step.check()?;
        require_pairing(self.direction.kind(), step::Kind::Blind, true)?;
        require_usable_start(shape)?;
        let mut next = shape.clone();
        let (active, state) = (self.penalty.start(&mut next)?, self.direction.start(shape)?);
        Ok(Updater {
            direction: self.direction,
            state,
            schedule: self.step,
            active,
            heading: shape.clone(),
            next,
            iterations: 0,
        })
    }
}

impl<P: Parameters, D: Direction<P>, S: Schedule> Updater<P, D, S> {
    /// Takes one step from `x`, whose gradient is `gradient`. After an error `x` has not moved.
    #[inline]
    pub fn update(&mut self, x: &mut P, gradient: &P) -> Result<()> {
        let (length, step) = (self.next.entries().len(), self.iterations);
        require_length("the point", x, length)?;
        require_length("the gradient", gradient, length)?;
        let size = Scalar::narrow(checked_rate(&self.schedule, step)?);
        let mut norm = vector::norm(gradient.entries());
        if !norm.is_finite() {
            require_finite("the gradient", gradient, step)?;
        }
        if let Some(active) = &mut self.active {
            active.confine(x.entries_mut());
            norm = active.reduce(x.entries(), gradient.entries());
        }
        self.direction.direct(
            &mut self.state,
            Position::reduced(x, gradient, norm, self.active.as_ref()),
            &mut self.heading,
        );
        require_length("the direction", &self.heading, length)?;
        let (to, from, heading) = (self.next.entries_mut(), x.entries(), self.heading.entries());
        let predicted = match &self.active {
            Some(active) => active.advance(to, from, size, heading).predicted,
            None => vector::advance(to, from, size, heading, gradient.entries()),
        };
        if !predicted.is_finite() {
            require_finite("the next point", &self.next, step)?;
        }
        assign(x, &self.next);
        self.iterations += 1;
        Ok(())
    }

    /// Steps taken.
    pub fn iterations(&self) -> usize {
        self.iterations
    }
}

#[cold]
fn require_finite<P: Parameters>(what: &str, point: &P, step: usize) -> Result<()> {
    first_non_finite(point.entries()).map_or(Ok(()), |(i, entry)| {
        Err(fault!(
            NonFinite,
            "at step {step}, entry {i} of {what} is {entry}; check the data, or use a smaller step or clipping"
        ))
    })
}

impl<P: Parameters, D: Direction<P>, S> fmt::Debug for Updater<P, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Updater").field("iterations", &self.iterations).finish_non_exhaustive()
    }
}
