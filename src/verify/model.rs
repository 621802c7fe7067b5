//! The curvature in few variables, as a set of conjugate directions.
//!
//! This is Cholesky's factorization of the Hessian, but a pivot that is small beside its diagonal entry is measured
//! again along its own direction. No matrix is formed, so it reaches condition numbers far beyond 1/ε.

use super::descent::Basis;
use super::neighbourhood::{Neighbourhood, Sample, scaled};
use super::probe::{Probe, Side, probe, probe_either_way};
use crate::error::Interrupt;
use crate::kernel::vector;
use alloc::{vec, vec::Vec};
use num_traits::Float;

/// A pivot is believed at this share of the curvature that was measured. Errors grow by its inverse.
const LEAST_PIVOT: f64 = 0.02;
const LEAST_DIFFERENCED_PIVOT: f64 = 0.1;
/// It must also be this multiple of the share by which values depart from a parabola, of which a cubic term puts up to
/// twelve into the couplings.
const SKEW_ERROR: f64 = 40.0;
/// Mixed cubic terms show in no skew. They spoil the gross curvature by up to this multiple of a probe's length,
/// as a share of the variable's size or of the distance at which it would double the value.
const CUBIC_ERROR: f64 = 50.0;
const MOST_OF_GROSS: f64 = 0.25;
/// A kink at the centre has twice this skew.
const ROUGHLY_SMOOTH: f64 = 0.25;
/// Each measurement of a pivot gains two or three digits in its direction.
const MOST_MEASUREMENTS: usize = 8;
/// Straight probes of a level valley that bends promise about the highest level for a doubling. This is a margin on
/// that.
const WEAK: f64 = 100.0;

/// A look at this share of a probe's step still crosses any stairs that could have spoiled the probe.
const LEAST_NEARNESS: f64 = 3e-3;

/// A direction along which values have confirmed that the objective curves upward.
struct Pivot {
    step: Vec<f64>,
    curvature: f64,
    /// The sum of the curvatures of the probes that it is made of, to which its error is in proportion.
    gross: f64,
}

/// A direction that the model does not vouch for.
pub(super) struct Suspect {
    pub(super) step: Vec<f64>,
    /// A probe's sample, about a step away, if the value changes along it.
    pub(super) sample: Option<Sample>,
    /// Whether a bound forbids the opposite direction.
    pub(super) is_one_sided: bool,
    /// The rise that is due only to the step's own error.
    pub(super) residue: f64,
}

impl Suspect {
    pub(super) fn along(step: Vec<f64>) -> Self {
        Self { step, sample: None, is_one_sided: false, residue: 0.0 }
    }
}

/// What probes have shown of the curvature.
#[derive(Default)]
pub(super) struct Model {
    pivots: Vec<Pivot>,
    /// The most by which a pivot's probe departed from a parabola.
    skew: f64,
    pub(super) suspects: Vec<Suspect>,
    pub(super) is_kinked: bool,
    is_narrow: bool,
    is_whole: bool,
}

impl Model {
    /// It takes one evaluation for each variable, and two more, if the problem is well conditioned.
    /// With `stops_at_kink`, a kink leaves the model unfinished.
    pub(super) fn measure(space: &mut Neighbourhood, stops_at_kink: bool) -> Result<Self, Interrupt> {
        let (mut model, mut share) = (Self { is_whole: true, ..Self::default() }, space.first_share());
        // Variables on a bound come last, since no other direction may have a part along theirs.
        let mut order: Vec<usize> = (0..space.len()).collect();
        order.sort_by_key(|&i| space.inward(i) != 0.0);
        for i in order {
            let mut axis = vec![0.0; space.len()];
            axis[i] = share * space.sizes()[i] * heading(space, i, share * space.sizes()[i]);
            let is_one_sided = space.inward(i) != 0.0;
            match probe_either_way(space, &axis, !is_one_sided)? {
                Some(probe) => {
                    if probe.is_bowl(space) {
                        // The next variable is likely to need the same share of its size.
                        share = space.length(&probe.step).min(space.first_share());
                        if space.centre().x[i] != 0.0 {
                            space.learn_size(i, probe.step[i]);
                        }
                    }
                    // However small it is, a variable that curves a value of other than zero has not vanished.
                    let (x, value) = (space.centre().x[i], space.candidate().value);
                    if probe.step[i].abs() <= x.abs()
                        && (0.0..value.abs()).contains(&probe.curvature)
                        && probe.skew(space) < ROUGHLY_SMOOTH
                    {
                        space.learn_size(i, space.first_share() * x);
                    }
                    model.is_kinked |= !is_one_sided && probe.is_kinked(space);
                    if model.is_kinked && stops_at_kink {
                        return Ok(model);
                    }
                    model.add(space, probe, is_one_sided)?;
                }
                None => model.suspects.push(Suspect { is_one_sided, ..Suspect::along(axis) }),
            }
        }
        // Probes that noise has let agree by chance are worth nothing.
        if model.check_other_sides(space)? { Self::measure(space, stops_at_kink) } else { Ok(model) }
    }

