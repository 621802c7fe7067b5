//! Gradient clipping.

use super::{Direction, Kind, Position, Secant};
use crate::archive::Archive;
use crate::error::{Interrupt, Result, require_positive};
use crate::kernel::vector;
use crate::objective::{Context, Differentiable};
use crate::parameters::{Parameters, Scalar};

/// Hands another direction the gradient g · min(1, c / ‖g‖₂), whose norm is at most c.
///
/// Pascanu, Mikolov and Bengio, *On the difficulty of training recurrent neural networks*, 2013.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let careful = GradientDescent::new().direction(Clipped::new(Steepest, 2.0)).step(Fixed(0.5));
/// assert_eq!(careful.stop(MaxIterations(1)).minimize(&f, 128.0)?.x, 127.0); // f = x²/2
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct Clipped<D> {
    inner: D,
    max_norm: f64,
}

impl<D> Clipped<D> {
    /// Wraps `inner`; `max_norm` is c.
    pub fn new(inner: D, max_norm: f64) -> Self {
        Self { inner, max_norm }
    }
}

impl<P: Parameters, D: Direction<P>> Direction<P> for Clipped<D> {
    /// The inner state, and room for the clipped gradient.
    type State = (D::State, P);

    fn start(&self, x: &P) -> Result<Self::State> {
        require_positive("the clipping norm", self.max_norm)?;
        Ok((self.inner.start(x)?, x.clone()))
    }

    #[inline(always)]
    fn direct(&self, (state, clipped): &mut Self::State, at: Position<'_, P>, direction: &mut P) {
        let mut at = Position { ..at };
        if at.gradient_norm > self.max_norm && self.kind() == Kind::Curvature {
            // Such a direction is linear in the gradient, and needs the true one for its differences.
            let factor = Scalar::narrow(self.max_norm / at.gradient_norm);
            self.inner.direct(state, at, direction);
            return vector::scale(direction.entries_mut(), factor);
        }
        if at.gradient_norm > self.max_norm {
            let factor = Scalar::narrow(self.max_norm / at.gradient_norm);
            vector::scaled(clipped.entries_mut(), factor, at.gradient.entries());
            (at.gradient, at.gradient_norm) = (clipped, self.max_norm);
        }
        self.inner.direct(state, at, direction);
    }

    fn update_model(
        &self,
        (state, _): &mut Self::State,
        at: Position<'_, P>,
        objective: &dyn Differentiable<Point = P>,
        context: &mut Context<'_, P::Scalar>,
    ) -> Result<(), Interrupt> {
        self.inner.update_model(state, at, objective, context)
    }

    fn reject(&self, (state, _): &mut Self::State) -> bool {
        self.inner.reject(state)
    }

    fn has_run_off(&self, (state, _): &Self::State) -> bool {
        self.inner.has_run_off(state)
    }

    fn learn(&self, (state, _): &mut Self::State, step: Secant<'_, P>) {
        self.inner.learn(state, step);
    }

    fn reset(&self, (state, _): &mut Self::State) {
        self.inner.reset(state);
    }

    fn is_scaled(&self, (state, _): &Self::State) -> bool {
        self.inner.is_scaled(state)
    }

    fn momentum(&self) -> f64 {
        self.inner.momentum()
    }

    fn kind(&self) -> Kind {
        match self.inner.kind() {
            Kind::Steepest => Kind::Gradient,
            kind => kind,
        }
    }

    fn record(&self, (state, _): &mut Self::State, archive: &mut Archive) {
        self.inner.record(state, archive);
    }
}
