//! Whether a variable that has grown is running off along a valley that bends.
//!
//! Such a valley, as where a·k is fixed and a grows, rises along every straight line, and so passes for a bowl.
//! The variable's profile tells them apart: that of a minimum rises ahead, or is level behind.

use super::model::Model;
use super::neighbourhood::{Neighbourhood, Sample};
use super::profile::{End, Profile, Trace};
use super::survey::Survey;
use crate::error::Interrupt;
use alloc::vec::Vec;
use num_traits::Float;

/// A variable has grown if it is this multiple of what it was when the value settled, or its square of the start.
const GROWN: f64 = 2.0;
/// So many of those that have grown the most are looked into.
const MOST_PROFILES: usize = 3;
/// A profile is traced until the variable has grown by this factor more.
const AHEAD: f64 = 16.0;
/// Where the valley cannot be followed, growth by this factor round a bend decides.
const FAR: f64 = 100.0;
/// Along a curve of minima, the noise changes by less than this factor.
const NOISIER: f64 = 100.0;

/// Overrules a `survey` that has found a minimum, or next to nothing lower, if a profile shows an asymptote or a lower point.
pub(super) fn find(space: &mut Neighbourhood, model: &Model, survey: Survey) -> Result<Survey, Interrupt> {
    let (grown, (anchor, gain)) = (grown(space), space.anchor());
    let most = grown.first().map_or(0.0, |&(_, growth)| growth);
    let is_falling = matches!(survey, Survey::Lower(_));
    match &survey {
        Survey::Level | Survey::Enclosed if most > 0.0 => {}
        Survey::Lower(lower) if most >= FAR && is_slight(space, lower) => {}
        _ => return Ok(survey),
    }

    // Without a whole model, a profile is too dear unless the way has bent, or the suspects have shown nothing.
    let is_telling = most >= FAR || !model.is_whole();
    let has_bent = (is_telling && anchor != space.centre().x && crosses_wall(space, &anchor, gain)?)
        || (most >= FAR && crosses_wall(space, &space.start(), space.fall())?);
    let is_far = |growth: f64| has_bent && growth >= FAR;
    let is_affordable = has_bent || model.is_whole() || (matches!(survey, Survey::Enclosed) && most >= AHEAD);
    let is_doubtful = |&(i, growth): &(usize, f64)| {
        // A steep feature spoils a whole model, and not only its suspects.
        let is_in_doubt = model.doubts(space, i) || (growth >= AHEAD && model.is_whole() && !model.suspects.is_empty());
        is_far(growth) || (!is_falling && is_affordable && is_in_doubt)
    };
    let doubtful: Vec<(usize, f64)> = grown
        .into_iter()
        .filter(is_doubtful)
        .take(if model.is_whole() || has_bent { MOST_PROFILES } else { 1 })
        .collect();

    for (i, growth) in doubtful {
        if growth < AHEAD && model.is_whole() && model.suspects.is_empty() && model.holds_ahead(space, i)? {
            continue;
        }
        let profile = Profile::new(space, i)?;
        let Trace { lowest, end, last } = profile.trace(space, AHEAD)?;
        let has_room = last.x[i] / space.centre().x[i] >= GROWN;
        let is_open = matches!(end, End::Level | End::Lost);
        if let Some(lower) = lowest.filter(|lower| !(is_open && is_far(growth) && is_slight(space, lower))) {
            return Ok(Survey::Lower(lower));
        } else if !(is_open && (has_room || is_far(growth))) {
            continue;
        }
        let Trace { lowest, end, last } = profile.trace(space, 1.0 / (GROWN * growth))?;
        match (lowest, end) {
            (Some(lower), _) if !(is_far(growth) && is_slight(space, &lower)) => return Ok(Survey::Lower(lower)),
            (None, End::Level | End::Edge) if has_room && !is_hidden(space, &last)? => {}
            (_, End::Tail) if has_room => return Ok(Survey::Asymptote),
            _ if is_far(growth) || (growth >= FAR && has_room && crosses_wall(space, &last.x, last.change)?) => {
                return Ok(Survey::Asymptote);
            }
            _ => {}
        }
    }
    Ok(survey)
}

/// Whether the centre is so much noisier than a point `behind` it that a fall all the way from there would not show.
fn is_hidden(space: &mut Neighbourhood, behind: &Sample) -> Result<bool, Interrupt> {
    let slight = half_digits(space).max(space.epsilon() * space.fall());
    Ok(space.noise() > slight && space.noise() > NOISIER * space.jitter(behind)?)
}

/// Whether a fall changes only the second half of the value's digits.
fn is_slight(space: &Neighbourhood, lower: &Sample) -> bool {
    -lower.change <= half_digits(space)
}

fn half_digits(space: &Neighbourhood) -> f64 {
    Float::sqrt(space.epsilon()) * space.candidate().value.abs()
}

/// A lower point, if the profile of the variable that has grown the most goes on falling.
pub(super) fn trace_ahead(space: &mut Neighbourhood) -> Result<Option<Sample>, Interrupt> {
    let Some(&(i, _)) = grown(space).first() else { return Ok(None) };
    Ok(Profile::new(space, i)?.trace(space, AHEAD)?.lowest)
}

/// Whether some variable went on growing after the value had settled.
pub(super) fn has_travelled(space: &Neighbourhood) -> bool {
    space.centre().x.iter().zip(space.anchor().0).any(|(x, anchor)| x.abs() > GROWN * anchor.abs())
}

/// The variables that have grown with no bound ahead, and by what factor, from the greatest down.
fn grown(space: &Neighbourhood) -> Vec<(usize, f64)> {
    let (x, start, anchor) = (&space.centre().x, space.start(), space.anchor().0);
    let ratio = |i: usize, earlier: &[f64]| if earlier[i] == 0.0 { 1.0 } else { (x[i] / earlier[i]).abs() };
    let is_open =
        |&i: &usize| x.len() > 1 && (if x[i] > 0.0 { space.bounds(i).1 } else { space.bounds(i).0 }).is_infinite();
    let growths = (0..x.len()).filter(is_open).map(|i| (i, ratio(i, &anchor).max(ratio(i, &start) / GROWN)));
    let mut grown: Vec<(usize, f64)> = growths.filter(|&(_, growth)| growth > GROWN).collect();
    grown.sort_by(|a, b| b.1.total_cmp(&a.1));
    grown
}

/// Whether the straight way back to an `earlier` point, which is higher by `gain`, leads far above both.
/// It does so for no convex objective.
fn crosses_wall(space: &mut Neighbourhood, earlier: &[f64], gain: f64) -> Result<bool, Interrupt> {
    Ok(!(space.look(0.5, &space.offset(earlier))?.change <= GROWN * gain.max(space.levels().least)))
}
