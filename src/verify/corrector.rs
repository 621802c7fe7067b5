//! Newton's method on all variables but one, which brings a point back to the floor of a valley.
//!
//! The Hessian is measured along directions that the last one made conjugate. Each measurement so gains digits on the
//! one before, and reaches condition numbers that differences along the axes cannot.

use super::neighbourhood::{Neighbourhood, Sample, difference, scaled};
use crate::error::Interrupt;
use crate::kernel::vector;
use alloc::{vec, vec::Vec};
use nalgebra::{DMatrix, DVector};
use num_traits::Float;

/// Each step costs an evaluation for each of so many variables. Any others stay where they are.
const MOST_PARTNERS: usize = 32;
/// A direction grows tenfold in one, so these span all the digits.
const MOST_STEPS: usize = 16;
/// A curvature is believed down to this share of the one that its direction was scaled for.
const BELIEVED: f64 = 1e-2;
/// Noise would not come within this factor of that one in every direction.
const SCALED: f64 = 3.0;
/// No direction is measured, or stepped along, farther than these shares of a variable's size.
const LONGEST_PROBE: f64 = 0.01;
const LONGEST_STEP: f64 = 1.0;
/// At this multiple of a probe's length, a parabola has risen far above any stair that the probe met.
const FARTHER_OUT: f64 = 8.0;
/// A point is on the floor when the model promises less than this share of its height.
const ON_FLOOR: f64 = 1e-2;
/// Within this multiple of the noise, a step may fail only because its gain does not show.
const ALL_BUT_LEVEL: f64 = 32.0;
/// A step that finds nothing lower is cut to a quarter, this many times.
const MOST_CUTS: i32 = 6;

/// Where a correction ended.
pub(super) struct Corrected {
    pub(super) sample: Sample,
    pub(super) noise: f64,
    /// Whether it is level with the centre, or can go no lower.
    pub(super) is_on_floor: bool,
}

/// The directions across a valley, each of about unit curvature.
#[derive(Clone)]
pub(super) struct Corrector(Vec<Vec<f64>>);

impl Corrector {
    /// For the valley along which the variable `held` changes, with that valley's tangent at the centre.
    pub(super) fn new(space: &mut Neighbourhood, held: usize) -> Result<(Self, Vec<f64>), Interrupt> {
        let (centre, others) = (space.centre().clone(), partners(space, held)?);
        space.add_jitter()?;
        let (share, level) = (Float::cbrt(space.epsilon()).powi(2), space.levels().least);
        let axis = |i: usize| {
            let mut axis = vec![0.0; space.len()];
            axis[i] = share * space.sizes()[i] / Float::sqrt(level);
            axis
        };
        let mut this = Self(others.into_iter().chain([held]).map(axis).collect());
        let walls = this.0.len() - 1;
        for _ in 0..MOST_STEPS {
            this.0[..walls].sort_by(|a, b| space.length(a).total_cmp(&space.length(b)));
            if this.measure(space, &centre, level)?.is_none_or(|model| model.is_scaled) {
                break;
            }
        }
        let tangent = this.0.swap_remove(walls);
        Ok((this, scaled(1.0 / tangent[held], &tangent)))
    }

