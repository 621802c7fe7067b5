//! Steps from gradients that the caller brings.

use super::checkpoint::Checkpoint;
use super::settings::{GradientDescent, require_pairing};
use crate::archive::Archive;
use crate::direction::{Direction, Position, SparseDirection};
use crate::error::{Error, Result, fault, require};
use crate::kernel::vector;
use crate::parameters::{Parameters, Scalar, assign, clear, first_non_finite, require_length, require_usable_start};
use crate::penalty::ActiveSet;
use crate::step::{self, Schedule, checked_rate};
use core::{array::from_fn, fmt, ops::Range};
use num_traits::Float;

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
    has_l1: bool,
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
            has_l1: self.penalty.l1.is_some(),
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

    /// Saves the step count and what the direction remembers. The point is yours to save.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let (adam, mut x) = (GradientDescent::adam(0.1), 1.0);
    /// let mut updater = adam.clone().updater(&x)?;
    /// updater.update(&mut x, &2.0)?;
    /// let (checkpoint, mut saved_x) = (updater.checkpoint()?, x);
    ///
    /// adam.updater(&saved_x)?.resume(&checkpoint)?.update(&mut saved_x, &-1.0)?;
    /// updater.update(&mut x, &-1.0)?;
    /// assert_eq!(x, saved_x);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        Checkpoint::save(|archive| self.record(archive))
    }

    /// Continues from the [`checkpoint`](Self::checkpoint) of an updater with the same direction.
    pub fn resume(mut self, checkpoint: &Checkpoint) -> Result<Self> {
        checkpoint.load(|archive| self.record(archive))?;
        Ok(self)
    }

    fn record(&mut self, archive: &mut Archive) {
        archive.counter("updater.iterations", &mut self.iterations);
        self.direction.record(&mut self.state, archive);
    }
}

/// Entries that a sparse step touches: an index, or a range of them, which is faster.
#[diagnostic::on_unimplemented(message = "`{Self}` is neither an index nor a range `start..end`")]
pub trait Touched {
    /// The entries as a range.
    fn range(&self) -> Range<usize>;
}

impl Touched for usize {
    #[inline]
    fn range(&self) -> Range<usize> {
        *self..self.saturating_add(1)
    }
}

impl Touched for Range<usize> {
    #[inline]
    fn range(&self) -> Range<usize> {
        self.clone()
    }
}

impl<P: Parameters<Scalar = T>, T: Scalar, D: SparseDirection<P>, S: Schedule> Updater<P, D, S> {
    /// [`update`](Self::update) for a gradient that is zero outside the `touched` entries, at a cost in proportion to them.
    /// They may come in any order, and repeat. It zeroes them in `gradient`, ready for the next batch to add to.
    ///
    /// It keeps the touched entries within any bounds. An L1 penalty pulls on all entries, and is refused.
    /// After an error `x` has not moved, and all of `gradient` is zero.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// let (mut levels, mut gradient) = (vec![0.0; 1000], vec![0.0; 1000]);
    /// let mut updater = GradientDescent::sgd(0.5).updater(&levels)?;
    /// for (level, measured) in [(7, 4.0), (900, 6.0), (7, 4.0)] {
    ///     gradient[level] += levels[level] - measured;
    ///     updater.update_sparse(&mut levels, &mut gradient, &[level])?;
    /// }
    /// assert_eq!((levels[7], levels[900]), (3.0, 3.0));
    /// # Ok::<(), downhill::Error>(())
    /// ```
    #[inline]
    pub fn update_sparse(&mut self, x: &mut P, gradient: &mut P, touched: &[impl Touched]) -> Result<()> {
        let size = self.check_sparse(x, gradient, touched).inspect_err(|_| clear(gradient))?;
        let (x, gradient) = (x.entries_mut(), gradient.entries_mut());
        for range in touched.iter().map(Touched::range) {
            let (x, gradient) = (&mut x[range.clone()], &mut gradient[range.clone()]);
            self.direction.advance(&mut self.state, range.clone(), x, gradient, size);
            if let Some((lower, upper)) = self.active.as_ref().map(ActiveSet::bounds) {
                x.iter_mut().zip(range).for_each(|(x, i)| *x = x.max(lower[i]).min(upper[i]));
            }
        }
        self.iterations += 1;
        Ok(())
    }

    /// The size of a sparse step, if nothing in that step can fail.
    #[inline]
    fn check_sparse(&self, x: &P, gradient: &P, touched: &[impl Touched]) -> Result<T> {
        let length = self.next.entries().len();
        require_length("the point", x, length)?;
        require_length("the gradient", gradient, length)?;
        require!(!self.has_l1, "an L1 penalty pulls on every entry, so it needs the dense `update`");
        let size = T::narrow(checked_rate(&self.schedule, self.iterations)?);
        // If the gradient's squares are finite too, no move is large enough to round a finite entry up to infinity.
        let is_size_safe = size < Float::sqrt(T::max_value()) * T::narrow(T::PRECISION / 8.0);
        for range in touched.iter().map(Touched::range) {
            require!(
                range.start <= range.end && range.end <= length,
                "the entries {range:?} are not among the point's {length}"
            );
            if !(is_size_safe && sum_of_squares(&gradient.entries()[range.clone()]) < T::infinity()) {
                return Err(overflow(gradient, range, self.iterations));
            }
        }
        Ok(size)
    }
}

/// For a few entries, on which the kernels' choice of vector instructions would cost more than it saves.
#[inline]
fn sum_of_squares<T: Scalar>(entries: &[T]) -> T {
    let (blocks, rest) = entries.as_chunks::<4>();
    let [a, b, c, d] = blocks.iter().fold([T::zero(); 4], |sums, g| from_fn(|k| sums[k] + g[k] * g[k]));
    rest.iter().fold((a + c) + (b + d), |sum, &g| sum + g * g)
}

#[cold]
fn overflow<P: Parameters>(gradient: &P, range: Range<usize>, step: usize) -> Error {
    require_finite("the gradient", gradient, step).err().unwrap_or_else(|| {
        fault!(NonFinite, "at step {step}, the entries {range:?} are about to overflow; use a smaller step")
    })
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
