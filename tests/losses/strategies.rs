use downhill::prelude::*;
use downhill::testing::proptest::{prelude::*, strategy::ValueTree, test_runner::*};
use downhill::testing::{Check, StandardFunction, convex_quadratics, regression_data, within};

fn draw<S: Strategy>(strategy: S) -> Result<S::Value, Reason> {
    strategy.new_tree(&mut TestRunner::deterministic()).map(|tree| tree.current())
}

#[test]
fn points_shrink_to_zeros_and_short_decimals_inside_the_box() {
    let config = Config { failure_persistence: None, rng_seed: RngSeed::Fixed(0), ..Config::default() };
    let outcome = TestRunner::new(config).run(&within([-1.0, 0.0, 0.5], [1.0, 1.0, 0.5]), |[_, y, z]: [f64; 3]| {
        prop_assert!(z != 0.5 || y < 0.35);
        Ok(())
    });
    let Err(TestError::Fail(_, [x, y, z])) = outcome else { panic!("{outcome:?}") };
    assert!(x == 0.0 && (0.35..1.0).contains(&y) && y.to_string().len() <= 4 && z == 0.5, "{x} {y} {z}");
    assert!(draw(within(f64::MIN, f64::MAX)).unwrap().is_finite());
}

#[test]
fn quadratics_have_the_condition_asked_for() {
    let f = draw(convex_quadratics(6, 1e4)).unwrap();
    let eigenvalues = f.hessian.symmetric_eigenvalues();
    assert!((eigenvalues.min() - 1.0).abs() < 1e-9 && (eigenvalues.max() - 1e4).abs() < 1e-9);
    Check::new().cases(8).gradient(&f, within(f.minimizer.add_scalar(-1.0), f.minimizer.add_scalar(1.0))).unwrap();
    assert!(draw(convex_quadratics(0, 2.0)).is_err() && draw(convex_quadratics(2, f64::NAN)).is_err());
}

#[test]
fn regression_data_has_its_coefficients_as_the_least_squares_fit() {
    let data = draw(regression_data(12, 3, 0.5)).unwrap();
    let design = data.x.clone().insert_column(0, 1.0);
    let fit = design.clone().svd(true, true).solve(&data.y, 0.0).unwrap();
    assert!((&fit - data.coefficients.clone().insert_row(0, data.intercept)).norm() < 1e-12);
    assert!(((design * fit - data.y).norm_squared() / 12.0 - 0.25).abs() < 1e-12);
    assert!(draw(regression_data(4, 3, 0.5)).is_err());
}

#[test]
fn standard_functions_have_true_gradients_and_minima() {
    for f in StandardFunction::all().into_iter().chain([StandardFunction::rosenbrock(5)]) {
        Check::new().cases(8).gradient(&f, f.domain()).unwrap();
        assert!(f.minimizers.iter().all(|x| f.value(x) < 1e-27), "{}", f.name);
    }
}
