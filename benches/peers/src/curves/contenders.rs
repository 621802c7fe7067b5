//! A curve in the forms that each contender takes.

use crate::timing::{Timed, least_in};
use argmin_nalgebra::{Const, DVector, Dyn, OMatrix, Owned, SVector};
use downhill::prelude::*;
use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use std::cell::Cell;

/// The settings that [`Curve::run`] takes. Each of downhill's is followed by the peer's on the same slopes.
#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Autodiff,
    PeerWithNumDual,
    ByHand,
    PeerByHand,
}

/// Each row has two predictors, of which most models use one.
pub struct Data {
    pub inputs: Vec<[f64; 2]>,
    pub targets: Vec<f64>,
}

/// A time, with the parameters and then the sum of squares as its answer. A failure has no answer.
pub struct Outcome {
    pub timed: Timed,
    /// The points at which the model was evaluated.
    pub evaluations: usize,
}

/// Fits a model from a start, by one contender, again and again for so many seconds.
pub type Curve = fn(&Data, &[f64], Contender, f64) -> Outcome;

pub type Jacobian<const N: usize> = OMatrix<f64, Dyn, Const<N>>;

/// A problem for the crate `levenberg-marquardt`, with its number of parameters fixed as it compiles.
#[derive(Clone, Copy)]
pub struct Peer<'a, const N: usize> {
    pub parameters: [f64; N],
    pub residuals: &'a dyn Fn(&[f64; N]) -> DVector<f64>,
    pub jacobian: &'a dyn Fn(&[f64; N]) -> Jacobian<N>,
}

impl<const N: usize> LeastSquaresProblem<f64, Dyn, Const<N>> for Peer<'_, N> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Const<N>>;
    type ParameterStorage = Owned<f64, Const<N>>;

    fn set_params(&mut self, parameters: &SVector<f64, N>) {
        self.parameters = (*parameters).into();
    }

    fn params(&self) -> SVector<f64, N> {
        self.parameters.into()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        Some((self.residuals)(&self.parameters))
    }

    fn jacobian(&self) -> Option<Jacobian<N>> {
        Some((self.jacobian)(&self.parameters))
    }
}

/// The parameters, the sum of squares and the evaluations.
type Found<const N: usize> = Option<([f64; N], f64, usize)>;

pub fn time<const N: usize>(seconds: f64, work: &dyn Fn() -> Found<N>) -> Outcome {
    let evaluations = Cell::new(0);
    let timed = least_in(seconds, work, |found| {
        let Some((parameters, value, count)) = found else { return Vec::new() };
        evaluations.set(count);
        [&parameters[..], &[value]].concat()
    });
    Outcome { timed, evaluations: evaluations.get() }
}

pub fn time_peer<const N: usize>(seconds: f64, peer: Peer<'_, N>) -> Outcome {
    time(seconds, &|| {
        let (solved, report) = LevenbergMarquardt::new().minimize(peer);
        Some((solved.parameters, 2.0 * report.objective_function, report.number_of_evaluations))
    })
}

pub fn time_ours<const N: usize>(seconds: f64, f: &dyn Differentiable<Point = [f64; N]>, start: [f64; N]) -> Outcome {
    time(seconds, &|| {
        let solution = GradientDescent::least_squares().minimize(f, start).ok()?;
        solution.converged().then_some((solution.x, solution.value, solution.evaluations))
    })
}

/// The matrix with each of `rows`, which gives a row's slopes.
#[inline(always)]
pub fn jacobian<const N: usize>(count: usize, row: impl Fn(usize) -> [f64; N]) -> Jacobian<N> {
    let mut matrix = Jacobian::<N>::zeros(count);
    for i in 0..count {
        row(i).into_iter().enumerate().for_each(|(j, slope)| matrix[(i, j)] = slope);
    }
    matrix
}

/// A [`Curve`] from a formula, which is compiled for each number type, and from its value and slopes by hand.
macro_rules! curve {
    ($n:literal, |$b:ident, $input:pat_param| $formula:expr, $by_hand:expr) => {
        |data: &Data, start: &[f64], contender: Contender, seconds: f64| {
            use downhill::prelude::{Dual, NonlinearRegression, from_residual_rows};
            use num_dual::DualSVec64;
            use $crate::curves::contenders::{Peer, jacobian, time, time_ours, time_peer};

            let (Data { inputs, targets }, start) = (data, <[f64; $n]>::try_from(start).expect("the start fits"));
            let plain = |$b: &[f64; $n], &$input: &[f64; 2]| -> f64 { $formula };
            let theirs = |$b: &[DualSVec64<$n>; $n], &$input: &[f64; 2]| -> DualSVec64<$n> { $formula };
            let by_hand = |$b: &[f64; $n], &$input: &[f64; 2]| -> (f64, [f64; $n]) { $by_hand };
            let residuals = &|b: &[f64; $n]| {
                inputs.iter().zip(targets).map(|(input, target)| plain(b, input) - target).collect::<Vec<_>>().into()
            };
            match contender {
                Contender::Autodiff => time(seconds, &|| {
                    let model = NonlinearRegression::new(|$b: &[Dual<$n>; $n], &$input| $formula, inputs, targets);
                    model.ok()?.fit(start).ok().map(|fit| (fit.parameters, fit.value, fit.evaluations))
                }),
                Contender::PeerWithNumDual => {
                    let jacobian = &|b: &[f64; $n]| {
                        let b = std::array::from_fn(|j| DualSVec64::from_re(b[j]).derivative(j));
                        let size = (downhill::nalgebra::Const::<$n>, downhill::nalgebra::U1);
                        jacobian(inputs.len(), |i| theirs(&b, &inputs[i]).eps.unwrap_generic(size.0, size.1).into())
                    };
                    time_peer(seconds, Peer { parameters: start, residuals, jacobian })
                }
                Contender::ByHand => {
                    let f = from_residual_rows(inputs.len(), |b, i, gradient| {
                        let value;
                        (value, *gradient) = by_hand(b, &inputs[i]);
                        value - targets[i]
                    });
                    time_ours(seconds, &f, start)
                }
                Contender::PeerByHand => {
                    let jacobian = &|b: &[f64; $n]| jacobian(inputs.len(), |i| by_hand(b, &inputs[i]).1);
                    time_peer(seconds, Peer { parameters: start, residuals, jacobian })
                }
            }
        }
    };
}
pub(super) use curve;
