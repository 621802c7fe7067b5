//! One look along a direction, at a distance where values can check what the gradient says.

use super::bracket::{Outcome, calibrate};
use super::neighbourhood::{Neighbourhood, Sample, difference, scaled};
use crate::error::{Error, Interrupt, fault};
use crate::kernel::vector;
use alloc::vec::Vec;
use num_traits::Float;

/// The share of the curvature by which the value may differ from a parabola's. For x³ at 0 it is ⅙, and for x⁴, ¼.
const TOLERANCE: f64 = 0.05;
/// Values have confirmed a bowl, so their noise is at most this share of its rise.
const MOST_ROUNDING: f64 = 1e-3;
/// Where the margin on rounding would hide this share of a value other than zero, it shrinks, down to this factor.
const MOST_HIDDEN: f64 = 1e-6;
const LEAST_MARGIN: f64 = 4.0;
/// No stair is higher than this multiple of the first. What is, is a feature of the objective.
const UNEVEN_STAIRS: f64 = 16.0;
/// Terms that cancel leave stairs of up to so many units in their last place.
const STAIR_ULPS: f64 = 16.0;
/// How often more noise may be found along one direction.
const MOST_NOISE_ESTIMATES: usize = 3;
/// A gradient is wrong if the values contradict it alike at this many distances, each this multiple of the last.
const AUDIT_DISTANCES: usize = 3;
const AUDIT_STRIDE: f64 = 16.0;

/// A sample with its gradient, and what it says of the line from the centre. Slopes are per whole step.
pub(super) struct Probe {
    pub(super) sample: Sample,
    pub(super) step: Vec<f64>,
    pub(super) gradient_change: Vec<f64>,
    pub(super) start_slope: f64,
    /// sᵀHs, for the step s.
    pub(super) curvature: f64,
}

impl Probe {
    /// `None` if the value or the gradient is not finite.
    pub(super) fn new(space: &mut Neighbourhood, mut sample: Sample) -> Result<Option<Self>, Interrupt> {
        if !space.differentiate(&mut sample)? {
            return Ok(None);
        }
        let (step, centre) = (space.offset(&sample.x), space.centre());
        let gradient_change = difference(&sample.gradient, &centre.gradient);
        let (start_slope, curvature) = (vector::dot(&step, &centre.gradient), vector::dot(&step, &gradient_change));
        Ok(Some(Self { sample, step, gradient_change, start_slope, curvature }))
    }

    pub(super) fn end_slope(&self) -> f64 {
        self.start_slope + self.curvature
    }

    /// How far the value is above the parabola that the slopes describe.
    fn discrepancy(&self) -> f64 {
        self.sample.change - (self.start_slope + self.curvature / 2.0)
    }

    /// What noise does not explain of that, as a share of the curvature.
    pub(super) fn skew(&self, space: &Neighbourhood) -> f64 {
        (self.discrepancy().abs() - space.noise()).max(0.0) / self.curvature.abs()
    }

    /// Whether value and slopes fit one parabola.
    pub(super) fn agrees(&self, space: &Neighbourhood) -> bool {
        self.discrepancy().abs() <= TOLERANCE * self.curvature.abs() + 2.0 * space.noise()
    }

    /// Whether that parabola curves upward, by enough to outweigh its slope.
    pub(super) fn is_bowl(&self, space: &Neighbourhood) -> bool {
        self.agrees(space) && self.curvature > self.start_slope.abs() && self.curvature > space.levels().visible
    }

    /// Whether the step is short beside x itself, or its rise small beside the value, whatever the variable's size.
    fn is_local(&self, space: &Neighbourhood) -> bool {
        let i = space.leading(&self.step);
        self.step[i].abs() <= space.first_share() * space.centre().x[i].abs()
            || self.curvature <= space.first_share() * space.scale()
    }

    /// Whether its parabola holds for a `nearer` sample on its line too, so that the step is local after all.
    fn explains(&self, space: &Neighbourhood, nearer: &Sample) -> bool {
        let share = space.length(&space.offset(&nearer.x)) / space.length(&self.step);
        let expected = (self.start_slope + self.curvature * share / 2.0) * share;
        (nearer.change - expected).abs() <= TOLERANCE * expected.abs()
    }

    /// Counts as noise what rounding x does to the value, by each variable's part in the curvature.
    ///
    /// The loss rounds what it computes from x, which is as if each variable were off by some hundred units in its last
    /// place. No probe can check a gradient over less.
    pub(super) fn add_rounding(&self, space: &mut Neighbourhood) {
        let (epsilon, x) = (space.epsilon(), &space.centre().x);
        let rounding =
            |i: usize| (self.step[i] * self.gradient_change[i]).abs() * (epsilon * x[i] / self.step[i]).powi(2);
        let rounding: f64 = (0..x.len()).filter(|&i| self.step[i] != 0.0).map(rounding).sum();
        let (mut noise, value) = (rounding / Float::cbrt(epsilon), space.candidate().value.abs());
        if noise < value {
            noise = noise.min((LEAST_MARGIN * rounding).max(MOST_HIDDEN * value));
        }
        if self.is_bowl(space) {
            space.add_noise(noise.min(MOST_ROUNDING * self.curvature));
        }
    }

