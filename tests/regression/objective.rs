//! The model as an objective: its kernels against plain loops, and the laws that it obeys.

use crate::support::*;
use approx::assert_relative_eq;
use downhill::nalgebra::{DMatrix, DVector, convert};
use downhill::prelude::*;
use proptest::prelude::*;

const L2: f64 = 0.3;

/// The weighted mean squared error of the rows in `batch`, with a ridge, and its gradient.
fn plain(
    x: &DMatrix<f64>,
    y: &DVector<f64>,
    weights: &DVector<f64>,
    at: &DVector<f64>,
    batch: &[usize],
) -> (f64, DVector<f64>) {
    let mut gradient = at * L2;
    gradient[0] = 0.0;
    let (mut value, total) = (gradient.dot(at) / 2.0, weights.mean() * batch.len() as f64);
    for &i in batch {
        let row = x.row(i).transpose().insert_row(0, 1.0);
        let residual = row.dot(at) - y[i];
        value += weights[i] * residual * residual / total;
        gradient += row * (2.0 * weights[i] * residual / total);
    }
    (value, gradient)
}

/// Checks the whole objective and several batches. Entries are multiples of 1/64, which `f32` holds exactly.
fn check_kernels(rows: usize, columns: usize) {
    let exact = |m: DMatrix<f64>| m.map(|entry| (entry * 64.0).round() / 64.0);
    let x = exact(uniform(rows, columns, 1));
    let [y, weights] = [2, 3].map(|seed| DVector::from(exact(uniform(rows, 1, seed)).column(0).add_scalar(1.5)));
    let at: DVector<f64> = exact(uniform(columns + 1, 1, 4)).column(0).into();
    let (flat, padded) = (row_major(&x), x.clone().insert_row(0, f64::NAN));
    let view = padded.rows(1, rows);
    #[cfg(feature = "sparse")]
    let sparse = downhill::nalgebra_sparse::CsrMatrix::from(&x);
    let models = [
        LinearRegression::new(&x, &y),
        LinearRegression::new(&view, &y),
        #[cfg(feature = "sparse")]
        LinearRegression::new(&sparse, &y),
        LinearRegression::from_rows(&flat, columns, &y),
    ]
    .map(|model| model.unwrap().weights(&weights).ridge(L2));
    let (single_x, single_y): (DMatrix<f32>, DVector<f32>) = (convert(x.clone()), convert(y.clone()));
    let single = LinearRegression::new(&single_x, &single_y).unwrap().weights(&weights.clone().cast()).ridge(L2);

    let all: Vec<usize> = (0..rows).collect();
    let scattered: Vec<usize> = all.iter().rev().step_by(2).copied().collect();
    for batch in [&all, &all[rows / 2..], &scattered, &[rows - 1]] {
        let (value, expected) = plain(&x, &y, &weights, &at, batch);
        let mut gradient = DVector::from_element(columns + 1, f64::NAN);
        for model in &models {
            assert_relative_eq!(model.batch_value_and_gradient(&at, batch, &mut gradient), value, max_relative = 1e-12);
            assert_relative_eq!(gradient, expected, epsilon = 1e-11);
        }
        if batch.len() == rows {
            assert_relative_eq!(models[0].value(&at), value, max_relative = 1e-12);
            let mut gradient = DVector::zeros(columns + 1);
            assert_relative_eq!(single.value_and_gradient(&at.clone().cast(), &mut gradient), value as f32);
            assert_relative_eq!(gradient, expected.cast(), epsilon = 1e-6);
        }
    }
}

#[test]
fn each_layout_matches_a_plain_loop_at_every_length() {
    (1..=35).for_each(|length| [(length, 3), (6, length)].into_iter().for_each(|(n, p)| check_kernels(n, p)));
    for (rows, columns) in [(513, 2), (1030, 9), (19, 2100)] {
        check_kernels(rows, columns);
    }
}

