//! Forward mode: each number carries all its partial derivatives.

use super::misuse::Misuse;
use super::number::{Derivative, Number};
use super::singular::with_limits;
use crate::error::Interrupt;
use crate::objective::{Context, Differentiable, Objective, closure_type, differentiate_by_trying};
use core::{array, cell::Cell};

/// The number of [`autodiff_forward`]: an `f64` with its partial derivatives in `N` variables.
/// [`Number`] lists its methods.
///
/// ```
/// use downhill::prelude::*;
///
/// let [a, b] = Dual::variables([3.0, 0.0]);
/// let y = a * b.exp();
/// assert_eq!((y.value(), y.partials()), (3.0, [1.0, 3.0]));
/// ```
pub type Dual<const N: usize> = Number<[f64; N]>;

impl<const N: usize> Derivative for [f64; N] {
    const ZERO: Self = [0.0; N];

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_zero(&self) -> bool {
        self.iter().all(|&partial| partial == 0.0)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn map(mut self, multiply: impl Fn(f64) -> f64) -> Self {
        for i in 0..N {
            self[i] = multiply(self[i]);
        }
        self
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plus(mut self, other: Self) -> Self {
        for i in 0..N {
            self[i] += other[i];
        }
        self
    }
}

impl<const N: usize> Dual<N> {
    /// A number with the given partial derivatives.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub const fn new(value: f64, partials: [f64; N]) -> Self {
        Self::from_parts(value, partials)
    }

    /// The entries of `x` as the variables: entry i has the partial 1 in variable i, and 0 in the others.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn variables(x: [f64; N]) -> [Self; N] {
        array::from_fn(|i| Self::new(x[i], array::from_fn(|j| f64::from(i == j))))
    }

    /// The derivative in each variable.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn partials(self) -> [f64; N] {
        self.derivative()
    }
}

/// An objective from a formula in a few variables. The gradient is exact, and nothing is allocated.
///
/// The point is an array of `f64`, and the closure gets it as an array of [`Dual`]s. The cost grows with their number:
/// beyond about 16, [`autodiff`](super::autodiff) is faster.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = autodiff_forward(|&[x, y]| 100.0 * (y - x * x).powi(2) + (1.0 - x).powi(2));
/// assert!(minimize(&f, [-1.2, 1.0])?.value < 1e-20);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn autodiff_forward<const N: usize, C: Fn(&[Dual<N>; N]) -> Dual<N>>(loss: C) -> AutodiffForward<[f64; N], C> {
    AutodiffForward::new(loss)
}

closure_type! {
    /// The objective that [`autodiff_forward`] returns.
    AutodiffForward
}

/// A `Dual` does not say whose variables its partials refer to, so a thread keeps track of nested evaluations.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evaluation {
    None,
    Running,
    Captured,
}

std::thread_local! {
    static CURRENT: Cell<Evaluation> = const { Cell::new(Evaluation::None) };
}

/// Puts the state of the outer evaluation back, on a panic too.
struct Restore(Evaluation);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

/// Runs `call` on `x` as the variables, and fails if a loss inside it has captured them.
#[inline(always)]
fn evaluation<const N: usize, R>(x: &[f64; N], call: impl FnOnce(&[Dual<N>; N]) -> R) -> Result<R, Misuse> {
    let _restore = Restore(CURRENT.replace(Evaluation::Running));
    let output = call(&Dual::variables(*x));
    if CURRENT.get() == Evaluation::Captured { Err(Misuse::Captured) } else { Ok(output) }
}

/// [`evaluation`], for a formula of many values. `captures` says whether any of those has partials, given constants.
#[inline(always)]
pub(crate) fn with_variables<const N: usize>(
    x: &[f64; N],
    captures: impl FnOnce(&[Dual<N>; N]) -> bool,
    call: impl FnOnce(&[Dual<N>; N]),
) -> Result<(), Interrupt> {
    if CURRENT.get() != Evaluation::None && captures(&x.map(Dual::constant)) {
        CURRENT.set(Evaluation::Captured);
        return Err(Misuse::Captured.into());
    }
    Ok(evaluation(x, call)?)
}

impl<const N: usize, C: Fn(&[Dual<N>; N]) -> Dual<N>> AutodiffForward<[f64; N], C> {
    /// The loss of constants, inside another evaluation. Any partials that it has come from captured variables.
    #[cold]
    fn nested_value(&self, x: &[f64; N]) -> Dual<N> {
        let output = (self.closure)(&x.map(Dual::constant));
        if !output.is_constant() {
            CURRENT.set(Evaluation::Captured);
        }
        output
    }

    /// Partials add, so taking those of captured variables away leaves this loss's own.
    #[cold]
    fn nested_gradient(&self, x: &[f64; N]) -> Result<Dual<N>, Misuse> {
        let (captured, output) = (self.nested_value(x), self.differentiate(x)?);
        Ok(output.chain_pair(captured, output.value(), [1.0, -1.0]))
    }

    #[inline]
    fn differentiate(&self, x: &[f64; N]) -> Result<Dual<N>, Misuse> {
        evaluation(x, &self.closure)
    }
}

impl<const N: usize, C: Fn(&[Dual<N>; N]) -> Dual<N>> Objective for AutodiffForward<[f64; N], C> {
    type Point = [f64; N];

    #[inline]
    fn value(&self, x: &[f64; N]) -> f64 {
        match CURRENT.get() {
            Evaluation::None => (self.closure)(&x.map(Dual::constant)).value(),
            _ => self.nested_value(x).value(),
        }
    }
}

impl<const N: usize, C: Fn(&[Dual<N>; N]) -> Dual<N>> Differentiable for AutodiffForward<[f64; N], C> {
    differentiate_by_trying!();

    #[inline]
    fn try_value_and_gradient(
        &self,
        x: &[f64; N],
        gradient: &mut [f64; N],
        context: &mut Context<'_, f64>,
    ) -> Result<f64, Interrupt> {
        let write = |output: Dual<N>, gradient: &mut [f64; N]| {
            *gradient = output.partials();
            output.value()
        };
        match CURRENT.get() {
            Evaluation::None => with_limits(x, gradient, context, |x, out| Ok(write(self.differentiate(x)?, out))),
            _ => with_limits(x, gradient, context, |x, out| Ok(write(self.nested_gradient(x)?, out))),
        }
    }
}
