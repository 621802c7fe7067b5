//! Asks for memory before it is needed.

/// Starts to fetch `entries` into the cache.
#[inline(always)]
pub(crate) fn prefetch<T: Copy>(entries: &[T]) {
    for entry in entries.iter().step_by(64 / size_of::<T>()).chain(entries.last()) {
        if cfg!(target_arch = "x86_64") {
            hint(entry);
        } else {
            // A read does nearly as well, since nothing waits for its result.
            core::hint::black_box(*entry);
        }
    }
}

/// Starts to fetch the cache line at `address`, which need not be valid, if there is a safe instruction for that.
#[inline(always)]
pub(super) fn hint<T>(address: *const T) {
    fetch::<true>(address.cast());
}

/// [`hint`], but only as far as the second-level cache.
#[inline(always)]
pub(super) fn distant_hint<T>(address: *const T) {
    fetch::<false>(address.cast());
}

#[inline(always)]
fn fetch<const NEAR: bool>(_address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = fearless_simd::Level::baseline().as_sse2() {
        use core::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn issue(_sse2: Sse2, address: *const i8, is_near: bool) {
                if is_near { _mm_prefetch::<_MM_HINT_T0>(address) } else { _mm_prefetch::<_MM_HINT_T1>(address) }
            }
        );
        issue(sse2, _address, NEAR);
    }
}
