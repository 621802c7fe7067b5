//! The models of NIST's nonlinear regressions, and a spectrum. num-dual takes a plain number only on the right.

use super::contenders::{Contender, Curve, Data, curve};
use num_dual::DualNum;
use std::array::from_fn;
use std::f64::consts::{PI, TAU};

/// a·exp(-((x - m)/w)²) and its slopes.
#[inline(always)]
fn peak(b: &[f64], x: f64) -> (f64, [f64; 3]) {
    let u = (x - b[1]) / b[2];
    let shape = (-u * u).exp();
    let slope = 2.0 * b[0] * shape * u / b[2];
    (b[0] * shape, [shape, slope, slope * u])
}

/// a·exp(-kx) and its slopes.
#[inline(always)]
fn decay(a: f64, k: f64, x: f64) -> (f64, [f64; 2]) {
    let shape = (-k * x).exp();
    (a * shape, [shape, -a * x * shape])
}

/// A wave of the period `b[0]`, and its slopes.
#[inline(always)]
fn wave(b: &[f64], x: f64) -> (f64, [f64; 3]) {
    let angle = TAU * x / b[0];
    let (sine, cosine) = angle.sin_cos();
    (b[1] * cosine + b[2] * sine, [(b[1] * sine - b[2] * cosine) * angle / b[0], cosine, sine])
}

/// A ratio of two polynomials of one degree, the lower of which starts with 1, and its slopes.
#[inline(always)]
fn rational<const N: usize>(b: &[f64; N], x: f64) -> (f64, [f64; N]) {
    let (degree, polynomial) = (N / 2, |terms: &[f64]| terms.iter().rev().fold(0.0, |sum, term| sum * x + term));
    let share = (polynomial(&b[degree + 1..]) * x + 1.0).recip();
    let value = polynomial(&b[..=degree]) * share;
    (
        value,
        from_fn(|j| if j <= degree { x.powi(j as i32) * share } else { -value * x.powi((j - degree) as i32) * share }),
    )
}

macro_rules! peak {
    ($b:ident, $first:expr, $x:expr) => {
        $b[$first] * (-(($b[$first + 1] - $x) / $b[$first + 2]).powi(2)).exp()
    };
}

macro_rules! wave {
    ($b:ident, $first:expr, $x:expr) => {{
        let (sine, cosine) = ($b[$first].recip() * (TAU * $x)).sin_cos();
        $b[$first + 1] * cosine + $b[$first + 2] * sine
    }};
}

/// A straight background and six peaks.
pub const SPECTRUM: Curve =
    curve!(20, |b, [x, _]| (0..6).fold(b[0] + b[1] * x, |sum, k| sum + peak!(b, 2 + 3 * k, x)), {
        let (mut value, mut slopes) = (b[0] + b[1] * x, [1.0; 20]);
        slopes[1] = x;
        for (b, slopes) in b[2..].chunks_exact(3).zip(slopes[2..].as_chunks_mut().0) {
            let height;
            (height, *slopes) = peak(b, x);
            value += height;
        }
        (value, slopes)
    });