    /// Makes the direction of a probe conjugate to the pivots, and files it as one of them or as a suspect.
    fn add(&mut self, space: &mut Neighbourhood, mut latest: Probe, is_one_sided: bool) -> Result<(), Interrupt> {
        for measurements in 1.. {
            let (mut step, mut curvature, mut gross) = (latest.step.clone(), latest.curvature, latest.curvature.abs());
            let is_smooth = latest.agrees(space);
            for pivot in self.pivots.iter().filter(|_| is_smooth) {
                let coupling = vector::dot(&pivot.step, &latest.gradient_change);
                vector::axpby(&mut step, 1.0, -coupling / pivot.curvature, &pivot.step);
                curvature -= coupling * (coupling / pivot.curvature);
                gross += (coupling / pivot.curvature).powi(2) * pivot.gross;
            }
            let floor = if space.is_differenced() { LEAST_DIFFERENCED_PIVOT } else { LEAST_PIVOT };
            let least = (SKEW_ERROR * self.skew.max(latest.skew(space))).clamp(floor, 0.5);
            let highest = self.pivots.iter().map(|pivot| pivot.curvature).fold(latest.curvature.abs(), f64::max);
            let length = Float::sqrt(highest / space.scale()) / 4.0;
            let least_of_gross = (CUBIC_ERROR * space.first_share().max(length)).clamp(floor / 4.0, MOST_OF_GROSS);
            let is_clear = curvature.abs() >= (least * latest.curvature.abs()).max(least_of_gross * gross);
            if latest.is_bowl(space) && is_clear && curvature > 0.0 && !is_one_sided {
                self.pivots.push(Pivot { step, curvature, gross });
                self.skew = self.skew.max(latest.skew(space));
                break;
            }
            if !is_smooth || is_clear || measurements == MOST_MEASUREMENTS {
                self.suspects.push(Suspect { sample: Some(latest.sample), is_one_sided, ..Suspect::along(step) });
                break;
            }
            self.is_narrow = true;
            let stretch = Float::sqrt(latest.curvature.abs() / curvature.abs()).min(1.0 / Float::sqrt(space.epsilon()));
            match probe(space, &scaled(stretch, &step))? {
                Side::Probed(probe) => latest = probe,
                _ => {
                    self.suspects.push(Suspect { is_one_sided, ..Suspect::along(step) });
                    break;
                }
            }
        }
        Ok(())
    }

