//! Standard errors, tests, intervals and deviances, against those of statsmodels 0.15 that `summaries.py` recorded.

use crate::reference::Real;
use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;
use std::collections::BTreeMap;

#[track_caller]
fn assert_matches<L: Loss + Clone>(name: &str, model: LinearModel<f64, L>) {
    let all: BTreeMap<String, BTreeMap<String, Vec<f64>>> =
        serde_json::from_str(include_str!("summaries.json")).unwrap();
    let summary = model.summary(&model.fit().unwrap()).unwrap();
    let tests = summary.inference.unwrap();
    for (figure, found, tolerance) in [
        ("estimates", tests.estimates, 1e-9),
        ("standard_errors", tests.standard_errors, 1e-9),
        ("statistics", tests.statistics, 1e-9),
        // Far out, a tail magnifies the error of its statistic.
        ("p_values", tests.p_values, 1e-7),
        ("intervals", tests.intervals.concat(), 1e-8),
        ("deviances", vec![summary.deviance.unwrap(), summary.null_deviance.unwrap()], 1e-9),
    ] {
        println!("{name}: {figure}");
        assert_close(&found, &all[name][figure], tolerance);
    }
}

#[test]
fn weights_proportions_and_exposures_match_statsmodels() {
    let x = DMatrix::from_fn(40, 2, |i, j| [i % 7, 100 * (i * i % 11)][j] as f64);
    let counts = DVector::from_fn(40, |i, _| (i * i * i % 5) as f64);
    let trials = DVector::from_fn(40, |i, _| (4 + i % 3) as f64);
    assert_matches("weighted", LinearRegression::new(&x, &counts).unwrap().weights(&trials));
    let proportions = counts.component_div(&trials);
    assert_matches("proportions", LogisticRegression::new(&x, &proportions).unwrap().weights(&trials));
    assert_matches("exposures", PoissonRegression::new(&x, &counts).unwrap().offsets(&trials.map(f64::ln)));
}

#[test]
#[ignore = "needs the real data sets in DOWNHILL_REFERENCE_DIR"]
fn real_data_sets_match_statsmodels() {
    let samples = |name: &str| Real::read(name).samples("");
    for name in ["diabetes", "sine", "randhie"] {
        let (x, y) = samples(name);
        assert_matches(name, LinearRegression::new(&x, &y).unwrap());
    }
    let [visits, votes, tumours] = ["randhie", "anes96", "breast_cancer"].map(samples);
    assert_matches("randhie counts", PoissonRegression::new(&visits.0, &visits.1).unwrap());
    assert_matches("anes96", LogisticRegression::new(&votes.0, &votes.1).unwrap());
    assert_matches("breast_cancer", LogisticRegression::new(&tumours.0.columns(0, 10), &tumours.1).unwrap());
}

/// The coefficient of t² does not depend on where t is counted from, and neither does its error.
#[test]
fn the_error_of_a_squared_year_is_that_of_the_centred_one() {
    let y = DVector::from_fn(48, |i, _| f64::from((7 * i * i + i) % 5 < 2));
    for origin in [2010.0, -6.0] {
        let x = DMatrix::from_fn(48, 2, |i, j| (origin + i as f64 / 4.0).powi(j as i32 + 1));
        let model = LogisticRegression::new(&x, &y).unwrap();
        assert_close(&[model.standard_errors(&model.fit().unwrap()).unwrap()[2]], &[0.0326191], 2e-6);
    }
}
