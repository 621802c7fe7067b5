//! Gradients by finite differences.

use super::partial::Partial;
use crate::error::{Interrupt, Result};
use crate::objective::differences::{Differences, Neighborhood, Task};
use crate::objective::{
    Context, Differentiable, Hints, Objective, TryValueFn, Value, ValueFn, differentiate_by_trying,
};
use crate::parameters::{Parameters, Scalar};
use alloc::boxed::Box;
use num_traits::Float;

/// An objective from a closure that gives only the value. Its gradient is (f(x + h·eᵢ) - f(x - h·eᵢ)) / 2h.
///
/// The closure takes a reference to the type of the start, such as `&Vec<f64>` or `&[f64; N]`, and not a slice
/// `&[f64]`. For a function of a slice, write `finite_diff(|x: &Vec<f64>| loss(x))`.
///
/// The step h starts at about ε^⅓ of each variable's magnitude, and adapts to the values seen: it grows where rounding
/// or noise hides the change, and shrinks where the loss bends. Where the value moves in jumps, as a rounded one does,
/// the slope is taken over many of them.
///
/// A run remembers each variable's step and curvature, so most of its gradients cost one call an entry. It takes more
/// only where they gain digits, and ends once the gradient is no larger than its error. Outside a run an entry
/// ordinarily costs two calls. Every call counts as an evaluation.
///
/// No call leaves the run's [bounds](crate::GradientDescent::bounds). At a bound, or where the loss is NaN or infinite
/// on one side, differences are one-sided. A variable that seems to have no effect is probed far away, so a loss that
/// panics outside its domain needs bounds.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = finite_diff(|x: &[f64; 2]| (x[0] - 1.0).powi(2) + (x[1] - 2.0).cosh());
/// let [x, y] = minimize(&f, [0.0, 0.0])?.x;
/// assert!((x - 1.0).abs() < 1e-8 && (y - 2.0).abs() < 1e-8);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn finite_diff<P: Parameters, C: Fn(&P) -> P::Scalar>(loss: C) -> FiniteDiff<ValueFn<P, C>> {
    FiniteDiff(ValueFn::new(loss))
}

/// [`finite_diff`] for a loss that can fail. Its first error ends the run, as [`Error::Objective`](crate::Error).
///
/// ```
/// use downhill::{Error, prelude::*};
///
/// let f = try_finite_diff(|x: &f64| if *x < 2.0 { Ok((x - 3.0).powi(2)) } else { Err("the mesh is too coarse") });
/// assert!(matches!(minimize(&f, 1.0), Err(Error::Objective(..))));
/// ```
pub fn try_finite_diff<P, C, E>(loss: C) -> FiniteDiff<TryValueFn<P, C>>
where
    P: Parameters,
    C: Fn(&P) -> Result<P::Scalar, E>,
    E: Into<Box<dyn core::error::Error + Send + Sync>>,
{
    FiniteDiff(TryValueFn::new(loss))
}

/// Gives any [`Objective`] a gradient, in the way that [`finite_diff`] describes.
///
/// ```
/// use downhill::prelude::*;
///
/// struct Catenary;
/// impl Objective for Catenary {
///     type Point = f64;
///     fn value(&self, x: &f64) -> f64 { (x - 3.0).cosh() }
/// }
/// assert!((minimize(&FiniteDiff(Catenary), 0.0)?.x - 3.0).abs() < 1e-8);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct FiniteDiff<F>(pub F);

impl<F: Objective> Objective for FiniteDiff<F> {
    type Point = F::Point;

    fn value(&self, x: &F::Point) -> Value<F> {
        self.0.value(x)
    }

    fn check_start(&self, x: &F::Point) -> Result<()> {
        self.0.check_start(x)
    }

    fn try_value(&self, x: &F::Point, context: &mut Context<'_, Value<F>>) -> Result<Value<F>, Interrupt> {
        let differences = context.differences.take();
        let value = self.0.try_value(x, context)?;
        if let Some(differences) = differences {
            differences.remember(x.entries(), value.widen());
        }
        Ok(value)
    }

