//! A dense estimate of the inverse Hessian, and the updates that a step allows.

use crate::archive::Archive;
use crate::direction::{Position, Secant};
use crate::kernel::{square, sweep, vector};
use crate::magnitude::Magnitudes;
use crate::parameters::{Parameters, Scalar};
use alloc::{vec, vec::Vec};
use core::mem::needs_drop;
use num_traits::Zero;

/// The estimate H of the inverse Hessian.
#[derive(Debug)]
pub struct Inverse<P: Parameters> {
    matrix: Vec<P::Scalar>,
    /// Room for the rows and columns that a penalty holds.
    block: Vec<P::Scalar>,
    step: P,
    change: P,
    product: P,
    /// Whether the matrix has been filled since the last reset.
    filled: bool,
    /// Whether it has the scale of the problem.
    scaled: bool,
}

/// A step s, and its change y of the gradient, with s·y > 0.
pub(in crate::direction) struct Update<'a, T> {
    s: &'a [T],
    y: &'a [T],
    sy: f64,
    /// The product of y and the matrix that was last [measured](Self::measure).
    product: &'a mut [T],
}

impl<P: Parameters> Inverse<P> {
    pub(in crate::direction) fn new(x: &P) -> Self {
        let [matrix, block] = [(); 2].map(|()| vec![Zero::zero(); x.entries().len().pow(2)]);
        Self { matrix, block, step: x.clone(), change: x.clone(), product: x.clone(), filled: false, scaled: false }
    }

    /// Writes -Hg. The first H is `first_matrix`·I, if that is given.
    #[inline(always)]
    pub(in crate::direction) fn direct(&mut self, at: Position<'_, P>, first_matrix: Option<f64>, direction: &mut P) {
        if !self.filled {
            fill(&mut self.matrix, at.x.entries(), at.gradient.entries(), first_matrix);
            (self.filled, self.scaled) = (true, first_matrix.is_some());
        }
        // Until the matrix has a scale, a gradient of unit length keeps the direction in range.
        let factor = if self.scaled { -1.0 } else { cold_reciprocal(-at.gradient_norm) };
        square::product(direction.entries_mut(), &self.matrix, Scalar::narrow(factor), at.gradient.entries());
        if let Some(free) = at.free {
            hold(&self.matrix, free, direction.entries_mut(), [&mut self.block, self.step.entries_mut()]);
        }
    }

