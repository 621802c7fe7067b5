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

/// The fields in the order of release 0.1. Vectors are plain lists, which are easy to read from other languages.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Fit")]
struct Compact<T, L> {
    coefficients: Vec<T>,
    intercept: T,
    value: T,
    dependent_columns: Option<Vec<usize>>,
    iterations: usize,
    evaluations: usize,
    termination: Termination,
    loss: L,
    #[serde(default)]
    unrounded: Vec<f64>,
}

/// The same, without what TOML or JSON cannot write: a loss that holds nothing, and infinity.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Fit", bound(deserialize = "T: Deserialize<'de>, L: Deserialize<'de>"))]
struct Readable<T, L> {
    coefficients: Vec<T>,
    intercept: T,
    value: Number<T>,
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
    kind: String,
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

impl<T: Scalar + Serialize, L: Loss + Serialize> Serialize for Fit<T, L> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self { intercept, value, iterations, evaluations, termination, ref loss, .. } = *self;
        let (coefficients, dependent_columns) = (self.coefficients.as_slice().to_vec(), self.dependent_columns.clone());
        // The caller may have resized the coefficients, which leaves nothing for these to round to.
        let mut unrounded =
            if self.unrounded.len() == coefficients.len() + 1 { self.unrounded.clone() } else { Vec::new() };
        if !to.is_human_readable() {
            unrounded.push((place(loss.family()) + 1) as f64);
            return Compact {
                coefficients,
                intercept,
                value,
                dependent_columns,
                iterations,
                evaluations,
                termination,
                loss,
                unrounded,
            }
            .serialize(to);
        }
        let value =
            if value.is_finite() { Number::Finite(value) } else { Number::Spelled(format!("{}", value.widen())) };
        let (kind, loss) = (KINDS[place(loss.family())].1.into(), (size_of::<L>() > 0).then_some(loss));
        Readable {
            coefficients,
            intercept,
            value,
            dependent_columns,
            iterations,
            evaluations,
            termination,
            loss,
            unrounded,
            kind,
        }
        .serialize(to)
    }
}

impl<'de, T: Scalar + Deserialize<'de>, L: Loss + Deserialize<'de>> Deserialize<'de> for Fit<T, L> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (stored, kind): (Compact<T, L>, _) = if from.is_human_readable() { read(from)? } else { unpack(from)? };
        let Compact {
            coefficients,
            intercept,
            value,
            dependent_columns,
            iterations,
            evaluations,
            termination,
            loss,
            unrounded,
        } = stored;
        let wanted = KINDS[place(loss.family())].1;
        if !kind.is_empty() && kind != wanted {
            return Err(D::Error::custom(format!(
                "this is a fit of a {kind} loss, not of a {wanted} one; load it as a `Fit` of its own loss"
            )));
        }
        let coefficients = DVector::from_vec(coefficients);
        Ok(Self {
            coefficients,
            intercept,
            value,
            dependent_columns,
            iterations,
            evaluations,
            termination,
            loss,
            unrounded,
        })
    }
}

/// The fields of a compact format, and the kind of loss if it is named.
fn unpack<'de, T: Deserialize<'de>, L: Deserialize<'de>, D: Deserializer<'de>>(
    from: D,
) -> Result<(Compact<T, L>, String), D::Error> {
    let mut stored = Compact::<T, L>::deserialize(from)?;
    let has_kind = [1, stored.coefficients.len() + 2].contains(&stored.unrounded.len());
    let code = has_kind.then(|| stored.unrounded.pop()).flatten();
    Ok((stored, code.map_or("", |code| KINDS.get((code - 1.0) as usize).map_or("unknown", |kind| kind.1)).into()))
}

/// The same, from a format for people.
fn read<'de, T, L, D>(from: D) -> Result<(Compact<T, L>, String), D::Error>
where
    T: Scalar + Deserialize<'de>,
    L: Deserialize<'de>,
    D: Deserializer<'de>,
{
    let Readable {
        coefficients,
        intercept,
        value,
        dependent_columns,
        iterations,
        evaluations,
        termination,
        loss,
        unrounded,
        kind,
    } = Readable::<T, L>::deserialize(from)?;
    let value = match value {
        Number::Finite(value) => value,
        Number::Spelled(text) => T::narrow(text.parse().map_err(D::Error::custom)?),
        Number::Lost(()) => T::infinity(),
    };
    // A type that holds nothing is a unit struct, a struct without fields, or an enum of one variant.
    let empty = || {
        let unit = L::deserialize(UnitDeserializer::<D::Error>::new());
        let fields = || L::deserialize(MapDeserializer::<_, D::Error>::new(core::iter::empty::<((), ())>()));
        unit.or_else(|_| fields()).or_else(|_| L::deserialize(U32Deserializer::<D::Error>::new(0))).ok()
    };
    let loss = loss.or_else(|| (size_of::<L>() == 0).then(empty).flatten());
    let loss = loss.ok_or_else(|| D::Error::custom(format!("this fit of a {kind} loss lacks the field `loss`")))?;
    Ok((
        Compact {
            coefficients,
            intercept,
            value,
            dependent_columns,
            iterations,
            evaluations,
            termination,
            loss,
            unrounded,
        },
        kind,
    ))
}
