//! Values and slopes of the functions that likelihoods need and `f64` lacks.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI};

/// ln √(2π).
const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

/// From here on, the first term that [`DIGAMMA_SERIES`] leaves out is below the rounding of ψ.
const DIGAMMA_SERIES_START: f64 = 10.0;

/// B₂ₖ / 2k for k = 1 to 7, with the Bernoulli numbers B: ψ(x) ~ ln x - 1/2x - Σ B₂ₖ / (2k x²ᵏ).
const DIGAMMA_SERIES: [f64; 7] =
    [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32760.0, 1.0 / 12.0];

/// Below this, Φ comes from its asymptotic series, well before erfc underflows near -38.
const NORMAL_TAIL_START: f64 = -20.0;

/// At [`NORMAL_TAIL_START`] the next term is 21!! / 400¹¹, or 3e-19.
const NORMAL_TAIL_TERMS: u32 = 10;

#[inline]
pub(super) fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

#[inline]
pub(super) fn sigmoid(x: f64) -> f64 {
    let small = (-x.abs()).exp();
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

/// σ(x)·σ(-x), which unlike σ·(1 - σ) keeps its digits in both tails.
#[inline]
pub(super) fn sigmoid_slope(x: f64) -> f64 {
    let small = (-x.abs()).exp();
    small / (1.0 + small).powi(2)
}

#[inline]
pub(super) fn erf_slope(x: f64) -> f64 {
    FRAC_2_SQRT_PI * (-x * x).exp()
}

/// ψ, the slope of ln |Γ|. libm has none.
pub(super) fn digamma(mut x: f64) -> f64 {
    if x < 0.0 {
        // The reflection formula. The tangent has period 1 in x, and reducing x first is exact.
        return digamma(1.0 - x) - PI / (PI * (x - x.round())).tan();
    }
    let mut shift = 0.0;
    while x < DIGAMMA_SERIES_START {
        shift += x.recip();
        x += 1.0;
    }
    let step = (x * x).recip();
    let series = DIGAMMA_SERIES.iter().rev().fold(0.0, |sum, coefficient| (sum + coefficient) * step);
    x.ln() - 0.5 / x - series - shift
}

/// φ(x) / Φ(x) far to the left, from Φ(x) ~ φ(x) / |x| · (1 - 1/x² + 1·3/x⁴ - ...).
fn normal_tail_ratio(x: f64) -> f64 {
    -x / (1..=NORMAL_TAIL_TERMS).rev().fold(1.0, |rest, k| 1.0 - f64::from(2 * k - 1) / (x * x) * rest)
}

fn ln_normal_density(x: f64) -> f64 {
    -0.5 * x * x - LN_SQRT_TAU
}

fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

pub(super) fn ln_normal_cdf(x: f64) -> f64 {
    if x < NORMAL_TAIL_START {
        ln_normal_density(x) - normal_tail_ratio(x).ln()
    } else if x < 0.0 {
        normal_cdf(x).ln()
    } else {
        (-normal_cdf(-x)).ln_1p()
    }
}

pub(super) fn ln_normal_cdf_slope(x: f64) -> f64 {
    if x < NORMAL_TAIL_START { normal_tail_ratio(x) } else { ln_normal_density(x).exp() / normal_cdf(x) }
}
