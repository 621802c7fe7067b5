//! A triangular factor of the Hessian in a frame, by the cheapest method that its conditioning allows.

use super::span::{Candidate, Span};
use super::{Frame, Problem};
use crate::kernel::data::gram::{Lane, gram};
use crate::kernel::data::{householder, moments::Moments, triangle::Triangle};
use alloc::{vec, vec::Vec};

/// A Gram matrix is believed only if its least eigenvalue is this far above its rounding: in `f32`, and in `f64`.
const LEAST_SINGLE: f64 = 1e-4;
const LEAST_DOUBLE: f64 = 1e-8;
/// Products in `f32` save less than the extra pass that they cost, unless they take about this many operations a row.
const SINGLE_COLUMNS: usize = 64;
/// Below this many entries, no pass takes long enough to be worth any digits.
pub(super) const SMALL: f64 = 262_144.0;

/// R, with RᵀR close to the Hessian.
pub(crate) struct Factor {
    pub(crate) triangle: Triangle,
    /// The least eigenvalue; the largest is at least 1.
    pub(super) least: f64,
    /// The share of an error that rounding in the factor leaves after a Newton step.
    pub(super) residue: f64,
}

/// How much each row counts in a Hessian, and the columns' moments under those weights.
#[derive(Clone, Copy)]
pub(super) struct Weighting<'a> {
    pub(super) weights: Option<&'a [f64]>,
    pub(super) moments: &'a Moments,
}

