//! A short proof that a point at which the model sees nothing to gain is a strict minimum.
//!
//! JᵀJ alone proves nothing, since Σ rᵢ∇²rᵢ can outweigh it. But in the coordinates Rd, where JᵀJ is the identity, the
//! Hessian is near the identity too, and Lanczos's method bounds its least eigenvalue in a few gradients. Each is
//! checked against its value. Whatever fails here is left to the run's own verification.

use super::centre::Centre;
use crate::error::Interrupt;
use crate::kernel::qr::Factor;
use crate::kernel::vector;
use alloc::vec;
use num_traits::Float;

/// A probe raises the value by the noise times ε to minus this power: a thousand times, in `f64`. It moves the
/// residuals by the same multiple of their rounding. A longer one would feel the bend of a narrow valley.
const PROBE_DIGITS: f64 = 0.2;
/// The Hessian must be at least this share of JᵀJ in every direction.
const LEAST_EIGENVALUE: f64 = 0.05;
/// The first direction has no relation to the problem. It has less than this part along a given one about this often.
const LEAST_PART: f64 = 1e-5;
/// The share of its rise by which a value may differ from the parabola that the gradients describe.
const TOLERANCE: f64 = 0.02;
/// In `f64` about this many probes are enough where there is a proof to be had.
const MOST_PROBES: usize = 24;

/// Evaluates at the centre plus a step, which it rounds to what was taken. Writes Jᵀr, and returns the value.
pub(super) type Probe<'a> = &'a mut dyn FnMut(&mut [f64], &mut [f64]) -> Result<f64, Interrupt>;

/// Whether the value curves upward in all the `free` variables, and the bounds firmly hold the others.
/// `factor` is the Jacobian's, in the free variables alone.
pub(super) fn confirm(centre: &Centre, factor: &Factor, free: &[bool], probe: Probe<'_>) -> Result<bool, Interrupt> {
    let margin = Float::powf(centre.epsilon, -PROBE_DIGITS);
    let rise = margin * centre.noise().max(margin * centre.floor());
    let (variables, length) = (centre.len(), Float::sqrt(rise));
    let is_held = |j: usize| {
        let ([below, above], firmness) = (centre.room[j], centre.gradient[j] / centre.norms[j] / length);
        (below == 0.0 || firmness < -1.0) && (above == 0.0 || firmness > 1.0) && (below == 0.0 || above == 0.0)
    };
    let dimension = free.iter().filter(|&&is_free| is_free).count();
    if !(rise.is_normal() && (0..variables).all(|j| free[j] || is_held(j))) {
        return Ok(false);
    }
    let mut space = vec![0.0; (dimension.min(MOST_PROBES) + 2) * variables];
    let (step, rest) = space.split_at_mut(variables);
    for j in (0..variables).filter(|&j| free[j]) {
        // The golden ratio's multiples have no symmetry.
        let draw = Float::fract((j + 1) as f64 * (j + 2) as f64 * 0.618_033_988_749_895) - 0.5;
        rest[j] = draw + 0.25.copysign(draw);
    }
    // T is the Hessian in the basis so far, less the least eigenvalue. `pivot` is the last of its factorization.
    let (mut part, mut pivot, mut coupling) = (1.0, 1.0, 0.0);
    let mut norm = vector::norm(&rest[..variables]);
    for probes in 1..=dimension.min(MOST_PROBES) {
        let (basis, image) = rest[..(probes + 1) * variables].split_at_mut(probes * variables);
        vector::scale(&mut basis[(probes - 1) * variables..], 1.0 / norm);
        let direction = &basis[(probes - 1) * variables..];
        vector::scaled(step, length, direction);
        factor.solve_upper(step);
        if !(0..variables).all(|j| centre.clip(j, step[j]) == step[j]) {
            return Ok(false);
        }
        let change = probe(step, image)? - centre.value;
        let mut slope = 0.0;
        for j in 0..variables {
            slope += if free[j] { step[j] * centre.gradient[j] } else { 0.0 };
            image[j] = if free[j] { (image[j] - centre.gradient[j]) / length } else { 0.0 };
        }
        let parabola = 2.0 * slope + length * vector::dot(step, image);
        factor.solve_transposed(image);
        pivot = vector::dot(direction, image) - LEAST_EIGENVALUE - coupling * coupling / pivot;
        if !(pivot > 0.0 && (change - parabola).abs() <= TOLERANCE * change + centre.noise()) {
            return Ok(false);
        }
        for earlier in basis.chunks_exact(variables).rev() {
            vector::axpby(image, 1.0, -vector::dot(earlier, image), earlier);
        }
        // This bounds the first direction's part along any eigenvector whose eigenvalue is too low.
        norm = vector::norm(image);
        (part, coupling) = (part * norm / pivot, norm);
        if part <= LEAST_PART {
            return Ok(true);
        }
    }
    Ok(dimension <= MOST_PROBES)
}
