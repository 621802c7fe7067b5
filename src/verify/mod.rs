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
//! 6. Each variable that has grown along such a direction has its profile traced, in case the valley bends.
//!
//! Where a probe meets a kink, gradients are sampled on all sides before step 3.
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
mod survey;
mod tail;
#[cfg(test)]
mod tests;
mod unbounded;
mod valley;

pub(crate) use neighbourhood::{Candidate, Format, Function};

use crate::error::{Error, Interrupt};
use alloc::vec::Vec;
use descent::{Basis, Effort, descend, is_stride};
use model::Model;
use neighbourhood::{Neighbourhood, Sample, scaled};
use num_traits::Float;
use perturbation::{Scaling, explore_suspects};
use probe::Probe;
use survey::{Survey, survey};
use valley::{extend, go_on, to_vertex};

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
    let (is_minimum, is_blocked) = match &verdict {
        Ok(Verdict::Minimum(_)) => (true, false),
        Ok(Verdict::Asymptote) => (false, false),
        Err(Interrupt::Fail(Error::NotConverged(_) | Error::GradientMismatch(_) | Error::NonFinite(_))) => {
            (false, true)
        }
        _ => return verdict,
    };
    // Any of these may only be where the arithmetic gave out.
    if unbounded::is_swallowed(space, is_blocked)? {
        Ok(Verdict::Unbounded)
    } else if is_minimum && !unbounded::is_falling(space) && unbounded::is_lost_in_noise(space)? {
        Ok(Verdict::Asymptote)
    } else {
        verdict
    }
}

/// Looks only along the way that a run has come. It takes one evaluation, or none, to find nothing there.
/// If it `may_bend`, that way is traced as a profile, which takes hundreds.
#[cold]
pub(crate) fn extrapolate(
    function: &mut dyn Function,
    candidate: &Candidate,
    may_bend: bool,
) -> Result<Option<Verdict>, Interrupt> {
    let space = &mut Neighbourhood::new(function, candidate);
    let mut lower = go_on(space)?;
    // A slope that values do not bear out may be lost in their rounding.
    if lower.is_none() && space.looks() > 0 && unbounded::is_falling(space) {
        space.add_jitter()?;
    }
    if unbounded::is_swallowed(space, false)? {
        return Ok(Some(Verdict::Unbounded));
    } else if lower.is_none() && may_bend {
        lower = runaway::trace_ahead(space)?;
    }
    Ok(lower.map(|lower| Verdict::Slope(space.whole(&lower.x))))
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
    let few = if hints.differenced { FEW_DIFFERENCED } else { FEW_VARIABLES };
    examine_curvature(space, space.len() <= affordable.clamp(few, MOST_MODELLED), affordable.max(LEAST_LOOKS))
}

/// Steps 2 to 6, with a whole model if the variables are `few`, and about this many `looks` for a stage.
fn examine_curvature(space: &mut Neighbourhood, is_few: bool, looks: usize) -> Result<Verdict, Interrupt> {
    let mut scaling = if is_few { None } else { Some(Scaling::measure(space)?) };
    let mut model = match &mut scaling {
        Some(scaling) => core::mem::take(&mut scaling.model),
        None => Model::measure(space, true)?,
    };
    // Kinks that cannot be settled are an error only if the descent finds no way down either.
    let mut kinks = Ok(None);
    if model.is_kinked {
        kinks = match kink::descend_kinks(space) {
            Ok(lower) if lower.change < -space.levels().visible => return Ok(Verdict::Slope(space.whole(&lower.x))),
            Err(Interrupt::Fail(error)) => Err(error),
            lowest => Ok(Some(lowest?).filter(|lowest| lowest.change < 0.0)),
        };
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
    let on_kinks = kinks?;
    if let Some(lower) = descend_by_values(space, &model, &polished)? {
        return Ok(Verdict::Slope(space.whole(&lower.x)));
    }

    let lower = match &scaling {
        Some(scaling) => scaling.explore(space, &mut model.suspects, looks.max(MOST_FOR_RETURN))?,
        None if model.suspects.len() > 1 => explore_suspects(space, &model, looks)?,
        None => None,
    };
    if let Some(lower) = lower {
        return Ok(Verdict::Stationary(space.whole(&lower.x)));
    }

    // A suspect that a random move has left may rise only because it is inexact. A whole model's is not.
    let may_be_inexact = !(is_few || model.suspects.is_empty() || model.is_kinked) && space.len() <= MOST_MODELLED;
    let survey = match survey(space, &model, STAGES_FOR_SUSPECTS * looks)? {
        Survey::Enclosed if may_be_inexact && runaway::has_travelled(space) => {
            return examine_curvature(space, true, looks / STAGES_FOR_SUSPECTS);
        }
        survey => runaway::find(space, &model, survey)?,
    };
    let is_enclosed = match (survey, on_kinks) {
        (Survey::Lower(lower), _) => return Ok(Verdict::Stationary(space.whole(&lower.x))),
        (Survey::Asymptote, _) => return Ok(Verdict::Asymptote),
        (_, Some(lowest)) => return Ok(Verdict::Minimum(Some(space.whole(&lowest.x)))),
        (survey, None) => matches!(survey, Survey::Enclosed),
    };

    // Slopes that are only noise must not carry x along a level valley.
    let step = space.offset(&polished.x);
    let is_nearer = space.length(&step) > 0.0 && (is_enclosed || space.length(&step) <= Float::sqrt(space.epsilon()));
    Ok(match is_nearer.then(|| space.whole(&polished.x)) {
        Some(x) if is_enclosed && is_stride(space, &step) => Verdict::Slope(x),
        nearer => Verdict::Minimum(nearer),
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

/// Along a narrow valley, differences on the axes are blind to a slope that values still show.
fn descend_by_values(space: &mut Neighbourhood, model: &Model, from: &Sample) -> Result<Option<Sample>, Interrupt> {
    if !(space.is_differenced() && model.is_narrow()) {
        return Ok(None);
    }
    let (mut lowest, levels) = (from.clone(), space.levels());
    for column in model.columns() {
        lowest = to_vertex(space, lowest, &column, Float::sqrt(levels.target))?;
    }
    Ok((lowest.change < from.change - levels.visible && space.is_lower(&lowest)?).then_some(lowest))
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
