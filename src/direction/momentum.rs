//! Directions that keep a velocity.

use super::{Direction, Position};
use crate::archive::Archive;
use crate::error::{Result, require_fraction};
use crate::kernel::{sweep, vector::flush};
use crate::parameters::{Parameters, Scalar, clear, zeros_like};

/// Polyak's heavy ball: v ← βv + g, and d = -v.
///
/// Polyak, *Some methods of speeding up the convergence of iteration methods*, 1964.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let heavy_ball = GradientDescent::new().direction(Momentum::new(0.9)).step(Fixed(0.5));
/// let x = heavy_ball.stop(MaxIterations(2)).minimize(&f, 1.0)?.x; // f = x²/2
/// assert!((x + 0.2).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct Momentum {
    beta: f64,
}

/// Nesterov's momentum in its one-gradient form: v ← βv + g, and d = -(g + βv).
///
/// Sutskever, Martens, Dahl and Hinton, *On the importance of initialization and momentum in deep learning*, 2013.
///
/// ```
/// # use downhill::prelude::*;
/// # let f = from_fn(|x: &f64, g: &mut f64| { *g = *x; x * x / 2.0 });
/// let nesterov = GradientDescent::new().direction(Nesterov::new(0.9)).step(Fixed(0.5));
/// let x = nesterov.stop(MaxIterations(1)).minimize(&f, 1.0)?.x; // f = x²/2
/// assert!((x - 0.05).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct Nesterov {
    beta: f64,
}

macro_rules! with_velocity {
    ($name:ident, $field:literal, |$beta:ident, $velocity:ident, $gradient:ident| $direction:expr) => {
        impl $name {
            /// `beta` is the share of the velocity that is kept, at least 0 and below 1. 0.9 is usual.
            pub fn new(beta: f64) -> Self {
                Self { beta }
            }
        }

        impl<P: Parameters> Direction<P> for $name {
            type State = P;

            fn start(&self, x: &P) -> Result<P> {
                require_fraction("the momentum", self.beta)?;
                Ok(zeros_like(x))
            }

            #[inline(always)]
            fn direct(&self, velocity: &mut P, at: Position<'_, P>, direction: &mut P) {
                let $beta = P::Scalar::narrow(self.beta);
                sweep(
                    [velocity.entries_mut(), direction.entries_mut()],
                    [at.gradient.entries()],
                    move |[v, d], [$gradient]| {
                        let $velocity = flush($beta * *v + $gradient);
                        (*v, *d) = ($velocity, $direction);
                        []
                    },
                );
            }

            #[inline(always)]
            fn is_fused(&self) -> bool {
                true
            }

            #[inline(always)]
            fn fused_step(&self, velocity: &mut P, at: Position<'_, P>, size: P::Scalar, to: &mut P) -> f64 {
                let ($beta, inputs) = (P::Scalar::narrow(self.beta), [at.x.entries(), at.gradient.entries()]);
                sweep([velocity.entries_mut(), to.entries_mut()], inputs, move |[v, to], [x, $gradient]| {
                    let $velocity = flush($beta * *v + $gradient);
                    (*v, *to) = ($velocity, x + size * $direction);
                    [$gradient * (*to - x)]
                })[0]
            }

            fn reset(&self, velocity: &mut P) {
                clear(velocity);
            }

            fn momentum(&self) -> f64 {
                self.beta
            }

            fn record(&self, velocity: &mut P, archive: &mut Archive) {
                archive.floats($field, velocity.entries_mut());
            }
        }
    };
}
with_velocity!(Momentum, "momentum.velocity", |beta, velocity, gradient| -velocity);
with_velocity!(Nesterov, "nesterov.velocity", |beta, velocity, gradient| -(gradient + beta * velocity));
