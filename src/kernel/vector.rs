//! The passes over vectors that the loop and several directions share.

use super::sweep;
use crate::parameters::Scalar;
use num_traits::Float;

/// `a·b`. Products of `f32` that leave its range are formed again in `f64`.
#[inline(always)]
pub(crate) fn dot<T: Scalar>(a: &[T], b: &[T]) -> f64 {
    let [sum] = sweep([], [a, b], |_, [a, b]| [a * b]);
    if size_of::<T>() == 8 || is_accurate::<T>(sum.abs()) { sum } else { wide_dot(a, b) }
}

#[cold]
fn wide_dot<T: Scalar>(a: &[T], b: &[T]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a.widen() * b.widen()).sum()
}

/// Whether a sum of products in `T` lost nothing to overflow or underflow.
#[inline(always)]
fn is_accurate<T: Scalar>(sum: f64) -> bool {
    (T::min_positive_value().widen() / T::PRECISION..=1e300).contains(&sum)
}

/// `‖v‖₂`, at any scale. It is not finite if an entry is not.
#[inline(always)]
pub(crate) fn norm<T: Scalar>(v: &[T]) -> f64 {
    let [squares] = sweep([], [v], |_, [v]| [v * v]);
    norm_from(squares, v)
}

/// [`norm`], where another pass has already added up the squares.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn norm_from<T: Scalar>(squares: f64, v: &[T]) -> f64 {
    if is_accurate::<T>(squares) { Float::sqrt(squares) } else { rescaled_norm(v.iter().map(|v| v.widen())) }
}

/// `‖a - b‖₂`, at any scale.
pub(crate) fn distance<T: Scalar>(a: &[T], b: &[T]) -> f64 {
    let [squares] = sweep([], [a, b], |_, [a, b]| [(a - b) * (a - b)]);
    let differences = a.iter().zip(b).map(|(a, b)| a.widen() - b.widen());
    if is_accurate::<T>(squares) { Float::sqrt(squares) } else { rescaled_norm(differences) }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn rescaled_norm(entries: impl Iterator<Item = f64> + Clone) -> f64 {
    let scale = entries.clone().fold(f64::MIN_POSITIVE, |scale, entry| scale.max(entry.abs()));
    scale * Float::sqrt(entries.map(|entry| (entry / scale) * (entry / scale)).sum::<f64>())
}

/// `‖v‖∞`, ignoring NaN.
pub(crate) fn largest<T: Scalar>(v: &[T]) -> f64 {
    v.iter().fold(T::zero(), |largest, v| largest.max(v.abs())).widen()
}

#[inline(always)]
pub(crate) fn fill<T: Scalar>(out: &mut [T], value: T) {
    /// Up to here a dispatch takes longer than it saves.
    const SHORT: usize = 64;
    if out.len() <= SHORT {
        return out.fill(value);
    }
    sweep([out], [], move |[out], []| {
        *out = value;
        []
    });
}

/// `out = factor·v`.
#[inline(always)]
pub(crate) fn scaled<T: Scalar>(out: &mut [T], factor: T, v: &[T]) {
    sweep([out], [v], move |[out], [v]| {
        *out = factor * v;
        []
    });
}

/// `out = -v`.
#[inline(always)]
pub(crate) fn negated<T: Scalar>(out: &mut [T], v: &[T]) {
    sweep([out], [v], |[out], [v]| {
        *out = -v;
        []
    });
}

/// `v *= factor`.
#[inline(always)]
pub(crate) fn scale<T: Scalar>(v: &mut [T], factor: T) {
    sweep([v], [], move |[v], []| {
        *v *= factor;
        []
    });
}

/// `out = keep·out + factor·v`.
#[inline(always)]
pub(crate) fn axpby<T: Scalar>(out: &mut [T], keep: T, factor: T, v: &[T]) {
    sweep([out], [v], move |[out], [v]| {
        *out = keep * *out + factor * v;
        []
    });
}

/// `to = from + size·direction`. Returns `gradient·(to - from)`, which is not finite if `to` is not.
#[inline(always)]
pub(crate) fn advance<T: Scalar>(to: &mut [T], from: &[T], size: T, direction: &[T], gradient: &[T]) -> f64 {
    sweep([to], [from, direction, gradient], move |[to], [from, direction, gradient]| {
        *to = from + size * direction;
        [gradient * (*to - from)]
    })[0]
}

/// [`advance`] along `-gradient`, reading it once.
#[inline(always)]
pub(crate) fn descend<T: Scalar>(to: &mut [T], from: &[T], size: T, gradient: &[T]) -> f64 {
    sweep([to], [from, gradient], move |[to], [from, gradient]| {
        *to = from - size * gradient;
        [gradient * (*to - from)]
    })[0]
}

/// `gradient·(to - from)` and `‖gradient‖₂`.
#[inline(always)]
pub(crate) fn arrival<T: Scalar>(to: &[T], from: &[T], gradient: &[T]) -> (f64, f64) {
    let [change, squares] = sweep([], [to, from, gradient], |_, [to, from, g]| [g * (to - from), g * g]);
    (change, norm_from(squares, gradient))
}

/// `s = to - from` and `y = factor·(after - before)`. Returns `s·y`.
#[inline(always)]
pub(crate) fn differences<T: Scalar>(pair: [&mut [T]; 2], ends: [&[T]; 4], factor: T) -> f64 {
    sweep(pair, ends, move |[s, y], [to, from, after, before]| {
        (*s, *y) = (to - from, factor * (after - before));
        [*s * *y]
    })[0]
}

/// Zero for a subnormal number. A decaying average would otherwise stay subnormal for ever,
/// and some processors take a hundred times longer over those.
#[inline(always)]
pub(crate) fn flush<T: Scalar>(value: T) -> T {
    if value.abs() < T::min_positive_value() { T::zero() } else { value }
}

/// Zeroes the entries that are finite and not `kept`. A choice would compile to masked stores, which are slow.
pub(crate) fn mask<T: Scalar>(v: &mut [T], kept: &[bool]) {
    super::vectorized!(_ => for (v, &kept) in v.iter_mut().zip(kept) {
        *v *= T::narrow(f64::from(i32::from(kept)));
    });
}

/// `is_less = a < b`.
pub(crate) fn compare<T: Scalar>(is_less: &mut [bool], a: &[T], b: &[T]) {
    super::vectorized!(_ => for ((is_less, a), b) in is_less.iter_mut().zip(a).zip(b) {
        *is_less = a < b;
    });
}

/// `out = v`, but zero in the entries that are finite and not `kept`.
pub(crate) fn masked<T: Scalar>(out: &mut [T], v: &[T], kept: &[bool]) {
    let entries = out.iter_mut().zip(v).zip(kept);
    super::vectorized!(_ => for ((out, &v), &kept) in entries {
        *out = v * T::narrow(f64::from(i32::from(kept)));
    });
}

/// Copies `from`, rounding each entry to the type of `to`.
pub(crate) fn convert<T: Scalar, U: Scalar>(to: &mut [T], from: &[U]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = T::narrow(from.widen()));
}

/// Whether `step` would change no entry of `x` by more than a few units in its last place.
#[inline]
pub(crate) fn is_negligible<T: Scalar>(step: &[T], x: &[T]) -> bool {
    step.iter().zip(x).all(|(step, x)| step.widen().abs() <= 4.0 * T::PRECISION * x.widen().abs())
}
