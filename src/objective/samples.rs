//! A finite sum from a closure over one sample.

use super::{Differentiable, FiniteSum, Objective, closure_type};
use crate::error::{Result, require};
use crate::parameters::{Parameters, Scalar, clear};
use core::ops::Range;

/// Longer sums are split in halves, so that their rounding grows with the logarithm of their length.
const LONGEST_RUN: usize = 256;

/// The same limit for sparse samples. A split allocates and adds a whole gradient, so runs grow with its `length`:
/// until that cost is slight in `f64`, and less far in `f32`, which has few digits to lose.
fn longest_sparse_run<T: Scalar>(length: usize) -> usize {
    LONGEST_RUN.max(if size_of::<T>() == size_of::<f64>() { 2 * length } else { length / 2 })
}

/// The mean of `samples` losses, f(x) = (1/n) Σᵢ fᵢ(x), which mini-batches can split.
///
/// `loss(x, i, gradient)` returns fᵢ(x) and writes ∇fᵢ(x). The gradient arrives zeroed, so it may skip entries.
/// Each sample costs a pass over the whole gradient; [`from_sparse_samples`] avoids that.
///
/// ```
/// use downhill::prelude::*;
///
/// let data = [(0.0, 1.0), (1.0, 3.0), (2.0, 5.0), (3.0, 7.0)];
/// let f = from_samples(data.len(), |&[a, b]: &[f64; 2], i, gradient| {
///     let (t, y) = data[i];
///     let residual = a + b * t - y;
///     *gradient = [2.0 * residual, 2.0 * residual * t];
///     residual * residual
/// });
/// let [a, b] = GradientDescent::sgd(0.05).stop(MaxEpochs(500)).minimize(&f, [0.0, 0.0])?.x;
/// assert!((a - 1.0).abs() < 1e-6 && (b - 2.0).abs() < 1e-6);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn from_samples<P: Parameters, C: Fn(&P, usize, &mut P) -> P::Scalar>(
    samples: usize,
    loss: C,
) -> FromSamples<P, C> {
    FromSamples::new(samples, false, loss)
}

/// [`from_samples`] for samples that each touch a few entries of a long point. A sample costs only what it touches.
///
/// `loss(x, i, gradient)` returns fᵢ(x) and **adds** ∇fᵢ(x) to `gradient`, which holds the sum over other samples.
/// Use `+=`, never `=`; `testing::check_finite_sum` tells if a loss overwrites.
///
/// ```
/// use downhill::prelude::*;
///
/// // Each measurement is of one of 1,000 levels.
/// let data = [(7, 1.0), (900, 5.0), (7, 2.0)];
/// let f = from_sparse_samples(data.len(), |levels: &Vec<f64>, i, gradient| {
///     let (level, measured) = data[i];
///     let residual = levels[level] - measured;
///     gradient[level] += 2.0 * residual;
///     residual * residual
/// });
/// let levels = minimize(&f, vec![0.0; 1000])?.x;
/// assert!((levels[7] - 1.5).abs() < 1e-9 && (levels[900] - 5.0).abs() < 1e-9);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn from_sparse_samples<P: Parameters, C: Fn(&P, usize, &mut P) -> P::Scalar>(
    samples: usize,
    loss: C,
) -> FromSamples<P, C> {
    FromSamples::new(samples, true, loss)
}

closure_type! {
    /// The objective that [`from_samples`] and [`from_sparse_samples`] return.
    FromSamples, samples: usize, is_sparse: bool
}

/// Adds `part` to `total`. A gradient of the wrong length replaces it instead, so that the run can refuse it.
#[inline(always)]
fn accumulate<P: Parameters>(total: &mut P, part: &P, length: usize) {
    if part.entries().len() != length {
        return total.clone_from(part);
    }
    for (total, &part) in total.entries_mut().iter_mut().zip(part.entries()) {
        *total += part;
    }
}

impl<P: Parameters, C: Fn(&P, usize, &mut P) -> P::Scalar> FromSamples<P, C> {
    #[inline(always)]
    fn one(&self, x: &P, sample: usize, gradient: &mut P) -> f64 {
        clear(gradient);
        (self.closure)(x, sample, gradient).widen()
    }

    /// The sums of values and gradients, over the samples at `places`.
    fn sum(&self, x: &P, places: Range<usize>, sample: impl Fn(usize) -> usize + Copy, total: &mut P) -> f64 {
        let (Range { start, end }, length) = (places, x.entries().len());
        if end - start == 1 {
            return self.one(x, sample(start), total);
        }
        let longest = if self.is_sparse { longest_sparse_run::<P::Scalar>(length) } else { LONGEST_RUN };
        if end - start > longest {
            let (middle, mut part) = (start.midpoint(end), x.clone());
            let value = self.sum(x, start..middle, sample, total) + self.sum(x, middle..end, sample, &mut part);
            accumulate(total, &part, length);
            return value;
        }
        clear(total);
        if self.is_sparse {
            return (start..end).map(|place| (self.closure)(x, sample(place), total).widen()).sum();
        }
        let mut part = x.clone();
        (start..end).fold(0.0, |sum, place| {
            let value = self.one(x, sample(place), &mut part);
            accumulate(total, &part, length);
            sum + value
        })
    }

    #[inline]
    fn mean(&self, x: &P, count: usize, sample: impl Fn(usize) -> usize + Copy, gradient: &mut P) -> P::Scalar {
        let (sum, divisor) = (self.sum(x, 0..count, sample, gradient), P::Scalar::narrow(count as f64));
        for entry in gradient.entries_mut() {
            *entry /= divisor;
        }
        Scalar::narrow(sum / count as f64)
    }
}

impl<P: Parameters, C: Fn(&P, usize, &mut P) -> P::Scalar> Objective for FromSamples<P, C> {
    type Point = P;

    fn value(&self, x: &P) -> P::Scalar {
        self.value_and_gradient(x, &mut x.clone())
    }

    fn check_start(&self, _x: &P) -> Result<()> {
        require!(self.samples > 0, "the loss has no samples; it needs at least one");
        Ok(())
    }
}

impl<P: Parameters, C: Fn(&P, usize, &mut P) -> P::Scalar> Differentiable for FromSamples<P, C> {
    fn gradient(&self, x: &P, gradient: &mut P) {
        self.value_and_gradient(x, gradient);
    }

    fn value_and_gradient(&self, x: &P, gradient: &mut P) -> P::Scalar {
        self.mean(x, self.samples, |place| place, gradient)
    }
}

impl<P: Parameters, C: Fn(&P, usize, &mut P) -> P::Scalar> FiniteSum for FromSamples<P, C> {
    fn samples(&self) -> usize {
        self.samples
    }

    fn batch_value_and_gradient(&self, x: &P, batch: &[usize], gradient: &mut P) -> P::Scalar {
        self.mean(x, batch.len(), |place| batch[place], gradient)
    }
}
