//! Following each direction that the model does not vouch for, both ways.

use super::descent::Basis;
use super::model::{Model, Suspect};
use super::neighbourhood::{Neighbourhood, Sample, difference, scaled};
use super::tail;
use super::valley::{End, fall, follow};
use crate::error::Interrupt;
use alloc::vec::Vec;
use num_traits::Float;

/// What following the suspects has shown.
pub(super) enum Survey {
    Lower(Sample),
    Asymptote,
    /// Some direction stays level.
    Level,
    /// The value rises in all.
    Enclosed,
}

/// Follows the suspects both ways, for about this many `looks`.
pub(super) fn survey(space: &mut Neighbourhood, model: &Model, looks: usize) -> Result<Survey, Interrupt> {
    let (across, last_look) = (Basis::Dense(model.columns()), space.looks() + looks);
    let (mut result, mut is_plateau) = (Survey::Enclosed, false);
    // A plateau may be a cone that holds none of the suspects, but does hold the way that the run has come.
    let travel = Suspect::along(difference(&space.centre().x, &space.start()));
    for (index, Suspect { step, is_one_sided, sample, residue }) in model.suspects.iter().chain([&travel]).enumerate() {
        let is_wanted = match index < model.suspects.len() {
            true => space.looks() <= last_look,
            false => is_plateau && !matches!(result, Survey::Asymptote) && space.length(step) > 0.0,
        };
        if let Some(sample) = sample
            && sample.change < -space.levels().visible
            && let Some(lower) = fall(space, &across, sample.clone(), &space.offset(&sample.x))?
        {
            return Ok(Survey::Lower(lower));
        }
        let mut ends = Vec::new();
        for sign in [1.0, -1.0].into_iter().filter(|&sign| is_wanted && (sign > 0.0 || !is_one_sided)) {
            let end = follow(space, &across, &scaled(sign, step), *residue)?;
            match &end {
                End::Fall(lower) => return Ok(Survey::Lower(lower.clone())),
                End::Level(_) | End::Wall(_) if matches!(result, Survey::Enclosed) => result = Survey::Level,
                _ => {}
            }
            is_plateau |= space.length(&space.offset(&end.sample().x)) > Float::sqrt(space.first_share());
            ends.push(end);
        }
        if let [ahead, behind] = &ends[..]
            && !matches!(result, Survey::Asymptote)
            && tail::is_asymptote(space, &across, [ahead, behind])?
        {
            result = Survey::Asymptote;
        }
    }
    Ok(result)
}
