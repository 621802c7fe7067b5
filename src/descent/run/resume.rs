//! How a run is saved, and how a resumed one finds out whether its problem has changed.

use super::Run;
use crate::archive::{Archive, Fields};
use crate::batch::Batch;
use crate::descent::checkpoint::Checkpoint;
use crate::descent::iterate::Iterate;
use crate::direction::Direction;
use crate::error::{Interrupt, Result, Termination, fault};
use crate::kernel::vector;
use crate::objective::{Differentiable, Value};
use crate::observe::Observer;
use crate::parameters::{Parameters, Scalar, assign, require_usable_start};
use crate::step::Step;
use crate::stop::Stop;
use num_traits::Float;

const OBSERVER_PREFIX: &str = "observer.";
/// A differenced gradient depends on those before it, but by less than this share of the gradient at the start.
const DIFFERENCE_ERROR: f64 = 1e-3;

/// Where a run came from.
#[derive(Default)]
pub(super) struct Origin {
    /// The norm of the gradient at the start, and its slope along a fixed line. Old checkpoints do not have them.
    gradient: Option<[f64; 2]>,
    /// If the run goes on from a checkpoint with its problem unchanged: what the observers saved.
    observers: Option<Fields>,
}

fn summary<P: Parameters>(gradient: &P) -> [f64; 2] {
    // Multiples of the golden ratio share no symmetry with the data.
    let weights = (1..).map(|i: u64| Float::fract(i as f64 * 0.618_033_988_749_895));
    [vector::norm(gradient.entries()), gradient.entries().iter().zip(weights).map(|(g, w)| g.widen() * w).sum()]
}

