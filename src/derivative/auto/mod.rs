//! Exact gradients by reverse-mode automatic differentiation.

mod var;

pub use var::Var;

use crate::objective::{Differentiable, Hints, Objective, closure_type};
use crate::parameters::{Parameters, Scalar, clear};
use core::cell::Cell;
use echidna::tape::{Tape, TapeGuard};
use std::vec::Vec;

std::thread_local! {
    /// Memory that one thread's evaluations reuse. An evaluation inside another finds it taken, and makes its own.
    static SPARE: Cell<Option<(Tape<f64>, Vec<Var>)>> = const { Cell::new(None) };
}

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

fn with_spare<R>(work: impl FnOnce(&mut Tape<f64>, &mut Vec<Var>) -> R) -> R {
    let (mut tape, mut inputs) = SPARE.take().unwrap_or_default();
    tape.clear();
    inputs.clear();
    let result = work(&mut tape, &mut inputs);
    SPARE.set(Some((tape, inputs)));
    result
}

impl<P: Parameters, C: Fn(&[Var]) -> Var> Objective for Autodiff<P, C> {
    type Point = P;

    fn value(&self, x: &P) -> P::Scalar {
        with_spare(|_, inputs| {
            inputs.extend(x.entries().iter().map(|entry| Var::from(entry.widen())));
            Scalar::narrow((self.closure)(inputs).value())
        })
    }

    fn hints(&self) -> Hints {
        Hints { trusted_gradient: true, ..Hints::default() }
    }
}

impl<P: Parameters, C: Fn(&[Var]) -> Var> Differentiable for Autodiff<P, C> {
    fn gradient(&self, x: &P, gradient: &mut P) {
        self.value_and_gradient(x, gradient);
    }

    fn value_and_gradient(&self, x: &P, gradient: &mut P) -> P::Scalar {
        with_spare(|tape, inputs| {
            inputs.extend(x.entries().iter().map(|entry| Var::input(tape, entry.widen())));
            let recording = TapeGuard::new(tape);
            let output = (self.closure)(inputs);
            drop(recording);
            match output.place() {
                // The inputs come first on the tape.
                Some(place) => {
                    for (entry, slope) in gradient.entries_mut().iter_mut().zip(tape.reverse(place)) {
                        *entry = Scalar::narrow(slope);
                    }
                }
                None => clear(gradient),
            }
            Scalar::narrow(output.value())
        })
    }
}
