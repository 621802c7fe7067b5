//! Whether batches average to the whole objective.

use super::check::{Check, Effort};
use super::counterexample::{Counterexample, Fault, Verdict};
use super::gradient::{leeway, outside_domain, written};
use super::rounding::Rounding;
use crate::error::require;
use crate::objective::{FiniteSum, Value};
use crate::parameters::{Scalar, widened};
use proptest::strategy::Strategy;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use std::{format, vec, vec::Vec};

/// Checks that the mean over the samples of a [`FiniteSum`] is its value and gradient, and that each batch of a
/// shuffled epoch is the mean of its own samples.
///
/// ```
/// use downhill::{prelude::*, testing::*};
///
/// let targets = [1.0, 2.0, 6.0];
/// let f = from_samples(3, |x: &f64, i, gradient| {
///     *gradient = 2.0 * (x - targets[i]);
///     (x - targets[i]).powi(2)
/// });
/// check_finite_sum(&f, within(-5.0, 5.0))?;
/// # Ok::<(), Counterexample>(())
/// ```
pub fn check_finite_sum<F>(f: &F, points: impl Strategy<Value = F::Point>) -> Result<(), Counterexample>
where
    F: FiniteSum + ?Sized,
{
    Check::new().finite_sum(f, points)
}

impl Check {
    /// See [`check_finite_sum`].
    pub fn finite_sum<F>(self, f: &F, points: impl Strategy<Value = F::Point>) -> Result<(), Counterexample>
    where
        F: FiniteSum + ?Sized,
    {
        require!(f.samples() > 0, "the loss has no samples");
        for (points, cases) in self.draw(f, points, Effort::per_run)? {
            cases.run(|[x, _], index| Epoch { f, x, points: &points }.check(index))?;
        }
        Ok(())
    }
}

/// The entries of a gradient, and then the value.
type Figures = Vec<f64>;

/// The sums of several samples' figures, and of their sizes.
struct Total {
    sums: Figures,
    sizes: Figures,
    count: usize,
}

impl Total {
    fn new(figures: usize) -> Self {
        Self { sums: vec![0.0; figures], sizes: vec![0.0; figures], count: 0 }
    }

    fn add(&mut self, figures: &[f64]) {
        for ((sum, size), figure) in self.sums.iter_mut().zip(&mut self.sizes).zip(figures) {
            (*sum, *size) = (*sum + figure, *size + figure.abs());
        }
        self.count += 1;
    }
}

struct Epoch<'a, F: FiniteSum + ?Sized> {
    f: &'a F,
    x: &'a F::Point,
    points: &'a [F::Point],
}

impl<F: FiniteSum + ?Sized> Epoch<'_, F> {
    fn check(&self, index: usize) -> Verdict {
        let mut order: Vec<usize> = (0..self.f.samples()).collect();
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(index as u64));
        let whole = self.figures(self.x, None)?;
        let mut all = Total::new(whole.len());
        for batch in order.chunks([2, 3, 7, 32, 100, order.len()][index % 6]) {
            let mut part = Total::new(whole.len());
            for &sample in batch {
                let figures = self.figures(self.x, Some(&[sample]))?;
                part.add(&figures);
                all.add(&figures);
            }
            self.compare(Some(batch), &self.figures(self.x, Some(batch))?, &part)?;
        }
        self.compare(None, &whole, &all)
    }

    /// Of a batch, or of the whole objective.
    fn figures(&self, x: &F::Point, batch: Option<&[usize]>) -> Verdict<Figures> {
        let (value, gradient) = match batch {
            Some(batch) => written("batch_value_and_gradient", x, |out| self.f.batch_value_and_gradient(x, batch, out)),
            None => written("value_and_gradient", x, |out| self.f.value_and_gradient(x, out)),
        }?;
        if !value.widen().is_finite() {
            return Err(outside_domain(x, value.widen()));
        }
        let mut figures = widened(&gradient);
        figures.push(value.widen());
        Ok(figures)
    }

    fn compare(&self, batch: Option<&[usize]>, figures: &[f64], samples: &Total) -> Verdict {
        let count = samples.count as f64;
        for (k, &figure) in figures.iter().enumerate() {
            let (mean, size) = (samples.sums[k] / count, samples.sizes[k] / count);
            // A running sum may round the same way at every term.
            let excess = (figure - mean).abs() - (leeway::<Value<F>>() + 0.25 * count * Value::<F>::PRECISION) * size;
            let this_figure = |x: &F::Point| self.figures(x, batch).map_or(f64::NAN, |figures| figures[k]);
            if excess <= 0.0 || excess <= 64.0 * Rounding::new(&this_figure, self.points).near(self.x) {
                continue;
            }
            let owner = match batch {
                Some(batch) if batch.len() <= 8 => format!("the batch {batch:?}"),
                Some(batch) => format!("a batch of {}", batch.len()),
                None => "the whole objective".into(),
            };
            let claim = format!("of {owner} is not the mean over its samples");
            let found = if k + 1 == figures.len() {
                Counterexample::new(Fault::WrongBatch, format_args!("the value {claim}"))
            } else {
                Counterexample::of_entry(Fault::WrongBatch, k, format_args!("the gradient {claim}"))
            };
            return Err(found.point("x", self.x).comparing(("all at once", figure), ("one at a time", mean)));
        }
        Ok(())
    }
}
