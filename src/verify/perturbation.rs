//! Moving x at random and descending again, which comes back only to a strict minimum.
//!
//! This does for many variables what the Lanczos method would: the descent takes out the parts of the move along which
//! the objective curves upward, and leaves those that are flat or curve downward. The move is random, since symmetry
//! hides a saddle from every direction that the gradient suggests.

use super::descent::{Basis, Effort, descend};
use super::model::{Model, Suspect};
use super::neighbourhood::{Neighbourhood, Sample, scaled};
use super::probe::{Probe, Side, probe, probe_either_way};
use crate::error::Interrupt;
use crate::kernel::vector;
use crate::magnitude::Magnitudes;
use alloc::{vec, vec::Vec};
use num_traits::Float;

/// The descent is back when this share of one variable's move is left in all. Any one direction has about one
/// variable's part in a random move, and less than this share of it in one case of three thousand.
const BACK: f64 = 3e-4;
/// What is left of a move is stretched by this factor each time that the descent has made it level.
const STRETCH: f64 = 32.0;
/// A descent has made a move level when this share of its rise is left.
const LEVEL: f64 = 1e-8;
/// The first move is no longer than this share of a variable's size, if its rise can be seen.
const LONGEST_MOVE: f64 = 0.01;
/// Stretching ends at this multiple of a variable's size.
const FARTHEST_STRETCH: f64 = 10.0;
/// Variables whose parts in the curvature are this factor from the typical part get a new unit. Chance explains less.
const OUTLYING: f64 = 300.0;
/// Each round of that at least halves the number of decades between the units.
const MOST_RESCALINGS: usize = 12;
/// So many variables without curvature are followed one by one. The rest move only together.
const MOST_IDLE_VARIABLES: usize = 16;
/// Steps of a descent in a row that may show no progress. With values that tie, its gradient norm is all but monotone.
const PATIENCE: usize = 8;

/// A random direction in these `units`, into the box.
fn random_direction(space: &mut Neighbourhood, units: &[f64]) -> Vec<f64> {
    let entry = |(i, unit): (usize, &f64)| match (space.inward(i), space.random()) {
        (0.0, factor) => unit * factor,
        (inward, factor) => unit * factor.abs() * inward,
    };
    units.iter().enumerate().map(entry).collect()
}

/// Units in which each variable has about the same part in the curvature, and a probe of a random move in them.
pub(super) struct Scaling {
    units: Vec<f64>,
    probe: Option<Probe>,
    /// Directions to follow by values, and whether the objective has kinks.
    pub(super) model: Model,
}

impl Scaling {
    pub(super) fn measure(space: &mut Neighbourhood) -> Result<Self, Interrupt> {
        let mut units = scaled(space.first_share(), &space.even_sizes());
        let (mut direction, mut model) = (random_direction(space, &units), Model::default());
        if vector::dot(&direction, &space.centre().gradient) > 0.0 {
            (0..units.len()).filter(|&i| space.inward(i) == 0.0).for_each(|i| direction[i] = -direction[i]);
        }
        let is_two_sided = (0..units.len()).any(|i| space.inward(i) == 0.0);
        let mut latest = probe_either_way(space, &direction, is_two_sided)?;
        if !latest.as_ref().is_some_and(|probe| probe.is_bowl(space)) {
            model.is_kinked = latest.as_ref().is_some_and(|probe| probe.is_kinked(space));
            let step = latest.as_ref().map_or(&direction, |probe| &probe.step).clone();
            model.suspects.push(Suspect::along(step));
        }
        for _ in 0..MOST_RESCALINGS {
            let Some(known) = &latest else { break };
            vector::scale(&mut units, space.length(&known.step) / space.length(&direction));
            if !rescale(space, &mut units, known) {
                break;
            }
            direction = random_direction(space, &units);
            let Side::Probed(next) = probe(space, &direction)? else { break };
            latest = Some(next);
        }
        if let Some(probe) = &latest {
            probe.add_rounding(space);
            // A variable that still has next to no part is on a plateau of its own, or is unused.
            let parts = parts(&units, probe);
            let slight = Magnitudes::of(&parts).typical() / OUTLYING.powi(2);
            for i in (0..units.len()).filter(|&i| parts[i] <= slight).take(MOST_IDLE_VARIABLES) {
                let mut axis = vec![0.0; units.len()];
                axis[i] = if space.inward(i) < 0.0 { -units[i] } else { units[i] };
                model.suspects.push(Suspect { is_one_sided: space.inward(i) != 0.0, ..Suspect::along(axis) });
            }
        }
        Ok(Self { units, probe: latest, model })
    }

