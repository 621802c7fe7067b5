//! Named matrices and vectors in one flat point.
//!
//! Declare a model's parts with [`layout!`](crate::layout!), and give their shapes at run time. The point is then a plain
//! `Vec`, and the layout lends named nalgebra views of it, without a copy. It does the same for any other slice of that
//! length: the gradient, bounds, or the variables of an `autodiff` closure.
//!
//! ```
//! use downhill::layout::{Layout, Matrix, Vector};
//! use downhill::nalgebra::{Vector1, Vector2};
//! use downhill::prelude::*;
//!
//! downhill::layout! {
//!     struct Affine { weights: Matrix, bias: Vector }
//! }
//! let affine = Affine { weights: Matrix(2, 1), bias: Vector(2) };
//!
//! let data = [(Vector1::new(0.0), Vector2::new(1.0, 2.0)), (Vector1::new(1.0), Vector2::new(4.0, 6.0))];
//! let f = from_samples(data.len(), |x: &Vec<f64>, i, gradient| {
//!     let (model, mut gradient, (input, target)) = (affine.view(x), affine.view_mut(gradient), &data[i]);
//!     let residual = model.weights * input + model.bias - target;
//!     gradient.weights += &residual * input.transpose();
//!     gradient.bias += &residual;
//!     residual.norm_squared() / 2.0
//! });
//! let solution = minimize(&f, affine.zeros())?;
//! assert!((affine.view(&solution.x).weights - Vector2::new(3.0, 4.0)).norm() < 1e-9);
//! # Ok::<(), downhill::Error>(())
//! ```
//!
//! | A field of type | Is seen as | Or, to write to |
//! |---|---|---|
//! | [`Matrix`] | `DMatrixView` | `DMatrixViewMut` |
//! | [`Vector`] | `DVectorView` | `DVectorViewMut` |
//! | [`Number`] | `T` | `&mut T` |
//! | another layout | its views | its views |
//! | an array or `Vec` of layouts | an array or `Vec` of their views | the same |
//!
//! The parts lie in the order of their declaration, and a matrix column by column.

use crate::error::{Result, require};
use alloc::{vec, vec::Vec};
use nalgebra::{DMatrixView, DMatrixViewMut, DVectorView, DVectorViewMut};

/// What a layout can view: `f32`, `f64`, autodiff's numbers, and any other entry of a nalgebra matrix.
pub use nalgebra::Scalar as Entry;

/// The views that the layout `L` lends, for a function's signature.
pub type View<'a, L, T = f64> = <L as Layout>::View<'a, T>;
/// The mutable views that the layout `L` lends.
pub type ViewMut<'a, L, T = f64> = <L as Layout>::ViewMut<'a, T>;

/// How a slice divides into parts. [`layout!`](crate::layout!) implements it; see the [module](self) for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a layout",
    note = "use `Matrix`, `Vector` or `Number` from `downhill::layout`, a struct from `layout!`, or an array or `Vec` of these"
)]
pub trait Layout {
    /// The parts, to read.
    type View<'a, T: Entry>;
    /// The parts, to write to.
    type ViewMut<'a, T: Entry>;

    /// The number of entries in all parts.
    fn size(&self) -> usize;