impl Problem<'_> {
    pub(super) fn sample_weighting(&self) -> Weighting<'_> {
        Weighting { weights: self.samples.weights, moments: &self.columns }
    }

    /// The factor, with a span for `frame` if its columns are not clearly independent.
    pub(super) fn examine(&self, frame: &mut Frame, weighting: Weighting) -> Factor {
        let noise: f64 = self.candidates(frame, weighting.moments).map(|column| column.noise.powi(2)).sum();
        if let Some(factor) = self.cholesky(frame, weighting, 100.0 * noise) {
            return factor;
        }
        let root = self.root(frame, weighting);
        // A span is only as exact as the factor, but double-double finds a ridge's optimum in directions that it curves
        // at all well.
        let is_refined = self.is_least_squares() && self.settings.l2 > 0.0 && !self.is_wide();
        let whole = is_refined.then(|| self.restrict(&root, frame, 0.0)).filter(|factor| factor.least > 1e9 * noise);
        whole.unwrap_or_else(|| self.find_span(&root, frame, weighting.moments))
    }

    /// [`examine`](Self::examine), for a factor that is itself the result.
    pub(crate) fn exact_factor(&self, frame: &mut Frame) -> Factor {
        self.find_span(&self.root(frame, self.sample_weighting()), frame, &self.columns)
    }

    /// The factor in a frame whose rank is settled.
    pub(super) fn refactor(&self, frame: &Frame, weighting: Weighting) -> Factor {
        let cheap = if frame.span.is_none() { self.cholesky(frame, weighting, 0.0) } else { None };
        // Rows whose curvature has vanished may leave the factor singular.
        cheap.unwrap_or_else(|| self.restrict(&self.root(frame, weighting), frame, 1e-14))
    }

    /// The Hessian, from products in `U`.
    pub(super) fn hessian<U: Lane>(&self, frame: &Frame, weighting: Weighting) -> Triangle {
        // Products of order 1 stay within the range of `f32`, whatever the number of rows.
        let share = self.rows / weighting.moments.weight;
        let mut hessian = gram::<U>(self.samples.x, weighting.weights, share, frame.units());
        self.team.sum(hessian.storage_mut());
        for j in 0..hessian.order() {
            let row = hessian.row_mut(j);
            row.iter_mut().for_each(|entry| *entry /= self.rows);
            row[0] += self.diagonal_root(frame, j).powi(2);
        }
        hessian.row_mut(frame.centre.len())[0] = 1.0;
        hessian
    }

    /// The square root of what is added to entry `j` of the diagonal: the ridge, or 1 to fill in for a dead entry.
    pub(super) fn diagonal_root(&self, frame: &Frame, j: usize) -> f64 {
        let ridge = if j < frame.centre.len() { (self.settings.l2 / frame.curvature).sqrt() } else { 0.0 };
        if frame.scale[j] == 0.0 { 1.0 } else { ridge * frame.scale[j] }
    }

    fn cholesky(&self, frame: &Frame, weighting: Weighting, noise: f64) -> Option<Factor> {
        if self.is_wide() {
            return None;
        }
        let attempt = |hessian: Triangle, floor: f64, epsilon: f64| {
            let triangle = hessian.cholesky(floor)?;
            let least = triangle.least_eigenvalue();
            (least > floor).then_some(Factor { triangle, least, residue: 4.0 * epsilon / least })
        };
        let is_worthwhile = self.stored > SMALL && (frame.centre.len() >= SINGLE_COLUMNS || !self.is_least_squares());
        let single = || attempt(self.hessian::<f32>(frame, weighting), LEAST_SINGLE.max(noise), f32::EPSILON.into());
        let double = || attempt(self.hessian::<f64>(frame, weighting), LEAST_DOUBLE.max(noise), f64::EPSILON);
        is_worthwhile.then(single).flatten().or_else(double)
    }

    /// The columns of a matrix with the same products as the weighted data: their QR factor, or if wide, themselves.
    pub(super) fn root(&self, frame: &Frame, weighting: Weighting) -> Vec<Vec<f64>> {
        let (x, share, order) = (self.samples.x, weighting.moments.weight.recip(), frame.scale.len());
        if self.is_wide() {
            return self.team.stack_rows(&householder::copy(x, weighting.weights, share, frame.units()), order);
        }
        let factor = self.team.merge_factors(householder::factor(x, weighting.weights, share, frame.units()));
        let rows: Vec<usize> = (0..order).filter(|&i| factor.row(i)[0] != 0.0).collect();
        (0..order).map(|j| rows.iter().map(|&i| factor.upper(i, j)).collect()).collect()
    }

    fn find_span(&self, root: &[Vec<f64>], frame: &mut Frame, moments: &Moments) -> Factor {
        frame.span = Some(Span::find(root, self.candidates(frame, moments)));
        self.restrict(root, frame, 0.0)
    }

    /// The live columns. Along a direction that the data cannot see, a ridge picks the least ‖w‖, however small it is.
    fn candidates(&self, frame: &Frame, moments: &Moments) -> impl Iterator<Item = Candidate> {
        let has_ridge = self.settings.l2 > 0.0;
        let arithmetic = f64::EPSILON * (16.0 + self.rows.sqrt() + (frame.scale.len() as f64).sqrt());
        // A ridge has one optimum for the data as they are, so their own rounding is no reason to ignore a direction.
        let rounding = if has_ridge { f64::EPSILON } else { self.precision };
        (0..frame.scale.len()).filter(|&j| frame.scale[j] > 0.0).map(move |index| {
            if index == frame.centre.len() {
                return Candidate { index, noise: arithmetic, cost: 0.0 };
            }
            let (scale, spread) = (frame.scale[index], self.spread(moments, index));
            let noise = scale * (arithmetic * spread + rounding * moments.mean[index].hypot(moments.deviation[index]));
            Candidate { index, noise, cost: if has_ridge { scale } else { 1.0 } }
        })
    }

    /// The factor of `root` with the ridge, in the frame's span, and with `damping`² added to the diagonal.
    fn restrict(&self, root: &[Vec<f64>], frame: &Frame, damping: f64) -> Factor {
        let mut triangle = Triangle::zeros(frame.span.as_ref().map_or(root.len(), |span| span.basic.len()));
        let Some(span) = &frame.span else {
            (0..root.len()).for_each(|j| triangle.row_mut(j)[0] = self.diagonal_root(frame, j).hypot(damping));
            triangle.stack(root[0].len(), &|i, j| root[j][i]);
            return Factor::of_reflections(triangle);
        };
        let mut rows = vec![vec![0.0; triangle.order()]; root[0].len()];
        rows.iter_mut().enumerate().for_each(|(i, row)| span.contract(|j| root[j][i], row));
        (0..triangle.order()).for_each(|j| triangle.row_mut(j)[0] = damping);
        triangle.stack(rows.len(), &|i, j| rows[i][j]);
        if self.settings.l2 > 0.0 {
            span.stack_diagonal(&mut triangle, |j| self.diagonal_root(frame, j));
        }
        Factor::of_reflections(triangle)
    }
}

impl Factor {
    fn of_reflections(triangle: Triangle) -> Self {
        let least = triangle.least_eigenvalue();
        Self { triangle, least, residue: 16.0 * f64::EPSILON / least.sqrt() }
    }
}
