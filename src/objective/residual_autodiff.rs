//! Residuals whose Jacobian comes from automatic differentiation.

use super::linearization::Linearization;
use super::residual_fn::linearize_by_trying;
use super::residuals::{Residuals, SumOfSquares};
use super::{Context, Hints, closure_type};
use crate::derivative::{Dual, with_variables};
use crate::error::Interrupt;
use alloc::vec;

/// The objective Σᵢ rᵢ(x)², from a formula that writes `count` residuals. The Jacobian is exact.
///
/// The point is an array of `f64`, and the closure gets it as an array of [`Dual`]s.
///
/// ```
/// use downhill::prelude::*;
///
/// // The angles that put the end of two links, each of length 1, at (1, 1).
/// let miss = autodiff_residuals(2, |&[a, b], residuals| {
///     residuals[0] = a.cos() + (a + b).cos() - 1.0;
///     residuals[1] = a.sin() + (a + b).sin() - 1.0;
/// });
/// let [_, elbow] = GradientDescent::least_squares().minimize(&miss, [0.3, 1.0])?.x;
/// assert!((elbow.to_degrees() - 90.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn autodiff_residuals<const N: usize, C: Fn(&[Dual<N>; N], &mut [Dual<N>])>(
    count: usize,
    residuals: C,
) -> SumOfSquares<AutodiffResiduals<[f64; N], C>> {
    SumOfSquares(AutodiffResiduals::new(count, residuals))
}

/// [`autodiff_residuals`] from a formula for residual `i`. No Jacobian is stored.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = autodiff_residual_rows(100, |&[power], i| (power * (1.0 + i as f64).ln()).exp() - (1.0 + i as f64).sqrt());
/// assert!((GradientDescent::least_squares().minimize(&f, [1.0])?.x[0] - 0.5).abs() < 1e-14);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn autodiff_residual_rows<const N: usize, C: Fn(&[Dual<N>; N], usize) -> Dual<N>>(
    count: usize,
    row: C,
) -> SumOfSquares<AutodiffRows<[f64; N], C>> {
    SumOfSquares(AutodiffRows::new(count, row))
}

closure_type! {
    /// The residuals of [`autodiff_residuals`].
    AutodiffResiduals, count: usize
}

closure_type! {
    /// The residuals of [`autodiff_residual_rows`].
    AutodiffRows, count: usize
}

/// The impl of [`Residuals`] for a type whose `visit` hands out each residual.
macro_rules! exact_residuals {
    ($type:ident: $closure:path, |$this:ident, $variables:ident, $visit:ident| $body:block) => {
        impl<const N: usize, C: $closure> $type<[f64; N], C> {
            #[inline(always)]
            fn visit(&self, $variables: &[Dual<N>; N], mut $visit: impl FnMut(Dual<N>)) {
                let $this = self;
                $body
            }
        }

        impl<const N: usize, C: $closure> Residuals for $type<[f64; N], C> {
            type Point = [f64; N];

            fn count(&self) -> usize {
                self.count
            }

            linearize_by_trying!();

            fn try_linearize(
                &self,
                x: &[f64; N],
                rows: &mut Linearization,
                context: &mut Context<'_, f64>,
            ) -> Result<(), Interrupt> {
                context.spend(1)?;
                let captures = |constants: &_| {
                    let mut has_partials = false;
                    self.visit(constants, |residual| has_partials |= residual.partials() != [0.0; N]);
                    has_partials
                };
                with_variables(x, captures, |x| self.visit(x, |r| rows.push(r.value(), &r.partials())))
            }

            fn hints(&self) -> Hints {
                Hints { trusted_gradient: true, ..Hints::default() }
            }
        }
    };
}

exact_residuals!(AutodiffResiduals: Fn(&[Dual<N>; N], &mut [Dual<N>]), |this, variables, visit| {
    let mut residuals = vec![Dual::constant(0.0); this.count];
    (this.closure)(variables, &mut residuals);
    for residual in residuals {
        visit(residual);
    }
});

exact_residuals!(AutodiffRows: Fn(&[Dual<N>; N], usize) -> Dual<N>, |this, variables, visit| {
    for i in 0..this.count {
        visit((this.closure)(variables, i));
    }
});
