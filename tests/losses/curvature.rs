use crate::{Loss, rosenbrock};
use downhill::nalgebra::Matrix2;
use downhill::{Error, prelude::*};

#[test]
fn the_hessian_of_rosenbrock_s_function() {
    let exact = from_fn(|&[x, y]: &[f64; 2], gradient: &mut [f64; 2]| {
        *gradient = [-400.0 * x * (y - x * x) - 2.0 * (1.0 - x), 200.0 * (y - x * x)];
        rosenbrock(x, y)
    });
    let [differenced, offset] =
        [0.0, 1e3].map(|offset| finite_diff(move |&[x, y]: &[f64; 2]| rosenbrock(x, y) + offset));
    for (f, tolerance) in [(&exact as Loss<[f64; 2]>, 1e-8), (&differenced, 1e-5), (&offset, 1e-4)] {
        for [x, y] in [[1.0, 1.0], [-1.2, 1.0], [0.0, 0.0], [1e-17, 1.0], [30.0, -1e-3]] {
            let expected = Matrix2::new(1200.0 * x * x - 400.0 * y + 2.0, -400.0 * x, -400.0 * x, 200.0);
            let found = hessian(f, &[x, y]).unwrap();
            assert!((&found - expected).norm() <= tolerance * expected.norm(), "at {x}, {y}: {found}");
            assert_eq!(found, found.transpose());
        }
    }
}

#[test]
fn stationary_points_are_told_apart_in_any_units() {
    use StationaryKind::*;
    type Formula = fn(f64, f64) -> (f64, [f64; 2]);
    let cases: [(Formula, [f64; 2], StationaryKind); 10] = [
        (|x, y| (x * x + x * y + y * y, [2.0 * x + y, x + 2.0 * y]), [0.0, 0.0], Minimum),
        (|x, y| (x.cosh() + y.cosh(), [x.sinh(), y.sinh()]), [1e-17, -1e-9], Minimum),
        (|x, y| (x.cos() + y.cos(), [-x.sin(), -y.sin()]), [0.0, 0.0], Maximum),
        (|x, y| (x * y, [y, x]), [0.0, 0.0], Saddle),
        (|x, y| (x * x - 1e-10 * y * y, [2.0 * x, -2e-10 * y]), [0.0, 0.0], Saddle),
        (|x, y| (x * x + y.powi(3), [2.0 * x, 3.0 * y * y]), [0.0, 0.0], Undetermined),
        (|x, y| (x * x + y.powi(3), [2.0 * x, 3.0 * y * y]), [0.0, 1e-9], Undetermined),
        (|x, y| (x * x - y.powi(4), [2.0 * x, -4.0 * y.powi(3)]), [0.0, 0.0], Undetermined),
        (|x, y| ((x + 0.3 * y).powi(2), [2.0 * (x + 0.3 * y), 0.6 * (x + 0.3 * y)]), [-0.3, 1.0], Undetermined),
        (|_, _| (1.0, [0.0; 2]), [1.0, 2.0], Undetermined),
    ];
    for (index, (formula, [x, y], kind)) in cases.into_iter().enumerate() {
        for (scale, unit) in [(1.0, 1.0), (1e-30, 1e6), (1e30, 1e-6)] {
            let f = from_fn(|p: &[f64; 2], gradient: &mut [f64; 2]| {
                let (value, [by_x, by_y]) = formula(p[0], p[1] / unit);
                *gradient = [scale * by_x, scale * by_y / unit];
                scale * value
            });
            assert_eq!(stationary_kind(&f, &[x, y * unit]).unwrap(), kind, "{index} at scale {scale}");
        }
    }
}

#[test]
fn the_directional_derivative_scales_with_the_direction() {
    let f = finite_diff(|x: &Vec<f64>| x[0].ln() + x[1] * x[1]);
    assert!((directional_derivative(&f, &vec![2.0, 3.0], &vec![4.0, -1.0]).unwrap() + 4.0).abs() < 1e-8);
    assert!(matches!(directional_derivative(&f, &vec![2.0, 3.0], &vec![4.0]), Err(Error::InvalidInput(_))));
    assert!(matches!(hessian(&f, &vec![-2.0, 3.0]), Err(Error::NonFinite(_))));
    assert!(matches!(stationary_kind(&f, &vec![]), Err(Error::InvalidInput(_))));
}
