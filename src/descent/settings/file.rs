//! The settings as a file holds them.

use super::GradientDescent;
use crate::batch::FullBatch;
use crate::direction::{ConjugateGradient, QuasiNewton, ScheduleFree, Sign, Steepest};
use crate::penalty::{Penalty, PerEntry};
use crate::step::{BarzilaiBorwein, Exact};
use crate::stop::UntilStationary;
use alloc::vec::Vec;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
#[serde(rename = "GradientDescent", deny_unknown_fields)]
struct Settings<D, S, B, R> {
    direction: D,
    step: S,
    batch: B,
    stop: R,
    lower: Option<Values>,
    upper: Option<Values>,
    l1: Option<Values>,
}

/// JSON writes an infinite bound as null.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a number, or a list of numbers")]
enum Values {
    All(f64),
    Each(Vec<Option<f64>>),
}

impl Values {
    fn new(setting: &PerEntry) -> Self {
        match setting {
            PerEntry::All(value) => Self::All(*value),
            PerEntry::Each(values) => Self::Each(values.iter().copied().map(Some).collect()),
        }
    }

    fn or(this: Option<Self>, absent: f64) -> PerEntry {
        match this.unwrap_or(Self::All(absent)) {
            Self::All(value) => PerEntry::All(value),
            Self::Each(values) => PerEntry::Each(values.into_iter().map(|value| value.unwrap_or(absent)).collect()),
        }
    }
}

impl<D: Serialize, S: Serialize, B: Serialize, R: Serialize> Serialize for GradientDescent<D, S, B, R> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let Self { direction, step, batch, stop, penalty: Penalty { bounds, l1 } } = self;
        let [lower, upper] = [0, 1].map(|side| bounds.as_ref().map(|bounds| Values::new(&bounds[side])));
        Settings { direction, step, batch, stop, lower, upper, l1: l1.as_ref().map(Values::new) }.serialize(serializer)
    }
}

impl<'de, D, S, B, R> Deserialize<'de> for GradientDescent<D, S, B, R>
where
    D: Deserialize<'de>,
    S: Deserialize<'de>,
    B: Deserialize<'de>,
    R: Deserialize<'de>,
{
    fn deserialize<W: Deserializer<'de>>(deserializer: W) -> Result<Self, W::Error> {
        let Settings { direction, step, batch, stop, lower, upper, l1 } = Settings::deserialize(deserializer)?;
        let bounds = (lower.is_some() || upper.is_some())
            .then(|| [Values::or(lower, f64::NEG_INFINITY), Values::or(upper, f64::INFINITY)]);
        let l1 = l1.is_some().then(|| Values::or(l1, 0.0));
        Ok(Self { direction, step, batch, stop, penalty: Penalty { bounds, l1 } })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct NoSettings {}

/// A strategy without settings is an empty table, which unlike a unit every format has. It may also be left out.
macro_rules! without_settings {
    ($($name:ident),+) => {$(
        impl Serialize for $name {
            fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
                Some(NoSettings {}).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<W: Deserializer<'de>>(deserializer: W) -> Result<Self, W::Error> {
                Option::<NoSettings>::deserialize(deserializer).map(|_| Self)
            }
        }
    )+};
}
without_settings!(Steepest, Sign, ScheduleFree, ConjugateGradient, QuasiNewton);
without_settings!(Exact, BarzilaiBorwein, FullBatch, UntilStationary);
