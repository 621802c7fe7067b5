//! Times each property check.
//!
//! `cargo run --release --example loss_costs --features testing`

use downhill::{prelude::*, testing::*};
use std::time::Instant;

fn main() {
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
        let times = (0..9).map(|_| {
            let start = Instant::now();
            check().expect("the loss is correct");
            start.elapsed().as_secs_f64()
        });
        println!("{name:<25} {:>6.1} ms", times.fold(f64::INFINITY, f64::min) * 1e3);
    }
}
