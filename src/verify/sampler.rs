//! Tangent planes around a point where kinks meet.
//!
//! Coordinates are such that a step of length 1 changes the value by about one `spread`, which is the unit of values.
//! In few variables that is made to hold in every direction, so that no slope hides beside a steeper one.

use super::hull::Plane;
use super::neighbourhood::{Neighbourhood, Sample, scaled};
use crate::error::Interrupt;
use crate::kernel::vector;
use alloc::{vec, vec::Vec};
use nalgebra::{DMatrix, DVector};
use num_traits::Float;

/// Differences are taken over this share of a step, so that few of them cross a kink.
const DIFFERENCE_SHARE: f64 = 1.0 / 32.0;
/// So many variables get coordinates of their own.
pub(super) const MOST_WHITENED: usize = 32;
/// A coordinate is stretched by at most this factor at a time, and to at most this share of a variable's size.
const MOST_STRETCH: f64 = 100.0;
const LONGEST: f64 = 0.01;
/// Coordinates are even if none needs stretching by this factor.
const EVEN: f64 = 3.0;
/// It is by how slopes differ that curvature shows. This share of what they have in common keeps a straight line in
/// check.
const COMMON_SHARE: f64 = 1e-4;
const MOST_ROTATIONS: usize = 10_000;

pub(super) struct Sampler {
    /// The rise over a variable's whole size.
    slope: f64,
    spread: f64,
    /// The step that each coordinate stands for. Many variables are each their own coordinate.
    basis: Option<DMatrix<f64>>,
}

impl Sampler {
    pub(super) fn new(space: &Neighbourhood, slope: f64, spread: f64) -> Self {
        let is_few = space.len() <= MOST_WHITENED;
        let basis = is_few.then(|| DMatrix::from_diagonal(&DVector::from(scaled(spread / slope, space.sizes()))));

        Self { slope, spread, basis }
    }

    pub(super) fn spread(&self) -> f64 {
        self.spread
    }

    pub(super) fn is_whitened(&self) -> bool {
        self.basis.is_some()
    }

    /// The length of the longest coordinate.
    pub(super) fn reach(&self, space: &Neighbourhood) -> f64 {
        let Some(basis) = &self.basis else { return self.spread / self.slope };
        basis.as_slice().chunks(space.len()).map(|column| space.length(column)).fold(0.0, f64::max)
    }

    pub(super) fn step(&self, space: &Neighbourhood, coordinates: &[f64]) -> Vec<f64> {
        match &self.basis {
            Some(basis) => (basis * DVector::from_column_slice(coordinates)).data.into(),
            None => {
                coordinates.iter().zip(space.sizes()).map(|(c, size)| c * size * self.spread / self.slope).collect()
            }
        }
    }

    /// Random coordinates of about this `length`.
    pub(super) fn scatter(space: &mut Neighbourhood, length: f64) -> Vec<f64> {
        let length = length / Float::sqrt(space.len() as f64);
        (0..space.len()).map(|_| length * space.random()).collect()
    }

    /// Evaluates a `step` from `base`. A bound counts as one more kink: also returns the rise, and the slopes, beyond
    /// it.
    fn look(
        &self,
        space: &mut Neighbourhood,
        base: &Sample,
        step: &[f64],
    ) -> Result<(Sample, f64, Vec<f64>), Interrupt> {
        let sample = space.look_at(space.advance(&base.x, 1.0, step))?;
        let (mut rise, mut walls) = (sample.change - base.change, vec![0.0; step.len()]);
        for (i, wall) in walls.iter_mut().enumerate() {
            let (lower, upper) = space.bounds(i);
            let excess = step[i] - step[i].clamp(lower - base.x[i], upper - base.x[i]);
            if excess != 0.0 {
                *wall = (self.slope / space.sizes()[i]).copysign(excess);
                rise += *wall * excess;
            }
        }
        Ok((sample, rise, walls))
    }

