//! `NonlinearRegression`: its data, settings and predictions.

use crate::{DECAY, DECAY_ERRORS, assert_close, assert_fails, decay};
use downhill::prelude::*;

pub fn model(&[a, tau]: &[Dual<2>; 2], &t: &f64) -> Dual<2> {
    a * (-t / tau).exp()
}

#[test]
fn one_line_fits_a_curve() -> downhill::Result<()> {
    let (times, targets) = decay();
    let fit = NonlinearRegression::new(|&[a, k], &t| a * (-k * t).exp(), &times, &targets)?.fit([1.0, 1.0])?;
    let (parameters, errors): ([f64; 2], [f64; 2]) = (fit.parameters, fit.standard_errors()?);
    assert_close(&parameters, &[DECAY[0], 1.0 / DECAY[1]], 1e-8);
    assert_close(&errors, &[DECAY_ERRORS[0], DECAY_ERRORS[1] / DECAY[1].powi(2)], 1e-8);
    assert_close(fit.predict(&[0.0, DECAY[1]])?.as_slice(), &[DECAY[0], DECAY[0] / 1f64.exp()], 1e-8);
    Ok(())
}

#[test]
fn inputs_are_of_any_type_and_a_model_need_not_be_clone() -> downhill::Result<()> {
    let (inputs, lock) = ([("a", 1.0), ("a", 2.0), ("b", 1.0), ("b", 3.0)], std::sync::Mutex::new(0.5));
    let gain =
        move |p: &[Dual<2>; 2], &(group, x): &(&str, f64)| p[usize::from(group == "b")] * x * *lock.lock().unwrap();
    let regression = NonlinearRegression::new(gain, &inputs, &[1.0, 2.0, 5.0, 15.0])?;
    for start in [[0.0; 2], [-40.0, 1e6]] {
        assert_close(&regression.fit(start)?.parameters, &[2.0, 10.0], 1e-14);
    }
    Ok(())
}

#[test]
fn a_fit_is_the_same_in_any_unit() -> downhill::Result<()> {
    let (times, targets) = decay();
    for (u, v) in [(1e-23, 1.0), (1e-200, 1e-9), (1e200, 1e40), (1e-100, 1e100), (1e80, 1e-100)] {
        let [times, targets] =
            [(&times, v), (&targets, u)].map(|(all, unit)| all.iter().map(|x| x * unit).collect::<Vec<_>>());
        let fit = NonlinearRegression::new(model, &times, &targets)?.fit([u, v])?;
        assert_close(&fit.parameters, &[DECAY[0] * u, DECAY[1] * v], 1e-8);
        assert_close(&fit.standard_errors()?, &[DECAY_ERRORS[0] * u, DECAY_ERRORS[1] * v], 1e-8);
    }
    Ok(())
}

#[test]
fn a_pulse_among_timestamps_is_located() -> downhill::Result<()> {
    let pulse = |&[a, m, w]: &[Dual<3>; 3], &t: &f64| a * (-((t - m) / w).powi(2)).exp();
    let fit_from = |epoch: f64| {
        let row = |i: i32| {
            (epoch + f64::from(i), 5.0 * (-((f64::from(i) - 20.3) / 4.0).powi(2)).exp() + 0.1 * f64::from(i * i).sin())
        };
        let (times, targets): (Vec<f64>, Vec<f64>) = (0..40).map(row).unzip();
        let fit = NonlinearRegression::new(pulse, &times, &targets)?.fit([1.0, epoch + 18.0, 2.0])?;
        let [a, m, w] = fit.parameters;
        fit.standard_errors().map(|errors| [[a, m - epoch, w], errors].concat())
    };
    assert_close(&fit_from(1.7e9)?, &fit_from(0.0)?, 1e-6);
    Ok(())
}

#[test]
fn a_row_without_weight_is_left_out() -> downhill::Result<()> {
    let (mut times, mut targets) = decay();
    (times, targets) = ([times, vec![f64::NAN]].concat(), [targets, vec![1e300]].concat());
    let weights = [vec![7.0; 20], vec![0.0]].concat();
    let fit = NonlinearRegression::new(model, &times, &targets)?.weights(&weights).fit([1.0, 1.0])?;
    assert_close(&[fit.parameters, fit.standard_errors()?].concat(), &[DECAY, DECAY_ERRORS].concat(), 1e-8);
    assert!(fit.summary().r_squared > 0.99 && fit.summary().degrees_of_freedom == 18);
    Ok(())
}