    /// Whether the slope rose at once, as it does across a kink, and not along the way.
    /// Differences may span both ends, and then show no change at all.
    pub(super) fn is_kinked(&self, space: &Neighbourhood) -> bool {
        (self.curvature > 0.0 || space.is_differenced()) && self.discrepancy() > 0.0 && !self.agrees(space)
    }

    /// The part of the change that no slope between those at the two ends explains.
    fn excess(&self) -> f64 {
        let (change, start, end) = (self.sample.change, self.start_slope, self.end_slope());
        change - change.clamp(start.min(end), start.max(end))
    }
}

/// What one side of the centre is like.
pub(super) enum Side {
    Probed(Probe),
    /// The value does not change.
    Flat,
    /// It jumps, or is not finite, at this sample.
    Blocked(Sample),
}

/// Probes `direction`, starting at its own length.
pub(super) fn probe(space: &mut Neighbourhood, direction: &[f64]) -> Result<Side, Interrupt> {
    // Where the value all but vanishes, its levels would ask for a step too short for the gradient to resolve.
    let resolvable = Float::cbrt(space.epsilon()).powi(2) / space.length(direction);

    let outcome = match calibrate(space, direction, resolvable)? {
        Outcome::Abrupt(sample) => match Probe::new(space, sample.clone())? {
            Some(probe) if probe.is_bowl(space) && probe.is_local(space) => return Ok(Side::Probed(probe)),
            _ if space.length(&space.offset(&sample.x)) > 2.0 * resolvable * space.length(direction) => {
                Outcome::Abrupt(sample)
            }
            probe => match (probe, calibrate(space, &scaled(resolvable / 2.0, direction), 0.0)?) {
                (Some(probe), Outcome::Visible(nearer)) if probe.is_bowl(space) && probe.explains(space, &nearer) => {
                    return Ok(Side::Probed(probe));
                }
                (_, outcome) => outcome,
            },
        },
        outcome => outcome,
    };
    Ok(match outcome {
        Outcome::Visible(sample) => Probe::new(space, sample.clone())?.map_or(Side::Blocked(sample), Side::Probed),
        Outcome::Flat => Side::Flat,
        // Differences would give a stair a slope.
        Outcome::Abrupt(sample) if space.is_differenced() => Side::Blocked(sample),
        // Even the least move across a kink may be too much for the levels. Its slopes tell it from a jump.
        Outcome::Abrupt(sample) => match Probe::new(space, sample.clone())? {
            Some(probe) if probe.is_kinked(space) && probe.excess().abs() <= TOLERANCE * sample.change => {
                Side::Probed(probe)
            }
            _ => Side::Blocked(sample),
        },
    })
}

/// [`probe`], which also learns the noise where values and gradient disagree, and fails if the gradient is to blame.
pub(super) fn probe_with_care(space: &mut Neighbourhood, direction: &[f64]) -> Result<Side, Interrupt> {
    let (mut side, centre) = (probe(space, direction)?, space.centre().clone());
    for _ in 0..MOST_NOISE_ESTIMATES {
        let noise = match &side {
            Side::Probed(probe) if !probe.agrees(space) => {
                // Stairs show only over the whole step. So do kinks, but slopes explain what those do to the value.
                let may_be_stairs = (space.levels().visible..space.highest_stairs()).contains(&probe.excess().abs());
                let spacing = if may_be_stairs { 0.1 } else { Float::sqrt(space.epsilon()) };
                let noise = space.measure_noise(&centre, &probe.step, spacing, 0.1)?;
                if probe.excess().abs() > space.levels_above(noise).visible {
                    noise.max(audit(space, probe)?)
                } else {
                    noise
                }
            }
            // A jump may be the first of many stairs. One that is as nothing beside the run's fall, or beside
            // what the curvature adds over a whole size, is so in any case.
            Side::Blocked(sample) if sample.change.is_finite() => {
                let (step, jump) = (space.offset(&sample.x), sample.change.abs());
                let noise =
                    space.measure_noise(&centre, &step, 1.0, 1.0 / space.length(&step))?.min(UNEVEN_STAIRS * jump);
                let share = space.first_share();
                let whole = space.look(share / space.length(&step), &step)?.change.abs() / (share * share);
                if jump <= space.epsilon() * space.fall().max(if whole.is_finite() { whole * STAIR_ULPS } else { 0.0 })
                {
                    noise.max(jump)
                } else {
                    noise
                }
            }
            _ => 0.0,
        };
        if !space.add_noise(noise) {
            break;
        }
        side = probe(space, direction)?;
    }
    if let Side::Probed(probe) = &side {
        probe.add_rounding(space);
    }
    Ok(side)
}

