//! Whether the point at which a run has stalled is a local minimum.
//!
//! Gradients only suggest where to look, and values decide:
//!
//! 1. Variables that the gradient holds firmly against a bound are set aside.
//! 2. Probes measure the curvature, and check each gradient against the value. Where the two disagree they measure the
//!    noise. Few variables get a whole [`Model`], and many a diagonal [`Scaling`].
//! 3. A quasi-Newton descent in those coordinates takes any step that the run has missed.
//! 4. x is moved at random, in the directions that nothing vouches for yet, and descends again.
//! 5. At a kink, gradients are sampled on all sides.
//! 6. Each direction that is still in doubt is followed both ways, to where the value first changes.
//!
//! None of this is generic, so it is compiled once for all losses.

mod bracket;
mod corrector;
mod descent;
mod hull;
mod kink;
mod model;
mod neighbourhood;
mod perturbation;
mod probe;
mod profile;
mod runaway;
mod sampler;
mod tail;
#[cfg(test)]
mod tests;
mod unbounded;
mod valley;

pub(crate) use neighbourhood::{Candidate, Format, Function};

use crate::error::{Error, Interrupt};
use alloc::vec::Vec;
use descent::{Basis, Effort, descend, is_stride};
use model::{Model, Suspect};
use neighbourhood::{Neighbourhood, Sample, difference, scaled};
use num_traits::Float;
use perturbation::{Scaling, explore_suspects};
use probe::Probe;
use valley::{End, extend, fall, follow, go_on};

/// Up to this many variables always get a whole model. More do if that is a small share of what the run has spent,
/// up to where its n³ operations would be felt.
const FEW_VARIABLES: usize = 32;
/// Where each gradient costs n calls, the n that a whole model takes are fewer than a random move's descents need.
const FEW_DIFFERENCED: usize = 200;
const MOST_MODELLED: usize = 400;
/// The share of the run's evaluations that one stage may spend, as a divisor, and the least that it may.
const SHARE_OF_RUN: usize = 4;
const LEAST_LOOKS: usize = 300;
/// A random move may take this many to descend back. That resolves curvatures down to about 1e-7 of the largest.
const MOST_FOR_RETURN: usize = 4000;
/// Suspects are followed one by one until that has taken this many stages' worth. A random move has tried them all.
const STAGES_FOR_SUSPECTS: usize = 8;

/// What the candidate is. A wrong gradient, a wall or a tangle of kinks is an error instead.
pub(crate) enum Verdict {
    /// Nothing nearby is visibly lower. Slopes may have found a point of the same value that is nearer the minimum.
    Minimum(Option<Vec<f64>>),
    /// The gradient leads to a lower point.
    Slope(Vec<f64>),
    /// There is a lower point, but the gradient does not lead there: a saddle, a maximum or a plateau.
    Stationary(Vec<f64>),

    /// The value has settled, but only as x runs off.
    Asymptote,
    /// The value has no lower limit.
    Unbounded,
}

#[cold]
pub(crate) fn verify(function: &mut dyn Function, candidate: &Candidate) -> Result<Verdict, Interrupt> {
    let space = &mut Neighbourhood::new(function, candidate);
    if let Some(has_settled) = unbounded::at_end_of_range(space)? {
        return Ok(if has_settled { Verdict::Asymptote } else { Verdict::Unbounded });
    }
    let verdict = examine(space);
    let is_final = matches!(
        verdict,
        Ok(Verdict::Minimum(_) | Verdict::Asymptote)
            | Err(Interrupt::Fail(Error::NotConverged(_) | Error::GradientMismatch(_) | Error::NonFinite(_)))
    );
    if is_final && unbounded::has_overflowed(space, verdict.is_err()) {
        return Ok(Verdict::Unbounded);
    }
    let is_falling = unbounded::is_falling(space);
    if is_final && is_falling && verdict.is_err() {
        let noise = space.jitter(&space.centre().clone())?;
        space.add_noise(noise);
    }
    if is_final && (is_falling || matches!(verdict, Ok(Verdict::Minimum(_)))) && unbounded::is_lost_in_noise(space)? {
        return Ok(if is_falling { Verdict::Unbounded } else { Verdict::Asymptote });
    }
    verdict
}

/// Looks only along the way that a run has come. It takes one evaluation, or none, to find nothing there.
#[cold]
pub(crate) fn extrapolate(function: &mut dyn Function, candidate: &Candidate) -> Result<Option<Verdict>, Interrupt> {
    let space = &mut Neighbourhood::new(function, candidate);
    if unbounded::has_overflowed(space, false) || (unbounded::is_falling(space) && unbounded::is_lost_in_noise(space)?)
    {
        return Ok(Some(Verdict::Unbounded));
    }
    Ok(go_on(space)?.map(|lower| Verdict::Slope(space.whole(&lower.x))))
}