pub fn nist(name: &str) -> Curve {
    match name {
        "Bennett5" => curve!(3, |b, [x, _]| b[0] * (-(b[1] + x).ln() / b[2]).exp(), {
            let power = (b[1] + x).ln() / b[2];
            let shape = (-power).exp();
            (b[0] * shape, [shape, -b[0] * shape / (b[2] * (b[1] + x)), b[0] * shape * power / b[2]])
        }),
        "BoxBOD" | "Misra1a" => curve!(2, |b, [x, _]| b[0] * (-(-b[1] * x).exp() + 1.0), {
            let rest = (-b[1] * x).exp();
            (b[0] * (1.0 - rest), [1.0 - rest, b[0] * x * rest])
        }),
        "Chwirut1" | "Chwirut2" => curve!(3, |b, [x, _]| (-b[0] * x).exp() / (b[1] + b[2] * x), {
            let share = (b[1] + b[2] * x).recip();
            let value = (-b[0] * x).exp() * share;
            (value, [-x * value, -value * share, -x * value * share])
        }),
        "DanWood" => curve!(2, |b, [x, _]| b[0] * (b[1] * x.ln()).exp(), decay(b[0], b[1], -x.ln())),
        "ENSO" => curve!(
            9,
            |b, [x, _]| b[0]
                + b[1] * (TAU * x / 12.0).cos()
                + b[2] * (TAU * x / 12.0).sin()
                + wave!(b, 3, x)
                + wave!(b, 6, x),
            {
                let [(year, y), (first, f), (second, s)] =
                    [wave(&[12.0, b[1], b[2]], x), wave(&b[3..], x), wave(&b[6..], x)];
                (b[0] + year + first + second, [1.0, y[1], y[2], f[0], f[1], f[2], s[0], s[1], s[2]])
            }
        ),
        "Eckerle4" => curve!(3, |b, [x, _]| b[0] / b[1] * (((b[2] - x) / b[1]).powi(2) * -0.5).exp(), {
            let u = (x - b[2]) / b[1];
            let shape = (-0.5 * u * u).exp() / b[1];
            let value = b[0] * shape;
            (value, [shape, value * (u * u - 1.0) / b[1], value * u / b[1]])
        }),
        "Gauss1" | "Gauss2" | "Gauss3" => {
            curve!(8, |b, [x, _]| b[0] * (-b[1] * x).exp() + peak!(b, 2, x) + peak!(b, 5, x), {
                let ((base, d), (first, f), (second, s)) = (decay(b[0], b[1], x), peak(&b[2..], x), peak(&b[5..], x));
                (base + first + second, [d[0], d[1], f[0], f[1], f[2], s[0], s[1], s[2]])
            })
        }
        "Hahn1" | "Thurber" => curve!(
            7,
            |b, [x, _]| (((b[3] * x + b[2]) * x + b[1]) * x + b[0]) / (((b[6] * x + b[5]) * x + b[4]) * x + 1.0),
            rational(b, x)
        ),
        "Kirby2" => {
            curve!(5, |b, [x, _]| ((b[2] * x + b[1]) * x + b[0]) / ((b[4] * x + b[3]) * x + 1.0), rational(b, x))
        }
        "Lanczos1" | "Lanczos2" | "Lanczos3" => {
            curve!(6, |b, [x, _]| b[0] * (-b[1] * x).exp() + b[2] * (-b[3] * x).exp() + b[4] * (-b[5] * x).exp(), {
                let terms = [0, 2, 4].map(|j| decay(b[j], b[j + 1], x));
                (terms[0].0 + terms[1].0 + terms[2].0, from_fn(|j| terms[j / 2].1[j % 2]))
            })
        }
        "MGH09" => curve!(4, |b, [x, _]| b[0] * ((b[1] + x) * x) / ((b[2] + x) * x + b[3]), {
            let share = ((b[2] + x) * x + b[3]).recip();
            let shape = (b[1] + x) * x * share;
            (b[0] * shape, [shape, b[0] * x * share, -b[0] * shape * x * share, -b[0] * shape * share])
        }),
        "MGH10" => curve!(3, |b, [x, _]| b[0] * (b[1] / (b[2] + x)).exp(), {
            let share = (b[2] + x).recip();
            let shape = (b[1] * share).exp();
            (b[0] * shape, [shape, b[0] * shape * share, -b[0] * shape * b[1] * share * share])
        }),
        "MGH17" => curve!(5, |b, [x, _]| b[0] + b[1] * (-b[3] * x).exp() + b[2] * (-b[4] * x).exp(), {
            let ((first, f), (second, s)) = (decay(b[1], b[3], x), decay(b[2], b[4], x));
            (b[0] + first + second, [1.0, f[0], s[0], f[1], s[1]])
        }),
        "Misra1b" => curve!(2, |b, [x, _]| b[0] * (-(b[1] * (x / 2.0) + 1.0).powi(-2) + 1.0), {
            let share = (b[1] * x / 2.0 + 1.0).recip();
            (b[0] * (1.0 - share * share), [1.0 - share * share, b[0] * x * share.powi(3)])
        }),
        "Misra1c" => curve!(2, |b, [x, _]| b[0] * (-(b[1] * (2.0 * x) + 1.0).sqrt().recip() + 1.0), {
            let share = (b[1] * 2.0 * x + 1.0).sqrt().recip();
            (b[0] * (1.0 - share), [1.0 - share, b[0] * x * share.powi(3)])
        }),
        "Misra1d" => curve!(2, |b, [x, _]| b[0] * b[1] * x / (b[1] * x + 1.0), {
            let share = (b[1] * x + 1.0).recip();
            (b[0] * b[1] * x * share, [b[1] * x * share, b[0] * x * share * share])
        }),
        "Nelson" => curve!(3, |b, [x, z]| b[0] - b[1] * x * (-b[2] * z).exp(), {
            let (value, [by_height, by_rate]) = decay(b[1], b[2], z);
            (b[0] - x * value, [1.0, -x * by_height, -x * by_rate])
        }),
        "Rat42" => curve!(3, |b, [x, _]| b[0] / ((b[1] - b[2] * x).exp() + 1.0), {
            let odds = (b[1] - b[2] * x).exp();
            let share = (odds + 1.0).recip();
            let slope = b[0] * share * (odds * share);
            (b[0] * share, [share, -slope, slope * x])
        }),
        "Rat43" => curve!(4, |b, [x, _]| b[0] * (-((b[1] - b[2] * x).exp() + 1.0).ln() / b[3]).exp(), {
            let odds = (b[1] - b[2] * x).exp();
            let power = (odds + 1.0).ln() / b[3];
            let shape = (-power).exp();
            let slope = b[0] * shape * odds / (b[3] * (odds + 1.0));
            (b[0] * shape, [shape, -slope, slope * x, b[0] * shape * power / b[3]])
        }),
        "Roszman1" => curve!(4, |b, [x, _]| b[0] - b[1] * x + (b[2] / (b[3] - x)).atan() / PI, {
            let distance = x - b[3];
            let share = (PI * (distance * distance + b[2] * b[2])).recip();
            (b[0] - b[1] * x - (b[2] / distance).atan() / PI, [1.0, -x, -distance * share, -b[2] * share])
        }),
        _ => panic!("there is no model for {name}"),
    }
}
