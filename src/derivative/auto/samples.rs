//! Reverse mode for a mean over samples.

use super::misuse::Misuse;
use super::reverse::{Var, Workspace};
use super::singular::with_limits;
use super::tape::Recording;
use crate::error::{Interrupt, Result, require};
use crate::kernel::data::double::Double;
use crate::objective::{Context, Differentiable, FiniteSum, Objective, closure_type, differentiate_by_trying, or_nan};
use crate::parameters::{Parameters, Scalar, clear};

/// A tape is swept and begun anew at this many edges, 256 KiB, so that it stays in the cache.
const EDGES_A_TAPE: usize = 1 << 14;

/// A new tape costs a pass over the point. With this many more edges a variable, that is a small share.
const EDGES_A_VARIABLE: usize = 8;

/// The mean of `samples` losses, f(x) = (1/n) Σᵢ fᵢ(x), from a formula `loss(x, i)` for the value of each.
///
/// It is to [`autodiff`](super::autodiff) what [`from_samples`](crate::objective::from_samples) is to `from_fn`.
/// A mini-batch evaluates only its own samples, and memory does not grow with their number.
///
/// ```
/// use downhill::prelude::*;
///
/// let data = [(0.0, 1.0), (1.0, 3.0), (2.0, 5.0), (3.0, 7.0)];
/// let f = autodiff_samples(data.len(), |x, i| (x[0] + x[1] * data[i].0 - data[i].1).powi(2));
/// let [a, b] = GradientDescent::sgd(0.05).stop(MaxEpochs(500)).minimize(&f, [0.0_f64, 0.0])?.x;
/// assert!((a - 1.0).abs() < 1e-6 && (b - 2.0).abs() < 1e-6);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn autodiff_samples<P: Parameters, C: Fn(&[Var], usize) -> Var>(samples: usize, loss: C) -> AutodiffSamples<P, C> {
    AutodiffSamples::new(samples, loss)
}

closure_type! {
    /// The objective that [`autodiff_samples`] returns.
    AutodiffSamples, samples: usize
}

/// A sum that keeps its rounding errors, so that its noise does not grow with its length.
#[derive(Default)]
struct CompensatedSum(Double);

impl CompensatedSum {
    /// Adds the value of `term`, and passes it on.
    #[inline]
    fn add(&mut self, term: Var) -> Var {
        self.0 = self.0.plus(term.value().into());
        term
    }

    fn mean<T: Scalar>(&self, count: usize) -> T {
        T::narrow(self.0.rounded() / count as f64)
    }
}

impl<P: Parameters, C: Fn(&[Var], usize) -> Var> AutodiffSamples<P, C> {
    /// The mean value of `samples`, and their mean `gradient`.
    fn mean(
        &self,
        x: &P,
        mut samples: impl ExactSizeIterator<Item = usize>,
        gradient: &mut P,
    ) -> Result<P::Scalar, Misuse> {
        let (count, limit) = (samples.len(), EDGES_A_TAPE + EDGES_A_VARIABLE * x.entries().len());
        let (mut total, share) = (CompensatedSum::default(), (count as f64).recip());
        clear(gradient);
        while samples.len() > 0 {
            let fill_tape = |x: &[Var], recording: &Recording<'_>| {
                let fitting = core::iter::from_fn(|| if recording.edges() < limit { samples.next() } else { None });
                fitting.map(|i| total.add((self.closure)(x, i))).sum()
            };
            let accumulate = |slopes: &[f64]| {
                for (entry, slope) in gradient.entries_mut().iter_mut().zip(slopes) {
                    *entry = Scalar::narrow(entry.widen() + slope * share);
                }
            };
            Workspace::with(|workspace| workspace.differentiate(x.entries(), fill_tape, accumulate))?;
        }
        Ok(total.mean(count))
    }
}

impl<P: Parameters, C: Fn(&[Var], usize) -> Var> Objective for AutodiffSamples<P, C> {
    type Point = P;

    fn value(&self, x: &P) -> P::Scalar {
        let mut total = CompensatedSum::default();
        let sum = |x: &[Var]| (0..self.samples).map(|i| total.add((self.closure)(x, i))).sum();
        Workspace::with(|workspace| workspace.value(x.entries(), sum));
        total.mean(self.samples)
    }

    fn check_start(&self, _x: &P) -> Result<()> {
        require!(self.samples > 0, "the loss has no samples; give `autodiff_samples` at least one");
        Ok(())
    }
}

impl<P: Parameters, C: Fn(&[Var], usize) -> Var> Differentiable for AutodiffSamples<P, C> {
    differentiate_by_trying!();

    fn try_value_and_gradient(
        &self,
        x: &P,
        gradient: &mut P,
        context: &mut Context<'_, P::Scalar>,
    ) -> Result<P::Scalar, Interrupt> {
        with_limits(x, gradient, context, |x, gradient| Ok(self.mean(x, 0..self.samples, gradient)?))
    }
}

impl<P: Parameters, C: Fn(&[Var], usize) -> Var> FiniteSum for AutodiffSamples<P, C> {
    fn samples(&self) -> usize {
        self.samples
    }

    fn batch_value_and_gradient(&self, x: &P, batch: &[usize], gradient: &mut P) -> P::Scalar {
        or_nan(self.try_batch_value_and_gradient(x, batch, gradient, &mut Context::default()), gradient)
    }

    fn try_batch_value_and_gradient(
        &self,
        x: &P,
        batch: &[usize],
        gradient: &mut P,
        context: &mut Context<'_, P::Scalar>,
    ) -> Result<P::Scalar, Interrupt> {
        with_limits(x, gradient, context, |x, gradient| Ok(self.mean(x, batch.iter().copied(), gradient)?))
    }
}
