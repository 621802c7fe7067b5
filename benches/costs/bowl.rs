//! The loss of the optimizer's rows.

use downhill::Scalar;

/// ½ Σ dᵢxᵢ², cheap enough that the optimizer is most of the time.
pub struct Bowl<T>(Vec<T>);

impl<T: Scalar> Bowl<T> {
    pub fn new(n: usize) -> Self {
        Self((0..n).map(|i| T::narrow(1.0 + 999.0 * i as f64 / n as f64)).collect())
    }

    #[inline(always)]
    pub fn evaluate(&self, x: &[T], gradient: &mut [T]) -> T {
        gradient.iter_mut().zip(x).zip(&self.0[..x.len()]).for_each(|((g, &x), &d)| *g = d * x);
        let ((x, x_rest), (g, g_rest)) = (x.as_chunks::<8>(), gradient.as_chunks::<8>());
        let lanes = x.iter().zip(g).fold([T::zero(); 8], |sums, (x, g)| std::array::from_fn(|k| sums[k] + x[k] * g[k]));
        x_rest.iter().zip(g_rest).map(|(&x, &g)| x * g).chain(lanes).sum::<T>() * T::narrow(0.5)
    }
}
