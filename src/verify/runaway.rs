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

/// A variable has grown if it is this multiple of what it was when the value settled, or twice that multiple of its
/// start.
const GROWN: f64 = 2.0;
/// So many of those that have grown the most are looked into.
const MOST_PROFILES: usize = 3;
/// A profile is traced until the variable has grown by this factor more.
const AHEAD: f64 = 16.0;
/// Where the valley cannot be followed, growth by this factor round a bend decides.
const FAR: f64 = 100.0;
/// Along a curve of minima, the noise changes by less than this factor.
const NOISIER: f64 = 100.0;

/// Overrules a `survey` that has found a minimum, or next to nothing lower, if a profile shows more.
pub(super) fn find(space: &mut Neighbourhood, model: &Model, survey: Survey) -> Result<Survey, Interrupt> {
    let (grown, (anchor, gain)) = (grown(space), space.anchor());
    let most = grown.first().map_or(0.0, |&(_, growth)| growth);
    let may_doubt = match &survey {
        Survey::Level | Survey::Enclosed if most > 0.0 => true,
        Survey::Lower(lower) if most >= FAR && is_slight(space, lower) => false,
        _ => return Ok(survey),
    };
    let is_telling = most >= FAR || !model.is_whole();
    let has_bent = (is_telling && anchor != space.centre().x && crosses_wall(space, &anchor, gain)?)
        || (most >= FAR && crosses_wall(space, &space.start(), space.fall())?);
    // Without either of those a profile is too dear, unless the suspects have shown nothing.
    let mut left = if has_bent || model.is_whole() {
        MOST_PROFILES
    } else {
        usize::from(matches!(survey, Survey::Enclosed) && most >= AHEAD)
    };

    for (i, growth) in grown {
        let (is_far, is_clear) = (has_bent && growth >= FAR, model.suspects.is_empty());
        // A steep feature spoils a whole model, and not only its suspects.
        let is_spoiled = growth >= AHEAD && model.is_whole() && !is_clear;
        if left == 0 || !(is_far || (may_doubt && (is_spoiled || model.doubts(space, i)))) {
            continue;
        }
        left -= 1;
        let is_bowl = growth < AHEAD && model.is_whole() && is_clear && model.holds_ahead(space, i)?;
        if !is_bowl && let Some(finding) = judge(space, i, growth, is_far)? {
            return Ok(finding);
        }
    }
    Ok(survey)
}

/// What the profile of variable `i` shows, unless that is a minimum. One that `is_far` round a bend must prove it.
fn judge(space: &mut Neighbourhood, i: usize, growth: f64, is_far: bool) -> Result<Option<Survey>, Interrupt> {
    let profile = Profile::new(space, i)?;
    let ahead = profile.trace(space, AHEAD)?;
    let has_room = ahead.last.x[i] / space.centre().x[i] >= GROWN;
    // Far out, a rise that begins only after a doubling may be the corrector's own.
    let is_open = matches!(ahead.end, End::Level | End::Lost) || (is_far && has_room);
    let is_dismissed = |space: &Neighbourhood, lower: &Sample| is_open && is_far && is_slight(space, lower);
    if let Some(lower) = ahead.lowest.filter(|lower| !is_dismissed(space, lower)) {
        return Ok(Some(Survey::Lower(lower)));
    } else if !(is_far || (is_open && has_room)) {
        return Ok(None);
    }
    let Trace { lowest, end, last } = profile.trace(space, 1.0 / (GROWN * growth))?;
    let is_asymptote = match (lowest, end) {
        (Some(lower), _) if !is_dismissed(space, &lower) => return Ok(Some(Survey::Lower(lower))),
        _ if !is_open => is_hidden(space, &last)?,
        (None, End::Level | End::Edge) if has_room && !is_hidden(space, &last)? => false,
        (_, End::Tail) => true,
        _ if is_far || growth < AHEAD => is_far,
        _ => crosses_wall(space, &last.x, last.change)? || crosses_wall(space, &ahead.last.x, ahead.last.change)?,
    };
    Ok(is_asymptote.then_some(Survey::Asymptote))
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
