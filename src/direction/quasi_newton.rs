//! The quasi-Newton method that suits the number of variables.

use super::{Bfgs, Direction, Kind, Lbfgs, Position, Secant};
use crate::archive::Archive;
use crate::error::Result;
use crate::parameters::Parameters;

/// Up to here a dense update costs a few microseconds, and it needs fewer evaluations on hard problems.
const MOST_DENSE: usize = 100;

/// [`Bfgs`] for up to 100 variables and [`Lbfgs`] for more: the direction of [`minimize`](crate::minimize).
///
/// See [`GradientDescent::quasi_newton`](crate::GradientDescent::quasi_newton) for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QuasiNewton;

/// The state of whichever method was chosen.
#[derive(Debug)]
pub enum Chosen<Dense, Limited> {
    Dense(Dense),
    Limited(Limited),
}

macro_rules! chosen {
    ($state:expr, $method:ident($($argument:expr),*)) => {
        match $state {
            Chosen::Dense(state) => Direction::<P>::$method(&Bfgs::default(), state $(, $argument)*),
            Chosen::Limited(state) => Direction::<P>::$method(&Lbfgs::default(), state $(, $argument)*),
        }
    };
}

impl<P: Parameters> Direction<P> for QuasiNewton {
    type State = Chosen<<Bfgs as Direction<P>>::State, <Lbfgs as Direction<P>>::State>;

    fn start(&self, x: &P) -> Result<Self::State> {
        if x.entries().len() <= MOST_DENSE {
            Bfgs::default().start(x).map(Chosen::Dense)
        } else {
            Lbfgs::default().start(x).map(Chosen::Limited)
        }
    }

    #[inline(always)]
    fn direct(&self, state: &mut Self::State, at: Position<'_, P>, direction: &mut P) {
        chosen!(state, direct(at, direction));
    }

    #[inline(always)]
    fn learn(&self, state: &mut Self::State, step: Secant<'_, P>) {
        chosen!(state, learn(step));
    }

    fn reset(&self, state: &mut Self::State) {
        chosen!(state, reset());
    }

    #[inline(always)]
    fn is_scaled(&self, state: &Self::State) -> bool {
        chosen!(state, is_scaled())
    }

    fn kind(&self) -> Kind {
        Kind::Curvature
    }

    fn record(&self, state: &mut Self::State, archive: &mut Archive) {
        chosen!(state, record(archive));
    }
}
