//! The optimizer: its settings, the loop and the result.

mod audit;
mod checkpoint;
mod drive;
mod dynamic;
mod ends;
mod floor;
mod kink;
mod line;
mod monitor;
mod path;
mod presets;
mod run;
mod solution;
mod source;
mod stall;
mod tally;
mod trouble;
mod updater;
mod valley;

pub use checkpoint::Checkpoint;
pub use dynamic::{AnyOptimizer, Optimizer};
pub use presets::{maximize, minimize};
pub use run::Run;
pub use solution::Solution;
pub use updater::Updater;

use crate::batch::{Batch, FullBatch};
use crate::direction::{Direction, Steepest};
use crate::error::Result;
use crate::objective::Differentiable;
use crate::observe::Observer;
use crate::parameters::Parameters;
use crate::penalty::{Penalty, PerEntry};
use crate::step::{self, Backtracking, Step};
use crate::stop::{Stop, UntilStationary};

/// The optimizer: x ← x + αd, with a strategy each for the direction d, the step α, the batch and the stop.
///
/// It holds settings only, so one value serves any number of runs. Its builders never fail: a run checks the settings
/// as it starts. To keep one in a struct, or to choose one at run time, see [`Optimizer`].
///
/// ```
/// use downhill::prelude::*;
///
/// let f = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
///     *g = [2.0 * (x - 3.0), 20.0 * y];
///     (x - 3.0).powi(2) + 10.0 * y * y
/// });
/// let optimizer = GradientDescent::new()
///     .direction(Momentum::new(0.5))
///     .step(Fixed(0.05))
///     .stop(GradientNorm(1e-8).or(MaxIterations(1000)));
/// assert!(optimizer.minimize(&f, [0.0, 1.0])?.converged());
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct GradientDescent<D = Steepest, S = Backtracking, B = FullBatch, R = UntilStationary> {
    direction: D,
    step: S,
    batch: B,
    stop: R,
    penalty: Penalty,
}

impl GradientDescent {
    /// Steepest descent with backtracking, on the full batch, until `x` is stationary.
    pub fn new() -> Self {
        let (direction, step, batch, stop) = Default::default();
        Self { direction, step, batch, stop, penalty: Penalty::default() }
    }
}

impl Default for GradientDescent {
    fn default() -> Self {
        Self::new()
    }
}

impl<D, S, B, R> GradientDescent<D, S, B, R> {
    /// Sets the [direction](crate::direction).
    pub fn direction<New>(self, direction: New) -> GradientDescent<New, S, B, R> {
        GradientDescent { direction, step: self.step, batch: self.batch, stop: self.stop, penalty: self.penalty }
    }

    /// Sets the [step rule](crate::step).
    pub fn step<New>(self, step: New) -> GradientDescent<D, New, B, R> {
        GradientDescent { direction: self.direction, step, batch: self.batch, stop: self.stop, penalty: self.penalty }
    }

    /// Sets the [batching](crate::batch).
    pub fn batch<New>(self, batch: New) -> GradientDescent<D, S, New, R> {
        GradientDescent { direction: self.direction, step: self.step, batch, stop: self.stop, penalty: self.penalty }
    }

    /// Sets the [stopping rule](crate::stop).
    pub fn stop<New: Stop>(self, stop: New) -> GradientDescent<D, S, B, New> {
        GradientDescent { direction: self.direction, step: self.step, batch: self.batch, stop, penalty: self.penalty }
    }

    /// Keeps `lower` ≤ x ≤ `upper`. Each is a point, or one number for all entries; ±∞ leaves a side open.
    ///
    /// The objective is never evaluated outside the bounds, and a start outside them is moved to the nearest point inside.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let f = from_fn(|x: &f64, g: &mut f64| { *g = 2.0 * (x - 3.0); (x - 3.0).powi(2) });
    /// assert_eq!(GradientDescent::lbfgs().bounds(0.0, 1.0).minimize(&f, 0.5)?.x, 1.0);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn bounds(mut self, lower: impl Parameters, upper: impl Parameters) -> Self {
        self.penalty.bounds = Some([PerEntry::new(&lower), PerEntry::new(&upper)]);
        self
    }

    /// Adds Σ wᵢ|xᵢ| to what is minimized, or subtracts it from what is maximized.
    /// `weights` is a point, or one number for all entries. Under full batch, entries reach exactly zero.
    ///
    /// ```
    /// # use downhill::prelude::*;
    /// let f = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
    ///     *g = [x - 3.0, y - 0.25];
    ///     (g[0] * g[0] + g[1] * g[1]) / 2.0
    /// });
    /// let [x, y] = GradientDescent::lbfgs().l1(0.5).minimize(&f, [1.0, 1.0])?.x;
    /// assert!((x - 2.5).abs() < 1e-12 && y == 0.0);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn l1(mut self, weights: impl Parameters) -> Self {
        self.penalty.l1 = Some(PerEntry::new(&weights));
        self
    }

    /// Whether a full-batch step can raise the value.
    #[inline(always)]
    fn can_rise<F: ?Sized>(&self) -> bool
    where
        S: Step<F>,
    {
        matches!(self.step.kind(), step::Kind::Blind | step::Kind::NonMonotone)
    }
}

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
        Run::solve(self, objective, start, false, &mut ())
    }

    /// Finds a local maximum of `objective`, from `start`.
    fn maximize(self, objective, start: F::Point) -> Solution<F::Point> {
        Run::solve(self, objective, start, true, &mut ())
    }

    /// [`minimize`](Self::minimize), under the eyes of an [`Observer`].
    fn minimize_observed(self, objective, start: F::Point, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Solution<F::Point> {
        Run::solve(self, objective, start, false, observer)
    }

    /// [`maximize`](Self::maximize), under the eyes of an [`Observer`].
    fn maximize_observed(self, objective, start: F::Point, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Solution<F::Point> {
        Run::solve(self, objective, start, true, observer)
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
    /// The direction, step rule, batching and penalty must be those of the saved run; the stopping rule may differ.
    fn resume(self, objective, shape: F::Point, checkpoint: &Checkpoint) -> Run<'a, F, D, S, B, R> {
        let run = Run::prepare(self, objective, shape, false).and_then(|run| run.load(checkpoint));
        run.map_err(|error| objective.conclude(error.into()).into())
    }
}
