//! Finite differences on several threads.

use super::finite::{FiniteDiff, Probe, differentiate, run_task};
use super::partial::Partial;
use crate::error::{Interrupt, Result};
use crate::objective::differences::Task;
use crate::objective::{Context, Differentiable, Hints, Objective, Value, differentiate_by_trying};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use rayon::prelude::*;

impl<F: Objective<Point: Send + Sync> + Sync> FiniteDiff<F> {
    /// Spreads the entries of each gradient over rayon's threads. It needs the feature `parallel`.
    ///
    /// A run gives the same bits and counts the same evaluations as on one thread. It pays once a call of the loss
    /// takes some tens of microseconds.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// let f = finite_diff(|x: &Vec<f64>| x.iter().zip(0..).map(|(x, i)| (x - f64::from(i)).cosh()).sum());
    /// let on_one_thread = minimize(&f, vec![0.0; 4])?;
    /// assert_eq!(minimize(&f.parallel(), vec![0.0; 4])?, on_one_thread);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn parallel(self) -> ParallelFiniteDiff<F> {
        ParallelFiniteDiff(self)
    }
}

/// The objective that [`FiniteDiff::parallel`] returns.
#[derive(Clone, Copy, Debug)]
pub struct ParallelFiniteDiff<F>(FiniteDiff<F>);

impl<F: Objective> Objective for ParallelFiniteDiff<F> {
    type Point = F::Point;

    fn value(&self, x: &F::Point) -> Value<F> {
        self.0.value(x)
    }

    fn check_start(&self, x: &F::Point) -> Result<()> {
        self.0.check_start(x)
    }

    fn try_value(&self, x: &F::Point, context: &mut Context<'_, Value<F>>) -> Result<Value<F>, Interrupt> {
        self.0.try_value(x, context)
    }

    fn hints(&self) -> Hints {
        self.0.hints()
    }

    fn conclude(&self, reason: Interrupt) -> Interrupt {
        self.0.conclude(reason)
    }
}

impl<F: Objective<Point: Send + Sync> + Sync> Differentiable for ParallelFiniteDiff<F> {
    differentiate_by_trying!();

    fn try_value_and_gradient(
        &self,
        x: &F::Point,
        gradient: &mut F::Point,
        context: &mut Context<'_, Value<F>>,
    ) -> Result<Value<F>, Interrupt> {
        differentiate(&self.0.0, x, gradient, context, on_threads)
    }
}

/// The threads draw on one budget. Of several errors, that of the first entry is returned, as on one thread.
fn on_threads<F: Objective<Point: Send + Sync> + Sync>(
    probe: &mut Probe<'_, '_, F>,
    partials: &mut [Partial],
    task: Task<'_, Value<F>>,
) -> Result<(), Interrupt> {
    let (loss, x, bounds) = (probe.loss, &probe.point, probe.context.bounds);
    let budget = AtomicUsize::new(probe.context.remaining);
    let take =
        |calls: usize| budget.fetch_update(Relaxed, Relaxed, |left| Some(left.saturating_sub(calls))).unwrap_or(0);
    let value = |point: &F::Point| {
        // One call is taken beforehand, so that two threads cannot both spend the last.
        let allowed = take(1);
        let mut context = Context { bounds, remaining: allowed, ..Context::default() };
        let value = loss.try_value(point, &mut context);
        take((allowed - context.remaining).saturating_sub(1));
        value
    };
    let entries = partials.par_iter_mut().enumerate();
    let outcomes = entries.map_init(|| x.clone(), |point, entry| run_task(task, entry, point, value));
    let failure = outcomes.find_map_first(Result::err);
    probe.context.remaining = budget.into_inner();
    failure.map_or(Ok(()), Err)
}
