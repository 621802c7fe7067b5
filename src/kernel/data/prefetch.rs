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

/// Starts to fetch the cache line at `address`, which need not be valid, if there is an instruction for that.
#[inline(always)]
pub(super) fn hint<T>(address: *const T) {
    branches::prefetch_read_data::<T, 0>(address);
}

/// [`hint`], but only as far as the second-level cache.
#[inline(always)]
pub(super) fn distant_hint<T>(address: *const T) {
    branches::prefetch_read_data::<T, 1>(address);
}
