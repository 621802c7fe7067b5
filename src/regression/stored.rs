//! A [`Fit`] as it is serialized.
//!
//! It names its kind of loss, so that it cannot be loaded as another kind and predict something else. Formats for
//! people have a field for that. Compact formats go by position and cannot gain a field, so there the kind is one more
//! entry of `unrounded`. Fits of release 0.1 name no kind, and are taken at the caller's word.

use super::fit::Fit;
use super::loss::{Family, Loss};
use crate::error::Termination;
use crate::parameters::Scalar;
use alloc::{format, string::String, vec::Vec};
use nalgebra::DVector;
use serde::de::Error;
use serde::de::value::{MapDeserializer, U32Deserializer, UnitDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Compact formats store a kind by its place here, counted from 1: the bytes of 0 could pass for an empty list.
const KINDS: [(Family, &str); 5] = [
    (Family::Squared, "squared"),
    (Family::Logistic, "logistic"),
    (Family::Poisson, "poisson"),
    (Family::Huber, "huber"),
    (Family::Custom, "custom"),
];

/// The fields of release 0.1 in their order, and then the kind. Vectors are plain lists, which other languages can read.
///
/// In a compact format `V` is `T`, and `K` is `()`, which takes no room. The others avoid what TOML or JSON cannot
/// write: infinity, and a loss that holds nothing.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Fit")]
#[serde(bound(
    deserialize = "T: Deserialize<'de>, L: Deserialize<'de>, V: Deserialize<'de>, K: Deserialize<'de> + Default"
))]
struct Stored<T, L, V, K> {
    coefficients: Vec<T>,
    intercept: T,
    value: V,
    dependent_columns: Option<Vec<usize>>,
    iterations: usize,
    evaluations: usize,
    termination: Termination,
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none", with = "bare")]
    #[serde(bound(serialize = "L: Serialize"))]
    loss: Option<L>,
    #[serde(default)]
    unrounded: Vec<f64>,
    #[serde(default)]
    kind: K,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Number<T> {
    Finite(T),
    Spelled(String),
    /// JSON's `null`, which is what release 0.1 made of infinity.
    Lost(()),
}

/// A field that is there or not, without the marks that some formats give an `Option`.
mod bare {
    use super::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<L: Serialize, S: Serializer>(field: &Option<L>, to: S) -> Result<S::Ok, S::Error> {
        match field {
            Some(field) => field.serialize(to),
            None => to.serialize_unit(),
        }
    }

    pub(super) fn deserialize<'de, L: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<Option<L>, D::Error> {
        L::deserialize(from).map(Some)
    }
}

fn place(family: Family) -> usize {
    KINDS.iter().take_while(|(other, _)| *other != family).count()
}

impl<T: Scalar, L> Fit<T, L> {
    fn stored<V, K>(&self, value: V, kind: K) -> Stored<T, &L, V, K> {
        // The caller may have resized the coefficients, which leaves nothing for these to round to.
        let is_current = self.unrounded.len() == self.coefficients.len() + 1;
        Stored {
            coefficients: self.coefficients.as_slice().to_vec(),
            intercept: self.intercept,
            value,
            dependent_columns: self.dependent_columns.clone(),
            iterations: self.iterations,
            evaluations: self.evaluations,
            termination: self.termination,
            loss: Some(&self.loss),
            unrounded: if is_current { self.unrounded.clone() } else { Vec::new() },
            kind,
        }
    }
}

impl<T: Scalar + Serialize, L: Loss + Serialize> Serialize for Fit<T, L> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (value, place) = (self.value, place(self.loss.family()));
        if !to.is_human_readable() {
            let mut stored = self.stored(value, ());
            stored.unrounded.push((place + 1) as f64);
            return stored.serialize(to);
        }
        let value =
            if value.is_finite() { Number::Finite(value) } else { Number::Spelled(format!("{}", value.widen())) };
        let stored = self.stored(value, KINDS[place].1);
        Stored { loss: stored.loss.filter(|_| size_of::<L>() > 0), ..stored }.serialize(to)
    }
}

impl<'de, T: Scalar + Deserialize<'de>, L: Loss + Deserialize<'de>> Deserialize<'de> for Fit<T, L> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if !from.is_human_readable() {
            let mut stored = Stored::<T, L, T, ()>::deserialize(from)?;
            let has_kind = [1, stored.coefficients.len() + 2].contains(&stored.unrounded.len());
            let code = has_kind.then(|| stored.unrounded.pop()).flatten();
            let kind = code.map_or("", |code| KINDS.get((code - 1.0) as usize).map_or("unknown", |kind| kind.1));
            let value = stored.value;
            return stored.into_fit(value, kind);
        }
        let mut stored = Stored::<T, L, Number<T>, String>::deserialize(from)?;
        let value = match &stored.value {
            Number::Finite(value) => *value,
            Number::Spelled(text) => T::narrow(text.parse().map_err(D::Error::custom)?),
            Number::Lost(()) => T::infinity(),
        };
        if stored.loss.is_none() && size_of::<L>() == 0 {
            // A type that holds nothing is a unit struct, a struct without fields, or an enum of one variant.
            let unit = L::deserialize(UnitDeserializer::<D::Error>::new());
            let fields = |_| L::deserialize(MapDeserializer::<_, D::Error>::new(core::iter::empty::<((), ())>()));
            stored.loss = unit.or_else(fields).or_else(|_| L::deserialize(U32Deserializer::<D::Error>::new(0))).ok();
        }
        let kind = core::mem::take(&mut stored.kind);
        stored.into_fit(value, &kind)
    }
}

impl<T: Scalar, L: Loss, V, K> Stored<T, L, V, K> {
    /// `kind` is empty if none was named.
    fn into_fit<E: Error>(self, value: T, kind: &str) -> Result<Fit<T, L>, E> {
        let loss = self.loss.ok_or_else(|| E::custom(format!("this fit of a {kind} loss lacks the field `loss`")))?;
        let wanted = KINDS[place(loss.family())].1;
        if !kind.is_empty() && kind != wanted {
            return Err(E::custom(format!(
                "this is a fit of a {kind} loss, not of a {wanted} one; load it as a `Fit` of its own loss"
            )));
        }
        Ok(Fit {
            coefficients: DVector::from_vec(self.coefficients),
            intercept: self.intercept,
            value,
            dependent_columns: self.dependent_columns,
            iterations: self.iterations,
            evaluations: self.evaluations,
            termination: self.termination,
            loss,
            unrounded: self.unrounded,
        })
    }
}