#[test]
fn scattered_batches_of_large_columns_match_those_of_rows() {
    let x = uniform(9000, 15, 1);
    let (y, flat, at) = (targets(&x, 1), row_major(&x), noise(16, 1));
    let models = [LinearRegression::new(&x, &y).unwrap(), LinearRegression::from_rows(&flat, 15, &y).unwrap()];
    for batch in [&[8999, 3, 77][..], &[4000]] {
        let [columns, rows] = models.each_ref().map(|model| {
            let mut gradient = DVector::zeros(16);
            (model.batch_value_and_gradient(&at, batch, &mut gradient), gradient)
        });
        assert_eq!(columns, rows);
    }
}

#[test]
fn full_batch_descent_reaches_the_fit() {
    let x = uniform(50, 3, 1);
    let y = targets(&x, 1);
    let model = LinearRegression::new(&x, &y).unwrap();
    let solution = GradientDescent::new().step(Exact).minimize(&model, DVector::zeros(4)).unwrap();
    assert_close(solution.x.as_slice(), &line(&model.fit().unwrap()), 1e-10);
    let model = model.without_intercept();
    assert_close(minimize(&model, DVector::zeros(3)).unwrap().x.as_slice(), &line(&model.fit().unwrap())[1..], 1e-10);
    assert_close(
        &line(&model.fit_with(&GradientDescent::new().step(Exact)).unwrap()),
        &line(&model.fit().unwrap()),
        1e-10,
    );
}

fn assert_gradient_matches_differences(model: &impl Differentiable<Point = DVector<f64>>, at: &DVector<f64>) {
    let (mut gradient, step) = (at.clone(), noise(at.len(), 9) * 1e-6);
    model.gradient(at, &mut gradient);
    let difference = (model.value(&(at + &step)) - model.value(&(at - &step))) / 2.0;
    assert_relative_eq!(gradient.dot(&step), difference, epsilon = 1e-13, max_relative = 1e-6);
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn the_mean_squared_error_is_convex_with_the_stated_curvature(
        (rows, columns, seed) in (1..40usize, 1..12usize, 0..1000u64),
        share in 0.0..1.0f64,
    ) {
        let (x, y) = (uniform(rows, columns, seed), noise(rows, seed));
        let model = LinearRegression::new(&x, &y)?.ridge(L2);
        let [a, b] = [1, 2].map(|k| noise(columns + 1, seed + k) * 10.0);
        let gap = (1.0 - share) * model.value(&a) + share * model.value(&b) - model.value(&a.lerp(&b, share));
        prop_assert!(gap >= -1e-11);
        assert_relative_eq!(gap, share * (1.0 - share) * model.curvature(&(b - a)) / 2.0, epsilon = 1e-10);
    }

    #[test]
    fn gradients_match_differences(rows in 1..40usize, columns in 1..12usize, seed in 0..1000u64) {
        let (x, at) = (uniform(rows, columns, seed), noise(columns + 1, seed + 1));
        let (y, classes) = (targets(&x, seed), labels(&x, seed));
        assert_gradient_matches_differences(&LinearRegression::new(&x, &y)?.elastic_net(0.1, L2), &at);
        assert_gradient_matches_differences(&LogisticRegression::new(&x, &classes)?, &at);
        assert_gradient_matches_differences(&PoissonRegression::new(&x, &classes)?, &at);
        assert_gradient_matches_differences(&LinearModel::with_loss(&x, &y, Huber(0.5))?, &at);
    }

    #[test]
    fn batch_gradients_average_to_the_full_one(rows in 1..60usize, size in 1..20usize, seed in 0..1000u64) {
        let (x, y, at) = (uniform(rows, 5, seed), noise(rows, seed), noise(6, seed + 1));
        let model = LinearRegression::new(&x, &y)?.weights(&noise(rows, seed + 2).abs()).ridge(L2);
        let (mut mean, mut gradient) = (DVector::zeros(6), DVector::zeros(6));
        for batch in (0..rows).rev().collect::<Vec<_>>().chunks(size) {
            model.batch_value_and_gradient(&at, batch, &mut gradient);
            mean += &gradient * (batch.len() as f64 / rows as f64);
        }
        model.gradient(&at, &mut gradient);
        assert_relative_eq!(mean, gradient, epsilon = 1e-12);
    }
}