/// SciPy 1.17's `least_squares`, with `loss="huber"` and `f_scale=0.04`.
#[test]
fn hubers_loss_matches_scipy_however_far_the_outliers_are() -> downhill::Result<()> {
    for far in [1.0, 1e3, 1e9, 1e20, 1e300] {
        let (times, mut targets) = decay();
        (targets[4], targets[11]) = (targets[4] + 5.0 * far, targets[11] - 3.0 * far);
        let fit = NonlinearRegression::new(model, &times, &targets)?.loss(Huber(0.04)).fit([1.0, 1.0])?;
        assert_close(&fit.parameters, &[3.038498026627, 4.929027188242], 1e-7);
        assert_close(&[fit.value], &[0.3262858750861919 + 0.04 * 8.0 * (far - 1.0)], 1e-12);
    }
    Ok(())
}

#[test]
fn a_loss_of_ones_own_fits_but_has_no_errors() -> downhill::Result<()> {
    #[derive(Clone)]
    struct Cauchy;
    impl Loss for Cauchy {
        fn value(&self, score: f64, target: f64) -> f64 {
            (score - target).powi(2).ln_1p()
        }
        fn derivative(&self, score: f64, target: f64) -> f64 {
            2.0 * (score - target) / (1.0 + (score - target).powi(2))
        }
    }
    // The data are symmetric about 2.
    let regression = NonlinearRegression::new(|&[c], _| c * c, &[(); 5], &[1.5, 2.0, 2.5, 102.0, -98.0])?;
    let fit = regression.loss(Cauchy).fit([4.0])?;
    assert_close(&fit.parameters.map(f64::abs), &[2f64.sqrt()], 1e-8);
    assert_fails(fit.standard_errors(), "only least-squares and Huber");
    assert!(fit.to_string().contains("no standard errors"));
    Ok(())
}

#[test]
fn bad_data_name_their_row() -> downhill::Result<()> {
    let (times, targets) = ([0.0, 1.0, 2.0], [4.0, 2.0, 1.0]);
    assert_fails(NonlinearRegression::new(model, &times, &[4.0, f64::NAN, 1.0]), "target of row 1 is NaN");
    assert_fails(NonlinearRegression::new(model, &times, &[4.0]), "3 rows, but there are 1 targets");
    assert_fails(NonlinearRegression::new(model, &[], &[0.0; 0]), "no rows");
    assert_fails(NonlinearRegression::new(model, &[0.0, 1.0, f64::NAN], &targets)?.fit([1.0; 2]), "NaN at row 2");
    assert_fails(
        NonlinearRegression::finite_diff(|&[a], t: &f64| a * t.ln(), &times, &targets)?.fit([1.0]),
        "at row 0",
    );
    let root =
        NonlinearRegression::new(|&[a], &t| (a - t).abs().sqrt() + (a - 1.0).sqrt() * t, &[0.0, 3.0], &[1.0, 2.0])?;
    assert_fails(root.fit([1.0]), "slope in parameter 0 is inf at row 1");

    let good = NonlinearRegression::new(model, &times, &targets)?;
    assert_fails(good.clone().weights(&[1.0, 1.0, -1.0]).fit([1.0; 2]), "weight of row 2 is -1");
    assert_fails(good.clone().weights(&[0.0; 3]).fit([1.0; 2]), "all the weights are 0");
    assert_fails(good.clone().standard_deviations(&[1.0, 0.0, 1.0]).fit([1.0; 2]), "standard deviation of row 1 is 0");
    assert_fails(good.clone().standard_deviations(&[1.0]).fit([1.0; 2]), "1 standard deviations");
    assert_fails(good.clone().bounds([0.0; 3], 1.0).fit([1.0; 2]), "3 lower bounds");
    assert_fails(good.clone().bounds(2.0, 1.0).fit([1.0; 2]), "hold no number");
    assert_fails(good.clone().loss(Huber(-1.0)).fit([1.0; 2]), "threshold");
    assert_fails(good.fit([1.0, f64::NAN]), "entry 1 of the start");
    assert_fails(good.fit([1.0; 2])?.predict(&[0.0, f64::NAN]), "row 1");
    assert_fails(good.fit([1.0; 2])?.intervals(95.0), "between 0 and 1");
    Ok(())
}

#[cfg(feature = "plot")]
#[test]
fn a_plot_shows_the_data_the_curve_and_its_band() -> downhill::Result<()> {
    let (times, targets) = decay();
    let fit = NonlinearRegression::new(model, &times, &targets)?.fit([1.0; 2])?;
    let svg = downhill::plot::fitted_curve("Decay", &times, &targets, &fit)?;
    assert_eq!([svg.matches("<circle").count(), svg.matches("<polygon").count()], [20, 1]);
    assert_fails(downhill::plot::fitted_curve("Decay", &times, &targets[1..], &fit), "20 entries");
    Ok(())
}
