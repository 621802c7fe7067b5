//! The profile of one variable: the least value that the others can reach, as it grows or shrinks.
//!
//! It is traced by continuation, so it follows a valley that bends, and needs no model of the centre.
//! Raue and others, *Structural and practical identifiability analysis of partially observed dynamical models by
//! exploiting the profile likelihood*, 2009.

use super::corrector::{Corrected, Corrector};
use super::neighbourhood::{Neighbourhood, Sample, difference};
use crate::error::Interrupt;
use crate::kernel::vector;
use alloc::{vec, vec::Vec};
use num_traits::Float;

/// Steps are in the logarithm of the variable. They grow by this factor while they succeed, and shrink by its square.
const STEP_GROWTH: f64 = 2.0;
const FIRST_STEP: f64 = 0.02;
/// A valley that takes shorter steps, or more, has been lost.
const LEAST_STEP: f64 = 1e-4;
const MOST_STEPS: usize = 60;
/// A tail stays just above the noise for at least this distance. A hinge, or a turn of the valley, leaves it at once,
/// though the less suddenly the fewer digits there are.
const GRADUAL: f64 = 0.01;
/// Above the noise, a step may multiply the height by this much.
const GRADUAL_GROWTH: f64 = 2.0;

/// How a profile ends.
pub(super) enum End {
    /// It rises out of the noise by degrees.
    Tail,
    /// It rises at once.
    Edge,
    /// It is level all the way.
    Level,
    /// It could not be followed to any of these.
    Lost,
}

/// What a profile does on one side.
pub(super) struct Trace {
    /// The lowest point, if it has fallen. It then ends as from there.
    pub(super) lowest: Option<Sample>,
    pub(super) end: End,
    /// The last point before that.
    pub(super) last: Sample,
}

pub(super) struct Profile {
    variable: usize,
    corrector: Corrector,
    tangent: Vec<f64>,
}

impl Profile {
    pub(super) fn new(space: &mut Neighbourhood, variable: usize) -> Result<Self, Interrupt> {
        let (corrector, tangent) = Corrector::new(space, variable)?;
        Ok(Self { variable, corrector, tangent })
    }

    /// Traces it until the variable has changed by this `factor`, or on while the value falls.
    pub(super) fn trace(&self, space: &mut Neighbourhood, factor: f64) -> Result<Trace, Interrupt> {
        let (i, mut corrector, mut path) = (self.variable, self.corrector.clone(), vec![space.centre().clone()]);
        let (distance, heading) = (Float::ln(factor).abs(), (factor - 1.0).signum());
        let gradual = GRADUAL.max(3.0 * space.first_share());
        let (mut at, mut goal, mut step, mut lowest) = (0.0, distance, FIRST_STEP, None::<Sample>);
        // Where the path has come out of the noise.
        let mut raised_at = None;
        // The least height of the longer steps that were not taken, and whether the last of them reached the floor.
        let (mut farther, mut was_on_floor) = (f64::INFINITY, false);
        let mut end = End::Lost;
        for _ in 0..MOST_STEPS {
            step = step.min(goal - at);
            let (last, level) = (&path[path.len() - 1], lowest.as_ref().map_or(0.0, |lowest| lowest.change));
            let (mut trial, guess) = (corrector.clone(), self.guess(space, &path, Float::exp(heading * step), level)?);
            let Corrected { sample, noise, is_on_floor } = trial.correct(space, guess, level)?;
            let (height, levels) = (sample.change - level, space.levels_above(noise));
            let highest = levels.least.max(raised_at.map_or(0.0, |_| GRADUAL_GROWTH * (last.change - level)));

            if is_on_floor && height > levels.least && raised_at.is_some_and(|raised_at| at - raised_at >= gradual) {
                end = End::Tail;
                break;
            } else if is_on_floor && height <= highest && sample.x[i] != last.x[i] {
                at += step;
                // Behind, the noise is no greater than at the centre, whose scale is too coarse to measure it at.
                if (heading < 0.0 && height < -levels.least) || (height < -levels.visible && space.is_lower(&sample)?) {
                    (lowest, goal) = (Some(sample.clone()), at + distance);
                }
                raised_at = (height > levels.visible).then(|| raised_at.unwrap_or(at));
                path.push(sample);
                (corrector, step, farther, was_on_floor) = (trial, STEP_GROWTH * step, f64::INFINITY, false);
                if at >= goal - LEAST_STEP {
                    end = if raised_at.is_some() { End::Lost } else { End::Level };
                    break;
                }
            } else if is_on_floor && was_on_floor && step < GRADUAL && farther > STEP_GROWTH * height {
                // A step that had left the valley for a plateau would rise as much from any distance.
                end = End::Edge;
                break;
            } else {
                (step, farther, was_on_floor) = (step / (STEP_GROWTH * STEP_GROWTH), farther.min(height), is_on_floor);
                if step < LEAST_STEP {
                    // Behind, that is a valley which turns back, however sharply.
                    end = if is_on_floor && heading < 0.0 { End::Edge } else { End::Lost };
                    break;
                }
            }
        }
        Ok(Trace { lowest, end, last: path.swap_remove(path.len() - 1) })
    }

    /// A sample next to the valley, where the variable is this `factor` times what it is at the end of the `path`.
    fn guess(&self, space: &mut Neighbourhood, path: &[Sample], factor: f64, level: f64) -> Result<Sample, Interrupt> {
        let mut plain = path[path.len() - 1].x.clone();
        plain[self.variable] *= factor;
        let predicted = space.look_near(&self.predict(path, plain[self.variable]))?;
        if predicted.change <= level + space.levels().visible {
            return Ok(predicted);
        }
        // On a plateau the other variables wander, and it is better not to follow them.
        let plain = space.look_near(&plain)?;
        Ok(if predicted.change <= plain.change { predicted } else { plain })
    }

    /// The point of the valley at which the variable is `t`, if each entry is a + bt + c/t through the last three.
    /// That is exact for a straight line, and where a product is constant.
    fn predict(&self, path: &[Sample], t: f64) -> Vec<f64> {
        let (i, known, last) = (self.variable, &path[path.len().saturating_sub(3)..], &path[path.len() - 1]);
        let mut x = last.x.clone();
        if known.len() == 1 {
            vector::axpby(&mut x, 1.0, t - last.x[i], &self.tangent);
        }
        for point in known {
            let others = known.iter().map(|other| other.x[i]).filter(|&other| other != point.x[i]);
            let mut weight: f64 = others.map(|other| (t - other) / (point.x[i] - other)).product();
            weight *= if known.len() == 3 { point.x[i] / t } else { 1.0 };
            vector::axpby(&mut x, 1.0, weight, &difference(&point.x, &last.x));
        }
        x
    }
}