    /// Descends from `sample` until it is no higher than `level`, to within the noise.
    pub(super) fn correct(
        &mut self,
        space: &mut Neighbourhood,
        mut sample: Sample,
        level: f64,
    ) -> Result<Corrected, Interrupt> {
        let (mut noise, mut is_on_floor) = (space.noise(), false);
        for _ in 0..MOST_STEPS {
            if !(sample.change > level + space.levels().visible && sample.change.is_finite()) {
                (noise, is_on_floor) = (space.noise(), sample.change.is_finite());
                break;
            }
            noise = space.jitter(&sample)?.max(space.noise());
            let height = sample.change - level;
            is_on_floor = height <= space.levels_above(noise).visible;
            if is_on_floor {
                break;
            }
            // Shorter probes could fall between stairs of the value, of which the height may be one.
            let rise = space.levels_above(noise).least.max(ON_FLOOR * height);
            let Some(model) = self.measure(space, &sample, rise)? else { break };
            is_on_floor = model.is_scaled && model.gain <= (ON_FLOOR * height).max(4.0 * noise);
            if is_on_floor {
                is_on_floor = !space.is_differenced() || self.rises_farther_out(space, &sample, rise)?;
                break;
            }
            let mut has_moved = false;
            for cuts in 0..MOST_CUTS {
                let next = space.look_at(space.advance(&sample.x, Float::powi(0.25, cuts), &model.step))?;
                if next.change < sample.change {
                    (sample, has_moved) = (next, true);
                    break;
                }
            }
            if !has_moved && model.is_scaled {
                break;
            }
        }
        if !is_on_floor && sample.change <= level + ALL_BUT_LEVEL * noise {
            (sample.change, is_on_floor) = (level, true);
        }
        Ok(Corrected { sample, noise, is_on_floor })
    }

