//! Whether the point at which a run has stalled is a local minimum.
//!
//! Gradients only suggest where to look, and values decide:
//!
//! 1. Variables that the gradient holds firmly against a bound are set aside.
//! 2. Probes measure the curvature, and check each gradient against the value. Where the two disagree they measure the
//!    noise. Few variables get a whole [`Model`], and many a diagonal [`Scaling`].
//! 3. A quasi-Newton descent in those coordinates takes any step that the run has missed.
//! 4. x is moved at random, in the directions that nothing vouches for yet, and descends again.
//! 5. Each direction that is still in doubt is followed both ways, to where the value first changes.
//! 6. At a kink, gradients are sampled on all sides.
//!
//! None of this is generic, so it is compiled once for all losses.

mod asymptote;
mod bracket;
mod descent;
mod kink;
mod model;
mod neighbourhood;
mod perturbation;
mod probe;
#[cfg(test)]
mod tests;
mod unbounded;
mod valley;

pub(crate) use neighbourhood::{Candidate, Format, Function};

use crate::error::{Error, Interrupt};
use alloc::vec::Vec;
use descent::{Basis, Effort, descend};
use model::{Model, first_share};
use neighbourhood::{Neighbourhood, scaled};
use perturbation::{Scaling, explore_suspects};
use probe::Probe;
use valley::{End, follow};

/// Up to this many variables always get a whole model. More do if that is a small share of what the run has spent,
/// up to where its n³ operations would be felt.
const FEW_VARIABLES: usize = 32;
const MOST_MODELLED: usize = 400;
/// The share of the run's evaluations that one stage may spend, as a divisor, and the least that it may.
const SHARE_OF_RUN: usize = 4;
const LEAST_LOOKS: usize = 300;
/// Suspects are followed one by one until that has taken this many stages' worth. A random move has tried them all.
const STAGES_FOR_SUSPECTS: usize = 8;

/// What the candidate is. A wrong gradient, a wall or a tangle of kinks is an error instead.
pub(crate) enum Verdict {
    /// Nothing nearby is visibly lower. Slopes may have found a point of the same value that is nearer the minimum.
    Minimum(Option<Vec<f64>>),
    /// The gradient leads to a lower point.
    Slope(Vec<f64>),
    /// There is a lower point, but the gradient does not lead there: a saddle, a maximum, a plateau or a kink.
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
    if is_final && unbounded::is_swallowed(space)? { Ok(Verdict::Unbounded) } else { verdict }
}

fn examine(space: &mut Neighbourhood) -> Result<Verdict, Interrupt> {
    hold_active_bounds(space)?;
    if space.len() == 0 {
        return Ok(Verdict::Minimum(None));
    }
    let Candidate { x, evaluations, hints, .. } = space.candidate();
    let affordable = evaluations / if hints.differenced { 2 * x.len() } else { 1 } / SHARE_OF_RUN;
    let looks = affordable.max(LEAST_LOOKS);

    let is_few = space.len() <= affordable.clamp(FEW_VARIABLES, MOST_MODELLED);
    let mut scaling = if is_few { None } else { Some(Scaling::measure(space)?) };
    let mut model = if is_few { Model::measure(space)? } else { Model::default() };

    let basis = scaling.as_ref().map_or_else(|| model.basis(), Scaling::basis);
    let effort = Effort { looks, patience: if is_few && model.suspects.is_empty() { 1 } else { 3 } };
    let polished = descend(space, &basis, space.centre().clone(), effort, &|_| false)?.lowest;
    // A fall within the probes' reach leaves what they showed as it is.
    let is_in_reach = is_few && model.suspects.is_empty() && -polished.change <= space.levels().target;
    if !is_in_reach && space.is_lower(&polished)? {
        return Ok(Verdict::Slope(space.whole(&polished.x)));
    }

    let lower = match &mut scaling {
        Some(scaling) => scaling.explore(space, looks)?,
        None if model.suspects.len() > 1 => explore_suspects(space, &model, looks)?,
        None => None,
    };
    if let Some(lower) = lower {
        return Ok(Verdict::Stationary(space.whole(&lower.x)));
    }
    if let Some(scaling) = scaling {
        model = scaling.model;
    }

    let (across, last_look) = (Basis::Dense(model.columns()), space.looks() + STAGES_FOR_SUSPECTS * looks);
    let (mut is_asymptote, mut is_level) = (false, false);
    let suspects = model.suspects.iter().map(|suspect| (suspect.step.clone(), suspect.is_one_sided));
    let mut directions: Vec<_> = suspects.rev().collect();
    let mut travel = Some(neighbourhood::difference(&space.centre().x, &space.start()));
    while let Some((direction, is_one_sided)) = directions.pop() {
        let ahead = follow(space, &across, &direction)?;
        let behind = match ahead {
            End::Fall(_) => End::Wall(space.centre().clone()),
            _ if is_one_sided => End::Wall(space.centre().clone()),
            _ => follow(space, &across, &scaled(-1.0, &direction))?,
        };
        if let (End::Fall(lower), _) | (_, End::Fall(lower)) = (&ahead, &behind) {
            return Ok(Verdict::Stationary(space.whole(&lower.x)));
        }
        is_asymptote = is_asymptote || asymptote::is_asymptote(space, &across, [&ahead, &behind])?;
        is_level |= [ahead, behind].iter().any(|end| match end {
            End::Rise(edge) => space.length(&space.offset(&edge.x)) > 1e-2,
            _ => true,
        });
        if space.looks() > last_look {
            directions.clear();
        }
        // A plateau may be a cone that holds none of the suspects, but does hold the way that the run has come.
        if directions.is_empty() && is_level && !is_asymptote && (model.suspects.len() > 1 || !is_few) {
            let travel = travel.take().filter(|travel| space.length(travel) > 0.0);
            directions
                .extend(travel.map(|travel| (scaled(first_share(space) / space.length(&travel), &travel), false)));
        }
    }

    if model.is_kinked
        && let Some(lower) = kink::descend_kinks(space)?
    {
        return Ok(Verdict::Stationary(space.whole(&lower.x)));
    }
    let has_moved = polished.x != space.centre().x && (is_in_reach || !is_level);
    Ok(if is_asymptote { Verdict::Asymptote } else { Verdict::Minimum(has_moved.then(|| space.whole(&polished.x))) })
}

/// Sets aside the variables on a bound whose slope into the box is visibly uphill, if values bear that out.
fn hold_active_bounds(space: &mut Neighbourhood) -> Result<(), Interrupt> {
    let (share, centre) = (first_share(space), space.centre().clone());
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
