//! Code written for nalgebra, or for `num_traits::Float`.

use super::assert_matches_differences;
use downhill::nalgebra::{DMatrix, DVector, Isometry3, Matrix2, Point3, Rotation3, UnitQuaternion, Vector2, Vector3};
use downhill::prelude::*;

macro_rules! check {
    ($point:expr, $loss:ident) => {
        assert_matches_differences(stringify!($loss), $point, differentiate!($point, |x| $loss(x)), &|x| $loss(x))
    };
}

#[test]
fn rotations_and_isometries_match_differences() {
    fn pose<T: Real>(x: &[T]) -> T {
        let turn = UnitQuaternion::from_axis_angle(&Vector3::y_axis(), x[0]);
        let frame = Isometry3::from_parts(Vector3::new(x[1], x[2], x[0]).into(), turn);
        let tip =
            frame.inverse() * (Rotation3::from_euler_angles(x[2], x[1], x[0]) * Point3::new(1.0, 2.0, 3.0).cast());
        (tip.coords.normalize() - Vector3::new(0.5, 0.0, 1.0).cast()).norm()
    }
    check!([0.3, -0.7, 1.1], pose);
    check!([0.0; 3], pose);

    fn angle<T: Real>(x: &[T]) -> T {
        UnitQuaternion::from_scaled_axis(Vector3::from_row_slice(x)).angle_to(&UnitQuaternion::identity())
    }
    check!([0.3, -0.7, 1.1], angle);
}

#[test]
fn a_zero_rotation_has_its_slopes() {
    fn turned<T: Real>(x: &[T]) -> T {
        let (vector, point) = (Vector3::from_row_slice(x), Vector3::new(1.0, 2.0, 3.0).cast::<T>());
        let by_vector = UnitQuaternion::new(vector) * point + Rotation3::new(vector * T::from(0.01)) * point;
        (by_vector + Rotation3::from_axis_angle(&Vector3::x_axis(), x[1]) * point)
            .dot(&Vector3::new(4.0, -1.0, 0.5).cast())
    }
    // A turn by v moves p by v × p, so the slopes are 1.01 p × (4, -1, 0.5), and the first of those again in entry 1.
    let gradient = differentiate!([0.0; 3], |x| turned(x)).1;
    approx::assert_relative_eq!(gradient[..], [4.04, 15.615, -9.09][..], max_relative = 1e-9);
}

#[test]
fn mini_batches_turn_a_pose_that_starts_at_zeros() {
    fn moved<T: Real>(pose: &[T], i: usize) -> Point3<T> {
        let point = Point3::from(Vector3::from_fn(|j, _| (((i + 1) * (j + 2)).pow(2) as f64).sin())).cast::<T>();
        Isometry3::new(Vector3::from_row_slice(&pose[..3]), Vector3::from_row_slice(&pose[3..])) * point
    }
    let truth = [1.0, -2.0, 0.5, 0.3, -0.5, 0.2];
    let f = autodiff_samples(16, |pose, i| (moved(pose, i) - moved(&truth, i).cast()).norm_squared());
    let sgd = GradientDescent::sgd(0.1).batch(MiniBatch::new(4)).stop(MaxEpochs(60));
    approx::assert_abs_diff_eq!(sgd.minimize(&f, [0.0; 6]).unwrap().x[..], truth[..], epsilon = 1e-6);
}

#[test]
fn factorizations_match_differences() {
    fn factors<T: Real>(x: &[T]) -> T {
        let a = DMatrix::from_fn(5, 5, |i, j| (x[(i + j) % 3] * (i as f64 - 0.3 * j as f64)).sin());
        let (positive, b) = (a.tr_mul(&a) + DMatrix::identity(5, 5), DVector::repeat(5, x[1]));
        let cholesky = positive.clone().cholesky().unwrap();
        let by_cholesky = cholesky.ln_determinant() + cholesky.solve(&b).dot(&b);
        let by_qr = positive.clone().qr().solve(&b).unwrap().sum();
        by_cholesky + by_qr + positive.symmetric_eigenvalues().max() + positive.try_inverse().unwrap().trace()
    }
    check!([0.3, -0.7, 1.1], factors);
}

#[test]
fn a_variable_at_zero_is_not_skipped() {
    fn blend<T: Real>(x: &[T]) -> T {
        Vector2::new(1.0, 2.0).cast().lerp(&Vector2::new(x[1], x[1]), x[0]).sum() + x[1].sinc()
    }
    check!([1.0, 0.0], blend);
}

#[test]
fn cholesky_refuses_a_singular_matrix_as_it_does_for_f64() {
    fn factor_or_seven<T: Real>(x: &[T]) -> T {
        Matrix2::new(x[0], x[1], x[1], x[0]).cholesky().map_or(T::from(7.0), |factor| factor.determinant())
    }
    assert_eq!(differentiate!([1.0, 1.0], |x| factor_or_seven(x)).0, 7.0);
}

#[test]
fn code_for_num_traits_matches_differences() {
    fn loss<T: num_traits::Float + num_traits::FloatConst>(x: &[T]) -> T {
        let half = T::from(0.5).unwrap();
        (x[0] * T::PI()).sin().powi(2) + x[1].abs().powf(half).max(T::epsilon()) + x[0].abs_sub(x[1]).hypot(T::one())
    }
    check!([0.3, -0.7], loss);
}

#[test]
fn real_mixes_with_plain_numbers() {
    fn loss<T: Real>(x: &[T]) -> T {
        let mut total: T = x.iter().zip(&[2.0, 3.0]).map(|(x, weight)| x.abs() * weight).sum();
        total /= 2.0;
        if total > 0.0 && !total.is_nan() { total + x.iter().product::<T>().signum() + x[0].erf() } else { T::zero() }
    }
    check!([0.3, -0.7], loss);
}
