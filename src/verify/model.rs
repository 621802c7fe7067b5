//! The curvature in few variables, as a set of conjugate directions.
//!
//! This is Cholesky's factorization of the Hessian, but a pivot that is small beside its diagonal entry is measured
//! again along its own direction. No matrix is formed, so it reaches condition numbers far beyond 1/ε.

use super::descent::Basis;
use super::neighbourhood::{Neighbourhood, scaled};
use super::probe::{Probe, Side, probe, probe_either_way};
use crate::error::Interrupt;
use crate::kernel::vector;
use alloc::{vec, vec::Vec};
use num_traits::Float;

/// A pivot is believed at this share of the curvature that was measured. Errors grow by its inverse.
const LEAST_PIVOT: f64 = 0.02;
/// Each measurement of a pivot gains two or three digits in its direction.
const MOST_MEASUREMENTS: usize = 8;

/// A direction along which values have confirmed that the objective curves upward.
struct Pivot {
    step: Vec<f64>,
    curvature: f64,
}

/// A direction that the model does not vouch for.
pub(super) struct Suspect {
    pub(super) step: Vec<f64>,
    /// By how much the value changes over the step, if it does.
    pub(super) change: Option<f64>,
    /// Whether a bound forbids the opposite direction.
    pub(super) is_one_sided: bool,
}

/// What probes have shown of the curvature.
#[derive(Default)]
pub(super) struct Model {
    pivots: Vec<Pivot>,
    pub(super) suspects: Vec<Suspect>,
    pub(super) is_kinked: bool,
}

/// The first move of a variable, as a share of its size. On a well-scaled problem it changes half the value's digits.
pub(super) fn first_share(space: &Neighbourhood) -> f64 {
    Float::sqrt(Float::sqrt(space.epsilon()))
}

impl Model {
    /// It takes one evaluation for each variable, and one more, if the problem is well conditioned.
    pub(super) fn measure(space: &mut Neighbourhood) -> Result<Self, Interrupt> {
        let (mut model, mut share) = (Self::default(), first_share(space));
        // Variables on a bound come last, since no other direction may have a part along theirs.
        let mut order: Vec<usize> = (0..space.len()).collect();
        order.sort_by_key(|&i| space.inward(i) != 0.0);
        for i in order {
            let mut axis = vec![0.0; space.len()];
            axis[i] = share * space.sizes()[i] * heading(space, i, share * space.sizes()[i]);
            let is_one_sided = space.inward(i) != 0.0;
            match probe_either_way(space, &axis, !is_one_sided)? {
                Some(probe) => {
                    if probe.is_bowl(space) && !(0.5..2.0).contains(&(space.length(&probe.step) / share)) {
                        share = space.length(&probe.step).min(first_share(space));
                    }
                    model.is_kinked |= !is_one_sided && probe.is_kinked(space);
                    model.add(space, probe, is_one_sided)?;
                }
                None => model.suspects.push(Suspect { step: axis, change: None, is_one_sided }),
            }
        }
        model.check_other_sides(space)?;
        Ok(model)
    }

    /// Makes the direction of a probe conjugate to the pivots, and files it as one of them or as a suspect.
    fn add(&mut self, space: &mut Neighbourhood, mut latest: Probe, is_one_sided: bool) -> Result<(), Interrupt> {
        for measurements in 1.. {
            let (mut step, mut curvature) = (latest.step.clone(), latest.curvature);
            let is_smooth = latest.agrees(space);
            for pivot in self.pivots.iter().filter(|_| is_smooth) {
                let coupling = vector::dot(&pivot.step, &latest.gradient_change);
                vector::axpby(&mut step, 1.0, -coupling / pivot.curvature, &pivot.step);
                curvature -= coupling * (coupling / pivot.curvature);
            }
            let is_clear = curvature.abs() >= LEAST_PIVOT * latest.curvature.abs();
            if latest.is_bowl(space) && is_clear && curvature > 0.0 && !is_one_sided {
                self.pivots.push(Pivot { step, curvature });
                break;
            }
            if !is_smooth || is_clear || measurements == MOST_MEASUREMENTS {
                self.suspects.push(Suspect { step, change: Some(latest.sample.change.abs()), is_one_sided });
                break;
            }
            let stretch = Float::sqrt(latest.curvature.abs() / curvature.abs()).min(1.0 / Float::sqrt(space.epsilon()));
            match probe(space, &scaled(stretch, &step))? {
                Side::Probed(probe) => latest = probe,
                _ => {
                    self.suspects.push(Suspect { step, change: None, is_one_sided });
                    break;
                }
            }
        }
        Ok(())
    }

    /// Each probe saw one side only, and the other may be another piece of the objective. One look checks them all.
    fn check_other_sides(&mut self, space: &mut Neighbourhood) -> Result<(), Interrupt> {
        let Some(least) = self.pivots.iter().map(|pivot| pivot.curvature).reduce(f64::min) else { return Ok(()) };
        let level = least.max(space.levels().target);
        let mut step = vec![0.0; space.len()];
        for pivot in &self.pivots {
            vector::axpby(&mut step, 1.0, -Float::sqrt(level / pivot.curvature), &pivot.step);
        }
        let (sample, rise) = (space.look(1.0, &step)?, level * self.pivots.len() as f64 / 2.0);
        let is_clipped =
            (0..space.len()).any(|i| [space.bounds(i).0, space.bounds(i).1].contains(&sample.x[i]) && step[i] != 0.0);
        let missing = rise + vector::dot(&step, &space.centre().gradient) - sample.change;
        // Half of one direction's part in the rise may be missing.
        if !is_clipped && !(missing.abs() <= level / 4.0 + space.levels().visible) {
            self.is_kinked |= missing < 0.0;
            let suspect = |pivot: &Pivot| Suspect {
                step: scaled(-1.0, &pivot.step),
                change: Some(pivot.curvature / 2.0),
                is_one_sided: true,
            };
            for pivot in core::mem::take(&mut self.pivots) {
                let change = space.look(-1.0, &pivot.step)?.change + vector::dot(&pivot.step, &space.centre().gradient);
                if change > pivot.curvature / 4.0 {
                    self.pivots.push(pivot);
                } else {
                    self.suspects.push(suspect(&pivot));
                }
            }
        }
        Ok(())
    }

    /// The directions that the model vouches for, each of unit curvature.
    pub(super) fn columns(&self) -> Vec<Vec<f64>> {
        self.pivots.iter().map(|pivot| scaled(1.0 / Float::sqrt(pivot.curvature), &pivot.step)).collect()
    }

    /// Those, and the suspects along which the value changes.
    pub(super) fn basis(&self) -> Basis {
        let column = |suspect: &Suspect| Some(scaled(1.0 / Float::sqrt(suspect.change?), &suspect.step));
        Basis::Dense(self.columns().into_iter().chain(self.suspects.iter().filter_map(column)).collect())
    }
}

/// The sign for a `step` of a variable: downhill, unless a bound leaves no room there.
fn heading(space: &Neighbourhood, i: usize, step: f64) -> f64 {
    let (x, (lower, upper)) = (space.centre().x[i], space.bounds(i));
    let downhill = if space.centre().gradient[i] > 0.0 { -1.0 } else { 1.0 };
    let (ahead, behind) = if downhill > 0.0 { (upper - x, x - lower) } else { (x - lower, upper - x) };
    if ahead >= step.min(behind) { downhill } else { -downhill }
}