    /// Views the first [`size`](Self::size) entries of `rest`, which has that many, and leaves it the others.
    fn take_view<'a, T: Entry>(&self, rest: &mut &'a [T]) -> Self::View<'a, T>;

    /// [`take_view`](Self::take_view), to write to.
    fn take_view_mut<'a, T: Entry>(&self, rest: &mut &'a mut [T]) -> Self::ViewMut<'a, T>;

    /// A point of the right length. Set its parts through [`view_mut`](Self::view_mut).
    fn zeros<T: crate::Scalar>(&self) -> Vec<T> {
        vec![T::zero(); self.size()]
    }

    /// Refuses `entries` of another length, such as weights that were saved from another model.
    fn check<T>(&self, entries: &[T]) -> Result<()> {
        let (found, size) = (entries.len(), self.size());
        require!(found == size, "the layout has {size} entries, but the slice has {found}");
        Ok(())
    }

    /// The parts of `entries`.
    ///
    /// # Panics
    /// Like an index out of range, if [`check`](Self::check) refuses their length.
    #[track_caller]
    fn view<'a, T: Entry>(&self, mut entries: &'a [T]) -> Self::View<'a, T> {
        assert_fits(self.check(entries));
        self.take_view(&mut entries)
    }

    /// The parts of `entries`, to write to.
    ///
    /// # Panics
    /// As [`view`](Self::view) does.
    #[track_caller]
    fn view_mut<'a, T: Entry>(&self, mut entries: &'a mut [T]) -> Self::ViewMut<'a, T> {
        assert_fits(self.check(entries));
        self.take_view_mut(&mut entries)
    }
}

#[inline]
#[track_caller]
fn assert_fits(check: Result<()>) {
    if let Err(error) = check {
        panic!("{error}");
    }
}

/// A matrix of this many rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix(pub usize, pub usize);

/// A column vector of this many entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vector(pub usize);

/// A single entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number;

const TOO_SHORT: &str = "the slice is shorter than the layout";

impl Layout for Matrix {
    type View<'a, T: Entry> = DMatrixView<'a, T>;
    type ViewMut<'a, T: Entry> = DMatrixViewMut<'a, T>;

    #[inline]
    fn size(&self) -> usize {
        self.0.saturating_mul(self.1)
    }

    fn take_view<'a, T: Entry>(&self, rest: &mut &'a [T]) -> Self::View<'a, T> {
        DMatrixView::from_slice(rest.split_off(..self.size()).expect(TOO_SHORT), self.0, self.1)
    }

    fn take_view_mut<'a, T: Entry>(&self, rest: &mut &'a mut [T]) -> Self::ViewMut<'a, T> {
        DMatrixViewMut::from_slice(rest.split_off_mut(..self.size()).expect(TOO_SHORT), self.0, self.1)
    }
}

impl Layout for Vector {
    type View<'a, T: Entry> = DVectorView<'a, T>;
    type ViewMut<'a, T: Entry> = DVectorViewMut<'a, T>;

    #[inline]
    fn size(&self) -> usize {
        self.0
    }

    fn take_view<'a, T: Entry>(&self, rest: &mut &'a [T]) -> Self::View<'a, T> {
        DVectorView::from_slice(rest.split_off(..self.0).expect(TOO_SHORT), self.0)
    }

    fn take_view_mut<'a, T: Entry>(&self, rest: &mut &'a mut [T]) -> Self::ViewMut<'a, T> {
        DVectorViewMut::from_slice(rest.split_off_mut(..self.0).expect(TOO_SHORT), self.0)
    }
}

impl Layout for Number {
    type View<'a, T: Entry> = T;
    type ViewMut<'a, T: Entry> = &'a mut T;

    #[inline]
    fn size(&self) -> usize {
        1
    }

    fn take_view<T: Entry>(&self, rest: &mut &[T]) -> T {
        rest.split_off_first().expect(TOO_SHORT).clone()
    }

    fn take_view_mut<'a, T: Entry>(&self, rest: &mut &'a mut [T]) -> &'a mut T {
        rest.split_off_first_mut().expect(TOO_SHORT)
    }
}

fn total_size(parts: &[impl Layout]) -> usize {
    parts.iter().map(Layout::size).fold(0, usize::saturating_add)
}