    /// Whether the walls go on rising beyond probes that rose by `level`. A stair on each side passes for a parabola.
    fn rises_farther_out(&self, space: &mut Neighbourhood, at: &Sample, level: f64) -> Result<bool, Interrupt> {
        let size = FARTHER_OUT * Float::sqrt(level);
        for (column, sign) in self.0.iter().flat_map(|column| [(column, 1.0), (column, -1.0)]) {
            let is_wall = size * space.length(column) <= FARTHER_OUT * LONGEST_PROBE;
            if is_wall && space.look_at(space.advance(&at.x, sign * size, column))?.change < at.change + level {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Measures the curvature at a sample, by probes that rise by about `level`, and makes the directions conjugate.
    /// `None` if it is not finite.
    fn measure(&mut self, space: &mut Neighbourhood, at: &Sample, level: f64) -> Result<Option<Newton>, Interrupt> {
        // Variables may have outgrown their sizes.
        let sizes: Vec<f64> = at.x.iter().zip(space.sizes()).map(|(x, size)| size.max(x.abs())).collect();
        let length =
            |step: &[f64]| step.iter().zip(&sizes).fold(0.0, |length, (step, size)| (step.abs() / size).max(length));
        let probe = |column: &Vec<f64>| {
            let size = Float::sqrt(level).min(LONGEST_PROBE / length(column)).max(2.0 * space.ulp(&at.x, column));
            difference(&space.round(&at.x, size, column), &at.x)
        };
        let mut steps: Vec<Vec<f64>> = self.0.iter().map(probe).collect();
        let Some(Differences { mut slopes, mut hessian, discrepancy }) = differences(space, at, &steps)? else {
            return Ok(None);
        };
        let diagonal = hessian.diagonal();

        let mut newton = Newton { step: vec![0.0; space.len()], gain: 0.0, is_scaled: discrepancy <= level };
        for k in 0..steps.len() {
            let (step, slope, pivot) = (core::mem::take(&mut steps[k]), slopes[k], hessian[(k, k)]);
            let believed = BELIEVED * diagonal[k].abs().max(level);
            let (is_believed, curvature, length) = (pivot.abs() >= believed, pivot.abs().max(believed), length(&step));
            for j in (k + 1..steps.len()).filter(|_| is_believed) {
                let weight = hessian[(j, k)] / pivot;
                vector::axpby(&mut steps[j], 1.0, -weight, &step);
                slopes[j] -= weight * slope;
                (j..steps.len()).for_each(|i| hessian[(i, j)] -= weight * hessian[(i, k)]);
            }
            // A probe that may not be longer rises by less than the level, however sound it is.
            let is_longest = length >= LONGEST_PROBE / 2.0;
            let least_curvature = if is_longest { pivot.abs().max(space.noise()) } else { curvature };
            let size = (slope.abs() / least_curvature).min(LONGEST_STEP / length);
            vector::axpby(&mut newton.step, 1.0, -size.copysign(slope), &step);
            newton.gain += slope.abs() * if is_believed || is_longest { size } else { LONGEST_STEP / length };
            newton.is_scaled &= curvature < SCALED * level && (SCALED * curvature > level || is_longest);
            self.0[k] = scaled(1.0 / Float::sqrt(curvature), &step);
        }
        Ok(Some(newton))
    }
}

/// The variables that follow `held`: those off their bounds, or the ones among them whose slopes it changes the most.
fn partners(space: &mut Neighbourhood, held: usize) -> Result<Vec<usize>, Interrupt> {
    let mut others: Vec<usize> = (0..space.len()).filter(|&i| i != held && space.inward(i) == 0.0).collect();
    if others.len() > MOST_PARTNERS {
        let mut x = space.centre().x.clone();
        x[held] *= 1.0 + space.first_share();
        let mut sample = space.look_near(&x)?;
        if space.differentiate(&mut sample)? {
            let coupling = |i: usize| ((sample.gradient[i] - space.centre().gradient[i]) * space.sizes()[i]).abs();
            others.retain(|&i| coupling(i) > 0.0);
            others.sort_by(|&i, &j| coupling(j).total_cmp(&coupling(i)));
        }
        others.truncate(MOST_PARTNERS);
    }
    Ok(others)
}

/// What a quadratic model proposes.
struct Newton {
    step: Vec<f64>,
    /// The most that there may be to gain.
    gain: f64,
    /// Whether the directions were near enough to conjugate for the model to hold in all.
    is_scaled: bool,
}

/// A quadratic in multiples of some steps.
struct Differences {
    slopes: DVector<f64>,
    /// Its lower triangle.
    hessian: DMatrix<f64>,
    /// The most by which a value was off what gradients gave.
    discrepancy: f64,
}

/// `None` unless all is finite.
fn differences(space: &mut Neighbourhood, at: &Sample, steps: &[Vec<f64>]) -> Result<Option<Differences>, Interrupt> {
    let (count, mut at) = (steps.len(), at.clone());
    let (mut slopes, mut hessian) = (DVector::zeros(count), DMatrix::zeros(count, count));
    // Differences along the axes are too coarse for a narrow valley, so values along the steps take their place.
    let is_by_values = space.is_differenced();
    if !(is_by_values || space.differentiate(&mut at)?) {
        return Ok(None);
    }
    let (mut rises, mut discrepancy) = (Vec::new(), 0.0);
    for (j, step) in steps.iter().enumerate() {
        let mut ahead = space.look_at(space.advance(&at.x, 1.0, step))?;
        if is_by_values {
            let (rise, behind) = (ahead.change - at.change, space.look_at(space.advance(&at.x, -1.0, step))?);
            slopes[j] = (ahead.change - behind.change) / 2.0;
            hessian[(j, j)] = rise + (behind.change - at.change);
            for (k, other) in rises.iter().enumerate() {
                hessian[(j, k)] = space.look_at(space.advance(&ahead.x, 1.0, &steps[k]))?.change - ahead.change - other;
            }
            rises.push(rise);
        } else if space.differentiate(&mut ahead)? {
            let change = difference(&ahead.gradient, &at.gradient);
            slopes[j] = vector::dot(step, &at.gradient);
            (0..=j).for_each(|k| hessian[(j, k)] = vector::dot(&steps[k], &change));
            discrepancy = (ahead.change - at.change - slopes[j] - hessian[(j, j)] / 2.0).abs().max(discrepancy);
        } else {
            return Ok(None);
        }
    }

    let is_finite = slopes.iter().chain(&hessian).all(|entry| entry.is_finite());
    Ok(is_finite.then_some(Differences { slopes, hessian, discrepancy }))
}
