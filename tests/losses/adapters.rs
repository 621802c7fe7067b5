use crate::{Loss, gradient_at};
use downhill::{Error, prelude::*};
use std::error::Error as _;

#[test]
fn samples_are_averaged_over_each_batch() {
    let targets = [1.0, 2.0, 3.0, 4.0, 10.0];
    let f = from_samples(5, |t: &f64, i, gradient| {
        *gradient += t - targets[i];
        (t - targets[i]).powi(2) / 2.0
    });
    assert_eq!((f.value(&0.0), gradient_at(&f, &0.0)), (13.0, -4.0));
    let epoch = GradientDescent::new().step(Fixed(0.5)).batch(MiniBatch::new(2).in_order()).stop(MaxEpochs(1));
    assert_eq!(epoch.minimize(&f, 0.0).unwrap().x, 6.0625);
}

#[test]
fn a_long_single_precision_sum_keeps_its_digits() {
    let f = from_samples(300_000, |x: &f32, _, gradient| {
        *gradient = 0.1;
        0.1 * x
    });
    assert!((f.value(&1.0) - 0.1).abs() < 1e-8 && (gradient_at(&f, &1.0) - 0.1).abs() < 1e-6);
}

#[test]
fn no_samples_or_a_resized_gradient_are_refused() {
    for samples in [0, 1, 3, 600] {
        let f: Loss<Vec<f64>> = &from_samples(samples, |x: &Vec<f64>, _, gradient| {
            *gradient = vec![1.0; 3];
            x[0]
        });
        assert!(matches!(minimize(f, vec![0.0; 2]), Err(Error::InvalidInput(_))), "{samples}");
    }
}

#[test]
fn a_boxed_loss_can_keep_state() {
    let mut calls = 0;
    let f: Box<dyn Differentiable<Point = f64>> = Box::new(from_fn_mut(|x: &f64, gradient: &mut f64| {
        calls += 1;
        *gradient = (x - 3.0).sinh();
        (x - 3.0).cosh()
    }));
    let solution = minimize(&*f, 0.0).unwrap();
    drop(f);
    assert!((solution.x - 3.0).abs() < 1e-9 && solution.evaluations == calls);
}

#[test]
fn a_loss_s_own_error_arrives_with_the_best_point() {
    let value = |x: &f64| if *x < 2.5 { Ok((x - 3.0).powi(2)) } else { Err(std::fmt::Error) };
    let exact = try_from_fn(|x: &f64, gradient: &mut f64| {
        *gradient = 2.0 * (x - 3.0);
        value(x)
    });
    for f in [&exact as Loss<f64>, &try_finite_diff(value)] {
        let error = minimize(f, 1.0).unwrap_err();
        assert!(matches!(error, Error::Objective(..)) && error.source().unwrap().is::<std::fmt::Error>());
        let best = error.best().unwrap();
        assert!(best.value <= 4.0 && (best.value - f.value(&best.x[0])).abs() < 1e-12);
        assert!(f.value(&3.0).is_nan() && gradient_at(f, &3.0).is_nan());
    }
}

#[test]
fn sparse_samples_add_up_to_their_mean() {
    // Sample i pulls entry i mod 700 toward 1, so of 2,100 samples each entry has three.
    let f = from_sparse_samples(2100, |x: &Vec<f64>, i, gradient| {
        gradient[i % 700] += x[i % 700] - 1.0;
        (x[i % 700] - 1.0).powi(2) / 2.0
    });
    let (x, mut gradient) = (vec![8.0; 700], vec![f64::NAN; 700]);
    assert_eq!((f.value_and_gradient(&x, &mut gradient), &gradient), (24.5, &vec![0.01; 700]));
    assert_eq!(f.batch_value_and_gradient(&x, &[1, 701, 1, 3], &mut gradient), 24.5);
    assert_eq!((&gradient[..4], gradient.iter().sum()), (&[0.0, 5.25, 0.0, 1.75][..], 7.0));
}

#[test]
fn a_long_sparse_sum_keeps_its_digits() {
    let f = from_sparse_samples(300_000, |x: &Vec<f32>, _, gradient| {
        gradient[0] += 0.1;
        0.1 * x[0]
    });
    assert!((gradient_at(&f, &vec![1.0; 1000])[0] - 0.1).abs() < 1e-6);
}

#[cfg(feature = "testing")]
#[test]
fn a_sparse_sample_that_overwrites_the_sum_is_caught() {
    use downhill::testing::{Fault, check_finite_sum, within};

    let f = from_sparse_samples(8, |x: &[f64; 2], i, gradient| {
        gradient[i % 2] = x[i % 2] - i as f64;
        (x[i % 2] - i as f64).powi(2) / 2.0
    });
    assert_eq!(check_finite_sum(&f, within([-1.0; 2], [1.0; 2])).unwrap_err().fault, Fault::WrongBatch);
}
