//! How much a mini-batch counts in a direction, where the step rule has no rate to be faithful to.

use super::Run;
use crate::batch::Batch;
use crate::direction::{Direction, Kind, Position};
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::objective::Differentiable;
use crate::parameters::{Parameters, Scalar, require_length};
use crate::step::Step;
use crate::stop::Stop;

impl<F, D, S, B, R> Run<'_, F, D, S, B, R>
where
    F: Differentiable + ?Sized,
    D: Direction<F::Point>,
    S: Step<F>,
    B: Batch<F>,
    R: Stop,
{
    /// Writes the direction on a mini-batch, such that each sample counts alike and in proportion to its slope.
    pub(super) fn compute_weighted_direction(&mut self) -> Result<(), Interrupt> {
        let (current, heading, weight) = (&self.current, &mut self.buffers.direction, self.evaluator.batch_weight());
        let mut at = Position::reduced(&current.x, &current.gradient, current.norm, self.active.as_ref());
        if weight != 1.0 {
            // The few samples that end an epoch would otherwise leave their noise in the result.
            let weighted = &mut self.buffers.trial.gradient;
            vector::scaled(weighted.entries_mut(), Scalar::narrow(weight), at.gradient.entries());
            (at.gradient, at.gradient_norm) = (weighted, weight * at.gradient_norm);
        }
        let (direction, norm) = (&self.settings.direction, at.gradient_norm);
        direction.direct(&mut self.direction, at, heading);
        require_length("the direction", heading, current.x.entries().len())?;
        if direction.kind() == Kind::Normalized {
            vector::scale(heading.entries_mut(), Scalar::narrow(norm));
        }
        Ok(())
    }
}
