//! The methods that start a run.

use super::{Checkpoint, GradientDescent, Run, Solution};
use crate::batch::Batch;
use crate::direction::Direction;
use crate::error::Result;
use crate::objective::Differentiable;
use crate::observe::Observer;
use crate::step::Step;
use crate::stop::Stop;

/// Declares methods that take an objective which these strategies suit.
macro_rules! for_objective {
    ($($(#[$meta:meta])* fn $name:ident($this:ident, $objective:ident, $($argument:ident: $type:ty),+) -> $result:ty $body:block)+) => {
        impl<D, S, B, R: Stop> GradientDescent<D, S, B, R> {$(
            $(#[$meta])*
            pub fn $name<'a, F>(&'a $this, $objective: &'a F, $($argument: $type),+) -> Result<$result>
            where
                F: Differentiable + ?Sized,
                D: Direction<F::Point>,
                S: Step<F>,
                B: Batch<F>,
            $body
        )+}
    };
}

for_objective! {
    /// Finds a local minimum of `objective`, from `start`.
    fn minimize(self, objective, start: F::Point) -> Solution<F::Point> {
        Run::begin(self, objective, start, false)?.complete(&mut ())
    }

    /// Finds a local maximum of `objective`, from `start`.
    fn maximize(self, objective, start: F::Point) -> Solution<F::Point> {
        Run::begin(self, objective, start, true)?.complete(&mut ())
    }

    /// [`minimize`](Self::minimize), under the eyes of an [`Observer`].
    fn minimize_observed(self, objective, start: F::Point, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Solution<F::Point> {
        Run::begin(self, objective, start, false)?.complete(observer)
    }

    /// [`maximize`](Self::maximize), under the eyes of an [`Observer`].
    fn maximize_observed(self, objective, start: F::Point, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Solution<F::Point> {
        Run::begin(self, objective, start, true)?.complete(observer)
    }

    /// Evaluates `start`, and returns a minimizing [`Run`] for you to step.
    fn start(self, objective, start: F::Point) -> Run<'a, F, D, S, B, R> {
        Run::begin(self, objective, start, false)
    }

    /// Evaluates `start`, and returns a maximizing [`Run`] for you to step.
    fn start_maximizing(self, objective, start: F::Point) -> Run<'a, F, D, S, B, R> {
        Run::begin(self, objective, start, true)
    }

    /// Continues a run from its [`Checkpoint`]. `shape` is any finite point of the right type and size, such as the start.
    ///
    /// The direction, step rule and batching must be those of the saved run, and both or neither must have a penalty.
    /// The stopping rule may differ. So may the objective, the bounds and the L1 weights: the run evaluates the
    /// objective once more, uncounted, and if the problem has changed it starts afresh from the saved point.
    fn resume(self, objective, shape: F::Point, checkpoint: &Checkpoint) -> Run<'a, F, D, S, B, R> {
        Run::resume(self, objective, shape, checkpoint)
    }

    /// [`resume`](Self::resume) if there is a checkpoint, and otherwise [`start`](Self::start): for a program that is
    /// simply launched again after a crash. See [`Run::complete_saving`].
    fn start_or_resume(self, objective, start: F::Point, checkpoint: Option<&Checkpoint>) -> Run<'a, F, D, S, B, R> {
        match checkpoint {
            Some(checkpoint) => Run::resume(self, objective, start, checkpoint),
            None => Run::begin(self, objective, start, false),
        }
    }
}