    /// Has `update` change the matrix, if the step shows positive curvature. Its y is multiplied by `stiffness`.
    /// The first such step gives the matrix a scale, which is `margin` times its own.
    #[inline(always)]
    pub(in crate::direction) fn learn(
        &mut self,
        secant: &Secant<'_, P>,
        stiffness: f64,
        margin: f64,
        update: impl FnOnce(&mut [P::Scalar], Update<'_, P::Scalar>),
    ) {
        let Self { matrix, step, change, product, scaled, .. } = self;
        // Local copies of a point without a heap can live in registers.
        let mut locals = (!needs_drop::<P>()).then(|| [step.clone(), change.clone(), product.clone()]);
        let [s, y, product] = locals.as_mut().map_or([step, change, product], <[P; 3]>::each_mut);
        let (s, y, product) = (s.entries_mut(), y.entries_mut(), product.entries_mut());
        let sy = vector::differences([s, y], secant.ends(), Scalar::narrow(stiffness));
        if !(f64::MIN_POSITIVE..1e308).contains(&sy) {
            return;
        }
        if !core::mem::replace(scaled, true) {
            // Until the matrix has a scale, y·Hy may be out of range.
            square::product(product, matrix, Scalar::narrow(1.0 / sy), y);
            vector::scale(matrix, Scalar::narrow(margin / vector::dot(y, product)));
        }
        update(matrix, Update { s, y, sy, product });
    }

    pub(in crate::direction) fn forget(&mut self) {
        (self.filled, self.scaled) = (false, false);
    }

    #[inline(always)]
    pub(in crate::direction) fn is_scaled(&self) -> bool {
        self.scaled
    }

    pub(in crate::direction) fn record(&mut self, archive: &mut Archive) {
        archive.floats("bfgs.matrix", &mut self.matrix);
        archive.flag("bfgs.filled", &mut self.filled);
        archive.flag("bfgs.scaled", &mut self.scaled);
    }
}

/// Writes the first matrix.
#[inline(never)]
fn fill<T: Scalar>(matrix: &mut [T], x: &[T], gradient: &[T], first_matrix: Option<f64>) {
    let magnitudes = Magnitudes::confirmed(x, gradient);
    matrix.fill(T::zero());
    for (diagonal, &entry) in matrix.iter_mut().step_by(x.len() + 1).zip(x) {
        let size = magnitudes.relative(entry);
        *diagonal = T::narrow(first_matrix.unwrap_or(size * size));
    }
}

/// Turns `out` = Hg into the product with the inverse of the Hessian's free rows and columns,
/// by taking off H·λ for the multipliers λ that zero the other entries. The last argument is room to work in.
#[inline(never)]
fn hold<T: Scalar>(matrix: &[T], free: &[bool], out: &mut [T], [block, multipliers]: [&mut [T]; 2]) {
    let held = || (0..free.len()).filter(|&i| !free[i]);
    let (n, count) = (free.len(), held().count());
    let (block, multipliers) = (&mut block[..count * count], &mut multipliers[..count]);
    for (k, i) in held().enumerate() {
        multipliers[k] = out[i];
        block[k * count..].iter_mut().zip(held()).for_each(|(entry, j)| *entry = matrix[i * n + j]);
    }
    square::solve(block, multipliers);
    for (i, &multiplier) in held().zip(&*multipliers) {
        vector::axpby(out, T::one(), -multiplier, &matrix[i * n..][..n]);
    }
}

/// Out of line, or every iteration would wait for the norm and this division.
#[cold]
#[inline(never)]
fn cold_reciprocal(value: f64) -> f64 {
    1.0 / value
}

impl<T: Scalar> Update<'_, T> {
    #[inline(always)]
    pub(in crate::direction) fn sy(&self) -> f64 {
        self.sy
    }

    /// y·Dy, for a `diagonal` D.
    #[inline(always)]
    pub(in crate::direction) fn measure_diagonal(&self, diagonal: &[T]) -> f64 {
        sweep([], [self.y, diagonal], |_, [y, d]| [y * (d * y)])[0]
    }

    /// y·Hy. Either update of H needs this first.
    #[inline(always)]
    pub(in crate::direction) fn measure(&mut self, matrix: &[T]) -> f64 {
        square::product(self.product, matrix, T::one(), self.y);
        vector::dot(self.y, self.product)
    }

    /// H ← τ(I - ρsyᵀ) H (I - ρysᵀ) + `weight`·ρssᵀ, for τ = `growth`, ρ = 1 / s·y and `curvature` = y·Hy.
    #[inline(always)]
    pub(in crate::direction) fn bfgs(&mut self, matrix: &mut [T], growth: f64, curvature: f64, weight: f64) {
        // That is τH + s·uᵀ + u·sᵀ, for u = ρ((weight + ρτ·y·Hy)·s/2 - τHy).
        let rho = 1.0 / self.sy;
        let along = (0.5 * rho) * (weight + (rho * growth) * curvature);
        vector::axpby(self.product, T::narrow(-rho * growth), T::narrow(along), self.s);
        square::add_outer(matrix, T::narrow(growth), self.s, self.product);
    }

    /// H ← H + wwᵀ / w·y, for w = s - Hy and `curvature` = y·Hy below s·y.
    #[inline(always)]
    pub(in crate::direction) fn rank_one(&mut self, matrix: &mut [T], curvature: f64) {
        let factor = T::narrow(num_traits::Float::sqrt(0.5 / (self.sy - curvature)));
        sweep([&mut *self.product], [self.s], move |[w], [s]| {
            *w = factor * (s - *w);
            []
        });
        square::add_outer(matrix, T::one(), self.product, self.product);
    }
}
