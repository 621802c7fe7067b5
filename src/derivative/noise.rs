//! The rounding error of a function, measured from its values along a line.

use crate::error::Interrupt;
use crate::magnitude::octave;
use crate::parameters::{Parameters, Scalar};
use num_traits::Float;

/// Uneven, so that the rounding of a straight line cannot repeat from node to node.
const NODES: [f64; 9] = [1.07, 2.37, 3.11, 4.49, 5.23, 6.61, 7.33, 8.71, 9.53];
/// The nodes lie within this many spacings.
pub(crate) const TABLE_SPAN: f64 = 10.0;
/// By how much the spacing grows while values repeat, and how often. Stairs that are still wider than the spacing
/// after that are features of the function.
const WIDENING: f64 = 4.0;
const MOST_TABLES: usize = 4;
/// The first spacing on a chord, as a power of ε. It moves most digits of the point, and its fourth power is far below ε.
const CHORD_SPACING: f64 = 0.4;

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

/// The rounding that the `values` show by all lying on one grid, or zero if that is so coarse as to be the function's own
/// steps. It serves where [`estimate`] finds the function flat.
#[cfg(feature = "testing")]
pub(crate) fn from_grid(values: &[f64]) -> f64 {
    /// Values that are fewer lines of the grid apart may be counts.
    const FEWEST_LINES: f64 = 16.0;
    let changes = || values.iter().map(|value| value - values[0]);
    let finest = changes().map(grain).fold(f64::INFINITY, f64::min);
    if changes().any(|change| change.abs() >= FEWEST_LINES * finest) { finest / 2.0 } else { 0.0 }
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

/// [`estimate`] on the chord from `at` to `towards`, for a function that cannot fail.
pub(crate) fn noise<P: Parameters>(function: impl Fn(&P) -> f64, at: &P, towards: &P) -> f64 {
    let first = function(at);
    let mut change = |share| Ok(function(&between(at, towards, share)) - first);
    estimate(&mut change, precision::<P::Scalar>(CHORD_SPACING), 1.0 / TABLE_SPAN).unwrap_or(0.0)
}

/// The typical error of one value of a function of one variable, whose `change` from its value at 0 is given.
///
/// It tabulates the function at the least spacing, from `shortest` to `longest`, at which the values differ, and takes
/// fourth differences. Nothing smooth survives in those, or else they keep their sign.
/// Zero if the function is flat, smooth or not finite there.
///
/// Moré and Wild, *Estimating computational noise*, 2011.
pub(crate) fn estimate(
    change: &mut dyn FnMut(f64) -> Result<f64, Interrupt>,
    shortest: f64,
    longest: f64,
) -> Result<f64, Interrupt> {
    let Some((mut spacing, first)) = first_change(change, shortest, longest)? else { return Ok(0.0) };
    let mut changes = [first; NODES.len()];
    for table in 0..MOST_TABLES {
        for (entry, node) in changes.iter_mut().zip(NODES).skip(usize::from(table == 0)) {
            *entry = change(node * spacing)?;
        }
        if changes.iter().any(|change| !change.is_finite()) {
            break;
        }
        // Equal values hide the rounding.
        if changes.windows(2).filter(|pair| pair[0] == pair[1]).count() <= NODES.len() / 3 {
            let differences = || NODES.windows(5).zip(changes.windows(5)).map(fourth_difference);
            let (least, most) = (differences().fold(0.0, f64::min), differences().fold(0.0, f64::max));
            return Ok(if least < 0.0 && most > 0.0 { most.max(-least) } else { 0.0 });
        }
        spacing *= WIDENING;
        if spacing > longest {
            break;
        }
    }
    Ok(0.0)
}

/// About `spacing`, but such that the nodes of a noise table, which are whole hundredths of it, are exact beside `at`.
/// Otherwise their rounding would pass for the function's.
pub(crate) fn exact_spacing<T: Scalar>(spacing: f64, at: f64) -> f64 {
    let least = 100.0 * T::PRECISION * octave(at);
    if least > 0.0 && spacing > 0.0 { least * octave(spacing / least).clamp(1.0, f64::MAX) } else { spacing }
}

/// About the least spacing whose first node changes the value, and that change.
fn first_change(
    change: &mut dyn FnMut(f64) -> Result<f64, Interrupt>,
    shortest: f64,
    longest: f64,
) -> Result<Option<(f64, f64)>, Interrupt> {
    let (mut spacing, mut leap, mut flat, mut changed) = (shortest, WIDENING, 0.0, None);
    loop {
        match change(NODES[0] * spacing)? {
            0.0 => flat = spacing,
            difference => changed = Some((spacing, difference)),
        }
        spacing = match changed {
            Some((spacing, _)) if flat == 0.0 || spacing <= WIDENING * flat => return Ok(changed),
            Some((spacing, _)) => Float::sqrt(flat) * Float::sqrt(spacing),
            None if spacing > 0.0 && spacing < longest => (spacing * leap).min(longest),
            None => return Ok(None),
        };
        leap *= leap;
    }
}

/// The divided difference, scaled so that independent errors keep their size.
fn fourth_difference((nodes, values): (&[f64], &[f64])) -> f64 {
    let (mut sum, mut squares) = (0.0, 0.0);
    for (node, value) in nodes.iter().zip(values) {
        let weight = 1.0 / nodes.iter().filter(|&other| other != node).map(|other| node - other).product::<f64>();
        (sum, squares) = (sum + weight * value, squares + weight * weight);
    }
    sum / Float::sqrt(squares)
}
