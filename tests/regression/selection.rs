//! Penalty factors, paths of penalties, and cross-validation.

use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::{Error, prelude::*};

/// A factor k on a lasso is the column over k, and on a ridge the column over √k.
#[test]
fn a_penalty_factor_is_a_change_of_units() {
    let (x, factors) = (correlated(60, 4, 0.6, 1), [0.25, 1.0, 4.0, 9.0]);
    let classes = labels(&(&x * 6.0), 1);
    for ([l1, l2], power) in [([0.004, 0.0], 1.0), ([0.0, 0.05], 0.5)] {
        let units = factors.map(|factor: f64| factor.powf(-power));
        let scaled = scale_columns(&x, |j| units[j]);
        let plain = LogisticRegression::new(&scaled, &classes).unwrap().elastic_net(l1, l2).fit().unwrap();
        let expected = plain.coefficients.component_mul(&DVector::from_row_slice(&units));
        assert!(expected.iter().filter(|&&w| w != 0.0).count() >= 2);
        let model = LogisticRegression::new(&x, &classes).unwrap().elastic_net(l1, l2).penalty_factors(&factors);
        for fit in [model.fit().unwrap(), model.fit_with(&GradientDescent::lbfgs()).unwrap()] {
            assert_close(fit.coefficients.as_slice(), expected.as_slice(), 1e-7);
            assert_close(&[fit.value, model.value(&DVector::from_vec(line(&fit)))], &[plain.value; 2], 1e-12);
        }
    }
}

#[test]
fn a_column_without_a_penalty_can_still_separate() {
    let mut x = uniform(40, 3, 1);
    let classes = labels(&x, 1);
    x.set_column(1, &DVector::from_fn(40, |i, _| classes[i] * f64::from(i < 9)));
    let model = LogisticRegression::new(&x, &classes).unwrap().elastic_net(0.01, 0.01);
    let error = model.clone().penalty_factors(&[1.0, 0.0, 1.0]).fit().unwrap_err();
    assert!(matches!(error, Error::Unbounded(_)) && error.best().unwrap().x[2] > 1.0, "{error}");
    assert!(model.penalty_factors(&[0.0, 1.0, 0.0]).fit().unwrap().coefficients[1] > 0.0);
}

#[test]
fn a_path_starts_at_the_critical_penalty_and_is_optimal_all_along() {
    for (rows, columns, last_share) in [(60, 8, 1e-4), (25, 90, 1e-2)] {
        let x = scale_columns(&correlated(rows, columns, 0.8, 2).add_scalar(3.0), |j| 1.0 + (j % 3) as f64);
        let (y, classes) = (targets(&x, 2), labels(&uniform(rows, columns, 2), 2));
        let path = LinearRegression::new(&x, &y).unwrap().path(&Penalties::lasso().count(20)).unwrap();
        let critical = x.tr_mul(&y.add_scalar(-y.mean())).amax() * 2.0 / rows as f64;
        assert_close(&[path.strengths[0], path.strengths[19]], &[critical, last_share * critical], 1e-10);
        assert!(path.fits[0].coefficients.amax() == 0.0 && path.fits[1].coefficients.amax() > 0.0);
        let model = LinearRegression::new(&x, &y).unwrap();
        for (fit, &l1) in path.fits.iter().zip(&path.strengths) {
            assert_optimal(&x, &y, fit, [l1, 0.0], 1e-8);
            assert_close(&[fit.value], &[model.clone().lasso(l1).value(&DVector::from_vec(line(fit)))], 1e-10);
        }
        for ratio in [1.0, 0.5, 0.0] {
            let path =
                LogisticRegression::new(&x, &classes).unwrap().path(&Penalties::elastic_net(ratio).count(8)).unwrap();
            assert!(path.fits[0].coefficients.amax() < 0.01 && path.fits[7].coefficients.amax() > 0.1);
            for (fit, strength) in path.fits.iter().zip(&path.strengths) {
                assert_optimal(&x, &classes, fit, [ratio * strength, (1.0 - ratio) * strength], 1e-8);
            }
        }
    }
}

#[test]
fn a_path_begins_with_the_fit_of_the_unpenalized_columns_and_may_end_without_a_penalty() {
    let x = correlated(50, 4, 0.8, 3);
    let y = targets(&x, 3);
    let model = LinearRegression::new(&x, &y).unwrap().penalty_factors(&[0.0, 1.0, 2.0, 1.0]);
    let path = model.path(&Penalties::lasso().count(2).down_to(0.999)).unwrap();
    let alone = line(&LinearRegression::new(&x.column(0), &y).unwrap().fit().unwrap());
    assert_close(&line(&path.fits[0]), &[alone[0], alone[1], 0.0, 0.0, 0.0], 1e-12);
    assert_eq!(path.fits[1].coefficients.iter().filter(|&&w| w != 0.0).count(), 2);
    for penalties in [Penalties::lasso(), Penalties::ridge()] {
        let path = model.path(&penalties.at(&[1.0, 0.0])).unwrap();
        assert_close(&line(&path.fits[1]), &line(&model.fit().unwrap()), 1e-12);
    }
}