impl<L: Layout, const N: usize> Layout for [L; N] {
    type View<'a, T: Entry> = [L::View<'a, T>; N];
    type ViewMut<'a, T: Entry> = [L::ViewMut<'a, T>; N];

    fn size(&self) -> usize {
        total_size(self)
    }

    fn take_view<'a, T: Entry>(&self, rest: &mut &'a [T]) -> Self::View<'a, T> {
        self.each_ref().map(|part| part.take_view(rest))
    }

    fn take_view_mut<'a, T: Entry>(&self, rest: &mut &'a mut [T]) -> Self::ViewMut<'a, T> {
        self.each_ref().map(|part| part.take_view_mut(rest))
    }
}

/// For a number of parts that is chosen at run time. Unlike the other layouts, it allocates the list of its views.
impl<L: Layout> Layout for Vec<L> {
    type View<'a, T: Entry> = Vec<L::View<'a, T>>;
    type ViewMut<'a, T: Entry> = Vec<L::ViewMut<'a, T>>;

    fn size(&self) -> usize {
        total_size(self)
    }

    fn take_view<'a, T: Entry>(&self, rest: &mut &'a [T]) -> Self::View<'a, T> {
        self.iter().map(|part| part.take_view(rest)).collect()
    }

    fn take_view_mut<'a, T: Entry>(&self, rest: &mut &'a mut [T]) -> Self::ViewMut<'a, T> {
        self.iter().map(|part| part.take_view_mut(rest)).collect()
    }
}

/// Declares structs of shapes, and makes each a [`Layout`](crate::layout::Layout) whose views have the same field names.
///
/// ```
/// use downhill::layout::{Layout, Matrix, Number, Vector, View};
///
/// downhill::layout! {
///     struct Layer { weights: Matrix, bias: Vector }
///     struct Network { layers: [Layer; 2], temperature: Number }
/// }
/// let layer = |inputs, outputs| Layer { weights: Matrix(outputs, inputs), bias: Vector(outputs) };
/// let network = Network { layers: [layer(4, 8), layer(8, 3)], temperature: Number };
///
/// let mut x = network.zeros();
/// network.view_mut(&mut x).layers[1].bias.fill(0.5);
///
/// fn total_bias(network: &View<Network>) -> f64 {
///     network.layers.iter().map(|layer| layer.bias.sum()).sum()
/// }
/// assert_eq!((x.len(), total_bias(&network.view(&x))), (68, 1.5));
/// ```
#[macro_export]
macro_rules! layout {
    ($(
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $part:ty),+ $(,)?
        }
    )+) => {$(
        $(#[$meta])*
        $visibility struct $name {
            $($(#[$field_meta])* $field_visibility $field: $part,)+
        }

        // The block keeps the names of the views out of the caller's module.
        const _: () = {
            #[allow(dead_code, missing_docs, missing_debug_implementations)]
            $visibility struct NamedViews<'a, T: $crate::layout::Entry> {
                $($field_visibility $field: $crate::layout::View<'a, $part, T>,)+
            }

            #[allow(dead_code, missing_docs, missing_debug_implementations)]
            $visibility struct NamedViewsMut<'a, T: $crate::layout::Entry> {
                $($field_visibility $field: $crate::layout::ViewMut<'a, $part, T>,)+
            }

            impl $crate::layout::Layout for $name {
                type View<'a, T: $crate::layout::Entry> = NamedViews<'a, T>;
                type ViewMut<'a, T: $crate::layout::Entry> = NamedViewsMut<'a, T>;

                #[inline]
                fn size(&self) -> usize {
                    0_usize$(.saturating_add($crate::layout::Layout::size(&self.$field)))+
                }

                fn take_view<'a, T: $crate::layout::Entry>(&self, rest: &mut &'a [T]) -> NamedViews<'a, T> {
                    NamedViews { $($field: $crate::layout::Layout::take_view(&self.$field, rest),)+ }
                }

                fn take_view_mut<'a, T: $crate::layout::Entry>(&self, rest: &mut &'a mut [T]) -> NamedViewsMut<'a, T> {
                    NamedViewsMut { $($field: $crate::layout::Layout::take_view_mut(&self.$field, rest),)+ }
                }
            }
        };
    )+};
}
