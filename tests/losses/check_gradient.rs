use crate::catalogue::{Case, assert_no_alarm, case, doubles, separable, singles};
use downhill::testing::proptest::{collection::vec, prelude::*};
use downhill::testing::{Check, Fault, check_gradient, within};
use downhill::{Scalar, prelude::*};

#[track_caller]
fn assert_caught<T: Scalar>(Case { name, f, points }: Case<T>, fault: Fault, entry: usize) {
    for seed in 0..3 {
        let found = Check::new().seed(seed).gradient(&f, &points).expect_err(name);
        assert_eq!((found.fault, found.entry), (fault, Some(entry)), "{name}: {found}");
    }
}

/// weight·x² + y², with `slope` as entry 1 of the gradient.
fn bowl(name: &'static str, scale: f64, weight: f64, slope: fn(f64) -> f64) -> Case<f64> {
    case(name, 2, [-2.0, 2.0], move |x, gradient| {
        gradient.copy_from_slice(&[scale * weight * 2.0 * x[0], scale * slope(x[1])]);
        scale * (weight * x[0] * x[0] + x[1] * x[1])
    })
}

#[test]
fn correct_doubles_raise_no_alarm() {
    let wavy = separable("wavy", 2, [-1.0, 1.0], |x: f64| ((1e3 * x).sin(), 1e3 * (1e3 * x).cos()));
    let stairs = separable("stairs", 1, [-9.0, 9.0], |x: f64| (x.floor() + x, 1.0));
    for Case { name, f, points } in doubles().into_iter().chain([wavy, stairs]) {
        assert_no_alarm(name, |check| check.gradient(&f, &points));
    }
}

#[test]
fn correct_singles_raise_no_alarm() {
    for Case { name, f, points } in singles() {
        assert_no_alarm(name, |check| check.gradient(&f, &points));
    }
}

#[test]
fn planted_faults_are_named_at_every_scale() {
    for scale in [1e-200, 1e-12, 1.0, 1e12] {
        assert_caught(bowl("sign", scale, 1e6, |y| -2.0 * y), Fault::WrongGradient, 1);
        assert_caught(bowl("factor", scale, 1.0, |y| y), Fault::WrongGradient, 1);
        assert_caught(bowl("forgotten", scale, 1e10, |_| 0.0), Fault::WrongGradient, 1);
        assert_caught(bowl("branch", scale, 1.0, |y| if y > 1.9 { 3.8 } else { 2.0 * y }), Fault::WrongGradient, 1);
        assert_caught(bowl("0.1% off", scale, 1e6, |y| 2.002 * y), Fault::WrongGradient, 1);
        assert_caught(bowl("NaN", scale, 1.0, |_| f64::NAN), Fault::NonFinite, 1);
    }
}

#[test]
fn slight_faults_show_through_rounding_and_kinks() {
    let wrong = Fault::WrongGradient;
    assert_caught(separable("single", 1, [-2.0, 2.0], |x: f32| (x.exp(), 1.001 * x.exp())), wrong, 0);
    assert_caught(separable("offset", 1, [-2.0, 2.0], |x: f64| (x * x + 1e9, 2.002 * x)), wrong, 0);
    assert_caught(separable("kink", 1, [-2.0, 2.0], |x: f64| (x.abs(), 1.001 * x.signum())), wrong, 0);
    assert_caught(separable("flat", 1, [-1.0, 9.0], |x: f64| ((-x).max(0.0), -1.0)), wrong, 0);
    assert_caught(separable("constant", 1, [-1.0, 1.0], |_| (1.0, 1e-6)), wrong, 0);
    assert_caught(separable("entropy", 1, [0.0, 1.0], |x: f64| (x * x.ln(), x.ln())), wrong, 0);
    let among_ten = case("among ten", 10, [-2.0, 2.0], |x: &[f32], gradient| {
        (0..10).for_each(|i| gradient[i] = x[i] * if i == 7 { 2.002 } else { 2.0 });
        x.iter().map(|x| x * x).sum()
    });
    assert_caught(among_ten, wrong, 7);
}

#[test]
fn an_entry_that_is_only_added_to_is_unwritten() {
    let adding = case("adding", 2, [-1.0, 1.0], |x: &[f64], gradient| {
        gradient[0] = 1.0;
        gradient[1] += 1.0;
        x[0] + x[1]
    });
    assert_caught(adding, Fault::Unwritten, 1);
}

/// x², whose `value_and_gradient` scales the value and the gradient.
struct Split([f64; 2]);

