//! Two rules as one.

use super::{Needs, Snapshot, Stop};
use crate::archive::Archive;
use crate::error::{Result, Termination};

/// Ends when either rule holds; see [`Stop::or`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Or<A, B>(pub(super) A, pub(super) B);

/// Ends when both rules hold at once; see [`Stop::and`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct And<A, B>(pub(super) A, pub(super) B);

#[inline(always)]
fn either<T: Ord + Copy>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.zip(b).map(|(a, b)| a.min(b)).or(a).or(b)
}

#[inline(always)]
fn later<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.zip(b).map(|(a, b)| a.max(b))
}

#[inline(always)]
fn stronger(a: Option<Termination>, b: Option<Termination>) -> Option<Termination> {
    a.zip(b).map(|(a, b)| a.min(b))
}

macro_rules! combination {
    ($name:ident, $reason:ident, $cap:ident, $budget:tt) => {
        impl<A: Stop, B: Stop> Stop for $name<A, B> {
            type State = (A::State, B::State);

            fn start(&self) -> Result<Self::State> {
                Ok((self.0.start()?, self.1.start()?))
            }

            #[inline(always)]
            fn check(&self, (a, b): &mut Self::State, snapshot: &Snapshot) -> Option<Termination> {
                match (self.0.is_absent(), self.1.is_absent()) {
                    (_, true) => self.0.check(a, snapshot),
                    (true, _) => self.1.check(b, snapshot),
                    _ => $reason(self.0.check(a, snapshot), self.1.check(b, snapshot)),
                }
            }

            #[inline(always)]
            fn needs(&self) -> Needs {
                let (a, b) = (self.0.needs(), self.1.needs());
                if self.0.is_absent() || self.1.is_absent() {
                    return if self.1.is_absent() { a } else { b };
                }
                Needs {
                    full_data: a.full_data || b.full_data,
                    point_change: a.point_change || b.point_change,
                    is_budget: a.is_budget $budget b.is_budget,
                    max_evaluations: $cap(a.max_evaluations, b.max_evaluations),
                    max_iterations: $cap(a.max_iterations, b.max_iterations),
                    max_epochs: $cap(a.max_epochs, b.max_epochs),
                    max_time: $cap(a.max_time, b.max_time),
                }
            }

            #[inline(always)]
            fn is_absent(&self) -> bool {
                self.0.is_absent() && self.1.is_absent()
            }

            fn record(&self, (a, b): &mut Self::State, archive: &mut Archive) {
                self.0.record(a, archive);
                self.1.record(b, archive);
            }
        }
    };
}
combination!(Or, either, either, ||);
combination!(And, stronger, later, &&);