fn examine(space: &mut Neighbourhood) -> Result<Verdict, Interrupt> {
    space.add_reported_noise()?;
    hold_active_bounds(space)?;
    if space.len() == 0 {
        return Ok(Verdict::Minimum(None));
    }
    if let Some(lower) = go_on(space)? {
        return Ok(Verdict::Slope(space.whole(&lower.x)));
    }
    let Candidate { x, evaluations, hints, .. } = space.candidate();
    let affordable = evaluations / hints.calls_per_gradient(x.len()) / SHARE_OF_RUN;
    let looks = affordable.max(LEAST_LOOKS);

    let few = if hints.differenced { FEW_DIFFERENCED } else { FEW_VARIABLES };
    let is_few = space.len() <= affordable.clamp(few, MOST_MODELLED);
    let mut scaling = if is_few { None } else { Some(Scaling::measure(space)?) };
    let mut model = match &mut scaling {
        Some(scaling) => core::mem::take(&mut scaling.model),
        None => Model::measure(space, true)?,
    };
    // Kinks that cannot be settled are an error only if the descent finds no way down either.
    let mut kinks = Ok(space.centre().clone());
    if model.is_kinked {
        match kink::descend_kinks(space) {
            Ok(lower) if lower.change < -space.levels().visible => return Ok(Verdict::Slope(space.whole(&lower.x))),
            Err(Interrupt::Fail(error)) => kinks = Err(error),
            result => kinks = Ok(result?),
        }
        if is_few {
            model = Model::measure(space, false)?;
        }
    }

    let basis = scaling.as_ref().map_or_else(|| model.basis(), Scaling::basis);
    let patience = if is_few && model.suspects.is_empty() { 1 } else { 3 };
    let effort = Effort { shortest: space.epsilon(), ..Effort::new(looks, patience) };
    let polished = polish(space, &basis, effort)?;
    if !(is_few && model.reaches(space, &polished)) && space.is_lower(&polished)? {
        let lower = extend(space, &basis, polished)?;
        return Ok(Verdict::Slope(space.whole(&lower.x)));
    }
    let polished = Some(kinks?).filter(|lowest| lowest.change < polished.change.min(0.0)).unwrap_or(polished);

    let lower = match &scaling {
        Some(scaling) => scaling.explore(space, &mut model.suspects, looks.max(MOST_FOR_RETURN))?,
        None if model.suspects.len() > 1 => explore_suspects(space, &model, looks)?,
        None => None,
    };
    if let Some(lower) = lower.filter(|lower| space.is_apart(lower)) {
        return Ok(Verdict::Stationary(space.whole(&lower.x)));
    }

    // Slopes that are only noise must not carry x along a level valley.
    let distance = space.length(&space.offset(&polished.x));
    let survey = survey(space, &model, STAGES_FOR_SUSPECTS * looks)?;
    if matches!(survey, Survey::Level | Survey::Enclosed)
        && let Some(verdict) = runaway::find(space, &model, matches!(survey, Survey::Enclosed))?
    {
        return Ok(verdict);
    }
    Ok(match survey {
        Survey::Lower(lower) => Verdict::Stationary(space.whole(&lower.x)),
        Survey::Asymptote => Verdict::Asymptote,
        Survey::Level if distance > Float::sqrt(space.epsilon()) => Verdict::Minimum(None),
        Survey::Enclosed if is_stride(space, &space.offset(&polished.x)) => Verdict::Slope(space.whole(&polished.x)),
        Survey::Level | Survey::Enclosed => Verdict::Minimum((distance > 0.0).then(|| space.whole(&polished.x))),
    })
}

/// Descends from the centre. A step that changes only the last quarter of the digits leaves nothing for a second.
fn polish(space: &mut Neighbourhood, basis: &Basis, effort: Effort) -> Result<Sample, Interrupt> {
    let (centre, visible) = (space.centre().clone(), space.levels().visible);
    let limits = scaled(space.epsilon() / space.first_share(), space.sizes());
    let is_slight = |at: &Sample| (0..limits.len()).all(|i| (at.x[i] - centre.x[i]).abs() <= limits[i]);
    let is_done = |_: &Neighbourhood, at: &Sample| at.x != centre.x && at.change >= -visible && is_slight(at);
    Ok(descend(space, basis, centre.clone(), effort, &is_done)?.lowest)
}

/// What following the suspects has shown.
enum Survey {
    Lower(Sample),
    Asymptote,
    /// Some direction stays level.
    Level,
    /// The value rises in all.
    Enclosed,
}

/// Follows the suspects both ways, for about this many `looks`.
fn survey(space: &mut Neighbourhood, model: &Model, looks: usize) -> Result<Survey, Interrupt> {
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

/// Sets aside the variables on a bound whose slope into the box is visibly uphill, if values bear that out.
fn hold_active_bounds(space: &mut Neighbourhood) -> Result<(), Interrupt> {
    let (share, centre) = (space.first_share(), space.centre().clone());
    let inward = |i: usize| space.inward(i) * share * space.sizes()[i];
    let step: Vec<f64> =
        (0..space.len()).map(|i| if inward(i) * centre.gradient[i] > 0.0 { inward(i) } else { 0.0 }).collect();
    if step.iter().all(|&entry| entry == 0.0) {
        return Ok(());
    }
    let sample = space.look(1.0, &step)?;
    let Some(probe) = Probe::new(space, sample)? else { return Ok(()) };
    let visible = space.levels().visible;
    let least_rise = |i: usize| (probe.step[i] * centre.gradient[i]).min(probe.step[i] * probe.sample.gradient[i]);
    if probe.sample.change + visible >= 0.99 * (0..step.len()).map(least_rise).sum::<f64>() {
        space.retain(&(0..step.len()).map(|i| least_rise(i) <= visible).collect::<Vec<_>>());
    }
    Ok(())
}
