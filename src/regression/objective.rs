//! The model as an objective.

use super::loss::{Family, Loss, Squared};
use super::model::LinearModel;
use super::workspace::Buffers;
use crate::error::{Result, require};
use crate::kernel::data::pass::{Affine, Samples};
use crate::kernel::data::{Dense, Pick, Rows, Units, prefetch};
use crate::kernel::{data::sample::Sample, vector};
use crate::objective::{Differentiable, FiniteSum, Hints, Objective, Quadratic};
use crate::parameters::Scalar;
use nalgebra::DVector;

/// Data of up to this many entries stay in cache, where gathering a row from its columns is cheap.
const CACHED: usize = 1 << 17;
/// Consecutive rows are read from the columns in place if there are at least this many.
const RUN: usize = 8;
/// Rows of up to this many entries are fetched when they are announced. Longer ones would crowd the cache.
const HEAD: usize = 32;

/// One evaluation.
pub(super) struct Request<'r, T> {
    pub(super) point: &'r [T],
    /// The units of the point's coefficients, if they are not those of the data.
    pub(super) units: Option<Units<'r>>,
    /// `None` for all rows.
    pub(super) batch: Option<&'r [usize]>,
    pub(super) gradient: Option<&'r mut [T]>,
}

impl<T: Scalar, L: Loss> LinearModel<'_, T, L> {
    /// The mean loss with the ridge term. It is NaN for a point or gradient of the wrong length.
    pub(super) fn evaluate(&self, samples: Samples, request: Request<T>) -> f64 {
        let Request { point, units, batch, gradient } = request;
        if point.len() != self.parameters() || gradient.as_ref().is_some_and(|g| g.len() != point.len()) {
            gradient.into_iter().for_each(|gradient| gradient.fill(T::nan()));
            return f64::NAN;
        }
        let pick = match batch {
            None => Pick::Range(0..self.targets.len()),
            Some(rows) if rows.len() >= RUN && rows.windows(2).all(|pair| pair[0] + 1 == pair[1]) => {
                Pick::Range(rows[0]..rows[0] + rows.len())
            }
            Some(rows) => Pick::Listed(rows),
        };
        let copy = if matches!(pick, Pick::Listed(_)) { self.row_major_copy() } else { None };
        let copy = copy.map(|flat| Dense::flat(samples.x.rows(), samples.x.columns(), true, flat));
        let samples = Samples { x: copy.as_ref().map_or(samples.x, |copy| copy), ..samples };
        // Only evaluations from several threads at once find the buffers taken.
        let (mut shared, mut own) = (self.workspace.buffers.try_lock(), None);
        let buffers = shared.as_deref_mut().unwrap_or_else(|_| own.insert(Buffers::new(samples.x)));

        let (intercept, entries) = self.split(point);
        let coefficients = &mut buffers.coefficients[..];
        coefficients.iter_mut().zip(entries).for_each(|(w, entry)| *w = entry.widen());
        if let Some(units) = units {
            coefficients.iter_mut().zip(units.scale).for_each(|(w, scale)| *w *= scale);
        }
        let line = Affine { centre: units.map_or(&buffers.zeros, |units| units.centre), coefficients, intercept };
        let sums = samples.sum(&pick, line, gradient.is_some(), &mut buffers.scratch);
        let (share, l2) = ((pick.len() as f64 * self.mean_in_units()).recip(), self.settings.l2);
        let (slopes, totals) = sums.split_at_mut(entries.len());
        if let Some(gradient) = gradient {
            if self.settings.factors.is_none() {
                vector::axpby(slopes, share, l2, coefficients);
            } else {
                let pairs = slopes.iter_mut().zip(&*coefficients).enumerate();
                pairs.for_each(|(j, (slope, w))| *slope = share * *slope + l2 * self.settings.factor(j) * w);
            }
            if let Some(units) = units {
                slopes.iter_mut().zip(units.scale).for_each(|(slope, scale)| *slope *= scale);
            }
            let (first, rest) = gradient.split_at_mut(point.len() - entries.len());
            first.fill(T::narrow(share * totals[0]));
            rest.iter_mut().zip(slopes).for_each(|(entry, slope)| *entry = T::narrow(*slope));
        }
        share * totals[2] + self.settings.ridge_term(coefficients)
    }

    /// The intercept and the coefficients.
    #[inline(always)]
    fn split<'p>(&self, point: &'p [T]) -> (f64, &'p [T]) {
        match point {
            [intercept, rest @ ..] if self.settings.has_intercept => (intercept.widen(), rest),
            _ => (0.0, point),
        }
    }

    /// The data row after row, if they are large and stored by columns. The first call makes the copy.
    fn row_major_copy(&self) -> Option<&[T]> {
        let dense = self.table.dense().filter(|dense| !dense.is_by_rows() && dense.stored() > CACHED)?;
        Some(self.workspace.by_rows.get_or_init(|| dense.transposed()))
    }

    /// Row `i`, if it is one slice.
    #[inline(always)]
    fn row(&self, i: usize) -> Option<&[T]> {
        let dense = self.table.dense()?;
        if dense.is_by_rows() {
            return Some(dense.line(i));
        }
        Some(&self.workspace.by_rows.get()?[i * dense.columns()..][..dense.columns()])
    }

    /// [`evaluate`](Self::evaluate) for a batch of one row that is a slice; otherwise `None`.
    #[inline(always)]
    pub(super) fn evaluate_row(
        &self,
        point: &[T],
        units: Option<Units>,
        batch: &[usize],
        gradient: &mut [T],
    ) -> Option<T> {
        let (&[i], None) = (batch, &self.settings.factors) else { return None };
        let row = self.row(i).filter(|_| [point.len(), gradient.len()] == [self.parameters(); 2])?;
        let ((intercept, coefficients), target) = (self.split(point), self.targets[i].widen());
        let (weight, intercept) =
            (self.weight(i) / self.mean_in_units(), intercept + self.row_offsets().map_or(0.0, |all| all[i]));
        let next = if row.len() > HEAD { self.row(self.workspace.coming.after(i)).unwrap_or(row) } else { row };
        let (first, rest) = gradient.split_at_mut(point.len() - row.len());
        let (value, slope) = Sample { row, coefficients, units, l2: self.settings.l2, next }.differentiate(
            rest,
            #[inline(always)]
            |score| {
                let (value, slope) = self.loss.value_and_derivative(intercept + score, target);
                if weight == 0.0 { (0.0, 0.0) } else { (weight * value, weight * slope) }
            },
        );
        if let [first] = first {
            *first = T::narrow(slope);
        }
        Some(T::narrow(value))
    }

    /// With the lasso term and its sign as a slope, so that the value is the whole model's.
    fn evaluate_whole(&self, point: &DVector<T>, batch: Option<&[usize]>, gradient: Option<&mut DVector<T>>) -> T {
        let (point, mut gradient) = (point.as_slice(), gradient.map(DVector::as_mut_slice));
        let request = Request { point, units: None, batch, gradient: gradient.as_deref_mut() };
        let (mut value, l1) = (self.evaluate(self.all_samples(), request), self.settings.l1);
        if l1 != 0.0 {
            let coefficients = self.split(point).1;
            value += self.settings.lasso_term(coefficients);
            let pairs = gradient.unwrap_or_default().iter_mut().rev().zip(coefficients.iter().enumerate().rev());
            for (entry, (j, w)) in pairs.filter(|(_, (_, w))| !w.is_zero()) {
                *entry += T::narrow(l1 * self.settings.factor(j)).copysign(*w);
            }
        }
        T::narrow(value)
    }

    pub(super) fn require_point(&self, point: &DVector<T>) -> Result<()> {
        let (found, needed) = (point.len(), self.parameters());
        let first = if self.settings.has_intercept { "the intercept, then " } else { "" };
        require!(found == needed, "the start has {found} entries, but {needed} are needed: {first}one for each column");
        Ok(())
    }
}