    pub(super) fn basis(&self) -> Basis {
        let Some(probe) = &self.probe else { return Basis::Dense(Vec::new()) };
        let curvature = probe.curvature.abs().max(probe.sample.change.abs()) / self.units.len() as f64;
        Basis::Diagonal(scaled(1.0 / Float::sqrt(curvature), &self.units))
    }

    /// Descends from the random move, within a budget of `looks`. Returns a lower sample, if it finds one.
    /// What it leaves of the move becomes a suspect.
    pub(super) fn explore(
        &self,
        space: &mut Neighbourhood,
        suspects: &mut Vec<Suspect>,
        looks: usize,
    ) -> Result<Option<Sample>, Interrupt> {
        let Some(probe) = &self.probe else { return Ok(None) };
        let (basis, units, last_look) = (self.basis(), &self.units, space.looks() + looks);
        let centre = space.centre().x.clone();
        let distance =
            |x: &[f64]| Float::sqrt((0..x.len()).map(|i| ((x[i] - centre[i]) / units[i]).powi(2)).sum::<f64>());
        // The move and its rise must have digits enough to shrink in.
        let resolvable = Float::sqrt(space.epsilon()) / space.length(&probe.step);
        let highest = if probe.is_bowl(space) { Float::sqrt(space.levels().most / probe.curvature) } else { 1.0 };
        let size = resolvable.max(highest.min(LONGEST_MOVE / space.length(&probe.step)));
        // A valley that the run has travelled along must not be missing from the move by chance.
        let (mut step, settled) = (probe.step.clone(), space.anchor().0);
        if distance(&settled) > 0.0 {
            vector::axpby(
                &mut step,
                1.0,
                -distance(&probe.sample.x) / distance(&settled) / 2.0,
                &space.offset(&settled),
            );
        }
        // A value of about zero has no digits to go by. Its parabola may hold much farther than its levels reach.
        let (mut size, longer) = (size.max(1.0), space.first_share() / space.length(&probe.step));
        if longer > STRETCH * size
            && (space.look(longer, &probe.step)?.change / (probe.curvature * longer * longer) - 0.5).abs() < 0.1
        {
            size = longer;
        }
        let mut sample = space.look(size, &step)?;
        let mut back = BACK * distance(&sample.x) / Float::sqrt(units.len() as f64);
        // The longest move that has stayed level. A longer one may run into the end of its valley, and is then tried
        // the other way.
        let (mut flat, mut may_turn) = (None::<Suspect>, true);
        loop {
            let level = (LEVEL * sample.change).min(space.levels().visible).max(LEVEL * LEVEL * sample.change);
            let effort = Effort::new(last_look.saturating_sub(space.looks()), PATIENCE);
            let is_done =
                |_: &Neighbourhood, at: &Sample| (at.change >= 0.0 && at.change <= level) || distance(&at.x) <= back;
            let descent = descend(space, &basis, sample, effort, &is_done)?;
            let step = space.offset(&descent.lowest.x);
            if space.is_lower(&descent.lowest)? {
                return Ok(Some(descent.lowest));
            }
            let (is_back, is_level) =
                (distance(&descent.lowest.x) <= back, descent.lowest.change <= level.max(space.levels().least));
            may_turn &= is_level || flat.is_some();
            if !is_back && (is_level || flat.is_none()) {
                let residue = if is_level { descent.lowest.change } else { 0.0 };
                flat = Some(Suspect { residue, ..Suspect::along(step.clone()) });
            }
            if (is_back || !is_level)
                && let Some(flat) = &flat
                && core::mem::take(&mut may_turn)
            {
                sample = space.look(-STRETCH, &flat.step)?;
                continue;
            }
            // A variable at zero has no size but its unit.
            let is_far = space.length(&step).min(space.first_share() * distance(&descent.lowest.x)) > FARTHEST_STRETCH;
            if is_back || !(descent.is_finished && is_level) || is_far {
                suspects.extend(flat);
                return Ok(None);
            }
            (sample, back) = (space.look(STRETCH, &step)?, STRETCH * back);
        }
    }
}

