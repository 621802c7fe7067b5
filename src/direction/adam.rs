//! Adam and AdamW.

use super::adaptive::{EPSILON, guard, normalized};
use super::{Direction, Kind, Position};
use crate::archive::Archive;
use crate::error::{Result, require_fraction, require_non_negative};
use crate::kernel::{sweep, vector::flush};
use crate::parameters::{Parameters, Scalar, clear, zeros_like};

/// Adam: m ← β₁m + (1 - β₁)g, v ← β₂v + (1 - β₂)g², and d = -m̂ / (√v̂ + ε) - λx,
/// where m̂ = m / (1 - β₁ᵗ) and v̂ = v / (1 - β₂ᵗ).
///
/// By default β₁ = 0.9, β₂ = 0.999, ε = 1e-8 and λ = 0. With λ > 0 it is AdamW.
///
/// Kingma and Ba, *Adam: a method for stochastic optimization*, 2015.
/// Loshchilov and Hutter, *Decoupled weight decay regularization*, 2019.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let adam = GradientDescent::new().direction(Adam::new(0.9, 0.99)).step(Fixed(0.1));
/// let x = adam.stop(MaxIterations(1)).minimize(&f, 1.0)?.x; // f = x²/2
/// assert!((x - 0.9).abs() < 1e-8);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Adam {
    betas: [f64; 2],
    epsilon: f64,
    weight_decay: f64,
}

impl Adam {
    /// The decay rates of the mean and of the mean square, each at least 0 and below 1.
    pub fn new(beta1: f64, beta2: f64) -> Self {
        Self { betas: [beta1, beta2], epsilon: EPSILON, weight_decay: 0.0 }
    }

    /// Sets ε.
    #[must_use]
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// Sets λ. The decay is no part of the objective, so such a run settles away from the objective's minimum:
    /// end it with a budget.
    #[must_use]
    pub fn weight_decay(self, weight_decay: f64) -> Self {
        Self { weight_decay, ..self }
    }
}

impl Default for Adam {
    fn default() -> Self {
        Self::new(0.9, 0.999)
    }
}

/// Adam's running means.
#[derive(Debug)]
pub struct Moments<P> {
    mean: P,
    squares: P,
    /// β₁ᵗ and β₂ᵗ.
    powers: [f64; 2],
}

impl<P: Parameters> Direction<P> for Adam {
    type State = Moments<P>;

    fn start(&self, x: &P) -> Result<Moments<P>> {
        require_fraction("Adam's beta1", self.betas[0])?;
        require_fraction("Adam's beta2", self.betas[1])?;
        require_non_negative("epsilon", self.epsilon)?;
        require_non_negative("the weight decay", self.weight_decay)?;
        Ok(Moments { mean: zeros_like(x), squares: zeros_like(x), powers: [1.0; 2] })
    }

    #[inline(always)]
    fn direct(&self, state: &mut Moments<P>, at: Position<'_, P>, direction: &mut P) {
        let narrow = P::Scalar::narrow;
        state.powers = [0, 1].map(|i| flush(state.powers[i] * self.betas[i]));
        let [keep_mean, keep_squares] = self.betas.map(narrow);
        let [add_mean, add_squares] = self.betas.map(|beta| narrow(1.0 - beta));
        let [unbias_mean, unbias_squares] = state.powers.map(|power| narrow(1.0 / (1.0 - power)));
        let (epsilon, decay) = (guard(self.epsilon), narrow(self.weight_decay));
        let outputs = [state.mean.entries_mut(), state.squares.entries_mut(), direction.entries_mut()];
        sweep(outputs, [at.gradient.entries(), at.x.entries()], move |[m, v, d], [g, x]| {
            *m = flush(keep_mean * *m + add_mean * g);
            *v = flush(keep_squares * *v + add_squares * g * g);
            *d = normalized(*m * unbias_mean, *v * unbias_squares, epsilon) - decay * x;
            []
        });
    }

    fn reset(&self, state: &mut Moments<P>) {
        clear(&mut state.mean);
        clear(&mut state.squares);
        state.powers = [1.0; 2];
    }

    fn momentum(&self) -> f64 {
        self.betas[0]
    }

    fn kind(&self) -> Kind {
        if self.weight_decay > 0.0 { Kind::Biased } else { Kind::Gradient }
    }

    fn record(&self, state: &mut Moments<P>, archive: &mut Archive) {
        archive.floats("adam.mean", state.mean.entries_mut());
        archive.floats("adam.squares", state.squares.entries_mut());
        archive.floats("adam.powers", &mut state.powers);
    }
}