impl<T: Scalar, L: Loss> Objective for LinearModel<'_, T, L> {
    type Point = DVector<T>;

    fn value(&self, point: &DVector<T>) -> T {
        self.evaluate_whole(point, None, None)
    }

    fn check_start(&self, point: &DVector<T>) -> Result<()> {
        self.validate()?;
        require!(
            self.settings.l1 == 0.0,
            "a lasso term has no gradient at zero; use the model's `fit` or `fit_with`, or the optimizer's own `l1`"
        );
        self.require_point(point)
    }

    fn hints(&self) -> Hints {
        Hints { trusted_gradient: self.loss.family() != Family::Custom, ..Hints::default() }
    }
}

impl<T: Scalar, L: Loss> Differentiable for LinearModel<'_, T, L> {
    fn gradient(&self, point: &DVector<T>, gradient: &mut DVector<T>) {
        self.value_and_gradient(point, gradient);
    }

    fn value_and_gradient(&self, point: &DVector<T>, gradient: &mut DVector<T>) -> T {
        self.evaluate_whole(point, None, Some(gradient))
    }
}

/// A batch's mean counts each row's weight relative to the mean weight of all rows, so that batches average to the whole.
///
/// The first batch of scattered rows from large data that are stored by columns makes a row-major copy of them.
impl<T: Scalar, L: Loss> FiniteSum for LinearModel<'_, T, L> {
    fn samples(&self) -> usize {
        self.targets.len()
    }

    #[inline(always)]
    fn batch_value_and_gradient(&self, point: &DVector<T>, batch: &[usize], gradient: &mut DVector<T>) -> T {
        if self.settings.l1 == 0.0
            && let Some(value) = self.evaluate_row(point.as_slice(), None, batch, gradient.as_mut_slice())
        {
            return value;
        }
        self.evaluate_whole(point, Some(batch), Some(gradient))
    }

    fn mean_weight(&self) -> f64 {
        self.mean_in_units() * self.weight_unit()
    }

    #[inline]
    fn prefetch(&self, samples: &[usize]) {
        if self.parameters() > HEAD {
            self.workspace.coming.announce(samples);
        }
        for &i in samples {
            prefetch(self.row(i).filter(|row| row.len() <= HEAD).unwrap_or_default());
            prefetch(&self.targets[i..=i]);
        }
    }
}

impl<T: Scalar> LinearModel<'_, T, Squared> {
    /// dᵀHd is twice the value at d, were all targets zero.
    pub(super) fn curvature_in(&self, units: Option<Units>, direction: &DVector<T>) -> f64 {
        let request = Request { point: direction.as_slice(), units, batch: None, gradient: None };
        2.0 * self.evaluate(Samples { y_scale: 0.0, ..self.all_samples() }, request)
    }
}

impl<T: Scalar> Quadratic for LinearModel<'_, T, Squared> {
    fn curvature(&self, direction: &DVector<T>) -> f64 {
        self.curvature_in(None, direction)
    }
}
