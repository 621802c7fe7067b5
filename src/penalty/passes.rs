//! The passes that each step makes under a penalty. Without `HAS_L1` they neither read the weights nor work on them.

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
pub(super) fn is_blocked<T: Scalar>(x: T, direction: T, low: T, high: T) -> bool {
    ((x <= low) & (direction < T::zero())) | ((x >= high) & (direction > T::zero()))
}

/// Whether `direction` pushes any entry that is free straight out of its box.
pub(super) fn is_any_blocked<T: Scalar>(x: &[T], direction: &[T], low: &[T], high: &[T]) -> bool {
    let [count] = sweep([], [x, direction, low, high], |_, [x, d, low, high]| {
        [if (low < high) & is_blocked(x, d, low, high) { T::one() } else { T::zero() }]
    });
    count > 0.0
}

/// Writes the smallest subgradient and the box in which the penalty is linear. Returns the subgradient's norm.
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
pub(super) fn free_open<T: Scalar>(free: &mut [bool], flipped: &mut Vec<usize>, low: &[T], high: &[T]) {
    /// Few entries change, so this many are compared at once.
    const BLOCK: usize = 64;
    flipped.clear();
    let mut is_open = [false; 16 * BLOCK];
    for (piece, free) in free.chunks_mut(is_open.len()).enumerate() {
        let first = piece * is_open.len();
        vector::compare(&mut is_open[..free.len()], &low[first..], &high[first..]);
        for (block, (free, is_open)) in free.chunks_mut(BLOCK).zip(is_open.chunks(BLOCK)).enumerate() {
            let is_open = &is_open[..free.len()];
            if free != is_open {
                flipped.extend((0..free.len()).filter(|&i| free[i] != is_open[i]).map(|i| first + block * BLOCK + i));
                free.copy_from_slice(is_open);
            }
        }
    }
}

/// `to = clip(from + size·direction)`. Returns the predicted change, the L1 term and its change, and how many entries
/// were stopped on their way.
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
