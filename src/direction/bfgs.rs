//! Dense BFGS.

use super::{Direction, Kind, Position, Secant};
use crate::archive::Archive;
use crate::error::{Result, require, require_positive};
use crate::kernel::{square, sweep, vector};
use crate::magnitude::Magnitudes;
use crate::parameters::{Parameters, Scalar};
use alloc::{vec, vec::Vec};
use core::mem::needs_drop;
use num_traits::{One, Zero};

/// A larger matrix takes gigabytes, and L-BFGS is faster long before.
const MOST_VARIABLES: usize = 16_384;

/// The update is quick to shrink a matrix that is too large, and slow to grow one that is too small. So the first matrix
/// gets a margin, since the first step sees mostly the stiffest direction, and a matrix that proves too small is scaled up.
/// Together they save about a tenth of the evaluations on the Moré–Garbow–Hillstrom functions and on NIST's regressions.
const FIRST_MARGIN: f64 = 10.0;
const MOST_GROWTH: f64 = 1.5;

/// Dense BFGS: d = -Hg, where each step s with gradient change y updates the inverse Hessian estimate by
/// H ← (I - ρsyᵀ) H (I - ρysᵀ) + ρssᵀ, with ρ = 1 / s·y. It holds n² numbers.
///
/// The first H is diagonal: it follows the squared size of each variable, where those differ widely,
/// and takes its scale from the first step. Before an update, H is scaled up a little if y·Hy < s·y.
///
/// Nocedal and Wright, *Numerical Optimization*, 2nd edition, section 6.1.
///
/// ```
/// # use downhill::prelude::*;
/// let rosenbrock = from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
///     *g = [2.0 * (x - 1.0) - 400.0 * x * (y - x * x), 200.0 * (y - x * x)];
///     (x - 1.0).powi(2) + 100.0 * (y - x * x).powi(2)
/// });
/// let solution = GradientDescent::bfgs().minimize(&rosenbrock, [-1.2, 1.0])?;
/// assert!((solution.x[0] - 1.0).abs() < 1e-10);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Bfgs {
    first_matrix: Option<f64>,
}

impl Bfgs {
    /// Starts from H = `scale`·I and never rescales it, as textbooks do.
    #[must_use]
    pub fn first_matrix(self, scale: f64) -> Self {
        Self { first_matrix: Some(scale) }
    }
}

/// The estimate of the inverse Hessian.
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

impl<P: Parameters> Inverse<P> {
    fn fill(&mut self, x: &[P::Scalar], first_matrix: Option<f64>) {
        let magnitudes = Magnitudes::of(x);
        self.matrix.fill(Zero::zero());
        for (diagonal, &entry) in self.matrix.iter_mut().step_by(x.len() + 1).zip(x) {
            let size = magnitudes.relative(entry);
            *diagonal = Scalar::narrow(first_matrix.unwrap_or(size * size));
        }
        (self.filled, self.scaled) = (true, first_matrix.is_some());
    }

    /// Turns `out` = Hg into the product with the inverse of the Hessian's free rows and columns,
    /// by taking off H·λ for the multipliers λ that zero the other entries.
    fn hold(&mut self, free: &[bool], out: &mut [P::Scalar]) {
        let held = || (0..free.len()).filter(|&i| !free[i]);
        let (n, count) = (free.len(), held().count());
        let (block, multipliers) = (&mut self.block[..count * count], &mut self.step.entries_mut()[..count]);
        for (k, i) in held().enumerate() {
            multipliers[k] = out[i];
            block[k * count..].iter_mut().zip(held()).for_each(|(entry, j)| *entry = self.matrix[i * n + j]);
        }
        square::solve(block, multipliers);
        for (i, &multiplier) in held().zip(&*multipliers) {
            vector::blend(out, One::one(), -multiplier, &self.matrix[i * n..][..n]);
        }
    }
}

/// Out of line, or every iteration would wait for the norm and this division.
#[cold]
#[inline(never)]
fn cold_reciprocal(value: f64) -> f64 {
    1.0 / value
}

