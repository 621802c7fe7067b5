//! The passes that a step makes under a penalty. Each is compiled once for a scalar, whatever the type of the point.
//! Without `HAS_L1` they neither read the weights nor work on them.

use crate::kernel::{sweep, vector};
use crate::parameters::Scalar;
use alloc::vec::Vec;

/// Keeps NaN, unlike `min` and `max`, and cannot panic, unlike `clamp`.
#[inline(always)]
pub(super) fn clip<T: Scalar>(value: T, low: T, high: T) -> T {
    let value = if value < low { low } else { value };
    if value > high { high } else { value }
}

#[inline(always)]
fn is_blocked<T: Scalar>(x: T, direction: T, low: T, high: T) -> bool {
    ((x <= low) & (direction < T::zero())) | ((x >= high) & (direction > T::zero()))
}

/// Lists the free entries that the direction pushes straight out of their box.
#[inline(never)]
pub(super) fn list_blocked<T: Scalar>(list: &mut Vec<usize>, inputs: [&[T]; 4]) {
    let is_listed = |[x, direction, low, high]: [T; 4]| (low < high) & is_blocked(x, direction, low, high);
    list.clear();
    // Most often there is none, which a vectorized pass finds out sooner.
    if sweep([], inputs, move |_, entries| [if is_listed(entries) { T::one() } else { T::zero() }]) != [0.0] {
        list.extend((0..inputs[0].len()).filter(|&i| is_listed(inputs.map(|input| input[i]))));
    }
}

#[inline(never)]
pub(super) fn restrict<T: Scalar>(direction: &mut [T], inputs: [&[T]; 3]) {
    sweep([direction], inputs, |[d], [x, low, high]| {
        *d = if is_blocked(x, *d, low, high) { T::zero() } else { *d };
        []
    });
}

#[inline(never)]
pub(super) fn first_bend<T: Scalar>([x, direction, low, high]: [&[T]; 4]) -> f64 {
    let sizes = (0..x.len()).map(|i| (if direction[i] < T::zero() { low[i] } else { high[i] } - x[i]) / direction[i]);
    (1.0 + 4.0 * T::PRECISION) * sizes.filter(|size| *size > T::zero()).fold(T::infinity(), T::min).widen()
}

/// Writes the smallest subgradient and the box in which the penalty is linear. Returns the subgradient's norm.
#[inline(never)]
pub(super) fn reduce<T: Scalar, const HAS_L1: bool>([reduced, low, high]: [&mut [T]; 3], inputs: [&[T]; 5]) -> f64 {
    let [squares] = sweep([reduced, low, high], inputs, |[reduced, low, high], [x, g, lower, upper, weight]| {
        let zero = T::zero();
        let side = |is_positive: bool| if HAS_L1 { g + if is_positive { weight } else { -weight } } else { g };
        let (rightwards, leftwards) = (side(x >= zero), side(x > zero));
        let down = if (leftwards > zero) & (x > lower) { leftwards } else { zero };
        *reduced = if (rightwards < zero) & (x < upper) { rightwards } else { down };
        let (kinked, positive) = (HAS_L1 & (weight > zero), (x > zero) | ((x == zero) & (*reduced < zero)));
        let pinned = (*reduced == zero) & ((x <= lower) | (x >= upper) | (kinked & (x == zero)));
        let floor = if kinked & positive & (lower < zero) { zero } else { lower };
        let ceiling = if kinked & !positive & (upper > zero) { zero } else { upper };
        (*low, *high) = (if pinned { x } else { floor }, if pinned { x } else { ceiling });
        [*reduced * *reduced]
    });
    vector::norm_from(squares, reduced)
}

/// Frees exactly the entries whose box is more than a point, and lists those that this changes.
#[inline(never)]
pub(super) fn free_open<T: Scalar>(free: &mut [bool], flipped: &mut Vec<usize>, low: &[T], high: &[T]) {
    flipped.clear();
    let mut is_open = [false; 1024];
    for (piece, free) in free.chunks_mut(is_open.len()).enumerate() {
        let first = piece * is_open.len();
        let is_open = &mut is_open[..free.len()];
        vector::compare(is_open, &low[first..], &high[first..]);
        // Few entries change, so eight are compared at once, as the bytes of a word.
        let word = |flags: &[bool; 8]| u64::from_le_bytes(flags.map(u8::from));
        let ((old, _), (new, rest)) = (free.as_chunks(), is_open.as_chunks());
        for (index, (old, new)) in old.iter().zip(new).enumerate() {
            let mut changes = word(old) ^ word(new);
            while changes != 0 {
                flipped.push(first + 8 * index + changes.trailing_zeros() as usize / 8);
                changes &= changes - 1;
            }
        }
        flipped.extend((free.len() - rest.len()..free.len()).filter(|&i| free[i] != is_open[i]).map(|i| first + i));
        free.copy_from_slice(is_open);
    }
}

/// `to = clip(from + size·direction)`. Returns the predicted change, the L1 term and its change, and how many entries
/// were stopped on their way.
#[inline(never)]
pub(super) fn advance<T: Scalar, const HAS_L1: bool>(to: &mut [T], size: T, inputs: [&[T]; 6]) -> [f64; 4] {
    sweep([to], inputs, move |[to], [from, d, g, low, high, weight]| {
        let free = from + size * d;
        *to = clip(free, low, high);
        let stopped = if (*to != free) & (*to != from) { T::one() } else { T::zero() };
        // Adding -0 changes nothing, so the compiler drops those sums.
        let [term, change] =
            if HAS_L1 { [weight * to.abs(), weight * (to.abs() - from.abs())] } else { [T::neg_zero(); 2] };
        [g * (*to - from), term, change, stopped]
    })
}
