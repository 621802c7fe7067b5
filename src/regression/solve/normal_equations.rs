//! The Hessian of a least-squares problem, kept for a path of fits: it gives their factors, and most of their gradients.

use crate::kernel::data::gram::bordered_gram;
use crate::kernel::data::pass::Samples;
use crate::kernel::data::{Units, triangle::Triangle};
use crate::kernel::vector;
use alloc::vec::Vec;

/// The weighted mean of zzᵀ, for rows z that are centred and scaled and end with a 1.
#[derive(Clone)]
pub(super) struct NormalEquations {
    products: Triangle,
    scale: Vec<f64>,
}

/// What a change of the entries does to the mean squared error, beyond its first-order term.
pub(super) struct Response {
    /// The change of the gradient, and the second-order change of the value.
    pub(super) slopes: Vec<f64>,
    pub(super) value: f64,
    /// The size of the change, in scores. The rounding of both figures is in proportion to it.
    pub(super) distance: f64,
}

impl NormalEquations {
    /// `weight` is that of all rows, and `units` has a last scale of 1.
    pub(super) fn new(samples: Samples, weight: f64, units: Units) -> Self {
        let (Samples { x, weights, .. }, count) = (samples, samples.x.columns());
        // A centre is rounded, so its column keeps a slight mean: its product with ones.
        let mut products = bordered_gram::<f64>(x, weights, weight.recip(), units, Some(&|_, ones| ones.fill(1.0)));
        products.row_mut(count)[0] = 1.0;
        Self { products, scale: units.scale.to_vec() }
    }

    /// The products for columns with this `scale`, with a last row and column of zeros.
    pub(super) fn rescaled(&self, scale: &[f64]) -> Triangle {
        let (mut products, count) = (self.products.clone(), scale.len() - 1);
        let ratios: Vec<f64> = (0..=count).map(|j| if j < count { self.unscaled(j, scale[j]) } else { 0.0 }).collect();
        for i in 0..=count {
            products.row_mut(i).iter_mut().zip(&ratios[i..]).for_each(|(entry, ratio)| *entry *= ratio * ratios[i]);
        }
        products
    }

    pub(super) fn respond(&self, change: &[f64]) -> Response {
        let scaled: Vec<f64> = change.iter().enumerate().map(|(j, &by)| self.unscaled(j, by)).collect();
        let product = self.products.symmetric_product(&scaled);
        let value = vector::dot(&product, &scaled);
        let slopes = product.iter().enumerate().map(|(j, &entry)| 2.0 * self.unscaled(j, entry)).collect();
        Response { slopes, value, distance: vector::norm(&scaled).max(value.sqrt()) }
    }

    fn unscaled(&self, j: usize, figure: f64) -> f64 {
        if self.scale[j] > 0.0 { figure / self.scale[j] } else { 0.0 }
    }
}