/// Fails if the gradient is not the derivative of the value. Otherwise returns the noise that made it seem so, if any.
///
/// A smooth or kinked function changes by an amount between what its slopes at the two ends predict. An excess that
/// grows in proportion to the distance, until the curvature hides it, is neither noise nor a jump.
fn audit(space: &mut Neighbourhood, first: &Probe) -> Result<f64, Interrupt> {
    let is_telling = |probe: &Probe| probe.excess().abs() > probe.curvature.abs();
    // A gradient that has only underflowed misses nothing that counts beside the run's fall.
    if !is_telling(first) || first.excess().abs() / space.length(&first.step) <= space.epsilon() * space.fall() {
        return Ok(0.0);
    }
    let (rate, mut streak) = (first.excess(), 0);
    let mut size = (4.0 * space.levels().visible / rate.abs()).max(AUDIT_STRIDE.powi(1 - AUDIT_DISTANCES as i32));
    while size * space.length(&first.step) < space.first_share() || streak < AUDIT_DISTANCES {
        let sample = space.look(size, &first.step)?;
        let Some(probe) = Probe::new(space, sample)?.filter(|probe| probe.step.iter().any(|&s| s != 0.0)) else {
            break;
        };
        let travelled = space.length(&probe.step) / space.length(&first.step);
        if travelled < size / 2.0 || probe.curvature.abs() > (rate * size).abs() {
            break;
        }
        if (probe.excess() / (rate * travelled) - 1.0).abs() > 0.25 + probe.curvature.abs() / (rate * size).abs() {
            // Part of the value moves in stairs of about this height, unless a differenced gradient is to blame.
            let (height, centre) =
                (if streak > 0 { (rate * size / AUDIT_STRIDE).abs() } else { 0.0 }, space.centre().clone());
            if height > 0.0 && space.is_differenced() {
                return Ok(height.min(UNEVEN_STAIRS * space.measure_noise(&centre, &probe.step, 0.1, 0.1)?));
            }
            return Ok(height);
        }
        (streak, size) = (streak + 1, size * AUDIT_STRIDE);
    }
    if streak < AUDIT_DISTANCES || space.is_differenced() {
        return Ok(0.0);
    }
    let length = vector::norm(&first.step);
    let [measured, claimed] = [first.sample.change, first.start_slope].map(|change| change / length);
    Err(mismatch(
        space,
        format_args!("along one line the loss has a slope of {measured:.3e}, but the gradient claims {claimed:.3e}"),
    )
    .into())
}

/// The error for values that contradict the gradient.
fn mismatch(space: &Neighbourhood, evidence: core::fmt::Arguments<'_>) -> Error {
    if space.candidate().hints.trusted_gradient {
        fault!(NotConverged, "{evidence}; make the objective smooth, and set `bounds` in place of walls")
    } else {
        fault!(
            GradientMismatch,
            "{evidence}; test it with `testing::check_gradient`, and set `bounds` in place of walls"
        )
    }
}

/// Probes `direction`, or else its opposite if `is_two_sided`. Fails if a wall or a jump stands in the way down.
pub(super) fn probe_either_way(
    space: &mut Neighbourhood,
    direction: &[f64],
    is_two_sided: bool,
) -> Result<Option<Probe>, Interrupt> {
    let obstacle = match probe_with_care(space, direction)? {
        Side::Probed(probe) => return Ok(Some(probe)),
        Side::Flat => return Ok(None),
        Side::Blocked(sample) => sample,
    };
    let (error, slope) = (space.take_error(), vector::dot(&space.offset(&obstacle.x), &space.centre().gradient));
    let is_near = space.length(&space.offset(&obstacle.x)) < Float::sqrt(space.epsilon());
    if is_two_sided {
        match probe_with_care(space, &scaled(-1.0, direction))? {
            Side::Probed(probe) if probe.start_slope < probe.sample.change.abs() / 2.0 => return Ok(Some(probe)),
            Side::Flat => return Ok(None),
            Side::Blocked(_)
                if obstacle.change.is_finite() && slope >= 0.0 && obstacle.gradient.iter().all(|g| g.is_finite()) =>
            {
                return Ok(None);
            }
            Side::Blocked(_) if !is_near => return Ok(None),
            _ => {}
        }
    } else if slope >= 0.0 && error.is_none() {
        return Ok(None);
    }
    Err(error.unwrap_or_else(|| explain(space, &obstacle)).into())
}

/// The error for a way down that `obstacle` blocks.
fn explain(space: &Neighbourhood, obstacle: &Sample) -> Error {
    let remedy = "set `bounds` strictly inside the objective's domain";
    if !obstacle.change.is_finite() {
        fault!(NonFinite, "just downhill of x, the value is not finite; {remedy}")
    } else if obstacle.gradient.iter().any(|g| !g.is_finite()) {
        fault!(NonFinite, "next to x, the gradient is not finite; {remedy}")
    } else {
        mismatch(space, format_args!("the gradient promises a better value nearby, but the value jumps there"))
    }
}
