//! The distributions of a test statistic: an estimate over its standard error.

use core::f64::consts::{FRAC_1_SQRT_2, PI};

/// The continued fraction takes about the square root of its larger parameter in terms.
const MOST_TERMS: usize = 100_000;
/// From here on, a difference of two values of ln Γ has fewer digits than its asymptotic series.
const LARGE: f64 = 1000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Distribution {
    /// The standard normal, where the variance is known.
    Normal,
    /// Student's t with these degrees of freedom, where it is estimated from the residuals.
    Student(f64),
}

impl Distribution {
    /// The letter that a statistic goes by.
    pub(crate) fn symbol(self) -> &'static str {
        if self == Self::Normal { "z" } else { "t" }
    }

    /// P(|T| ≥ |`statistic`|).
    pub(crate) fn two_sided_tail(self, statistic: f64) -> f64 {
        let Self::Student(freedom) = self else { return libm::erfc(statistic.abs() * FRAC_1_SQRT_2) };
        let (a, ratio) = (freedom / 2.0, statistic * statistic / freedom);
        if !ratio.is_finite() {
            return if ratio.is_nan() { ratio } else { 0.0 };
        }
        // The tail is the regularized incomplete beta function Iₓ(a, ½).
        let (x, rest) = (1.0 / (1.0 + ratio), ratio / (1.0 + ratio));
        let ln_gamma_ratio = if a < LARGE {
            libm::lgamma(a + 0.5) - libm::lgamma(a)
        } else {
            a.ln() / 2.0 - (1.0 - 1.0 / (24.0 * a * a)) / (8.0 * a)
        };
        let front = (ln_gamma_ratio - a * ratio.ln_1p()).exp() * (rest / PI).sqrt();
        if x < (a + 1.0) / (a + 2.5) {
            front / a / beta_fraction(a, 0.5, x)
        } else {
            1.0 - 2.0 * front / beta_fraction(0.5, a, rest)
        }
    }

    /// The c with P(|T| ≤ c) = `level`, which lies between 0 and 1.
    pub(crate) fn critical_value(self, level: f64) -> f64 {
        // Positive numbers are ordered as their bits are, so this bisection ends on neighbours.
        let (mut low, mut high) = (0, f64::INFINITY.to_bits());
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if self.two_sided_tail(f64::from_bits(middle)) > 1.0 - level { &mut low } else { &mut high }) = middle;
        }
        f64::from_bits(high)
    }
}

/// 1 + d₁/(1 + d₂/(1 + …)), the continued fraction of Iₓ(a, b), by Lentz's method.
fn beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    let (mut value, mut numerators, mut denominators) = (1.0, 1.0, 0.0);
    for k in 1..MOST_TERMS {
        let (m, n) = ((k / 2) as f64, a + k as f64);
        let term = x * if k % 2 == 0 { m * (b - m) } else { -(a + m) * (a + b + m) } / (n * (n - 1.0));
        (numerators, denominators) = (1.0 + term / numerators, 1.0 / (1.0 + term * denominators));
        value *= numerators * denominators;
        if k % 2 == 1 && (numerators * denominators - 1.0_f64).abs() <= f64::EPSILON {
            break;
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::Distribution::{Normal, Student};
    use approx::assert_relative_eq;
    use core::f64::consts::PI;

    #[test]
    fn one_and_two_degrees_of_freedom_match_their_closed_forms() {
        for t in [1e-9, 0.3, 1.0, 1.7, 4.0, 50.0, 1e6_f64] {
            assert_relative_eq!(Student(1.0).two_sided_tail(t), 2.0 / PI * t.recip().atan(), max_relative = 1e-13);
            let root = (2.0 + t * t).sqrt();
            assert_relative_eq!(Student(2.0).two_sided_tail(-t), 2.0 / (root * (root + t)), max_relative = 1e-13);
        }
        assert_relative_eq!(Student(1.0).critical_value(0.9), (0.45 * PI).tan(), max_relative = 1e-13);
        assert_eq!([0.0, f64::INFINITY].map(|t| Student(5.0).two_sided_tail(t)), [1.0, 0.0]);
    }

    /// SciPy 1.17: `2 * t.sf(statistic, freedom)`, `t.ppf(0.975, freedom)` and the same of `norm`.
    #[test]
    fn many_degrees_of_freedom_match_scipy() {
        for (distribution, statistic, tail, critical) in [
            (Student(7.0), 2.5, 0.04099221858575289, 2.364624251592784),
            (Student(431.0), 7.8, 4.7124059951765946e-14, 1.9654833203397435),
            (Student(2500.0), 0.4, 0.6891906902997615, 1.960913344795567),
            (Student(1000000.0), 1.9, 0.057433406996539406, 1.959966356814107),
            (Student(1000000.0), 20.0, 5.733087047390268e-89, 1.959966356814107),
            (Normal, 6.0, 1.973175290075389e-09, 1.959963984540054),
        ] {
            assert_relative_eq!(distribution.two_sided_tail(statistic), tail, max_relative = 1e-9, epsilon = 0.0);
            assert_relative_eq!(distribution.critical_value(0.95), critical, max_relative = 1e-9);
        }
    }
}
