//! Whether a variable that has grown is running off along a valley that bends.
//!
//! Such a valley, as where a·k is fixed and a grows, rises along every straight line, and so passes for a bowl.
//! The variable's profile tells them apart: that of a minimum rises ahead, or is level behind.

use super::Verdict;
use super::model::Model;
use super::neighbourhood::Neighbourhood;
use super::profile::{End, Profile};
use crate::error::Interrupt;
use alloc::vec::Vec;

/// A variable has grown if it is this multiple of what it was when the value settled, or its square of the start.
const GROWN: f64 = 2.0;
/// So many of those that have grown the most are looked into.
const MOST_PROFILES: usize = 3;
/// A profile is traced until the variable has grown by this factor more.
const AHEAD: f64 = 16.0;
/// Where the valley cannot be followed, growth by this factor round a bend decides.
const FAR: f64 = 100.0;

/// An asymptote, or a lower point, if a profile shows one. `is_enclosed` says that the value rose along every suspect.
pub(super) fn find(space: &mut Neighbourhood, model: &Model, is_enclosed: bool) -> Result<Option<Verdict>, Interrupt> {
    let (x, start, (anchor, gain)) = (space.centre().x.clone(), space.start(), space.anchor());
    let ratio = |i: usize, earlier: &[f64]| if earlier[i] == 0.0 { 1.0 } else { (x[i] / earlier[i]).abs() };
    let growth = |i: usize| ratio(i, &anchor).max(ratio(i, &start) / GROWN);
    let is_open = |i: usize| (if x[i] > 0.0 { space.bounds(i).1 } else { space.bounds(i).0 }).is_infinite();
    let mut grown: Vec<usize> = (0..x.len()).filter(|&i| growth(i) > GROWN && is_open(i)).collect();
    grown.sort_by(|&i, &j| growth(j).total_cmp(&growth(i)));
    let Some(&first) = grown.first().filter(|_| x.len() > 1) else { return Ok(None) };

    // Without a whole model, a profile is too dear unless the way has bent, or the suspects have shown nothing.
    let is_telling = growth(first) >= FAR || !model.is_whole();
    let has_bent = (is_telling && anchor != x && crosses_wall(space, &anchor, gain)?)
        || (growth(first) >= FAR && crosses_wall(space, &start, space.fall())?);
    let is_far = |i: usize| has_bent && growth(i) >= FAR;
    grown.retain(|&i| is_far(i) || ((has_bent || is_enclosed || model.is_whole()) && model.doubts(space, i)));

    for &i in grown.iter().take(MOST_PROFILES) {
        let profile = Profile::new(space, i)?;
        let (mut end, reach) = profile.trace(space, AHEAD)?;
        if matches!(end, End::Tail | End::Edge) {
            continue;
        } else if !matches!(end, End::Fall(_)) {
            end = profile.trace(space, 1.0 / (GROWN * growth(i)))?.0;
        }
        match end {
            End::Fall(lower) => return Ok(Some(Verdict::Stationary(space.whole(&lower.x)))),
            End::Level => {}
            End::Tail if reach >= GROWN => return Ok(Some(Verdict::Asymptote)),
            _ if is_far(i) => return Ok(Some(Verdict::Asymptote)),
            _ => {}
        }
    }
    Ok(None)
}

/// Whether the straight way back to an `earlier` point, which is higher by `gain`, leads far above both.
/// It does so for no convex objective.
fn crosses_wall(space: &mut Neighbourhood, earlier: &[f64], gain: f64) -> Result<bool, Interrupt> {
    Ok(!(space.look(0.5, &space.offset(earlier))?.change <= GROWN * gain.max(space.levels().least)))
}
