//! The answer does not depend on the units of the problem.

use crate::problems::*;
use downhill::prelude::*;

#[test]
fn curvatures_a_million_apart_are_all_resolved() {
    let graded = |x: &[f64], g: &mut [f64]| {
        g.iter_mut().zip(x).zip(0..).for_each(|((g, x), i)| *g = 0.1f64.powi(i) * (x - 1.0));
        g.iter().zip(x).map(|(g, x)| g * (x - 1.0) / 2.0).sum()
    };
    for (name, method) in quasi_newton() {
        assert_converges(name, solve(&*method, graded, &[0.0; 7]), &[1.0; 7], 1e-9);
    }
}

#[test]
fn an_offset_leaves_the_minimizer_alone() {
    for (name, method) in searching() {
        for offset in [-7.0, 1e6, 1e10, -1e10, 1e20] {
            let result = solve(&*method, affine(valley, 1.0, offset), &VALLEY_START);
            assert_converges(&format!("{name} + {offset:e}"), result, &[2.0, 4.0], 1e-8);
        }
    }
}

#[test]
fn a_factor_leaves_the_minimizer_alone() {
    // A first-order slope is the square of the gradient, which leaves the range of f64 at the extreme factors.
    let cases = searching().into_iter().map(|method| (method, [1e-12, 1e12]));
    for ((name, method), factors) in cases.chain(quasi_newton().into_iter().map(|method| (method, [1e-200, 1e200]))) {
        for factor in factors {
            let result = solve(&*method, affine(valley, factor, 0.0), &VALLEY_START);
            assert_converges(&format!("{name} × {factor:e}"), result, &[2.0, 4.0], 1e-8);
        }
    }
}

#[test]
fn a_shift_moves_the_minimizer_with_it() {
    for (name, method) in searching() {
        assert_converges(name, solve(&*method, shifted(bowl, 1e8), &[1e8; 2]), &[1e8 + 3.0, 1e8 - 1.0], 1e-6);
        let start = VALLEY_START.map(|x| x + 1e8);
        assert_converges(name, solve(&*method, shifted(valley, 1e8), &start), &[1e8 + 2.0, 1e8 + 4.0], 1e-5);
    }
}

#[test]
fn variables_in_different_units_are_all_solved() {
    for (name, method) in quasi_newton() {
        for units in [[1e-9, 1.0], [1e9, 1e-9], [1.0, 1e15], [1e-30, 1e-30]] {
            let rescaled = |x: &[f64], g: &mut [f64]| {
                let value = valley(&[x[0] / units[0], x[1] / units[1]], g);
                g.iter_mut().zip(units).for_each(|(g, unit)| *g /= unit);
                value
            };
            for start in [[-units[0], 2.0 * units[1]], [0.0, 0.0]] {
                let label = format!("{name} in {units:?} from {start:?}");
                let x = solve(&*method, rescaled, &start).unwrap_or_else(|error| panic!("{label}: {error}")).x;
                assert_near(&label, &[x[0] / units[0], x[1] / units[1]], &[2.0, 4.0], 1e-8);
            }
        }
    }
}

#[test]
fn many_variables_in_different_units_are_all_solved() {
    let unit = |i: usize| 10f64.powi(i as i32 % 13 - 6) * (1.0 + i as f64 / 300.0);
    let f = |x: &[f64], g: &mut [f64]| {
        (0..x.len()).for_each(|i| g[i] = (x[i] / unit(i) - 1.0) / unit(i));
        (0..x.len()).map(|i| (x[i] / unit(i) - 1.0).powi(2) / 2.0).sum()
    };
    let solution = solve(&GradientDescent::lbfgs(), f, &[0.0; 300]).unwrap();
    assert_near("lbfgs", &(0..300).map(|i| solution.x[i] / unit(i)).collect::<Vec<_>>(), &[1.0; 300], 1e-9);
}

#[test]
fn a_trial_outside_the_domain_is_a_step_too_long() {
    for (name, method) in searching() {
        for outside in [f64::NAN, f64::INFINITY] {
            let f = scalar(|x| if x > 0.0 { (50.0 * x - x.ln(), 50.0 - 1.0 / x) } else { (outside, 0.0) });
            for start in [0.5, 1e6, 1e-12] {
                assert_converges(name, solve(&*method, &f, &[start]), &[0.02], 1e-12);
            }
        }
        let steep = scalar(|x| ((1000.0 * x).exp() - 3000.0 * x, 1000.0 * (1000.0 * x).exp() - 3000.0));
        for start in [0.0, -5.0, 0.3] {
            assert_converges(name, solve(&*method, &steep, &[start]), &[3f64.ln() / 1000.0], 1e-14);
        }
    }
}

#[test]
fn a_distant_minimum_is_not_unbounded() {
    for (name, method) in searching() {
        let shallow = scalar(|x| (0.5e-10 * x * x - x, 1e-10 * x - 1.0));
        assert_converges(name, solve(&*method, shallow, &[0.0]), &[1e10], 1e-3);
        let logarithm = scalar(|x| (1e-30 * x - x.ln(), 1e-30 - 1.0 / x));
        assert_converges(name, solve(&*method, logarithm, &[1.0]), &[1e30], 1e18);
    }
}

#[test]
fn a_minimum_at_or_next_to_zero_is_reached_quickly() {
    for (name, method) in searching() {
        let quartic = solve(&*method, scalar(|x| (x.powi(4), 4.0 * x.powi(3))), &[1.0]);
        assert!(assert_converges(name, quartic, &[0.0], 0.0).evaluations < 200, "{name}");
        let tiny = scalar(|x| ((1e34 * x - 6.6).powi(2), 2e34 * (1e34 * x - 6.6)));
        assert_converges(name, solve(&*method, tiny, &[1.0]), &[6.6e-34], 1e-46);
    }
}

#[test]
fn single_precision_reaches_its_own_floor() {
    let f = |p: &[f32], g: &mut [f32]| {
        let (square, gap) = (p[0] * p[0] - 2.0, p[1] - p[0]);
        g.copy_from_slice(&[4.0 * p[0] * square - 2.0 * gap, 2.0 * gap]);
        square * square + gap * gap + 1.0
    };
    for (name, method) in searching::<f32>() {
        for factor in [1.0, 1e-25, 1e25] {
            let scaled = |p: &[f32], g: &mut [f32]| (factor * f(p, g), g.iter_mut().for_each(|g| *g *= factor)).0;
            let solution = assert_converges(name, solve(&*method, scaled, &[1.0, 0.0]), &[2f64.sqrt(); 2], 1e-5);
            assert!(solution.evaluations < 300, "{name} × {factor}: {solution}");
        }
    }
}