/// Each variable's part in the probe's curvature, were it to move by its unit.
fn parts(units: &[f64], probe: &Probe) -> Vec<f64> {
    units.iter().zip(&probe.gradient_change).map(|(unit, change)| (unit * change).abs()).collect()
}

/// Gives a new unit to each variable whose part in the probe's curvature is outlying. Returns whether any was.
fn rescale(space: &Neighbourhood, units: &mut [f64], probe: &Probe) -> bool {
    let parts = parts(units, probe);
    let typical = Magnitudes::of(&parts).typical();
    let is_outlying = |part: &f64| *part > OUTLYING * typical || (*part > 0.0 && *part < typical / OUTLYING);
    // A part is a random sum, which now and then is small by chance, but never large.
    let small = parts.iter().filter(|part| **part < typical && is_outlying(part)).count();
    let is_chance =
        small * 100 <= parts.len() && parts.iter().all(|part| *part >= typical / OUTLYING.powi(2) || *part == 0.0);
    if is_chance && parts.iter().all(|part| *part <= OUTLYING * typical) {
        return false;
    }
    let mut has_changed = false;
    for ((unit, part), size) in units.iter_mut().zip(&parts).zip(space.sizes()) {
        let longest = unit.max(size.max(1.0) / Float::sqrt(space.epsilon()));
        let new = if *part > 0.0 { (*unit * Float::sqrt(typical / part)).min(longest) } else { *unit };
        has_changed |= new != *unit;
        *unit = new;
    }
    has_changed
}

/// Moves along all the suspects of a model at once, and descends. A saddle such as xy is level along each of them.
pub(super) fn explore_suspects(
    space: &mut Neighbourhood,
    model: &Model,
    looks: usize,
) -> Result<Option<Sample>, Interrupt> {
    let mut direction = vec![0.0; space.len()];
    for Suspect { step, is_one_sided, .. } in &model.suspects {
        let factor = space.random();
        vector::axpby(&mut direction, 1.0, if *is_one_sided { factor.abs() } else { factor }, step);
    }
    let Side::Probed(probe) = probe(space, &direction)? else { return Ok(None) };
    let (rise, stretch) = (probe.sample.change.abs(), space.length(&probe.step) / space.length(&direction));
    let mut columns = model.columns();
    for Suspect { step, sample, .. } in &model.suspects {
        // A level direction has shown no unit of its own, but may now have a slope.
        let by_slope = rise / vector::dot(step, &probe.sample.gradient).abs();
        let length = if sample.is_none() && by_slope.is_finite() { by_slope.max(stretch) } else { stretch };
        columns.push(scaled(length / Float::sqrt(rise), step));
    }
    let (effort, level) = (Effort::new(looks, 2), LEVEL * rise);
    let is_done = |_: &Neighbourhood, at: &Sample| at.change >= 0.0 && at.change <= level;
    let lowest = descend(space, &Basis::Dense(columns), probe.sample, effort, &is_done)?.lowest;
    Ok(space.is_lower(&lowest)?.then_some(lowest))
}
