//! eˣ and ln(1 + x) without branches or calls, so that a loop over them vectorizes. The standard library's are calls.

use core::f64::consts::{LN_2, LOG2_E};

/// Adding this to a small number rounds it to an integer, and leaves that in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
/// ln 2 in two parts. The first ends in 21 zero bits, so that its product with an exponent is exact.
const LN_2_PARTS: [f64; 2] = [6.931_471_803_691_238e-1, 1.908_214_929_270_587_7e-10];

/// Σ cₖxᵏ, as two chains of half the length.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, pairs: &[[f64; 2]; N]) -> f64 {
    let (square, [mut even, mut odd]) = (x * x, pairs[N - 1]);
    let mut k = N - 1;
    while k > 0 {
        k -= 1;
        (even, odd) = (even * square + pairs[k][0], odd * square + pairs[k][1]);
    }
    even + x * odd
}

/// eˣ, to a few units in the last place.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    /// 1/k! from k = 2 on.
    const SERIES: [[f64; 2]; 6] = {
        let (mut series, mut factorial, mut k) = ([[0.0; 2]; 6], 1.0, 0);
        while k < 12 {
            factorial *= (k + 2) as f64;
            series[k / 2][k % 2] = 1.0 / factorial;
            k += 1;
        }
        series
    };
    let x = x.clamp(-750.0, 750.0);
    let exponent = (x * LOG2_E + ROUNDER) - ROUNDER;
    let rest = x - exponent * LN_2_PARTS[0] - exponent * LN_2_PARTS[1];
    // Two factors reach the subnormal numbers and infinity, which one exponent field cannot.
    let half = exponent * 0.5 + ROUNDER;
    let power = |rounded: f64| f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    (1.0 + (rest + rest * rest * polynomial(rest, &SERIES)))
        * power(half)
        * power(exponent - (half - ROUNDER) + ROUNDER)
}

/// ln(1 + x) for x from 0 to 1, to a few units in the last place.
#[inline(always)]
pub(crate) fn ln_1p(x: f64) -> f64 {
    /// 2/(2k + 1), the series of 2 artanh(s)/s in s².
    const SERIES: [[f64; 2]; 6] = {
        let (mut series, mut k) = ([[0.0; 2]; 6], 0);
        while k < 12 {
            series[k / 2][k % 2] = 2.0 / (2 * k + 1) as f64;
            k += 1;
        }
        series
    };
    // ln(1 + x) = 2 artanh(x / (2 + x)) = ln 2 + 2 artanh((x - 1) / (x + 3)); one of the two arguments is at most 1/5.
    let (base, numerator, denominator) = if x > 0.5 { (LN_2, x - 1.0, x + 3.0) } else { (0.0, x, x + 2.0) };
    let s = numerator / denominator;
    base + s * polynomial(s * s, &SERIES)
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    #[test]
    fn both_agree_with_the_standard_library() {
        let tolerance = 4.0 * f64::EPSILON;
        for k in 0..=20_000 {
            let share = f64::from(k) / 20_000.0;
            let x = 1600.0 * share - 800.0;
            assert_relative_eq!(super::exp(x), x.exp(), max_relative = tolerance, epsilon = 1e-323);
            for x in [share, (-700.0 * share).exp()] {
                assert_relative_eq!(super::ln_1p(x), x.ln_1p(), max_relative = tolerance, epsilon = 0.0);
            }
        }
        assert!(super::exp(f64::NAN).is_nan());
    }
}
