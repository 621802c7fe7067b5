//! Methods with a line search, beside the bare loss. The items that a row counts are evaluations.

use crate::bowl::Bowl;
use divan::{Bencher, black_box};
use downhill::{Scalar, prelude::*};

const SIZES: [usize; 5] = [15, 97, 1_009, 30_011, 300_007];
const STEPS: usize = 40;

#[divan::bench(types = [f64, f32], args = SIZES)]
fn bare_loss<T: Scalar>(bencher: Bencher, n: usize) {
    let (bowl, x, mut gradient) = (Bowl::new(n), vec![T::one(); n], vec![T::zero(); n]);
    bencher.counter(1usize).bench_local(|| bowl.evaluate(black_box(&x), &mut gradient));
}

fn time<T: Scalar>(bencher: Bencher, n: usize, method: &AnyOptimizer<Vec<T>>) {
    let bowl = Bowl::new(n);
    let f = from_fn(|x: &Vec<T>, g: &mut Vec<T>| bowl.evaluate(x, g));
    let run = || method.minimize(&f, vec![T::one(); n]).unwrap().evaluations;
    bencher.counter(run()).bench_local(run);
}

macro_rules! methods {
    ($($name:ident($n:ident) => $optimizer:expr,)+) => {$(
        #[divan::bench(types = [f64, f32], args = SIZES)]
        fn $name<T: Scalar>(bencher: Bencher, $n: usize) {
            time::<T>(bencher, $n, &$optimizer.stop(MaxIterations(STEPS)));
        }
    )+};
}

methods! {
    backtracking(n) => GradientDescent::new(),
    candidates(n) => GradientDescent::new().step(Candidates::new([1e-2, 1e-3])),
    barzilai_borwein(n) => GradientDescent::barzilai_borwein(),
    conjugate(n) => GradientDescent::conjugate_gradient(),
    quasi_newton(n) => GradientDescent::quasi_newton(),
    lbfgs(n) => GradientDescent::lbfgs(),
    lbfgs_bounded(n) => GradientDescent::lbfgs().bounds((0..n).map(|i| (i as f64).sin() / 2.0).collect::<Vec<_>>(), 2.0),
    lbfgs_l1(n) => GradientDescent::lbfgs().l1(1e-3),
}
