//! Asks for memory before it is needed.

/// Starts to fetch `entries` into the cache.
#[inline(always)]
pub(crate) fn prefetch<T: Copy>(entries: &[T]) {
    entries.iter().step_by(64 / size_of::<T>()).chain(entries.last()).for_each(touch);
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn touch<T: Copy>(entry: &T) {
    use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    fearless_simd::kernel!(
        #[inline(always)]
        fn hint(_sse2: Sse2, address: *const i8) {
            _mm_prefetch::<_MM_HINT_T0>(address)
        }
    );
    if let Some(sse2) = fearless_simd::Level::baseline().as_sse2() {
        hint(sse2, core::ptr::from_ref(entry).cast());
    }
}

/// Without an instruction for it, a read does nearly as well: nothing waits for its result.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub(super) fn touch<T: Copy>(entry: &T) {
    core::hint::black_box(*entry);
}
