//! Reverse mode: the gradient from one sweep back over a tape.

use super::misuse::Misuse;
use super::number::Number;
use super::singular::with_limits;
use super::tape::{Buffers, Recording, Taped};
use crate::error::Interrupt;
use crate::objective::{Context, Differentiable, Hints, Objective, closure_type, differentiate_by_trying};
use crate::parameters::{Parameters, Scalar};
use core::cell::Cell;
use std::{boxed::Box, vec::Vec};

/// The number of [`autodiff`]: an `f64` that remembers how it was computed. [`Number`] lists its methods.
///
/// `Var::from(0.0)` is a constant. One that depends on the point belongs to that call of the loss, and to its thread.
/// Using it in another is an error of the run.
///
/// ```
/// use downhill::prelude::*;
///
/// fn huber(residual: Var) -> Var {
///     if residual.abs() < 1.0 { 0.5 * residual * residual } else { residual.abs() - 0.5 }
/// }
/// let f = autodiff(|x| [1.5, 2.0, 2.5, 2.0, 90.0].iter().map(|y| huber(x[0] - y)).sum());
/// assert!((minimize(&f, 0.0_f64)?.x - 2.25).abs() < 1e-9);
/// # Ok::<(), downhill::Error>(())
/// ```
pub type Var = Number<Taped>;

/// An objective from a formula for its value. The gradient is exact, and costs a fixed multiple of the formula
/// however many variables there are.
///
/// The closure gets the entries of the point as [`Var`]s, which work like `f64` and mix with it. It may branch and
/// loop. The start decides the type of the point; one of `f32` is computed in `f64` and rounded at the end.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = autodiff(|x| 100.0 * (x[1] - x[0] * x[0]).powi(2) + (1.0 - x[0]).powi(2));
/// assert!(minimize(&f, [-1.2, 1.0])?.value < 1e-20);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn autodiff<P: Parameters, C: Fn(&[Var]) -> Var>(loss: C) -> Autodiff<P, C> {
    Autodiff::new(loss)
}

closure_type! {
    /// The objective that [`autodiff`] returns.
    Autodiff
}

std::thread_local! {
    /// An evaluation inside another finds it taken, and makes its own.
    static SPARE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

/// Memory that one thread's evaluations reuse.
#[derive(Default)]
pub(super) struct Workspace {
    inputs: Vec<Var>,
    buffers: Buffers,
}

impl Workspace {
    pub(super) fn with<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        let mut workspace = SPARE.take().unwrap_or_default();
        let result = work(&mut workspace);
        SPARE.set(Some(workspace));
        result
    }

    /// The value of `loss` at `x`. The inputs are constants, so nothing is recorded.
    pub(super) fn value<T: Scalar>(&mut self, x: &[T], loss: impl FnOnce(&[Var]) -> Var) -> f64 {
        self.inputs.clear();
        self.inputs.extend(x.iter().map(|entry| Var::constant(entry.widen())));
        let output = loss(&self.inputs);
        output.derivative().discard();
        output.value()
    }

    /// The value of `loss` at `x`, after handing its gradient to `take`.
    pub(super) fn differentiate<T: Scalar>(
        &mut self,
        x: &[T],
        loss: impl FnOnce(&[Var], &Recording<'_>) -> Var,
        take: impl FnOnce(&[f64]),
    ) -> Result<f64, Misuse> {
        let mut recording = Recording::start(x.len(), &mut self.buffers);
        self.inputs.clear();
        self.inputs.extend(x.iter().enumerate().map(|(i, entry)| Var::from_parts(entry.widen(), recording.input(i))));
        let output = loss(&self.inputs, &recording);
        take(&recording.sweep(output.derivative())?[..x.len()]);
        Ok(output.value())
    }
}

impl<P: Parameters, C: Fn(&[Var]) -> Var> Objective for Autodiff<P, C> {
    type Point = P;

    fn value(&self, x: &P) -> P::Scalar {
        Scalar::narrow(Workspace::with(|workspace| workspace.value(x.entries(), &self.closure)))
    }

    fn hints(&self) -> Hints {
        Hints { trusted_gradient: true, ..Hints::default() }
    }
}

impl<P: Parameters, C: Fn(&[Var]) -> Var> Differentiable for Autodiff<P, C> {
    differentiate_by_trying!();

    fn try_value_and_gradient(
        &self,
        x: &P,
        gradient: &mut P,
        context: &mut Context<'_, P::Scalar>,
    ) -> Result<P::Scalar, Interrupt> {
        with_limits(x, gradient, context, |x, gradient| {
            let entries = gradient.entries_mut().iter_mut();
            let take = |slopes: &[f64]| entries.zip(slopes).for_each(|(entry, &slope)| *entry = Scalar::narrow(slope));
            let loss = |x: &[Var], _: &Recording<'_>| (self.closure)(x);
            Ok(Scalar::narrow(Workspace::with(|workspace| workspace.differentiate(x.entries(), loss, take))?))
        })
    }
}
