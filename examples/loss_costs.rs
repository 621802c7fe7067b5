//! Times automatic differentiation against the plain loss, and each property check.
//!
//! `cargo run --release --example loss_costs --features autodiff,testing`

use downhill::{prelude::*, testing::*};
use std::{hint::black_box, time::Instant};

fn main() {
    /// The least time of one call, in nanoseconds.
    fn time<R>(calls: usize, mut call: impl FnMut() -> R) -> f64 {
        let rounds = (0..9).map(|_| {
            let start = Instant::now();
            (0..calls).for_each(|_| drop(black_box(call())));
            start.elapsed().as_secs_f64() * 1e9 / calls as f64
        });
        rounds.fold(f64::INFINITY, f64::min)
    }

    // One formula serves as both losses: only the type of `x` differs.
    macro_rules! compare {
        ($name:expr, $x:ident => $formula:expr) => {
            for n in [2, 100, 10_000] {
                let x: Vec<f64> = (0..n).map(|i| (i as f64).sin()).collect();
                let (plain, taped, mut gradient) =
                    (|$x: &[f64]| -> f64 { $formula }, autodiff(|$x| $formula), x.clone());
                let alone = time(100_000 / n, || plain(black_box(&x)));
                let both = time(100_000 / n, || taped.value_and_gradient(black_box(&x), &mut gradient));
                println!(
                    "{:<10} n = {n:<6} plain {alone:>9.1} ns, autodiff {both:>9.0} ns: {:.0}x",
                    $name,
                    both / alone
                );
            }
        };
    }
    compare!("Rosenbrock", x => x.windows(2).map(|w| 100.0 * (w[1] - w[0] * w[0]).powi(2) + (1.0 - w[0]).powi(2)).sum());
    compare!("softplus", x => x.iter().map(|x| x.exp().ln_1p()).sum());

    let f = from_samples(10, |x: &[f64; 10], i, gradient| {
        gradient[i] = x[i].sinh();
        x[i].cosh()
    });
    let points = within([-1.0; 10], [1.0; 10]);
    let checks: [(&str, &dyn Fn() -> _); 5] = [
        ("check_gradient", &|| check_gradient(&f, points)),
        ("check_convex", &|| check_convex(&f, points)),
        ("check_lipschitz_gradient", &|| check_lipschitz_gradient(&f, points, 1.0)),
        ("check_converges", &|| check_converges(&GradientDescent::lbfgs(), &f, points)),
        ("check_finite_sum", &|| check_finite_sum(&f, points)),
    ];
    for (name, check) in checks {
        println!("{name:<25} {:>6.1} ms", time(1, || check().expect("the loss is correct")) / 1e6);
    }
}
