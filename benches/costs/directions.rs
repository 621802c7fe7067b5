//! Runs of fixed steps, beside a fused loop without checks.

use crate::bowl::Bowl;
use divan::{Bencher, black_box};
use downhill::nalgebra::{DVector, SVector};
use downhill::{Scalar, prelude::*};

const RATE: f64 = 1e-3;

/// The type and the length of a point.
#[derive(Clone, Copy, Debug)]
enum Point {
    Array2,
    SVector7,
    Vec(usize),
    DVectorF32(usize),
}

const POINTS: [Point; 9] = [
    Point::Array2,
    Point::SVector7,
    Point::Vec(7),
    Point::Vec(101),
    Point::Vec(10_007),
    Point::Vec(150_001),
    Point::Vec(10_000_019),
    Point::DVectorF32(101),
    Point::DVectorF32(150_001),
];

macro_rules! from_ones {
    ($time:ident($bencher:ident, $point:ident)) => {
        match $point {
            Point::Array2 => $time($bencher, [1.0; 2]),
            Point::SVector7 => $time($bencher, SVector::<f32, 7>::repeat(1.0)),
            Point::Vec(n) => $time($bencher, vec![1.0; n]),
            Point::DVectorF32(n) => $time($bencher, DVector::repeat(n, 1f32)),
        }
    };
}

fn steps(n: usize) -> usize {
    if n < 100 { 400 } else { 40 }
}

/// Takes the steps by `update(x, g, moments, [β₁ᵗ, β₂ᵗ])`.
fn time_loop<P: Parameters<Scalar = T>, T: Scalar>(
    bencher: Bencher,
    start: P,
    update: impl Fn(&mut T, T, [&mut T; 2], [T; 2]),
) {
    let bowl = Bowl::new(start.entries().len());
    bencher.bench_local(|| {
        let [mut x, mut g, mut m, mut v] = [(); 4].map(|()| black_box(&start).clone());
        let mut powers = [T::one(); 2];
        for _ in 0..steps(x.entries().len()) {
            black_box(bowl.evaluate(x.entries(), g.entries_mut()));
            powers = [powers[0] * T::narrow(0.9), powers[1] * T::narrow(0.999)];
            let moments = m.entries_mut().iter_mut().zip(v.entries_mut());
            let entries = x.entries_mut().iter_mut().zip(g.entries()).zip(moments);
            entries.for_each(|((x, &g), (m, v))| update(x, g, [m, v], powers));
        }
        black_box(x);
    });
}

/// The two benchmarks of one method. `$update` converts its constants by `$c`.
macro_rules! method {
    ($name:ident, $optimizer:expr, $c:ident => $update:expr) => {
        mod $name {
            use super::*;

            #[divan::bench(args = POINTS)]
            fn run(bencher: Bencher, point: Point) {
                fn time<P: Parameters>(bencher: Bencher, start: P) {
                    let n = start.entries().len();
                    let (bowl, optimizer) = (Bowl::new(n), $optimizer.stop(MaxIterations(steps(n))));
                    let f = from_fn(|x: &P, g: &mut P| bowl.evaluate(x.entries(), g.entries_mut()));
                    bencher.bench_local(|| {
                        black_box(optimizer.minimize(&f, black_box(&start).clone()).unwrap());
                    });
                }
                from_ones!(time(bencher, point));
            }

            #[divan::bench(args = POINTS)]
            fn by_hand(bencher: Bencher, point: Point) {
                fn time<P: Parameters<Scalar = T>, T: Scalar>(bencher: Bencher, start: P) {
                    let $c = T::narrow;
                    time_loop(bencher, start, $update);
                }
                from_ones!(time(bencher, point));
            }
        }
    };
}

method!(steepest, GradientDescent::new().step(Fixed(RATE / 9.0)), c => |x, g, _, _| *x -= c(RATE / 9.0) * g);

method!(momentum, GradientDescent::momentum(RATE / 99.0, 0.9), c => |x, g, [m, _], _| {
    *m = c(0.9) * *m + g;
    *x -= c(RATE / 99.0) * *m;
});

method!(rmsprop, GradientDescent::rmsprop(RATE), c => |x, g, [_, v], _| {
    *v = c(0.9) * *v + c(0.1) * g * g;
    *x -= c(RATE) * g / (v.sqrt() + c(1e-8));
});

method!(adam, GradientDescent::adam(RATE), c => |x, g, [m, v], powers| {
    (*m, *v) = (c(0.9) * *m + c(0.1) * g, c(0.999) * *v + c(0.001) * g * g);
    *x -= c(RATE) / (c(1.0) - powers[0]) * *m / ((*v * (c(1.0) - powers[1]).recip()).sqrt() + c(1e-8));
});