impl<P: Parameters> Direction<P> for Bfgs {
    type State = Inverse<P>;

    fn start(&self, x: &P) -> Result<Inverse<P>> {
        let n = x.entries().len();
        require!(n <= MOST_VARIABLES, "dense BFGS takes at most {MOST_VARIABLES} variables, not {n}; use L-BFGS");
        require_positive("the first matrix's scale", self.first_matrix.unwrap_or(1.0))?;
        let [matrix, block] = [(); 2].map(|()| vec![Zero::zero(); n * n]);
        Ok(Inverse {
            matrix,
            block,
            step: x.clone(),
            change: x.clone(),
            product: x.clone(),
            filled: false,
            scaled: false,
        })
    }

    #[inline(always)]
    fn direct(&self, inverse: &mut Inverse<P>, at: Position<'_, P>, direction: &mut P) {
        if !inverse.filled {
            inverse.fill(at.x.entries(), self.first_matrix);
        }
        // Until the matrix has a scale, a gradient of unit length keeps the direction in range.
        let factor = if inverse.scaled { -1.0 } else { cold_reciprocal(-at.gradient_norm) };
        square::product(direction.entries_mut(), &inverse.matrix, Scalar::narrow(factor), at.gradient.entries());
        if let Some(free) = at.free {
            inverse.hold(free, direction.entries_mut());
        }
    }

    #[inline(always)]
    fn learn(&self, inverse: &mut Inverse<P>, secant: Secant<'_, P>) {
        let Inverse { matrix, step, change, product, scaled, .. } = inverse;
        // Local copies of a point without a heap can live in registers.
        let mut locals = (!needs_drop::<P>()).then(|| [step.clone(), change.clone(), product.clone()]);
        let [s, y, product] = locals.as_mut().map_or([step, change, product], <[P; 3]>::each_mut);
        let (s, y, product) = (s.entries_mut(), y.entries_mut(), product.entries_mut());
        let ends = [secant.to.entries(), secant.from.entries(), secant.after.entries(), secant.before.entries()];
        let [sy] = sweep([&mut *s, &mut *y], ends, |[s, y], [to, from, after, before]| {
            (*s, *y) = (to - from, after - before);
            [*s * *y]
        });
        if !(f64::MIN_POSITIVE..1e308).contains(&sy) {
            return;
        }
        let rho = 1.0 / sy;
        if !core::mem::replace(scaled, true) {
            // Until the matrix has a scale, y·Hy may be out of range.
            square::product(product, matrix, Scalar::narrow(rho), y);
            vector::scale(matrix, Scalar::narrow(FIRST_MARGIN / vector::dot(y, product)));
        }
        square::product(product, matrix, One::one(), y);
        let curvature = vector::dot(y, product);
        let most = if self.first_matrix.is_none() { MOST_GROWTH } else { 1.0 };
        let growth = if curvature >= sy {
            1.0
        } else if most * curvature <= sy {
            most
        } else {
            sy / curvature
        };
        // The update of τH is τH + s·uᵀ + u·sᵀ, for u = ρ((1 + ρτ·y·Hy)·s/2 - τHy).
        let along = (0.5 * rho) * (1.0 + (rho * growth) * curvature);
        vector::blend(product, Scalar::narrow(-rho * growth), Scalar::narrow(along), s);
        square::add_outer(matrix, Scalar::narrow(growth), s, product);
    }

    fn reset(&self, inverse: &mut Inverse<P>) {
        (inverse.filled, inverse.scaled) = (false, false);
    }

    #[inline(always)]
    fn is_scaled(&self, inverse: &Inverse<P>) -> bool {
        inverse.scaled
    }

    fn kind(&self) -> Kind {
        Kind::Curvature
    }

    fn record(&self, inverse: &mut Inverse<P>, archive: &mut Archive) {
        archive.floats("bfgs.matrix", &mut inverse.matrix);
        archive.flag("bfgs.filled", &mut inverse.filled);
        archive.flag("bfgs.scaled", &mut inverse.scaled);
    }
}
