//! Saving a run, and resuming it.

use super::Run;
use crate::archive::{Archive, Fields};
use crate::batch::Batch;
use crate::direction::Direction;
use crate::error::{Interrupt, Result, Termination, fault, require};
use crate::objective::{Differentiable, Value};
use crate::parameters::{Parameters, first_non_finite};
use crate::step::Step;
use crate::stop::Stop;
use core::fmt;

const VERSION: u32 = 1;

/// All that a [`Run`] remembers. Resumed on the same kind of processor, it continues to the same bits.
///
/// With the feature `serde` it serializes as a format version and a map from names to lists of 64-bit integers.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let adam = GradientDescent::adam(0.1).stop(MaxIterations(6));
/// let mut run = adam.start(&f, 1.0)?;
/// run.step();
/// let checkpoint = run.checkpoint()?;
///
/// let resumed = adam.resume(&f, 0.0, &checkpoint)?.complete(&mut ())?;
/// assert_eq!(resumed, adam.minimize(&f, 1.0)?);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Checkpoint {
    version: u32,
    fields: Fields,
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").field("version", &self.version).finish_non_exhaustive()
    }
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
        if let Some(Interrupt::Fail(error)) = &self.end {
            return Err(fault!(InvalidInput, "a run that has failed cannot be saved ({error})"));
        }
        let mut archive = Archive::saving();
        self.record(&mut archive);
        Ok(Checkpoint { version: VERSION, fields: archive.close()? })
    }

    pub(super) fn load(mut self, checkpoint: &Checkpoint) -> Result<Self> {
        let version = checkpoint.version;
        require!(version == VERSION, "the checkpoint has format version {version}, but this release reads {VERSION}");
        let mut archive = Archive::loading(checkpoint.fields.clone());
        self.record(&mut archive);
        archive.close()?;
        require!(first_non_finite(self.x().entries()).is_none(), "the checkpoint is damaged: its point is not finite");
        if let Some(region) = &mut self.line.region {
            let is_inside = region.contains(self.line.here.x.entries());
            require!(is_inside, "the checkpoint's point is outside these bounds");
            let flipped = region.flipped.clone();
            region.reduce(self.line.here.x.entries(), self.line.here.gradient.entries());
            region.flipped.clone_from(&flipped);
        }
        // A run that was saved at the floor has been audited already.
        self.end = self.end.take().or_else(|| self.judge().err());
        Ok(self)
    }

    fn record(&mut self, archive: &mut Archive) {
        const MOST: usize = usize::MAX / 2;
        let Self { settings, line, tally, .. } = self;
        archive.tag(core::any::type_name::<Value<F>>());
        archive.floats("x", line.here.x.entries_mut());
        archive.floats("gradient", line.here.gradient.entries_mut());
        archive.floats("previous_x", line.there.x.entries_mut());
        archive.count("iterations", &mut line.iteration, MOST);
        archive.count("epochs", &mut tally.epochs, MOST);
        archive.count("epoch_steps", &mut tally.epoch_steps, MOST);
        archive.count("evaluations", &mut line.source.evaluations, MOST);
        archive.flag("maximizing", &mut line.source.maximizing);
        archive.flag("full_data", &mut line.source.whole);
        archive.flag("is_best", &mut tally.is_best);
        archive.flag("scaled", &mut line.scaled);
        let mut is_at_floor = matches!(self.end, Some(Interrupt::Stop(Termination::PrecisionFloor)));
        archive.flag("is_at_floor", &mut is_at_floor);
        if is_at_floor {
            self.end = Some(Interrupt::Stop(Termination::PrecisionFloor));
        }
        for (name, figure) in [
            ("value", &mut line.here.value),
            ("gradient_norm", &mut line.here.norm),
            ("start_value", &mut line.start_value),
            ("start_reach", &mut tally.start_reach),
            ("last_best_size", &mut line.last_best),
            ("step_size", &mut tally.step_size),
            ("full_value", &mut tally.full_value),
            ("value_change", &mut tally.value_change),
            ("point_change", &mut tally.point_change),
            ("epoch_sum", &mut tally.epoch_sum),
            ("best_mean", &mut tally.best_mean),
        ] {
            archive.float(name, figure);
        }
        self.monitor.record(line.iteration, archive);
        if let Some(region) = &mut line.region {
            let mut is_flipped = alloc::vec![false; region.free.len()];
            region.flipped.iter().for_each(|&i| is_flipped[i] = true);
            archive.flags("penalty.flipped", &mut is_flipped);
            region.flipped.clear();
            region.flipped.extend((0..is_flipped.len()).filter(|&i| is_flipped[i]));
        }
        settings.direction.record(&mut self.direction, archive);
        settings.step.record(&mut self.step, archive);
        settings.batch.record(&mut line.source.state, archive);
        settings.stop.record(&mut self.stop, archive);
        if let Some(best) = &mut self.best {
            archive.floats("best_x", best.entries_mut());
        }
        if let Some(previous) = &mut self.previous {
            archive.rule_floats("point_change", previous.entries_mut());
        }
    }
}
