//! More columns than rows.

use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;

/// With columns this large the fit matches the targets, so its coefficients are those of least ‖w‖₁ that do.
/// Scaling all columns alike only scales them, and at an ordinary scale the conditions of optimality can be checked.
#[test]
fn a_lasso_on_huge_columns_finds_the_least_norm() {
    for seed in 0..4 {
        let (x, y) = (uniform(12, 60, seed), noise(12, seed));
        let plain = LinearRegression::new(&x, &y).unwrap().lasso(1e-8).fit().unwrap();
        assert_optimal(&x, &y, &plain, [1e-8, 0.0], 1e-6);
        for l1 in [1e-2, 1e-6] {
            let huge = LinearRegression::new(&(&x * 1e12), &y).unwrap().lasso(l1).fit().unwrap();
            assert_close(&[huge.coefficients.abs().sum() * 1e12], &[plain.coefficients.abs().sum()], 1e-6);
        }
    }
}

#[test]
fn a_lasso_grows_its_working_set_to_the_optimum() {
    let x = correlated(50, 260, 0.7, 1);
    let signal: DMatrix<f64> = x.select_columns(&[3, 100, 150, 151, 259]);
    let (y, classes) = (targets(&(&signal * 3.0), 1), labels(&(&signal * 8.0), 1));
    for penalties @ [l1, l2] in [[0.1, 0.0], [1e-3, 0.0], [0.01, 0.1]] {
        let fit = LinearRegression::from_rows(&row_major(&x), 260, &y).unwrap().elastic_net(l1, l2).fit().unwrap();
        assert_optimal(&x, &y, &fit, penalties, 1e-8);
        assert!((3..200).contains(&fit.coefficients.iter().filter(|&&w| w != 0.0).count()));
        let fit = LogisticRegression::new(&x, &classes).unwrap().elastic_net(l1 / 4.0, l2).fit().unwrap();
        assert_optimal(&x, &classes, &fit, [l1 / 4.0, l2], 1e-8);
        assert!(fit.coefficients.amax() > 0.0);
    }
}

/// Too large for a QR factor of all the columns to be the first choice.
#[test]
fn a_ridge_in_the_space_of_the_rows_gives_the_dual_solution() {
    let (rows, columns) = (24, 2100);
    let x = scale_columns(&uniform(rows, columns, 1), |j| 10f64.powf((j % 61) as f64 / 10.0 - 3.0));
    let (y, centred) =
        (noise(rows, 1), DMatrix::from_fn(rows, columns, |i, j| x[(i, j)]) - DVector::repeat(rows, 1.0) * x.row_mean());
    let kernel = (&centred * centred.transpose()).add_scalar(1e6);
    for l2 in [1.0, 1e-14] {
        let dual = (&kernel + DMatrix::identity(rows, rows) * (rows as f64 / 2.0 * l2))
            .lu()
            .solve(&y.add_scalar(-y.mean()))
            .unwrap();
        let (fit, expected) = (LinearRegression::new(&x, &y).unwrap().ridge(l2).fit().unwrap(), centred.tr_mul(&dual));
        assert!((fit.coefficients - &expected).amax() < 1e-7 * expected.amax(), "{l2}");
    }
    let (mut x, classes) = (x, y.map(|y| f64::from(y > 0.0)));
    x.set_column(5, &DVector::from_fn(rows, |i, _| 1.6e9 + 2.6e6 * i as f64));
    assert_optimal(
        &x,
        &classes,
        &LogisticRegression::new(&x, &classes).unwrap().ridge(100.0).fit().unwrap(),
        [0.0, 100.0],
        1e-8,
    );
}

/// Columns over sixteen decades leave both penalties far below the rounding of the gradient. In their limit the fit
/// matches the targets, and its penalty's slopes are a combination θ of the rows, which no other column can exceed.
#[test]
fn a_slight_elastic_net_on_badly_scaled_columns_has_a_dual_certificate() {
    let [l1, l2] = [1e-13, 1e-8];
    for seed in 0..3 {
        let x = scale_columns(&uniform(12, 50, seed), |j| 10f64.powf((j * 7 % 50) as f64 * 0.32 - 8.0));
        let y = noise(12, seed) * 1e3;
        let fit = LinearRegression::new(&x, &y).unwrap().without_intercept().elastic_net(l1, l2).fit().unwrap();
        assert_close(fit.predict(&x).unwrap().as_slice(), y.as_slice(), 1e-8);
        let w = fit.coefficients;
        let slope = |j: usize| l2 * w[j] + l1 * w[j].signum();
        let mut basic: Vec<usize> = (0..50).filter(|&j| w[j] != 0.0).collect();
        basic.sort_by(|&a, &b| x.column(b).norm().total_cmp(&x.column(a).norm()));
        let rows = DMatrix::from_fn(12, 12, |k, i| x[(i, basic[k])] / x.column(basic[k]).norm());
        let theta = rows.lu().solve(&DVector::from_fn(12, |k, _| slope(basic[k]) / x.column(basic[k]).norm())).unwrap();
        for (j, pull) in x.tr_mul(&theta).into_iter().enumerate() {
            let excess = if w[j] == 0.0 { pull.abs() - l1 } else { (pull - slope(j)).abs() };
            assert!(excess <= 1e-4 * l1.max(pull.abs()), "seed {seed}, column {j}: {excess:e}");
        }
    }
}
