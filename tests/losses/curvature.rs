use crate::{Loss, normal, rosenbrock, uniform};
use downhill::nalgebra::Matrix2;
use downhill::{Error, prelude::*};

#[test]
fn the_hessian_of_rosenbrock_s_function() {
    let exact = from_fn(|&[x, y]: &[f64; 2], gradient: &mut [f64; 2]| {
        *gradient = [-400.0 * x * (y - x * x) - 2.0 * (1.0 - x), 200.0 * (y - x * x)];
        rosenbrock(x, y)
    });
    let [differenced, offset] =
        [0.0, 1e3].map(|offset| finite_diff(move |&[x, y]: &[f64; 2]| rosenbrock(x, y) + offset));
    for (f, tolerance) in [(&exact as Loss<[f64; 2]>, 1e-8), (&differenced, 1e-5), (&offset, 1e-4)] {
        for [x, y] in [[1.0, 1.0], [-1.2, 1.0], [0.0, 0.0], [1e-17, 1.0], [30.0, -1e-3]] {
            let expected = Matrix2::new(1200.0 * x * x - 400.0 * y + 2.0, -400.0 * x, -400.0 * x, 200.0);
            let found = hessian(f, &[x, y]).unwrap();
            assert!((&found - expected).norm() <= tolerance * expected.norm(), "at {x}, {y}: {found}");
            assert_eq!(found, found.transpose());
        }
    }
}

#[test]
fn stationary_points_are_told_apart_in_any_units() {
    use StationaryKind::*;
    type Formula = fn(f64, f64) -> (f64, [f64; 2]);
    let cases: [(Formula, [f64; 2], StationaryKind); 10] = [
        (|x, y| (x * x + x * y + y * y, [2.0 * x + y, x + 2.0 * y]), [0.0, 0.0], Minimum),
        (|x, y| (x.cosh() + y.cosh(), [x.sinh(), y.sinh()]), [1e-17, -1e-9], Minimum),
        (|x, y| (x.cos() + y.cos(), [-x.sin(), -y.sin()]), [0.0, 0.0], Maximum),
        (|x, y| (x * y, [y, x]), [0.0, 0.0], Saddle),
        (|x, y| (x * x - 1e-10 * y * y, [2.0 * x, -2e-10 * y]), [0.0, 0.0], Saddle),
        (|x, y| (x * x + y.powi(3), [2.0 * x, 3.0 * y * y]), [0.0, 0.0], Undetermined),
        (|x, y| (x * x + y.powi(3), [2.0 * x, 3.0 * y * y]), [0.0, 1e-9], Undetermined),
        (|x, y| (x * x - y.powi(4), [2.0 * x, -4.0 * y.powi(3)]), [0.0, 0.0], Undetermined),
        (|x, y| ((x + 0.3 * y).powi(2), [2.0 * (x + 0.3 * y), 0.6 * (x + 0.3 * y)]), [-0.3, 1.0], Undetermined),
        (|_, _| (1.0, [0.0; 2]), [1.0, 2.0], Undetermined),
    ];
    for (index, (formula, [x, y], kind)) in cases.into_iter().enumerate() {
        for (scale, unit) in [(1.0, 1.0), (1e-30, 1e6), (1e30, 1e-6)] {
            let f = from_fn(|p: &[f64; 2], gradient: &mut [f64; 2]| {
                let (value, [by_x, by_y]) = formula(p[0], p[1] / unit);
                *gradient = [scale * by_x, scale * by_y / unit];
                scale * value
            });
            for f in [&f as Loss<[f64; 2]>, &FiniteDiff(&f)] {
                assert_eq!(stationary_kind(f, &[x, y * unit]).unwrap(), kind, "{index} at scale {scale}");
            }
        }
    }
}

#[test]
fn the_directional_derivative_scales_with_the_direction() {
    let f = finite_diff(|x: &Vec<f64>| x[0].ln() + x[1] * x[1]);
    assert!((directional_derivative(&f, &vec![2.0, 3.0], &vec![4.0, -1.0]).unwrap() + 4.0).abs() < 1e-8);
    assert!(matches!(directional_derivative(&f, &vec![2.0, 3.0], &vec![4.0]), Err(Error::InvalidInput(_))));
    assert!(matches!(hessian(&f, &vec![-2.0, 3.0]), Err(Error::NonFinite(_))));
    assert!(matches!(stationary_kind(&f, &vec![]), Err(Error::InvalidInput(_))));
}

/// Compares each entry in the units that the diagonal sets.
#[track_caller]
fn assert_hessian(loss: &dyn Fn(f64, f64) -> f64, at: [f64; 2], [xx, xy, yy]: [f64; 3], tolerance: f64) {
    let f: Loss<[f64; 2]> = &finite_diff(|&[x, y]: &[f64; 2]| loss(x, y));
    let found = hessian(f, &at).unwrap();
    let errors = [(found[0] - xx) / xx, (found[1] - xy) / (xx * yy).abs().sqrt(), (found[3] - yy) / yy];
    assert!(errors.iter().all(|error| error.abs() <= tolerance), "at {at:?}: {errors:?}");
}

/// Fits a likelihood, and compares with the `exact` Hessian there.
#[track_caller]
fn assert_information(loss: &dyn Fn(f64, f64) -> f64, start: [f64; 2], exact: &dyn Fn(f64, f64) -> [f64; 3]) {
    let f: Loss<[f64; 2]> = &finite_diff(|&[x, y]: &[f64; 2]| loss(x, y));
    let at = minimize(f, start).unwrap().x;
    assert_hessian(loss, at, exact(at[0], at[1]), 1e-7);
    assert_eq!(stationary_kind(f, &at).unwrap(), StationaryKind::Minimum, "at {at:?}");
}