    /// The plane at about these `coordinates` from `base`, if it is finite and lies on one piece of the objective.
    pub(super) fn plane(
        &self,
        space: &mut Neighbourhood,
        base: &Sample,
        coordinates: &[f64],
    ) -> Result<Option<Plane>, Interrupt> {
        let mut at = coordinates.to_vec();
        let is_differenced = space.is_differenced();
        if is_differenced {
            // The coordinates may lie on a kink, and differences need room on both sides.
            vector::axpby(&mut at, 1.0, 1.0, &Self::scatter(space, 0.5));
        }
        let (mut sample, rise, walls) = self.look(space, base, &self.step(space, &at))?;
        let slopes = if is_differenced {
            self.differences(space, base, &mut at, rise)?
        } else if space.differentiate(&mut sample)? {
            let gradient = walls.iter().zip(&sample.gradient).map(|(&wall, &g)| if wall == 0.0 { g } else { wall });
            let gradient = scaled(1.0 / self.spread, &gradient.collect::<Vec<_>>());
            Some(match &self.basis {
                Some(basis) => basis.tr_mul(&DVector::from(gradient)).data.into(),
                None => self.step(space, &gradient),
            })
        } else {
            None
        };
        Ok(slopes.map(|slopes| Plane { height: rise / self.spread - vector::dot(&slopes, &at), slopes }))
    }

    /// The slopes `at` a point with this `rise`, unless a difference crosses a kink. That would mix two gradients.
    fn differences(
        &self,
        space: &mut Neighbourhood,
        base: &Sample,
        at: &mut [f64],
        rise: f64,
    ) -> Result<Option<Vec<f64>>, Interrupt> {
        let mut slopes = Vec::new();
        for j in 0..at.len() {
            let (middle, mut sides) = (at[j], [-DIFFERENCE_SHARE, DIFFERENCE_SHARE]);
            for side in &mut sides {
                at[j] = middle + *side;
                *side = (self.look(space, base, &self.step(space, at))?.1 - rise) / self.spread;
            }
            at[j] = middle;
            let allowed = DIFFERENCE_SHARE * (DIFFERENCE_SHARE + (sides[1] - sides[0]).abs()) * 4.0;
            if !((sides[0] + sides[1]).abs() <= allowed) {
                return Ok(None);
            }
            slopes.push((sides[1] - sides[0]) / (2.0 * DIFFERENCE_SHARE));
        }
        Ok(Some(slopes))
    }

    /// Samples slopes around `base`, and stretches the coordinates in which they are small. Returns whether all were
    /// even.
    pub(super) fn whiten(&mut self, space: &mut Neighbourhood, base: &Sample) -> Result<bool, Interrupt> {
        if self.basis.is_none() {
            return Ok(true);
        }
        let mut samples = Vec::new();
        for _ in 0..2 * space.len() + 2 {
            let at = Self::scatter(space, 1.0);
            samples.extend(self.plane(space, base, &at)?.map(|plane| DVector::from(plane.slopes)));
        }
        if samples.is_empty() {
            return Ok(false);
        }
        let mut slopes = DMatrix::from_columns(&samples);
        let common = slopes.column_mean() * (1.0 - COMMON_SHARE);
        slopes.column_iter_mut().for_each(|mut column| column -= &common);
        let moments = &slopes * slopes.transpose() / samples.len() as f64;
        let eigen = moments.try_symmetric_eigen(f64::EPSILON, MOST_ROTATIONS);
        let (Some(eigen), Some(basis)) = (eigen, &mut self.basis) else { return Ok(false) };
        *basis *= eigen.eigenvectors;
        let mut is_even = true;
        for (mut column, square) in basis.column_iter_mut().zip(&eigen.eigenvalues) {
            // Where the objective is smooth, the slope grows as the square of the stretch.
            let room = LONGEST / space.length(&column.iter().copied().collect::<Vec<_>>());
            let stretch = Float::sqrt(Float::sqrt(square.abs())).recip().min(MOST_STRETCH).min(room);
            is_even &= stretch < EVEN;
            column *= stretch;
        }
        Ok(is_even)
    }
}
