use crate::{Loss, gradient_at};
use downhill::{nalgebra::DVector, prelude::*};

#[test]
fn the_gradient_is_exact() {
    let f = autodiff(|x| x[0] * x[1].sin() + (2.0 - x[0]).powi(3) / x[1] - 1.0 / x[0].exp());
    let (x, y) = (0.5_f64, 2.0_f64);
    let expected = [y.sin() - 3.0 * (2.0 - x).powi(2) / y + (-x).exp(), x * y.cos() - (2.0 - x).powi(3) / (y * y)];
    let mut gradient = [0.0; 2];
    assert_eq!(f.value_and_gradient(&[x, y], &mut gradient), f.value(&[x, y]));
    approx::assert_relative_eq!(gradient[..], expected[..], max_relative = 1e-15);
}

#[test]
fn constants_branches_and_references_mix() {
    let two = Var::from(4.0).sqrt().value();
    let f = autodiff(|x| {
        let mut total: Var = x.iter().zip(&[1.0, 2.0]).map(|(x, weight)| weight * x * x).sum();
        total *= two;
        if x[0] > 0.0 { total - x.iter().product::<Var>().max(0.0) } else { Var::from(1.0) }
    });
    assert_eq!(gradient_at(&f, &vec![1.0_f32, 3.0]), [1.0, 23.0]);
    assert_eq!(gradient_at(&f, &vec![-1.0, 3.0]), [0.0, 0.0]);
    assert_eq!(gradient_at(&autodiff(|x| x[1]), &[5.0, 6.0]), [0.0, 1.0]);
}

#[test]
fn softplus_and_sigmoid_survive_large_margins() {
    for (at, softplus, sigmoid) in [(0.0, 2f64.ln(), 0.5), (1000.0, 1000.0, 1.0), (-1000.0, 0.0, 0.0)] {
        let (f, g) = (autodiff(|x| x[0].softplus()), autodiff(|x| x[0].sigmoid()));
        assert_eq!((f.value(&at), gradient_at(&f, &at)), (softplus, sigmoid));
        assert_eq!((g.value(&at), gradient_at(&g, &at)), (sigmoid, sigmoid * (1.0 - sigmoid)));
    }
}

#[test]
fn matrices_hold_vars() {
    let f = autodiff(|x| DVector::from_column_slice(x).dot(&DVector::from_column_slice(x)));
    assert_eq!(gradient_at(&f, &[1.0, -2.0]), [2.0, -4.0]);
}

#[test]
fn a_loss_can_minimize_another() {
    let inner: Loss<f64> = &autodiff(|x| (x[0] - 2.0).powi(2));
    let outer: Loss<f64> = &autodiff(|x| (x[0] * 2.0 - minimize(inner, 0.0).unwrap().x).powi(2));
    assert!((minimize(outer, 5.0).unwrap().x - 1.0).abs() < 1e-12);
}
