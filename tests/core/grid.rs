//! Every direction with every step rule and every penalty, in both precisions.

use crate::problems::*;
use downhill::{Scalar, prelude::*};

/// A problem's minimizers: free, within the bounds, under L1, and under both.
struct Problem {
    f: fn(&[f64], &mut [f64]) -> f64,
    minimizers: [[f64; 2]; 4],
}

const BOUNDS: [[f64; 2]; 2] = [[-5.0, -0.5], [1.0, 5.0]];
const L1: [f64; 2] = [2.0, 24.0];

// Each follows from the optimality conditions: a linear system in the entries that are neither bound nor zero.
const PROBLEMS: [Problem; 2] = [
    Problem { f: bowl, minimizers: [[3.0, -1.0], [1.0, -0.5], [2.0, 0.0], [1.0, 0.0]] },
    Problem { f: coupled, minimizers: [[2.0, 2.0], [1.0, 13.0 / 11.0], [3.0 / 11.0, 0.0], [3.0 / 11.0, 0.0]] },
];

fn check<T: Scalar, D, S>(name: &str, base: GradientDescent<D, S>)
where
    D: Direction<Vec<T>> + Clone + Send + Sync + 'static,
    S: for<'f> Step<dyn Differentiable<Point = Vec<T>> + 'f> + Clone + Send + Sync + 'static,
{
    let bounded = base.clone().bounds(BOUNDS[0], BOUNDS[1]);
    let methods: [Method<T>; 4] =
        [base.clone(), bounded.clone(), base.l1(L1), bounded.l1(L1)].map(|method| Box::new(method) as _);
    judge(name, methods);
}

fn judge<T: Scalar>(name: &str, methods: [Method<T>; 4]) {
    for (number, problem) in PROBLEMS.iter().enumerate() {
        let f = |x: &[T], g: &mut [T]| {
            let mut wide = [0.0; 2];
            let value = (problem.f)(&[x[0].widen(), x[1].widen()], &mut wide);
            g.copy_from_slice(&wide.map(T::narrow));
            T::narrow(value)
        };
        for (penalty, (method, expected)) in methods.iter().zip(problem.minimizers).enumerate() {
            let label = format!("{name}, problem {number}, penalty {penalty}, ε {:.0e}", T::PRECISION);
            let result = solve(&**method, f, &[-1.0, 0.75].map(T::narrow));
            let solution = assert_converges(&label, result, &expected, 4.0 * T::PRECISION.sqrt());
            assert_eq!(solution.termination, Termination::PrecisionFloor, "{label}");
            assert!(expected[1] != 0.0 || solution.x[1].is_zero(), "{label}: {solution}");
        }
    }
}

macro_rules! grid {
    ($($name:ident: $direction:expr => $($step:expr),+;)+) => {$(
        #[test]
        fn $name() {$(
            check::<f64, _, _>(stringify!($step), GradientDescent::new().direction($direction).step($step));
            check::<f32, _, _>(stringify!($step), GradientDescent::new().direction($direction).step($step));
        )+}
    )+};
}

type Solve<P> = fn(&P, &P, &mut P);

fn jacobi<T: Scalar>() -> Preconditioned<Solve<Vec<T>>> {
    Preconditioned::new(|_, g, out| out.copy_from_slice(&[g[0] / T::narrow(15.0), g[1] / T::narrow(25.0)]))
}

grid! {
    steepest: Steepest => Fixed(0.02), InverseTime::new(0.04, 0.001), Backtracking::default(), Wolfe::default(), BarzilaiBorwein, Candidates::new([0.3, 0.1, 0.01]);
    momentum: Momentum::new(0.8) => Fixed(0.01), Backtracking::default(), Wolfe::default();
    nesterov: Nesterov::new(0.8) => Fixed(0.01), Backtracking::default(), Wolfe::default();
    sign: Sign => Exponential::new(0.5, 0.98), Backtracking::default(), Wolfe::default();
    adagrad: Adagrad::default() => Fixed(0.5), Backtracking::default(), Wolfe::default();
    rmsprop: RmsProp::default() => Exponential::new(0.2, 0.99), Backtracking::default(), Wolfe::default();
    adam: Adam::default() => Fixed(0.05), Backtracking::default(), Wolfe::default();
    conjugate: ConjugateGradient => Backtracking::default(), Wolfe::new(1e-4, 0.1), BarzilaiBorwein;
    bfgs: Bfgs::default() => Fixed(0.5), Backtracking::default(), Wolfe::default();
    lbfgs: Lbfgs::default() => Fixed(0.5), Backtracking::default(), Wolfe::default();
    preconditioned: jacobi() => Fixed(0.8), Backtracking::default(), Wolfe::default();
    clipped: Clipped::new(Momentum::new(0.5), 3.0) => Fixed(0.02), Wolfe::default();
}
