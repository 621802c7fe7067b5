//! A dense estimate of the inverse Hessian, and the updates that a step allows.

use crate::archive::Archive;
use crate::direction::{Position, Secant};
use crate::kernel::symmetric::{Submatrix, Symmetric};
use crate::kernel::{sweep, vector};
use crate::magnitude::Magnitudes;
use crate::parameters::{Parameters, Scalar};
use alloc::vec::Vec;
use core::mem::needs_drop;

/// The estimate H of the inverse Hessian.
#[derive(Debug)]
pub struct Inverse<P: Parameters> {
    matrix: Symmetric,
    /// Room for the rows and columns that a penalty holds.
    block: Submatrix,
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
    y: &'a mut [T],
    sy: f64,
    /// The product of y and the matrix that was last [measured](Self::measure).
    product: &'a mut [T],
}

impl<P: Parameters> Inverse<P> {
    pub(in crate::direction) fn new(x: &P) -> Self {
        let (matrix, block) = (Symmetric::zeros(x.entries().len()), Submatrix::with_capacity(x.entries().len()));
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
        self.matrix.product(direction.entries_mut(), factor, at.gradient.entries());
        if let Some(free) = at.free {
            let room = [self.step.entries_mut(), self.product.entries_mut()];
            hold(&self.matrix, free, direction.entries_mut(), &mut self.block, room);
        }
    }

    /// Has `update` change the matrix, if the step shows positive curvature.
    /// The first such step gives the matrix a scale, which is `margin` times its own.
    #[inline(always)]
    pub(in crate::direction) fn learn(
        &mut self,
        secant: &Secant<'_, P>,
        margin: f64,
        update: impl FnOnce(&mut Symmetric, Update<'_, P::Scalar>),
    ) {
        let Self { matrix, step, change, product, scaled, .. } = self;
        // Local copies of a point without a heap can live in registers.
        let mut locals = (!needs_drop::<P>()).then(|| [step.clone(), change.clone(), product.clone()]);
        let [s, y, product] = locals.as_mut().map_or([step, change, product], <[P; 3]>::each_mut);
        let (s, y, product) = (s.entries_mut(), y.entries_mut(), product.entries_mut());
        let sy = vector::differences([s, y], secant.ends(), Scalar::narrow(1.0));
        if !(f64::MIN_POSITIVE..1e308).contains(&sy) {
            return;
        }
        if !core::mem::replace(scaled, true) {
            rescale(matrix, secant.ends(), margin, sy);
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
        record_matrix(archive, "bfgs.matrix", &mut self.matrix, self.step.entries().len());
        archive.flag("bfgs.filled", &mut self.filled);
        archive.flag("bfgs.scaled", &mut self.scaled);
    }
}

/// Saves or loads all of a matrix of order `n`, row after row.
pub(in crate::direction) fn record_matrix(archive: &mut Archive, name: &str, matrix: &mut Symmetric, n: usize) {
    let mut whole: Vec<f64> = (0..n * n).map(|k| matrix.get(k / n, k % n)).collect();
    archive.floats(name, &mut whole);
    whole.into_iter().enumerate().for_each(|(k, entry)| matrix.set(k / n, k % n, entry));
}

/// Writes the first matrix.
#[inline(never)]
fn fill<T: Scalar>(matrix: &mut Symmetric, x: &[T], gradient: &[T], first_matrix: Option<f64>) {
    let magnitudes = Magnitudes::confirmed(x, gradient);
    matrix.storage().fill(0.0);
    for (i, &entry) in x.iter().enumerate() {
        let size = magnitudes.relative(entry);
        matrix.set(i, i, first_matrix.unwrap_or(size * size));
    }
}

/// Scales the first matrix, which is diagonal, to `margin` times what the step between these `ends` suggests.
#[inline(never)]
fn rescale<T: Scalar>(matrix: &mut Symmetric, [.., after, before]: [&[T]; 4], margin: f64, sy: f64) {
    let changes = after.iter().zip(before).map(|(&after, &before)| (after - before).widen());
    // Until the matrix has a scale, y·Hy may be out of range.
    let ratio: f64 = changes.enumerate().map(|(i, y)| y * (matrix.get(i, i) * (y / sy))).sum();
    vector::scale(matrix.storage(), margin / ratio);
}

/// Turns `out` = Hg into the product with the inverse of the Hessian's free rows and columns,
/// by taking off H·λ for the multipliers λ that zero the other entries. The last two arguments are room to work in.
#[inline(never)]
fn hold<T: Scalar>(matrix: &Symmetric, free: &[bool], out: &mut [T], block: &mut Submatrix, room: [&mut [T]; 2]) {
    let [multipliers, product] = room;
    if free.contains(&false) {
        block.solve(matrix, free, out, multipliers);
        matrix.product(product, 1.0, multipliers);
        vector::axpby(out, T::one(), -T::one(), product);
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
    pub(in crate::direction) fn measure(&mut self, matrix: &Symmetric) -> f64 {
        matrix.product(self.product, 1.0, self.y);
        vector::dot(self.y, self.product)
    }

    /// H ← τ(I - ρsyᵀ) H (I - ρysᵀ) + `weight`·ρssᵀ, for τ = `growth`, ρ = 1 / s·y and `curvature` = y·Hy.
    #[inline(always)]
    pub(in crate::direction) fn bfgs(&mut self, matrix: &mut Symmetric, growth: f64, curvature: f64, weight: f64) {
        // That is τH + s·uᵀ + u·sᵀ, for u = ρ((weight + ρτ·y·Hy)·s/2 - τHy).
        let rho = 1.0 / self.sy;
        let along = (0.5 * rho) * (weight + (rho * growth) * curvature);
        vector::axpby(self.product, T::narrow(-rho * growth), T::narrow(along), self.s);
        matrix.add_outer(growth, self.s, self.product);
    }

    /// H ← H + wwᵀ / w·κy, for w = s - κHy, κ = `stiffness` and `curvature` = y·Hy below s·y / κ. It overwrites y.
    #[inline(always)]
    pub(in crate::direction) fn rank_one(self, matrix: &mut Symmetric, curvature: f64, stiffness: f64) {
        let [factor, stiffness] = [0.5 / (stiffness * (self.sy - stiffness * curvature)), stiffness].map(T::narrow);
        sweep([&mut *self.product, &mut *self.y], [self.s], move |[w, scaled], [s]| {
            *w = s - stiffness * *w;
            *scaled = factor * *w;
            []
        });
        matrix.add_outer(1.0, self.product, self.y);
    }
}