impl Objective for Split {
    type Point = f64;
    fn value(&self, x: &f64) -> f64 {
        x * x
    }
}

impl Differentiable for Split {
    fn gradient(&self, x: &f64, gradient: &mut f64) {
        *gradient = 2.0 * x;
    }
    fn value_and_gradient(&self, x: &f64, gradient: &mut f64) -> f64 {
        *gradient = 2.0 * x * self.0[1];
        x * x * self.0[0]
    }
}

#[test]
fn the_three_methods_must_agree() {
    check_gradient(&Split([1.0 + f64::EPSILON; 2]), within(-1.0, 1.0)).unwrap();
    for factors in [[1.001, 1.0], [1.0, 1.001]] {
        assert_eq!(check_gradient(&Split(factors), within(-1.0, 1.0)).unwrap_err().fault, Fault::Inconsistent);
    }
}

#[test]
fn differences_stay_in_domains_that_are_no_boxes() {
    type Membership = fn(&[f64]) -> bool;
    let entropy = |factor: f64, is_inside: Membership| {
        from_fn(move |x: &Vec<f64>, gradient: &mut Vec<f64>| {
            assert!(is_inside(x), "{x:?}");
            (0..x.len()).for_each(|i| gradient[i] = (x[i].ln() + 1.0) * if i == 0 { factor } else { 1.0 });
            x.iter().map(|x| x * x.ln()).sum()
        })
    };
    let simplex =
        vec(0.01..1.0, 3).prop_map(|x: Vec<f64>| x.iter().map(|entry| entry / x.iter().sum::<f64>()).collect());
    let wedge = vec(0.0..1.0, 2).prop_filter("a thin wedge", |x: &Vec<f64>| x[0] < x[1] && x[1] < 1.2 * x[0]);
    let domains: [(_, Membership); 5] = [
        (simplex.boxed(), |x| (x.iter().sum::<f64>() - 1.0).abs() < 1e-12),
        (wedge.boxed(), |x| x[0] < x[1] && x[1] < 1.2 * x[0]),
        (within(vec![0.0, 0.3], vec![1.0, 0.3]).boxed(), |x| x[1] == 0.3),
        (vec(0.0..1.0, 1..4).boxed(), |x| x.iter().all(|&x| x > 0.0)),
        (Just(vec![0.5, 2.0]).boxed(), |x| (x[0] - 0.5).abs() <= 5e-4),
    ];
    for (points, is_inside) in domains {
        check_gradient(&entropy(1.0, is_inside), &points).unwrap();
        assert_eq!(check_gradient(&entropy(1.01, is_inside), &points).unwrap_err().entry, Some(0));
    }
}

#[test]
fn a_counterexample_says_where_what_and_how_to_replay() {
    let Case { f, points, .. } = bowl("factor", 1.0, 1.0, |y| y);
    let found = Check::new().seed(5).gradient(&f, &points).unwrap_err();
    let (y, (claimed, measured)) = (found.points[0][1], found.sides.unwrap());
    assert!(claimed == y && (measured - 2.0 * y).abs() < 1e-9, "{found}");
    assert!(found.points[0][0].abs() < 0.2, "the idle entry has not shrunk: {found}");
    assert_eq!(Check::new().seed(5).gradient(&f, &points), Err(found.clone()));

    let error: Box<dyn std::error::Error + Send + Sync> = found.into();
    let report = format!("{error:?}");
    assert!(report.starts_with("entry 1 of the gradient") && report.ends_with("Check::new().seed(5)"), "{report}");
    assert_eq!(report, error.to_string());
}

#[test]
fn unusable_arguments_are_refused_by_name() {
    let f = bowl("right", 1.0, 1.0, |y| 2.0 * y).f;
    for (lower, upper, cause) in [
        (vec![0.0, 1.0], vec![1.0, 0.0], "entry 1 are 1 and 0"),
        (vec![f64::NAN, 0.0], vec![1.0; 2], "entry 0 are NaN"),
        (vec![0.0; 2], vec![1.0, f64::INFINITY], "entry 1 are 0 and inf"),
        (vec![0.0; 2], vec![1.0; 3], "has 3 entries"),
        (vec![], vec![], "no entries"),
    ] {
        let found = check_gradient(&f, within(lower, upper)).unwrap_err();
        assert!(found.fault == Fault::InvalidInput && found.to_string().contains(cause), "{found}");
    }
    let no_cases = Check::new().cases(0).gradient(&f, within(vec![0.0; 2], vec![1.0; 2]));
    assert_eq!(no_cases.unwrap_err().fault, Fault::InvalidInput);
}
