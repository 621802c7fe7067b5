//! Every rule against differences, and the special functions against SciPy.

use super::assert_matches_differences;
use crate::uniform;
use approx::assert_relative_eq;
use downhill::prelude::*;

/// Checks each formula at random points of its range, which the same text must compute for `f64` too.
macro_rules! check {
    ($($low:literal..$high:literal: $(|$a:pat_param, $b:pat_param| $formula:expr),+;)+) => {$($({
        let mut random = uniform(1);
        for _ in 0..100 {
            let point: [f64; 2] = [(); 2].map(|()| $low + ($high - $low) * random());
            let found = differentiate!(point, |x| { let ($a, $b) = (x[0], x[1]); $formula });
            assert_matches_differences(stringify!($formula), point, found, &|&[$a, $b]| $formula);
        }
    })+)+};
}

#[test]
fn operators_match_differences() {
    check! {
        -3.0..3.0: |a, b| a + b, |a, b| a - b, |a, b| a * b, |a, b| -a * a * b, |a, _| 2.0 - a, |a, _| a * 3.0 + 1.0;
        0.5..3.0: |a, b| a / b, |a, _| 2.0 / a, |a, _| a / 2.0, |a, b| (a * 5.0) % b, |a, b| -a % b, |a, _| 7.0 % a;
    }
}

#[test]
fn elementary_functions_match_differences() {
    check! {
        -4.0..4.0: |a, _| a.abs(), |a, _| a.fract(), |a, _| a.to_degrees(), |a, _| a.to_radians(), |a, _| a.cbrt(),
            |a, _| a.exp(), |a, _| a.exp2(), |a, _| a.exp_m1(), |a, _| a.sin(), |a, _| a.cos(), |a, _| a.atan(),
            |a, _| a.sinh(), |a, _| a.cosh(), |a, _| a.tanh(), |a, _| a.asinh(), |a, _| a.powi(3), |a, _| a.powi(0),
            |a, _| a.powf(2.0), |a, b| a.sin_cos().0 * b.sin_cos().1, |a, b| a.hypot(b), |a, b| a.atan2(b),
            |a, b| a.max(b), |a, b| a.min(b), |a, b| a.clamp(b - 1.0, b + 1.0), |a, b| a.copysign(b),
            |a, b| a.mul_add(b, a), |a, b| b * (a.floor() + a.ceil() + a.round() + a.trunc() + a.signum());
        -0.95..0.95: |a, _| a.tan(), |a, _| a.asin(), |a, _| a.acos(), |a, _| a.atanh(), |a, _| a.ln_1p();
        1.1..9.0: |a, _| a.sqrt(), |a, _| a.recip(), |a, _| a.ln(), |a, _| a.log2(), |a, _| a.log10(), |a, _| a.acosh(),
            |a, _| a.powi(-2), |a, b| a.powf(b), |a, _| a.powf(-0.3), |a, b| a.log(b);
    }
}

#[test]
fn special_functions_match_differences() {
    check! {
        -6.0..6.0: |a, _| a.softplus(), |a, _| a.sigmoid(), |a, _| Real::erf(a), |a, _| Real::erfc(a),
            |a, b| Real::log_sum_exp(&[a, b, a * b]), |a, b| Real::dot(&[a, b], &[2.0, -3.0]),
            |a, b| Real::dot(&[a, b, a], &[b, a.sin(), a]), |a, _| a.primitive(f64::sin, f64::cos);
        -40.0..10.0: |a, _| a.ln_normal_cdf();
        0.05..30.0: |a, _| Real::ln_gamma(a);
        -2.95..-2.05: |a, _| Real::ln_gamma(a);
    }
}

/// Random programs reuse their results in every order, which single rules do not.
#[test]
fn random_programs_match_differences() {
    fn run<T: Real>(x: &[T], seed: u64) -> T {
        let (mut values, mut random) = (x.to_vec(), uniform(seed));
        for _ in 0..30 {
            let [a, b, c] = [(); 3].map(|()| values[(random() * values.len() as f64) as usize]);
            values.push(match (random() * 6.0) as u8 {
                0 => (a * b).sin(),
                1 => a / (b * b + 1.0),
                2 => a - b * 0.5,
                3 => [a, b, c].iter().map(|&v| [v * a, c].iter().sum::<T>().tanh()).sum(),
                4 => T::dot(&[a, b], &[c, a]).atan(),
                _ => T::from(random()),
            });
        }
        values.iter().sum()
    }
    for seed in 0..300 {
        let mut random = uniform(seed + 1000);
        let point = [(); 3].map(|()| 2.0 * random() - 1.0);
        assert_matches_differences("a program", point, differentiate!(point, |x| run(x, seed)), &|x| run(x, seed));
    }
}

/// SciPy's `gammaln` and `digamma`.
#[test]
fn ln_gamma_has_all_its_digits() {
    for (at, value, slope) in [
        (1e-8, 18.42068073818021, -100000000.57721564),
        (0.5, 0.5723649429247, -1.9635100260214235),
        (1.0, 0.0, -0.5772156649015329),
        (3.7, 1.428072326665388, 1.1671535393615113),
        (9.99, 12.779315214350195, 2.250700372831201),
        (1e8, 1742068066.1038349, 18.420680738952367),
        (-0.5, 1.2655121234846454, 0.03648997397857651),
        (-7.3, -7.779101629826853, 4.33730730551005),
    ] {
        let found = differentiate!([at], |x| x[0].ln_gamma());
        assert_relative_eq!([found.0, found.1[0]][..], [value, slope][..], max_relative = 1e-13);
    }
}

/// SciPy's `log_ndtr` and `erfc`, and the slope from its `erfcx`.
#[test]
fn the_normal_distribution_has_all_its_digits_in_both_tails() {
    for (at, value, slope) in [
        (-1e5, -5000000012.431865, 100000.00001),
        (-40.0, -804.6084420137539, 40.02496884720727),
        (-20.5, -214.06672896326387, 20.548551052435847),
        (-19.5, -194.01696577749752, 19.55101580258062),
        (-3.0, -6.60772622151035, 3.283098654930436),
        (2.0, -0.023012909328963476, 0.05524786267898999),
        (10.0, -7.61985302416047e-24, 7.694598626706475e-23),
    ] {
        let found = differentiate!([at], |x| x[0].ln_normal_cdf());
        assert_relative_eq!([found.0, found.1[0]][..], [value, slope][..], max_relative = 2e-13, epsilon = 0.0);
    }
    assert_relative_eq!(Real::erf(0.5), 0.5204998778130465);
    assert_relative_eq!(Real::erfc(10.0), 2.0884875837625446e-45, max_relative = 1e-13, epsilon = 0.0);
}