    /// Each probe saw one side only, and the other may be another piece of the objective. One look checks them all.
    /// Returns whether that has shown more noise instead.
    fn check_other_sides(&mut self, space: &mut Neighbourhood) -> Result<bool, Interrupt> {
        let Some(least) = self.pivots.iter().map(|pivot| pivot.curvature).reduce(f64::min) else { return Ok(false) };
        let (level, centre) = (least.max(space.levels().least), space.centre().clone());
        let mut step = vec![0.0; space.len()];
        for pivot in &self.pivots {
            vector::axpby(&mut step, 1.0, -Float::sqrt(level / pivot.curvature), &pivot.step);
        }
        let (sample, rise) = (space.look(1.0, &step)?, level * self.pivots.len() as f64 / 2.0);
        // The levels have only assumed the noise. So near that the rise is all but gone, what is left is noise.
        let nearness = Float::sqrt(space.levels().visible / rise).max(LEAST_NEARNESS);
        let near = space.look(nearness, &step)?;
        let expected = nearness * nearness * rise;
        let unexplained = near.change - expected - vector::dot(&space.offset(&near.x), &centre.gradient);
        if unexplained.abs() > expected + space.levels().visible {
            let noise = space.measure_noise(&centre, &step, nearness, 0.1)?;
            if space.add_noise(noise) && space.levels().least > least {
                return Ok(true);
            }
        }
        let is_clipped = |i: usize| step[i] != 0.0 && [space.bounds(i).0, space.bounds(i).1].contains(&sample.x[i]);
        let missing = rise + vector::dot(&step, &centre.gradient) - sample.change;
        // A quarter of one direction's part in the rise may be missing.
        if (0..space.len()).any(is_clipped) || missing.abs() <= level / 8.0 + space.levels().visible {
            return Ok(false);
        }
        let noise = space.measure_noise(&centre, &step, 0.1, 0.1)?;
        if noise > missing.abs() / 16.0 && space.add_noise(noise) {
            return Ok(true);
        }
        let mut refuted = Vec::new();
        for pivot in core::mem::take(&mut self.pivots) {
            let sample = space.look(-1.0, &pivot.step)?;
            let share = (sample.change + vector::dot(&pivot.step, &centre.gradient)) / (pivot.curvature / 2.0);
            self.is_kinked |= share > 2.0;
            if share > 0.75 {
                self.pivots.push(pivot);
            } else {
                refuted.push(scaled(-1.0, &pivot.step));
            }
        }
        for step in refuted {
            match probe(space, &step)? {
                Side::Probed(probe) => self.add(space, probe, false)?,
                _ => self.suspects.push(Suspect::along(step)),
            }
        }
        Ok(false)
    }

    /// Whether `sample` is so near the model's minimum, and the centre, that the probes hold for it too.
    pub(super) fn reaches(&self, space: &Neighbourhood, sample: &Sample) -> bool {
        let gain =
            |pivot: &Pivot| (vector::dot(&pivot.step, &sample.gradient) / Float::sqrt(2.0 * pivot.curvature)).powi(2);
        let is_near = self.pivots.iter().all(|pivot| -sample.change <= pivot.curvature / 16.0);
        self.suspects.is_empty() && is_near && self.pivots.iter().map(gain).sum::<f64>() <= space.levels().visible
    }

    /// Whether every direction is among its pivots or its suspects.
    pub(super) fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Whether some pivot was small beside its diagonal entry.
    pub(super) fn is_narrow(&self) -> bool {
        self.is_narrow
    }

    /// Whether the model leaves it open that variable `i` could double at little cost.
    pub(super) fn doubts(&self, space: &Neighbourhood, i: usize) -> bool {
        let variance: f64 = self.pivots.iter().map(|pivot| pivot.step[i].powi(2) / pivot.curvature).sum();
        let is_weak = space.centre().x[i].powi(2) < WEAK * space.levels().most * variance;
        let is_suspect = self.suspects.iter().any(|suspect| space.moves(&suspect.step, i));
        is_suspect || (is_weak && (self.is_narrow || !self.suspects.is_empty()))
    }

    /// Whether one look bears out the model where variable `i` has grown by half, and the others have followed it.
    pub(super) fn holds_ahead(&self, space: &mut Neighbourhood, i: usize) -> Result<bool, Interrupt> {
        let mut way = vec![0.0; space.len()];
        self.pivots.iter().for_each(|pivot| vector::axpby(&mut way, 1.0, pivot.step[i] / pivot.curvature, &pivot.step));
        let size = space.centre().x[i] / way[i] / 2.0;
        let rise = size * size * way[i] / 2.0;
        Ok(rise > space.levels().visible && (0.25..4.0).contains(&(space.look(size, &way)?.change / rise)))
    }

    /// The directions that the model vouches for, each of unit curvature.
    pub(super) fn columns(&self) -> Vec<Vec<f64>> {
        self.pivots.iter().map(|pivot| scaled(1.0 / Float::sqrt(pivot.curvature), &pivot.step)).collect()
    }

    /// Those, and the suspects along which the value changes.
    pub(super) fn basis(&self) -> Basis {
        let column =
            |suspect: &Suspect| Some(scaled(1.0 / Float::sqrt(suspect.sample.as_ref()?.change.abs()), &suspect.step));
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