fn total<T: Copy>(data: &[T], term: impl Fn(T) -> [f64; 3]) -> [f64; 3] {
    data.iter().map(|&datum| term(datum)).fold([0.0; 3], |sum, term| [0, 1, 2].map(|k| sum[k] + term[k]))
}

#[test]
fn normal_fits_have_the_analytic_hessian() {
    let check = |data: &[f64], start| {
        let loss = |m: f64, s: f64| data.iter().map(|v| s.ln() + 0.5 * ((v - m) / s).powi(2)).sum();
        assert_information(&loss, start, &|m, s| {
            total(data, |v| [1.0, 2.0 * (v - m) / s, 3.0 * ((v - m) / s).powi(2) - 1.0].map(|term| term / (s * s)))
        });
    };
    for n in 5..105 {
        check(&(1..=n).map(f64::from).collect::<Vec<_>>(), [1.0, 1.0]);
    }
    for (mean, spread) in [(0.0, 1.0), (170.0, 10.0), (5e5, 1e5), (1.7e9, 60.0), (3e-15, 1e-15), (0.0, 1e20)] {
        for mut normal in (0..40).map(normal) {
            check(&(0..100).map(|_| mean + spread * normal()).collect::<Vec<_>>(), [mean, spread]);
        }
    }
}

#[test]
fn weibull_and_logistic_fits_have_the_analytic_hessian() {
    for seed in 0..120 {
        let (mut random, unit) = (uniform(seed), [1e-6, 1.0, 3e3, 1e9][seed as usize % 4]);
        let times: Vec<f64> = (0..200).map(|_| unit * (-random().ln()).powf(1.0 / 1.7)).collect();
        let loss =
            |k: f64, l: f64| times.iter().map(|t| (t / l).powf(k) - (k / l).ln() - (k - 1.0) * (t / l).ln()).sum();
        assert_information(&loss, [1.0, unit], &|k, l| {
            total(&times, |t| {
                let (z, log) = ((t / l).powf(k), (t / l).ln());
                [1.0 / (k * k) + z * log * log, (1.0 - z - k * z * log) / l, k * ((k + 1.0) * z - 1.0) / (l * l)]
            })
        });

        let chance = |score: f64| 1.0 / (1.0 + (-score).exp());
        let mut draw = |x: f64| (unit * x, f64::from(random() < chance(0.5 + x)));
        let rows: Vec<_> = (-100..100).map(|i| draw(f64::from(i) / 50.0)).collect();
        let loss = |a: f64, b: f64| rows.iter().map(|(x, y)| (1.0 + (a + b * x).exp()).ln() - y * (a + b * x)).sum();
        assert_information(&loss, [0.0, 1.0 / unit], &|a, b| {
            total(&rows, |(x, _)| [1.0, x, x * x].map(|term| term * chance(a + b * x) * chance(-a - b * x)))
        });
    }
}

#[test]
fn awkward_values_still_give_the_hessian() {
    let line = |a: f64, b: f64| (0..4).map(f64::from).map(|t| (a + b * t - 2.0 * t).powi(2)).sum();
    assert_hessian(&line, [1e-17, 2.0], [8.0, 12.0, 28.0], 1e-6);
    assert_hessian(&|x, y| (x - 1e9).powi(2) + (x - 1e9).cos() + y * y, [1e9, 0.0], [1.0, 0.0, 2.0], 1e-4);
    assert_hessian(&|x, y| 1e10 + (x + y).cosh() + y * y, [0.0, 0.0], [1.0, 1.0, 3.0], 1e-2);
    assert_hessian(&|x, y| (rosenbrock(x, y) * 1e6).round() / 1e6, [1.0, 1.0], [802.0, -400.0, 200.0], 1e-4);
    let edged = |x: f64, y: f64| if x < 1.0 { f64::NAN } else { rosenbrock(x, y) };
    assert_hessian(&edged, [1.0, 2.0], [402.0, -400.0, 200.0], 1e-3);
    let found = hessian(&finite_diff(|&[x, y]: &[f32; 2]| x.exp() + x * y), &[0.0, 2.0]).unwrap();
    assert!((&found - Matrix2::new(1.0, 1.0, 1.0, 0.0)).amax() < 1e-2, "{found}");
}

#[test]
fn a_hessian_lost_in_its_error_is_refused() {
    let noisy = |x: f64| x.cos() + uniform(x.to_bits())();
    for loss in [&noisy as &dyn Fn(f64) -> f64, &|x| (x - 1.0).abs()] {
        let f: Loss<f64> = &finite_diff(|x: &f64| loss(*x));
        assert!(matches!(hessian(f, &1.0), Err(Error::NotConverged(_))), "{:?}", hessian(f, &1.0));
        assert_eq!(stationary_kind(f, &1.0).unwrap(), StationaryKind::Undetermined);
    }
}

#[test]
fn only_the_hint_that_a_gradient_is_differenced_makes_the_hessian_use_values() {
    /// Its value and its gradient disagree, which shows whose curvature is taken.
    struct Hinted(downhill::objective::Hints);
    impl Objective for Hinted {
        type Point = f64;
        fn value(&self, x: &f64) -> f64 {
            x * x
        }
        fn hints(&self) -> downhill::objective::Hints {
            self.0
        }
    }
    impl Differentiable for Hinted {
        fn gradient(&self, x: &f64, gradient: &mut f64) {
            *gradient = 5.0 * x;
        }
    }
    for (differenced, expected) in [(false, 5.0), (true, 2.0)] {
        let mut hints = downhill::objective::Hints::default();
        (hints.cheap_value, hints.trusted_gradient, hints.differenced) = (!differenced, !differenced, differenced);
        assert!((hessian(&Hinted(hints), &1.0).unwrap()[0] - expected).abs() < 1e-8);
    }
}
