//! The only place with vector instructions or threads.
//!
//! Work is cut into pieces by its size alone and sums are added in a fixed order,
//! so the number of threads never changes a result.

pub(crate) mod data;
pub(crate) mod history;
pub(crate) mod qr;
mod register;
mod sweep;
pub(crate) mod symmetric;
mod tasks;
pub(crate) mod vector;

pub(crate) use sweep::sweep;
pub(crate) use tasks::map_tasks;

/// Evaluates `$body` compiled for the best vector instructions of this processor.
/// Only what is inlined into `$body` benefits, so mark it `#[inline(always)]`.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {{
        let level = fearless_simd::Level::try_detect().unwrap_or(fearless_simd::Level::baseline());
        fearless_simd::dispatch!(level, $simd => $body)
    }};
}
use vectorized;

/// Runs both closures, on two threads if there are two. Waking a thread takes tens of microseconds.
pub(crate) fn join<A: Send, B: Send>(left: impl FnOnce() -> A + Send, right: impl FnOnce() -> B + Send) -> (A, B) {
    #[cfg(feature = "parallel")]
    return rayon::join(left, right);
    #[cfg(not(feature = "parallel"))]
    (left(), right())
}

/// Runs both closures, by [`join`] if the work `is_large`. As trait objects, they share one copy of rayon's code.
fn run_both(is_large: bool, left: &mut (dyn FnMut() + Send), right: &mut (dyn FnMut() + Send)) {
    if is_large {
        join(left, right)
    } else {
        (left(), right())
    };
}
