//! Gradient sampling, for a point where the gradient jumps.
//!
//! Along a kink the value can fall although it rises along every axis. The shortest mean of the gradients on all sides
//! of x is the steepest way down, and is zero only at a minimum.

use super::bracket::STRIDE;
use super::descent::Basis;
use super::neighbourhood::{Neighbourhood, Sample, difference};
use super::valley::extend;
use crate::error::{Interrupt, fault};
use crate::kernel::vector;
use alloc::{vec, vec::Vec};
use nalgebra::{DMatrix, DVector};
use num_traits::Float;

/// Each kink that meets the others needs a few samples, and room for one.
const MOST_SAMPLES: usize = 600;
const MOST_KEPT: usize = 128;
/// A mean this short, beside the gradients that it is the mean of, leaves nothing that the value could show.
const SHORT: f64 = 1e-3;
/// Sampling ends when the square of the mean is this multiple of ε.
const SETTLED: f64 = 1e2;

/// Vectors, with the weights of the shortest point of their convex hull.
/// Wolfe, *Finding the nearest point in a polytope*, 1976.
#[derive(Default)]
struct Hull(Vec<(Vec<f64>, f64)>);

impl Hull {
    /// Returns false if the vector adds nothing that rounding lets it use.
    fn add(&mut self, vector: Vec<f64>) -> bool {
        self.0.push((vector, if self.0.is_empty() { 1.0 } else { 0.0 }));
        loop {
            // The shortest point of their affine hull has weights in proportion to (Gram + 1)⁻¹·1.
            let count = self.0.len();
            let gram = DMatrix::from_fn(count, count, |i, j| vector::dot(&self.0[i].0, &self.0[j].0) + 1.0);
            let Some(factor) = gram.cholesky() else { return false };
            let mut target = factor.solve(&DVector::repeat(count, 1.0));
            target /= target.sum();
            let limits = self.0.iter().zip(&target).enumerate().filter(|(_, (_, target))| **target <= 0.0);
            let first = limits
                .map(|(i, ((_, weight), target))| (i, weight / (weight - target)))
                .min_by(|a, b| a.1.total_cmp(&b.1));
            let share = first.map_or(1.0, |(_, share)| share);
            self.0.iter_mut().zip(&target).for_each(|((_, weight), target)| *weight += share * (target - *weight));
            let Some((dropped, _)) = first else { return true };
            self.0.remove(dropped);
            if !(share > 0.0) {
                return false;
            }
        }
    }

    fn shortest(&self) -> Vec<f64> {
        let mut mean = vec![0.0; self.0[0].0.len()];
        self.0.iter().for_each(|(vector, weight)| vector::axpby(&mut mean, 1.0, *weight, vector));
        mean
    }
}

/// Returns a lower sample, if there is one. Fails if too many kinks meet to tell.
pub(super) fn descend_kinks(space: &mut Neighbourhood) -> Result<Option<Sample>, Interrupt> {
    // Far enough to cross every kink that the run has all but reached, or for a differenced gradient to see only one side.
    let epsilon = space.epsilon();
    let radius = if space.candidate().hints.differenced { Float::cbrt(epsilon) } else { Float::sqrt(epsilon) };
    let (mut hull, mut scale, sizes) = (Hull::default(), None, space.sizes().to_vec());
    let (mut is_settled, mut spread) = (false, 0.0);
    let mut mean: Vec<f64> = (0..space.len()).map(|_| space.random()).collect();
    for _ in 0..MOST_SAMPLES {
        let direction: Vec<f64> = mean.iter().zip(&sizes).map(|(mean, size)| -mean * size).collect();
        let mut sample = space.look(radius / vector::largest(&mean), &direction)?;
        if !space.differentiate(&mut sample)? {
            return Ok(None);
        }
        spread = sample.change.abs().max(spread);
        let is_held = |i: usize| space.inward(i) * sample.gradient[i] > 0.0;
        let mut slopes: Vec<f64> =
            (0..sizes.len()).map(|i| if is_held(i) { 0.0 } else { sample.gradient[i] * sizes[i] }).collect();
        let norm = *scale.get_or_insert(vector::norm(&slopes));
        if !(norm > 0.0) {
            return Ok(None);
        }
        vector::scale(&mut slopes, 1.0 / norm);
        let squares = vector::dot(&mean, &mean);
        if !hull.0.is_empty() && vector::dot(&slopes, &mean) > 0.5 * squares {
            let lowest = search(space, sample)?;
            if lowest.change < -space.levels().visible {
                return Ok(Some(lowest));
            }
            // The next kink is too near for the fall to show.
            is_settled = squares * norm * radius <= space.levels().visible;
            break;
        }
        if hull.0.len() == MOST_KEPT || !hull.add(slopes) {
            break;
        }
        mean = hull.shortest();
        // That leaves x seven digits. More would take a search for each.
        if vector::dot(&mean, &mean) <= SETTLED * epsilon {
            break;
        }
    }
    if hull.0.len() <= 1 {
        return Ok(None);
    }
    if is_settled || vector::norm(&mean) <= SHORT {
        // x is the minimum to within the radius. What can be gained inside that, each step towards a kink only halves.
        space.add_noise(spread);
        return Ok(None);
    }
    // Differences of values that agree within their noise show that noise, and no kink.
    let is_noise = space.candidate().hints.differenced && spread <= space.levels().visible;
    if is_noise || is_smooth(space, radius)? {
        return Ok(None);
    }
    let remedy = "smooth them, as Huber's loss does, or leave absolute values of variables to `l1`";
    Err(fault!(NotConverged, "x is stuck where kinks of the objective meet, and may not be the minimum; {remedy}")
        .into())
}

/// Whether the gradients on opposite sides differ by more, the farther apart they are. Across a kink they do not.
fn is_smooth(space: &mut Neighbourhood, radius: f64) -> Result<bool, Interrupt> {
    let direction: Vec<f64> = (0..space.len()).map(|i| space.random() * space.sizes()[i]).collect();
    let mut jump = |distance: f64| {
        let [mut ahead, mut behind] = [space.look(distance, &direction)?, space.look(-distance, &direction)?];
        let is_finite = space.differentiate(&mut ahead)? && space.differentiate(&mut behind)?;
        let jump = || vector::dot(&difference(&ahead.gradient, &behind.gradient), &direction).abs();
        Ok::<_, Interrupt>(if is_finite { jump() } else { f64::NAN })
    };
    Ok(jump(STRIDE * STRIDE * radius)? > STRIDE * jump(radius)?)
}

/// The lowest point on the line through `first`, whose slope is downhill although its fall may be lost in rounding.
fn search(space: &mut Neighbourhood, mut first: Sample) -> Result<Sample, Interrupt> {
    while first.change.abs() <= space.levels().visible && space.length(&space.offset(&first.x)) < 1.0 {
        let next = space.look(4.0, &space.offset(&first.x))?;
        if next.x == first.x {
            break;
        }
        first = next;
    }
    if first.change < 0.0 && space.differentiate(&mut first)? {
        extend(space, &Basis::Dense(Vec::new()), first)
    } else {
        Ok(space.centre().clone())
    }
}
