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
        self.cholesky(frame, weighting, 100.0 * noise).unwrap_or_else(|| self.examine_by_qr(frame, weighting))
    }

    /// [`examine`](Self::examine), for a factor that is itself the result.
    pub(crate) fn exact_factor(&self, frame: &mut Frame) -> Factor {
        self.examine_by_qr(frame, self.sample_weighting())
    }

    /// The factor in a frame whose rank is settled.
    pub(super) fn refactor(&self, frame: &Frame, weighting: Weighting) -> Factor {
        let cheap = if frame.span.is_none() { self.cholesky(frame, weighting, 0.0) } else { None };
        // Rows whose curvature has vanished may leave the factor singular.
        cheap.unwrap_or_else(|| self.restrict(&self.qr(frame, weighting), frame, 1e-14))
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
            row[0] +=
                if j == frame.centre.len() || frame.scale[j] == 0.0 { 1.0 } else { self.ridge_root(frame, j).powi(2) };
        }
        hessian
    }

    /// The square root of what the ridge adds to entry `j` of the diagonal.
    fn ridge_root(&self, frame: &Frame, j: usize) -> f64 {
        if j < frame.centre.len() { (self.settings.l2 / frame.curvature).sqrt() * frame.scale[j] } else { 0.0 }
    }

    fn cholesky(&self, frame: &Frame, weighting: Weighting, noise: f64) -> Option<Factor> {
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

    /// The factor of the data alone.
    fn qr(&self, frame: &Frame, weighting: Weighting) -> Triangle {
        let share = weighting.moments.weight.recip();
        self.team.merge_factors(householder::factor(self.samples.x, weighting.weights, share, frame.units()))
    }

    fn examine_by_qr(&self, frame: &mut Frame, weighting: Weighting) -> Factor {
        let data = self.qr(frame, weighting);
        frame.span = Some(Span::find(&data, self.candidates(frame, weighting.moments)));
        self.restrict(&data, frame, 0.0)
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

    /// The factor of `data` with the ridge, in the frame's span, and with `damping`² added to the diagonal.
    fn restrict(&self, data: &Triangle, frame: &Frame, damping: f64) -> Factor {
        let all = data.order();
        let order = frame.span.as_ref().map_or(all, |span| span.basic.len());
        let in_span = |entry: &dyn Fn(usize) -> f64| {
            let Some(span) = &frame.span else { return (0..all).map(entry).collect() };
            let mut row = vec![0.0; order];
            span.contract(entry, &mut row);
            row
        };
        let mut rows: Vec<Vec<f64>> =
            (0..all).filter(|&i| data.row(i)[0] != 0.0).map(|i| in_span(&|j| data.upper(i, j))).collect();
        if self.settings.l2 > 0.0 {
            rows.extend((0..all).map(|i| in_span(&|j| if j == i { self.ridge_root(frame, j) } else { 0.0 })));
        }
        let mut triangle = Triangle::zeros(order);
        for j in 0..order {
            triangle.row_mut(j)[0] = if frame.span.is_none() && frame.scale[j] == 0.0 { 1.0 } else { damping };
        }
        triangle.stack(rows.len(), &|i, j| rows[i][j]);
        let least = triangle.least_eigenvalue();
        Factor { triangle, least, residue: 16.0 * f64::EPSILON / least.sqrt() }
    }
}
