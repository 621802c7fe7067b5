//! One pass over several vectors, entry by entry.

use super::run_both;
use crate::parameters::Scalar;
use core::array::from_fn;
use fearless_simd::{Simd, SimdBase};

/// Independent partial sums: two AVX-512 registers of `f64`. Shorter vectors stay inline, without dispatch.
const LANES: usize = 16;

/// The longest piece that is summed in one go, which bounds the rounding of `f32` sums.
const PIECE: usize = 1 << 17;

/// Shorter vectors sit in one core's cache, and a second thread made passes over them slower.
const THREADED: usize = 1 << 19;

/// Calls `entry(outputs[..][i], inputs[..][i])` for every `i`, and adds up what it returns.
/// All slices have one length. `entry` should be free of calls, so that it vectorizes.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn sweep<T: Scalar, const W: usize, const R: usize, const S: usize>(
    mut outputs: [&mut [T]; W],
    inputs: [&[T]; R],
    entry: impl Fn(&mut [T; W], [T; R]) -> [T; S] + Copy + Send,
) -> [f64; S] {
    let length = length(&outputs, &inputs);
    if length < LANES { one_by_one(&mut outputs, inputs, 0..length, entry) } else { long(&mut outputs, &inputs, entry) }
}

#[inline(always)]
fn length<T, const W: usize, const R: usize>(outputs: &[&mut [T]; W], inputs: &[&[T]; R]) -> usize {
    if R > 0 { inputs[0].len() } else { outputs[0].len() }
}

#[inline(always)]
fn one_by_one<T: Scalar, const W: usize, const R: usize, const S: usize>(
    outputs: &mut [&mut [T]; W],
    inputs: [&[T]; R],
    range: core::ops::Range<usize>,
    entry: impl Fn(&mut [T; W], [T; R]) -> [T; S],
) -> [f64; S] {
    // Adding to -0 changes nothing, so the compiler drops the first addition.
    let mut sums = [-0.0; S];
    for i in range {
        let mut written = from_fn(|w| outputs[w][i]);
        let terms = entry(&mut written, from_fn(|r| inputs[r][i]));
        for w in 0..W {
            outputs[w][i] = written[w];
        }
        for s in 0..S {
            sums[s] += terms[s].widen();
        }
    }
    sums
}

/// The slices come by reference: a copy of them would have to wait for the caller's stores.
#[inline(never)]
fn long<T: Scalar, const W: usize, const R: usize, const S: usize>(
    outputs: &mut [&mut [T]; W],
    inputs: &[&[T]; R],
    entry: impl Fn(&mut [T; W], [T; R]) -> [T; S] + Copy + Send,
) -> [f64; S] {
    if length(outputs, inputs) > PIECE {
        return in_halves(outputs, inputs, entry);
    }
    super::vectorized!(simd => in_lanes(simd, outputs, inputs, entry))
}

#[inline(never)]
fn in_halves<T: Scalar, const W: usize, const R: usize, const S: usize>(
    outputs: &mut [&mut [T]; W],
    inputs: &[&[T]; R],
    entry: impl Fn(&mut [T; W], [T; R]) -> [T; S] + Copy + Send,
) -> [f64; S] {
    let length = length(outputs, inputs);
    let (half, mut sums) = ((length / 2).next_multiple_of(LANES), [[0.0; S]; 2]);
    let mut heads = outputs.each_mut().map(|output| output.split_off_mut(..half).unwrap_or_default());
    let [left, right] = &mut sums;
    run_both(
        length > THREADED,
        &mut move || *left = long(&mut heads, &inputs.map(|input| &input[..half]), entry),
        &mut move || *right = long(outputs, &inputs.map(|input| &input[half..]), entry),
    );
    from_fn(|s| sums[0][s] + sums[1][s])
}

#[inline(always)]
fn in_lanes<V: Simd, T: Scalar, const W: usize, const R: usize, const S: usize>(
    simd: V,
    outputs: &mut [&mut [T]; W],
    inputs: &[&[T]; R],
    entry: impl Fn(&mut [T; W], [T; R]) -> [T; S],
) -> [f64; S] {
    let (length, width) = (length(outputs, inputs), T::Native::<V>::LEN);
    let groups = length / LANES;
    // Left to find the sums' lanes by itself, the compiler often pairs the wrong ones.
    let mut registers = [[T::Native::<V>::splat(simd, T::zero()); LANES / 2]; S];
    let mut sums = one_by_one(outputs, *inputs, groups * LANES..length, &entry);
    let mut sources: [&[[T; LANES]]; R] = [&[]; R];
    let mut targets: [&mut [[T; LANES]]; W] = from_fn(
        #[inline(always)]
        |_| &mut [][..],
    );
    for r in 0..R {
        sources[r] = &inputs[r].as_chunks().0[..groups];
    }
    for (target, output) in targets.iter_mut().zip(outputs) {
        *target = &mut output.as_chunks_mut().0[..groups];
    }
    for group in 0..groups {
        if S == 0 {
            // Without this barrier the compiler may vectorize across the groups, entry by entry.
            core::hint::black_box(());
        }
        // Working on copies tells the compiler that outputs and inputs do not overlap.
        let (mut read, mut written, mut terms) =
            ([[T::zero(); LANES]; R], [[T::zero(); LANES]; W], [[T::zero(); LANES]; S]);
        for r in 0..R {
            read[r] = sources[r][group];
        }
        for w in 0..W {
            written[w] = targets[w][group];
        }
        for lane in 0..LANES {
            let mut entries = from_fn(|w| written[w][lane]);
            let results = entry(&mut entries, from_fn(|r| read[r][lane]));
            for w in 0..W {
                written[w][lane] = entries[w];
            }
            for s in 0..S {
                terms[s][lane] = results[s];
            }
        }
        for w in 0..W {
            targets[w][group] = written[w];
        }
        for s in 0..S {
            for k in 0..LANES / width {
                registers[s][k] += T::Native::<V>::from_slice(simd, &terms[s][k * width..][..width]);
            }
        }
    }
    for s in 0..S {
        for k in 1..LANES / width {
            let register = registers[s][k];
            registers[s][0] += register;
        }
        sums[s] += registers[s][0].reduce_sum().widen();
    }
    sums
}
