use crate::problems::{assert_refused, valley};
use approx::assert_relative_eq;
use downhill::{direction::SparseDirection, prelude::*};

#[test]
fn adam_takes_the_textbook_steps() {
    let mut x = 1.0;
    let mut updater = GradientDescent::adam(0.1).updater(&x).unwrap();
    for expected in [0.900000001, 0.800_412_229_712_337_4, 0.701_586_274_504_414_2] {
        let gradient = x;
        updater.update(&mut x, &gradient).unwrap();
        assert_relative_eq!(x, expected, max_relative = 1e-12);
    }
    assert_eq!(updater.iterations(), 3);
}

#[test]
fn it_retraces_a_run_with_a_schedule_bounds_and_l1() {
    let optimizer = GradientDescent::adam(0.0).step(Cosine::new(0.1, 30)).bounds(-0.9, 1.8).l1(0.3);
    let (mut x, mut gradient) = (vec![-0.5, 1.5], vec![0.0; 2]);
    let mut updater = optimizer.clone().updater(&x).unwrap();
    let solution = optimizer.stop(MaxIterations(20)).minimize(&valley(), x.clone()).unwrap();
    for _ in 0..20 {
        valley().gradient(&x, &mut gradient);
        updater.update(&mut x, &gradient).unwrap();
    }
    assert_eq!(x, solution.x);
}

#[test]
fn a_refused_gradient_leaves_no_trace() {
    let [mut x, mut undisturbed] = [vec![1.0, 2.0], vec![1.0, 2.0]];
    let [mut updater, mut control] = [(); 2].map(|()| GradientDescent::adam(0.1).updater(&x).unwrap());
    assert_refused(updater.update(&mut x, &vec![1.0, f64::NAN]), "entry 1 of the gradient is NaN");
    assert_refused(updater.update(&mut x, &vec![1.0]), "the gradient has 1 entries");
    assert_refused(updater.update(&mut vec![0.0; 3], &vec![1.0; 2]), "the point has 3 entries");
    updater.update(&mut x, &vec![1.0, -3.0]).unwrap();
    control.update(&mut undisturbed, &vec![1.0, -3.0]).unwrap();
    assert_eq!((x, updater.iterations()), (undisturbed, 1));
}

#[test]
fn an_overflowing_step_leaves_the_point_alone() {
    let mut x = 1.0_f32;
    let mut updater = GradientDescent::sgd(1e30).updater(&x).unwrap();
    assert_refused(updater.update(&mut x, &1e30), "the next point");
    assert_eq!(x, 1.0);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    assert_refused(GradientDescent::adam(-1.0).updater(&0.0), "must be positive");
    assert_refused(GradientDescent::lbfgs().step(Fixed(1.0)).updater(&0.0), "need the whole objective");
}

#[test]
fn sparse_steps_are_the_dense_ones() {
    fn check<D: SparseDirection<Vec<f64>> + Clone>(direction: D) {
        let optimizer = GradientDescent::new().direction(direction).step(InverseTime::new(0.5, 0.1)).bounds(-0.7, 9.0);
        let [mut x, mut dense_x, mut gradient] = [(); 3].map(|()| vec![0.0; 6]);
        let [mut sparse, mut dense] = [(); 2].map(|()| optimizer.clone().updater(&x).unwrap());
        // The ranges overlap, repeat and come in any order.
        for touched in [[0..2, 4..5], [3..6, 1..4], [5..6, 5..6], [2..2, 0..6]] {
            touched.iter().cloned().flatten().for_each(|i| gradient[i] += x[i] - i as f64 + 2.5);
            dense.update(&mut dense_x, &gradient).unwrap();
            sparse.update_sparse(&mut x, &mut gradient, &touched).unwrap();
            assert_eq!((&x, &gradient), (&dense_x, &vec![0.0; 6]));
        }
    }
    check(Steepest);
    check(Adagrad::default().epsilon(0.1));
}

#[test]
fn a_refused_sparse_step_leaves_the_point_alone_and_the_gradient_zero() {
    let mut x = vec![1.0, 2.0];
    let mut updater = GradientDescent::sgd(0.5).updater(&x).unwrap();
    for (last, touched, words) in [(f64::NAN, 1, "entry 1 of the gradient"), (1e300, 1, "overflow"), (1.0, 2, "2..3")] {
        let mut gradient = vec![1.0, last];
        assert_refused(updater.update_sparse(&mut x, &mut gradient, &[0, touched]), words);
        assert_eq!((&x, gradient, updater.iterations()), (&vec![1.0, 2.0], vec![0.0; 2], 0));
    }
    let mut lasso = GradientDescent::sgd(0.5).l1(0.1).updater(&x).unwrap();
    assert_refused(lasso.update_sparse(&mut x, &mut vec![1.0; 2], &[0]), "L1");
}

#[test]
fn a_checkpoint_keeps_the_moments_and_the_place_in_the_schedule() {
    let (adam, mut x) = (GradientDescent::adam(0.0).step(Exponential::new(0.1, 0.5)), 1.0);
    let mut updater = adam.clone().updater(&x).unwrap();
    updater.update(&mut x, &3.0).unwrap();
    let (checkpoint, mut resumed_x) = (updater.checkpoint().unwrap(), x);
    updater.update(&mut x, &-1.0).unwrap();
    adam.updater(&x).unwrap().resume(&checkpoint).unwrap().update(&mut resumed_x, &-1.0).unwrap();
    assert_eq!(resumed_x, x);
    assert_refused(GradientDescent::sgd(0.1).updater(&x).unwrap().resume(&checkpoint), "another method");
}
