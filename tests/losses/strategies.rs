use downhill::prelude::*;
use downhill::testing::proptest::{prelude::*, strategy::ValueTree, test_runner::*};
use downhill::testing::{Check, Fault, StandardFunction, check_convex, convex_quadratics, regression_data, within};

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

#[test]
fn a_filter_may_reject_most_points() {
    // The ball is 1.6% of its cube.
    let squares = |x: &[f64; 8]| x.iter().map(|x| x * x).sum::<f64>();
    let ball = || within([-1.0; 8], [1.0; 8]).prop_filter("outside the ball", |x| squares(x) < 1.0);
    check_convex(&finite_diff(|x: &[f64; 8]| -(1.0 - squares(x)).sqrt()), ball()).unwrap();
    let dome = Check::new().cases(4).convex(&finite_diff(|x: &[f64; 8]| -squares(x)), ball()).unwrap_err();
    assert_eq!(dome.fault, Fault::NotConvex);
}

#[test]
fn no_points_or_more_than_memory_holds_are_refused() {
    let (f, points) = (finite_diff(|x: &f64| x * x), within(0.0, 1.0));
    assert_eq!(check_convex(&f, points.prop_filter("never", |_| false)).unwrap_err().fault, Fault::InvalidInput);
    assert_eq!(Check::new().cases(usize::MAX).convex(&f, points).unwrap_err().fault, Fault::InvalidInput);
}

/// proptest reads its variables once, so the test runs itself again in a process that has them.
#[test]
fn a_seed_replays_whatever_proptest_s_variables_say() {
    const NAME: &str = "strategies::a_seed_replays_whatever_proptest_s_variables_say";
    let points = (1.0..2.0).prop_flat_map(|end| (0.0..end).prop_filter("small", |x| *x > 0.5));
    let found = Check::new().seed(5).convex(&finite_diff(|x: &f64| -x * x), points).unwrap_err();
    assert_eq!(found.fault, Fault::NotConvex);
    if let Ok(expected) = std::env::var("EXPECTED_COUNTEREXAMPLE") {
        return assert_eq!(found.to_string(), expected);
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args([NAME, "--exact"]).env("EXPECTED_COUNTEREXAMPLE", found.to_string()).env("PROPTEST_RNG_ALGORITHM", "xs");
    for variable in ["RNG_SEED", "CASES", "MAX_LOCAL_REJECTS", "MAX_FLAT_MAP_REGENS", "MAX_SHRINK_ITERS"] {
        again.env(format!("PROPTEST_{variable}"), "1");
    }
    let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}