    fn hints(&self) -> Hints {
        Hints { cheap_value: true, trusted_gradient: true, differenced: true }
    }

    fn conclude(&self, reason: Interrupt) -> Interrupt {
        self.0.conclude(reason)
    }
}

impl<F: Objective> Differentiable for FiniteDiff<F> {
    differentiate_by_trying!();

    fn try_value_and_gradient(
        &self,
        x: &F::Point,
        gradient: &mut F::Point,
        context: &mut Context<'_, Value<F>>,
    ) -> Result<Value<F>, Interrupt> {
        differentiate(&self.0, x, gradient, context, Probe::in_turn)
    }
}

/// A way to run a task on each entry.
pub(super) type Schedule<'a, 'c, F> =
    fn(&mut Probe<'a, 'c, F>, &mut [Partial], Task<'_, Value<F>>) -> Result<(), Interrupt>;

/// Returns the value of `loss` at `x`, and writes its differenced `gradient`.
pub(super) fn differentiate<'a, 'c, F: Objective>(
    loss: &'a F,
    x: &F::Point,
    gradient: &mut F::Point,
    context: &'a mut Context<'c, Value<F>>,
    schedule: Schedule<'a, 'c, F>,
) -> Result<Value<F>, Interrupt> {
    // Taking the run's state keeps it from any other differenced loss that is part of the same objective.
    let (mut own, bounds) = (Differences::default(), context.bounds());
    let differences = context.differences.take().unwrap_or(&mut own);
    let value = match differences.recall(x.entries()) {
        Some(value) => Scalar::narrow(value),
        None => loss.try_value(x, context)?,
    };
    if value.is_finite() {
        let mut probe = Probe { loss, point: x.clone(), context, schedule };
        differences.gradient(&mut probe, (x.entries(), value.widen()), bounds, gradient.entries_mut())?;
    } else {
        gradient.entries_mut().fill(Float::nan());
    }
    Ok(value)
}

/// A loss, and a copy of the point to displace.
pub(super) struct Probe<'a, 'c, F: Objective> {
    pub(super) loss: &'a F,
    pub(super) point: F::Point,
    pub(super) context: &'a mut Context<'c, Value<F>>,
    schedule: Schedule<'a, 'c, F>,
}

impl<F: Objective> Probe<'_, '_, F> {
    fn in_turn(&mut self, partials: &mut [Partial], task: Task<'_, Value<F>>) -> Result<(), Interrupt> {
        let mut value = |point: &F::Point| self.loss.try_value(point, self.context);
        partials.iter_mut().enumerate().try_for_each(|entry| run_task(task, entry, &mut self.point, &mut value))
    }
}

/// Runs `task` on one entry of `point`, and puts that entry back.
pub(super) fn run_task<P: Parameters>(
    task: Task<'_, P::Scalar>,
    (i, partial): (usize, &mut Partial),
    point: &mut P,
    mut value: impl FnMut(&P) -> Result<P::Scalar, Interrupt>,
) -> Result<(), Interrupt> {
    let at = point.entries()[i];
    let outcome = task(i, partial, &mut |to| {
        point.entries_mut()[i] = to;
        Ok(value(point)?.widen())
    });
    point.entries_mut()[i] = at;
    outcome
}

impl<F: Objective> Neighborhood<Value<F>> for Probe<'_, '_, F> {
    fn value(&mut self, entry: &dyn Fn(usize) -> Value<F>) -> Result<f64, Interrupt> {
        let mut point = self.point.clone();
        point.entries_mut().iter_mut().enumerate().for_each(|(i, to)| *to = entry(i));
        Ok(self.loss.try_value(&point, self.context)?.widen())
    }

    fn for_each(&mut self, partials: &mut [Partial], task: Task<'_, Value<F>>) -> Result<(), Interrupt> {
        (self.schedule)(self, partials, task)
    }
}