impl<F, D, S, B, R> Run<'_, F, D, S, B, R>
where
    F: Differentiable + ?Sized,
    D: Direction<F::Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    /// Saves the run as it stands, for [`GradientDescent::resume`](crate::GradientDescent::resume). The run is unchanged.
    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        self.checkpoint_with(&mut ())
    }

    /// [`checkpoint`](Self::checkpoint), with the state of `observer`, such as the best point of an
    /// [`EarlyStopping`](crate::observe::EarlyStopping). The resumed run hands it to the observer that completes it.
    pub fn checkpoint_with(&mut self, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Result<Checkpoint> {
        if let Some(Interrupt::Fail(error)) = &self.end {
            return Err(fault!(InvalidInput, "a run that has failed cannot be saved ({error})"));
        }
        let mut observers = Archive::saving();
        observer.record(self.x(), &mut observers);
        let mut observers = observers.close()?;
        Checkpoint::save(|archive| {
            self.record(archive);
            archive.embed(OBSERVER_PREFIX, &mut observers);
            // A budget can cut a step short after it has moved on to another batch.
            if !matches!(self.end, Some(Interrupt::Stop(Termination::MaxEvaluations))) && !self.evaluator.is_whole() {
                archive.optional("last_batch", |archive| archive.tag("evaluated"));
            }
        })
    }

    /// Replaces the state of a run that is only prepared.
    pub(super) fn load(&mut self, checkpoint: &Checkpoint) -> Result<(), Interrupt> {
        let (mut observers, mut has_batch) = (Fields::new(), false);
        let is_same_penalty = checkpoint.load(|archive| {
            archive.embed(OBSERVER_PREFIX, &mut observers);
            archive.optional("last_batch", |archive| {
                archive.tag("evaluated");
                has_batch = true;
            });
            self.record(archive)
        })?;
        require_usable_start(&self.current.x)?;
        let is_inside = self.active.as_ref().is_none_or(|active| active.contains(self.current.x.entries()));
        if is_same_penalty && is_inside && (self.is_same_objective(has_batch)? || self.is_random()?) {
            self.origin.observers = Some(observers);
        } else {
            self.start_afresh()?;
        }
        self.end = self.check_termination().err().or(self.end.take());
        Ok(())
    }

    /// Tells `observer` that the run begins or resumes, and gives it what it saved.
    pub(super) fn introduce(&mut self, observer: &mut (impl Observer<F::Point> + ?Sized)) -> Result<()> {
        let limits = self.settings.stop.needs();
        let Some(fields) = self.origin.observers.take() else {
            observer.begin(&limits);
            return Ok(());
        };
        observer.resume(&limits);
        if fields.is_empty() {
            return Ok(());
        }
        let mut archive = Archive::loading(fields);
        observer.record(self.x(), &mut archive);
        archive.close_leniently().map(drop)
    }

    /// Makes the current point, just evaluated on the whole objective, the start.
    pub(super) fn mark_start(&mut self) {
        self.progress.start_from(&self.current, self.evaluator.is_sampled());
        // Only these runs need it, and a small problem would feel the cost.
        let is_needed = self.evaluator.is_sampled() || self.evaluator.hints().differenced;
        self.origin.gradient = is_needed.then(|| summary(&self.current.gradient));
    }

    /// Whether two figures of about this `size` agree. Another processor may round otherwise, which is no reason to
    /// drop what the direction has learned.
    fn is_close(difference: f64, size: f64) -> bool {
        size.is_finite() && difference.abs() <= Float::sqrt(Value::<F>::PRECISION) * size.abs()
    }

    /// The figures at `x` of the whole objective if `is_whole`, or else of the last batch. They are not counted.
    fn reevaluate(&mut self, x: F::Point, is_whole: bool) -> Result<Iterate<F::Point>, Interrupt> {
        let mut at = Iterate::unevaluated(x);
        self.evaluator.uncounted(is_whole, |evaluator| evaluator.evaluate(&mut at, self.active.as_ref()))?;
        Ok(at)
    }

    /// Whether the objective gives the figures that the saved run had from it.
    fn is_same_objective(&mut self, has_batch: bool) -> Result<bool, Interrupt> {
        let is_whole = self.evaluator.is_whole();
        let fresh = self.reevaluate(if is_whole { self.x() } else { self.progress.start().0 }.clone(), true)?;
        if self.progress.start().1.is_nan() {
            self.progress.set_start_value(fresh.value);
        }
        if !is_whole {
            return Ok(self.is_same_start(&fresh) && (!has_batch || self.is_same_batch()?));
        }
        let change = vector::distance(fresh.gradient.entries(), self.current.gradient.entries());
        if self.evaluator.hints().differenced {
            let scale = self.origin.gradient.map_or(f64::INFINITY, |[norm, _]| norm.max(fresh.norm));
            return Ok(fresh.value == self.current.value && change <= DIFFERENCE_ERROR * scale);
        }
        let is_same =
            Self::is_close(fresh.value - self.current.value, fresh.value) && Self::is_close(change, fresh.norm);
        if is_same && (change > 0.0 || fresh.value != self.current.value) {
            (self.current, self.end) = (fresh, None);
            self.require_finite()?;
        }
        Ok(is_same)
    }

    /// Within an epoch, only the start has figures of the whole objective. They show a change in any sample.
    fn is_same_start(&self, fresh: &Iterate<F::Point>) -> bool {
        let [norm, slope] = summary(&fresh.gradient);
        let is_same_gradient = |[a, b]: [f64; 2]| Self::is_close(a - norm, norm) && Self::is_close(b - slope, norm);
        Self::is_close(fresh.value - self.progress.start().1, fresh.value)
            && self.origin.gradient.is_none_or(is_same_gradient)
    }

    /// The last batch shows a change that vanishes at the start, as a ridge does at zero. Its saved value is from before
    /// the step, or from after it if a search had tried that point.
    fn is_same_batch(&mut self) -> Result<bool, Interrupt> {
        for x in [self.buffers.trial.x.clone(), self.x().clone()] {
            if Self::is_close(self.reevaluate(x, false)?.value - self.current.value, self.current.value) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a mini-batch run's loss draws its own noise, as dropout does. Its figures then show no change, and its
    /// steps trust none of them for long.
    fn is_random(&mut self) -> Result<bool, Interrupt> {
        if !self.evaluator.is_sampled() {
            return Ok(false);
        }
        let [first, second] = [self.reevaluate(self.x().clone(), true)?, self.reevaluate(self.x().clone(), true)?];
        Ok(first.is_finite() && !Self::is_close(first.value - second.value, first.value))
    }

    /// Goes on from the current point as from a start, but with the counters.
    fn start_afresh(&mut self) -> Result<(), Interrupt> {
        self.active = self.settings.penalty.start(&mut self.current.x)?;
        self.current = self.reevaluate(self.x().clone(), true)?;
        self.require_finite()?;
        self.evaluator.start_afresh(&mut self.current, self.active.as_ref());
        assign(&mut self.buffers.trial.x, &self.current.x);
        self.mark_start();
        self.direction = self.settings.direction.start(&self.current.x)?;
        (self.step, self.stop, self.end) = (S::State::default(), self.settings.stop.start()?, None);
        Ok(())
    }

    /// Returns whether the penalty is the one that was saved.
    fn record(&mut self, archive: &mut Archive) -> bool {
        let Self { settings, current, .. } = self;
        archive.tag(core::any::type_name::<Value<F>>());
        archive.floats("x", current.x.entries_mut());
        archive.floats("gradient", current.gradient.entries_mut());
        archive.float("value", &mut current.value);
        archive.float("gradient_norm", &mut current.norm);
        archive.floats("previous_x", self.buffers.trial.x.entries_mut());
        let endings = [Termination::PrecisionFloor, Termination::Asymptote];
        let mut is_ending = endings.map(|ending| matches!(self.end, Some(Interrupt::Stop(end)) if end == ending));
        archive.flags("verified", &mut is_ending);
        if let Some((ending, _)) = endings.into_iter().zip(is_ending).find(|&(_, holds)| holds) {
            self.end = Some(Interrupt::Stop(ending));
        }
        if archive.is_loading() || self.origin.gradient.is_some() {
            archive
                .optional("start", |archive| archive.floats("gradient", self.origin.gradient.get_or_insert_default()));
        }
        self.progress.record(&current.x, archive);
        settings.direction.record(&mut self.direction, archive);
        settings.step.record(&mut self.step, archive);
        self.evaluator.record(archive);
        settings.stop.record(&mut self.stop, archive);
        let (x, gradient) = (current.x.entries(), current.gradient.entries());
        self.active.as_mut().is_none_or(|active| active.record(x, gradient, archive))
    }
}
