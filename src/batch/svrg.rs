//! Mini-batches with their noise taken out.

use super::mini::Cursor;
use super::{Batch, Kind, MiniBatch};
use crate::archive::Archive;
use crate::error::{Interrupt, Result};
use crate::kernel::sweep;
use crate::objective::{Context, FiniteSum, Value};
use crate::parameters::{Parameters, Scalar, assign, require_length};

/// Stochastic variance-reduced gradient: g = ∇f_B(x) - ∇f_B(a) + ∇f(a), for the batch B and the point a at which the
/// epoch began. The noise vanishes at the minimum, so a fixed step converges.
///
/// Each step evaluates its batch twice, and each epoch the whole objective once.
///
/// Johnson and Zhang, *Accelerating stochastic gradient descent using predictive variance reduction*, 2013.
///
/// ```
/// # use downhill::prelude::*;
/// # use downhill::nalgebra::DVector;
/// let model = LinearRegression::from_rows(&[0.0, 1.0, 2.0, 3.0], 1, &[1.0, 3.0, 2.0, 6.0])?;
/// let svrg = GradientDescent::new().step(Fixed(0.05)).batch(Svrg::new(MiniBatch::new(2)));
/// let solution = svrg.minimize(&model, DVector::<f64>::zeros(2))?;
/// assert!(solution.converged() && (solution.x[1] - 1.4).abs() < 1e-10);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct Svrg {
    batches: MiniBatch,
}

impl Svrg {
    /// Corrects the given mini-batches.
    pub fn new(batches: MiniBatch) -> Self {
        Self { batches }
    }
}

/// The point at which the epoch began, and what is known there.
#[derive(Debug)]
pub struct Anchor<P> {
    cursor: Cursor,
    x: P,
    value: f64,
    gradient: P,
    batch_gradient: P,
    /// Absent until the current batch has been evaluated at the anchor.
    batch_value: Option<f64>,
}

impl<F: FiniteSum + ?Sized> Batch<F> for Svrg {
    type State = Anchor<F::Point>;

    fn start(&self, objective: &F, x: &F::Point) -> Result<Self::State> {
        let cursor = self.batches.start(objective, x)?;
        Ok(Anchor {
            cursor,
            x: x.clone(),
            value: 0.0,
            gradient: x.clone(),
            batch_gradient: x.clone(),
            batch_value: None,
        })
    }

    #[inline(always)]
    fn advance(&self, anchor: &mut Self::State, objective: &F) -> bool {
        anchor.batch_value = None;
        self.batches.advance(&mut anchor.cursor, objective)
    }

    fn evaluate(
        &self,
        anchor: &mut Self::State,
        objective: &F,
        x: &F::Point,
        gradient: &mut F::Point,
        context: &mut Context<'_, Value<F>>,
    ) -> Result<Value<F>, Interrupt> {
        let Anchor { cursor, batch_gradient, .. } = anchor;
        let at_anchor = match anchor.batch_value {
            Some(value) => value,
            None => self.batches.evaluate(cursor, objective, &anchor.x, batch_gradient, context)?.widen(),
        };
        anchor.batch_value = Some(at_anchor);
        let value = self.batches.evaluate(cursor, objective, x, gradient, context)?.widen();
        require_length("the gradient", batch_gradient, x.entries().len())?;
        require_length("the gradient", gradient, x.entries().len())?;
        // The value gets the matching linear term, so that a line search sees one consistent function.
        let inputs = [&anchor.gradient, &*batch_gradient, x, &anchor.x].map(Parameters::entries);
        let [linear] = sweep([gradient.entries_mut()], inputs, |[g], [whole, batch, x, anchor]| {
            *g = (*g - batch) + whole;
            [(whole - batch) * (x - anchor)]
        });
        Ok(Scalar::narrow(value - at_anchor + linear + anchor.value))
    }

    fn weight(&self, anchor: &Self::State) -> f64 {
        Batch::<F>::weight(&self.batches, &anchor.cursor)
    }

    fn kind(&self) -> Kind {
        Kind::Anchored
    }

    fn anchor(&self, anchor: &mut Self::State, x: &F::Point, value: Value<F>, gradient: &F::Point) {
        assign(&mut anchor.x, x);
        assign(&mut anchor.gradient, gradient);
        anchor.value = value.widen();
    }

    fn record(&self, anchor: &mut Self::State, archive: &mut Archive) {
        Batch::<F>::record(&self.batches, &mut anchor.cursor, archive);
        archive.floats("svrg.x", anchor.x.entries_mut());
        archive.floats("svrg.gradient", anchor.gradient.entries_mut());
        archive.float("svrg.value", &mut anchor.value);
    }
}
