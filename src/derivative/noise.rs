//! The rounding error of a function, measured from its values along a chord.

use crate::parameters::{Parameters, Scalar};
use num_traits::Float;

/// Uneven, so that the rounding of a straight line cannot repeat from node to node.
const NODES: [f64; 9] = [1.07, 2.37, 3.11, 4.49, 5.23, 6.61, 7.33, 8.71, 9.53];

/// ε^`power`, to the nearest power of two.
pub(crate) fn precision<T: Scalar>(power: f64) -> f64 {
    let digits = if T::PRECISION < 1e-10 { 52.0 } else { 23.0 };
    f64::from_bits(((1023.5 - power * digits) as u64) << 52)
}

/// The largest power of two that divides `number`; infinite for zero.
/// A loss that cancels digits, as 1 - cos x does, shows its rounding in the zeros that end its values.
pub(crate) fn grain(number: f64) -> f64 {
    let (size, bits) = (number.abs(), number.abs().to_bits());
    match bits {
        0 => f64::INFINITY,
        _ if bits.trailing_zeros() >= 52 => size,
        _ => size - f64::from_bits(bits & (bits - 1)),
    }
}

/// (1 - `share`)·`from` + `share`·`to`, which rounding never takes beyond either.
pub(crate) fn interpolate(from: f64, to: f64, share: f64) -> f64 {
    ((1.0 - share) * from + share * to).max(from.min(to)).min(from.max(to))
}

/// [`interpolate`], for each entry.
pub(crate) fn between<P: Parameters>(from: &P, to: &P, share: f64) -> P {
    let mut point = from.clone();
    for (entry, to) in point.entries_mut().iter_mut().zip(to.entries()) {
        *entry = Scalar::narrow(interpolate(entry.widen(), to.widen(), share));
    }
    point
}

/// The typical error of one value of `function` near `at`, from fourth differences on the chord to `towards`.
/// They are so short that nothing smooth survives in them. Zero if the function is flat or not finite there.
pub(crate) fn noise<P: Parameters>(function: impl Fn(&P) -> f64, at: &P, towards: &P) -> f64 {
    let (first, mut spacing) = (function(at), precision::<P::Scalar>(0.4));
    while spacing < 0.1 {
        let changes = NODES.map(|node| function(&between(at, towards, node * spacing)) - first);
        if changes.iter().any(|change| !change.is_finite()) {
            break;
        }
        // Equal values hide the rounding, or lie before a kink that would pass for it.
        if changes[0] != 0.0 && changes.windows(2).all(|pair| pair[0] != pair[1]) {
            let windows = NODES.windows(5).zip(changes.windows(5));
            return windows.map(|(nodes, values)| fourth_difference(nodes, values)).fold(0.0, f64::max);
        }
        spacing *= 4.0;
    }
    0.0
}

/// The size of the divided difference, scaled so that independent errors keep their size.
fn fourth_difference(nodes: &[f64], values: &[f64]) -> f64 {
    let (mut sum, mut squares) = (0.0, 0.0);
    for (node, value) in nodes.iter().zip(values) {
        let weight = 1.0 / nodes.iter().filter(|&other| other != node).map(|other| node - other).product::<f64>();
        (sum, squares) = (sum + weight * value, squares + weight * weight);
    }
    sum.abs() / Float::sqrt(squares)
}
