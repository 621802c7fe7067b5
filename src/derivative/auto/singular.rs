//! Slopes that a formula hides where a variable is exactly zero.
//!
//! A smooth function may be written with a special case at zero. nalgebra turns a zero rotation vector into the constant
//! identity, and cos √x multiplies a zero slope by an infinite one. The chain rule then gives zero, and a run that starts
//! at zeros would never move those entries. Their true slopes are the limits of the slopes beside the point.

use crate::error::Interrupt;
use crate::objective::Context;
use crate::parameters::{Parameters, Scalar, widened};
use core::cell::Cell;
use std::vec::Vec;

/// How far beside the point the slopes are taken: far above the 2ε below which nalgebra has no rotation.
const OFFSET: f64 = 1e-11;
/// The multiples of that offset. They are unequal, so that the slopes of x³ differ too. The last replaces one of the
/// others where that is outside the domain.
const SIDES: [f64; 3] = [1.0, -2.0, 3.0];
/// Two slopes that differ by less than this share have a limit. Those beside a kink or a minimum differ by all of it.
const AGREEMENT: f64 = 1e-4;

std::thread_local! {
    static IS_SUSPECT: Cell<bool> = const { Cell::new(false) };
}

/// Passes on a `value` that the formula compares or takes the root of, and notes if it is zero.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn noting_zero(value: f64) -> f64 {
    if value == 0.0 {
        // Unlike `set`, this is inlined. A call here would push the formula's numbers out of their registers.
        _ = IS_SUSPECT.try_with(|flag| flag.set(true));
    }
    value
}

/// Has `differentiate` write the `gradient` at `x`, and mends the entries that it may have hidden. Returns the value.
#[inline(always)]
pub(super) fn with_limits<P: Parameters>(
    x: &P,
    gradient: &mut P,
    context: &mut Context<'_, P::Scalar>,
    differentiate: impl Fn(&P, &mut P) -> Result<P::Scalar, Interrupt>,
) -> Result<P::Scalar, Interrupt> {
    context.spend(1)?;
    // An evaluation inside another leaves that one's flag as it was. For a formula that cannot raise it, all of this
    // is compiled away.
    let outer = IS_SUSPECT.replace(false);
    let value = differentiate(x, gradient);
    if IS_SUSPECT.replace(outer) && value.is_ok() {
        take_limits(x, gradient, context, &differentiate)?;
    }
    value
}

type Differentiate<'a, P> = &'a dyn Fn(&P, &mut P) -> Result<<P as Parameters>::Scalar, Interrupt>;

#[cold]
fn take_limits<P: Parameters>(
    x: &P,
    gradient: &mut P,
    context: &mut Context<'_, P::Scalar>,
    differentiate: Differentiate<'_, P>,
) -> Result<(), Interrupt> {
    let has_room = |i: usize, side: f64| {
        context.bounds().is_none_or(|(lower, upper)| (lower[i].widen()..=upper[i].widen()).contains(&(side * OFFSET)))
    };
    let zeros = x.entries().iter().zip(gradient.entries()).enumerate();
    let zeros = zeros.filter(|(_, (at, slope))| at.widen() == 0.0 && slope.widen() == 0.0);
    // Each entry with its multiples. One on a bound stays on its inner side.
    let sides = |i: usize| {
        let choices = [SIDES, SIDES.map(f64::abs), SIDES.map(|side| -side.abs())];
        choices.into_iter().find(|sides| sides.iter().all(|&side| has_room(i, side))).map(|sides| (i, sides))
    };
    let hidden: Vec<(usize, [f64; 3])> = zeros.filter_map(|(i, _)| sides(i)).collect();
    let mut found = Vec::new();
    for k in 0..SIDES.len() {
        if hidden.is_empty() || found.len() == 2 {
            break;
        }
        let (mut beside, mut slopes) = (x.clone(), x.clone());
        hidden.iter().for_each(|&(i, sides)| beside.entries_mut()[i] = Scalar::narrow(sides[k] * OFFSET));
        context.spend(1)?;
        if differentiate(&beside, &mut slopes)?.widen().is_finite() {
            found.push(widened(&slopes));
        }
    }
    let [first, second] = &found[..] else { return Ok(()) };
    for (i, _) in hidden {
        if (first[i] - second[i]).abs() < AGREEMENT * first[i].abs() {
            gradient.entries_mut()[i] = Scalar::narrow(first[i]);
        }
    }
    Ok(())
}
