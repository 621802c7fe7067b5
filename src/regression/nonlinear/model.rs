//! A curve y = f(p, x), and the two ways to its slopes in p.

#[cfg(feature = "autodiff")]
use crate::derivative::{Dual, with_variables};
use crate::error::Interrupt;
use crate::objective::{Context, Detail, Hints, jacobian};
use core::array::from_fn;

/// Where a model is evaluated.
#[derive(Debug)]
pub struct Request<'a, X, const N: usize> {
    pub(super) parameters: &'a [f64; N],
    pub(super) inputs: &'a [X],
    /// The model is not called on a row of weight 0.
    pub(super) weights: Option<&'a [f64]>,
    pub(super) detail: Detail,
}

impl<X, const N: usize> Request<'_, X, N> {
    #[inline(always)]
    fn rows(&self) -> impl Iterator<Item = (usize, &X)> {
        self.inputs.iter().enumerate().filter(|&(i, _)| self.has_weight(i))
    }

    #[inline(always)]
    fn has_weight(&self, row: usize) -> bool {
        self.weights.is_none_or(|weights| weights[row] > 0.0)
    }
}

/// The model of a [`NonlinearRegression`](super::NonlinearRegression), with `N` parameters and inputs of type `X`.
/// Name it in bounds; the regression's constructors make one from a closure.
pub trait Model<X, const N: usize> {
    #[doc(hidden)]
    const HINTS: Hints;

    /// Calls `visit` with each row's index, value and gradient. Returns the relative error of the gradients.
    #[doc(hidden)]
    fn evaluate(
        &self,
        request: Request<'_, X, N>,
        context: &mut Context<'_, f64>,
        visit: impl FnMut(usize, f64, [f64; N]),
    ) -> Result<f64, Interrupt>;
}

/// The model of [`NonlinearRegression::new`](super::NonlinearRegression::new).
#[cfg(feature = "autodiff")]
#[derive(Debug)]
pub struct AutodiffModel<C>(pub(super) C);

/// The rows that one call evaluates.
#[cfg(feature = "autodiff")]
const CHUNK: usize = 16;

#[cfg(feature = "autodiff")]
impl<C> AutodiffModel<C> {
    /// Writes as many rows from `first` on as there are `outputs`. As the closure's only caller, it has it inlined, whatever its size.
    #[inline(never)]
    fn write<X, const N: usize>(
        &self,
        parameters: &[Dual<N>; N],
        request: &Request<'_, X, N>,
        first: usize,
        outputs: &mut [Dual<N>],
    ) where
        C: Fn(&[Dual<N>; N], &X) -> Dual<N>,
    {
        for (k, (output, input)) in outputs.iter_mut().zip(&request.inputs[first..]).enumerate() {
            if request.has_weight(first + k) {
                *output = self.0(parameters, input);
            }
        }
    }
}

#[cfg(feature = "autodiff")]
impl<X, const N: usize, C: Fn(&[Dual<N>; N], &X) -> Dual<N>> Model<X, N> for AutodiffModel<C> {
    const HINTS: Hints = Hints { cheap_value: false, trusted_gradient: true, differenced: false };

    #[inline]
    fn evaluate(
        &self,
        request: Request<'_, X, N>,
        context: &mut Context<'_, f64>,
        mut visit: impl FnMut(usize, f64, [f64; N]),
    ) -> Result<f64, Interrupt> {
        context.spend(1)?;
        let mut outputs = [Dual::constant(0.0); CHUNK];
        let captures = |constants: &_| {
            let mut output = [Dual::constant(0.0)];
            request.rows().any(|(i, _)| {
                self.write(constants, &request, i, &mut output);
                output[0].partials() != [0.0; N]
            })
        };
        with_variables(request.parameters, captures, |parameters| {
            for first in (0..request.inputs.len()).step_by(CHUNK) {
                self.write(parameters, &request, first, &mut outputs);
                for (i, output) in (first..request.inputs.len()).zip(&outputs) {
                    if request.has_weight(i) {
                        visit(i, output.value(), output.partials());
                    }
                }
            }
        })?;
        Ok(0.0)
    }
}

/// The model of [`NonlinearRegression::finite_diff`](super::NonlinearRegression::finite_diff).
#[derive(Debug)]
pub struct DifferencedModel<C>(pub(super) C);

impl<X, const N: usize, C: Fn(&[f64; N], &X) -> f64> Model<X, N> for DifferencedModel<C> {
    const HINTS: Hints = jacobian::HINTS;

    fn evaluate(
        &self,
        request: Request<'_, X, N>,
        context: &mut Context<'_, f64>,
        mut visit: impl FnMut(usize, f64, [f64; N]),
    ) -> Result<f64, Interrupt> {
        let mut function = |parameters: &[f64], values: &mut [f64]| {
            let parameters = from_fn(|j| parameters[j]);
            request.rows().for_each(|(i, input)| values[i] = self.0(&parameters, input));
        };
        let count = request.inputs.len();
        let found = jacobian::differentiate(&mut function, request.parameters, count, request.detail, context)?;
        for (i, _) in request.rows() {
            visit(i, found.values[i], from_fn(|j| found.columns.get(j * count + i).copied().unwrap_or(0.0)));
        }
        Ok(found.error)
    }
}