#[test]
fn cross_validation_matches_fits_on_copies_of_the_folds() {
    let x = correlated(45, 12, 0.5, 4);
    let (y, weights, offsets) = (targets(&x.columns(0, 2).into(), 4), noise(45, 5).add_scalar(1.5), noise(45, 6) / 4.0);
    let (folds, strengths): (Vec<usize>, _) = ((0..45).map(|i| 10 * (i % 3)).collect(), [1.0, 0.2, 0.05, 0.01, 0.001]);
    let model = LinearRegression::new(&x, &y).unwrap().weights(&weights).offsets(&offsets);
    let chosen = model.cross_validate_on(&Penalties::lasso().at(&strengths), &folds).unwrap();
    let y = &y - &offsets;
    let expected = strengths.map(|l1| {
        let held_out = |fold: usize| {
            let rows: Vec<usize> = (0..45).filter(|i| i % 3 != fold).collect();
            let (own_x, own_y) = (x.select_rows(&rows), y.select_rows(&rows));
            let fit =
                LinearRegression::new(&own_x, &own_y).unwrap().weights(&weights.select_rows(&rows)).lasso(l1).fit();
            let errors = fit.unwrap().predict(&x).unwrap() - &y;
            (fold..45).step_by(3).map(|i| weights[i] * errors[i].powi(2)).sum::<f64>()
        };
        (0..3).map(held_out).sum::<f64>() / weights.sum()
    });
    assert_close(&chosen.mean_losses, &expected, 1e-9);
    assert!(expected.iter().all(|&loss| loss >= expected[chosen.best]) && (1..4).contains(&chosen.best));
    let limit = expected[chosen.best] + chosen.standard_errors[chosen.best];
    assert_eq!(Some(chosen.simplest), expected.iter().position(|&loss| loss <= limit));
    assert_close(&line(&chosen.fit), &line(&model.lasso(strengths[chosen.best]).fit().unwrap()), 1e-9);
}

#[test]
fn random_folds_follow_their_seed_and_spread_a_rare_class() {
    let (x, classes) = (uniform(30, 3, 1), DVector::from_fn(30, |i, _| f64::from(i < 2)));
    let losses = |seed| {
        let model = LogisticRegression::new(&x, &classes).unwrap();
        model.cross_validate(&Penalties::ridge().count(2), 2, seed).unwrap().mean_losses
    };
    assert_eq!(losses(0), losses(0));
    assert!((1..8).all(|seed| losses(seed) != losses(0)));
}

#[test]
fn bad_settings_of_a_path_are_refused_with_their_cause() {
    let (x, y) = (DMatrix::from_column_slice(3, 1, &[1.0, 2.0, 4.0]), [1.0, 0.0, 0.0]);
    let model = || LogisticRegression::new(&x, &y).unwrap();
    for (message, cause) in [
        (refusal(model().penalty_factors(&[1.0, 1.0]).fit()), "1 columns, but there are 2 penalty factors"),
        (refusal(model().penalty_factors(&[-1.0]).fit()), "factor of column 0 is -1"),
        (refusal(model().path(&Penalties::lasso().count(0))), "not 0"),
        (refusal(model().path(&Penalties::lasso().count(usize::MAX))), "strengths"),
        (refusal(model().path(&Penalties::lasso().down_to(2.0))), "not 2"),
        (refusal(model().path(&Penalties::elastic_net(f64::NAN))), "from 0 to 1"),
        (refusal(model().path(&Penalties::ridge().at(&[-1.0]))), "strength"),
        (refusal(model().cross_validate(&Penalties::ridge(), 4, 0)), "from 2 to 3 folds"),
        (refusal(model().cross_validate_on(&Penalties::ridge(), &[0, 1])), "2 fold numbers"),
        (refusal(model().cross_validate_on(&Penalties::ridge(), &[1; 3])), "at least 2 folds"),
        (refusal(model().cross_validate_on(&Penalties::ridge(), &[7, 8, 8])), "without the rows of fold 7"),
    ] {
        assert!(message.starts_with("invalid input") && message.contains(cause), "{message}");
    }
}

/// A path of least squares takes most of its gradients from the normal equations, and a single fit none.
#[test]
fn a_path_on_tall_messy_data_repeats_the_single_fits() {
    let plain = correlated(80, 6, 0.99, 4);
    let x = DMatrix::from_fn(80, 7, |i, j| if j == 6 { 3.0 } else { [1.6e9, 0.0][j.min(1)] + plain[(i, j)] });
    let (x, y, weights) = (scale_columns(&x, |j| 10f64.powi(j as i32 % 3)), targets(&plain, 4), noise(80, 5).abs());
    let model = LinearRegression::new(&x, &y).unwrap().weights(&weights).offsets(&noise(80, 6));
    for model in [model.clone(), model.without_intercept()] {
        for ratio in [0.0, 0.5, 1.0] {
            let strengths: Vec<f64> = (0..12).map(|k| 0.3_f64.powi(k)).collect();
            let path = model.path(&Penalties::elastic_net(ratio).at(&strengths)).unwrap();
            for (fit, strength) in path.fits.iter().zip(strengths) {
                let single = model.clone().elastic_net(ratio * strength, (1.0 - ratio) * strength).fit().unwrap();
                assert_close(&line(fit), &line(&single), 1e-8);
                assert_close(&[fit.value], &[single.value], 1e-12);
            }
        }
    }
}
