//! Ranges and ticks at any scale. Those of plotters assume a span far above 1e-16, and loop for ever below it.

use crate::error::{Result, require};
use alloc::{format, string::String, vec::Vec};
use core::ops::Range;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

/// About this many ticks fit on an axis.
const TICKS: f64 = 8.0;
/// A span below this share of its own magnitude is drawn as a constant.
const FLAT: f64 = 1e-12;
/// Between these limits no span, step or margin overflows or vanishes.
const MAGNITUDES: Range<f64> = 1e-290..1e300;
/// Where one end of a range is more than this many times the other, a linear axis would hide what happens at the lesser.
const WIDEST_LINEAR: f64 = 30.0;

#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) name: &'static str,
    low: f64,
    high: f64,
    /// The distance between ticks.
    step: f64,
    scale: Scale,
}

/// How a figure becomes a coordinate.
#[derive(Clone, Copy)]
pub(super) enum Scale {
    Linear,
    Logarithmic,
    /// Linear within 10^`exponent` of zero, which takes the room of one decade, and logarithmic beyond on both sides.
    SymmetricLog {
        exponent: f64,
    },
}

impl Scale {
    /// The scale that shows all of `values`, and the most of those that lie near the end of their range.
    pub(super) fn showing(values: impl Iterator<Item = f64> + Clone) -> Self {
        let finite = values.filter(|value| value.is_finite());
        let (low, high) = (finite.clone().fold(f64::MAX, f64::min), finite.clone().fold(f64::MIN, f64::max));
        let (mut near, far) = (low.abs().min(high.abs()), low.abs().max(high.abs()));
        if near == 0.0 {
            near = finite.map(f64::abs).filter(|&size| size > 0.0).fold(far, f64::min);
        }
        if far <= WIDEST_LINEAR * near && far < MAGNITUDES.end {
            Self::Linear
        } else if low > 0.0 {
            Self::Logarithmic
        } else {
            Self::SymmetricLog { exponent: near.log10().floor() }
        }
    }

    /// The coordinate of `value`. It is not finite if the scale has no place for it.
    pub(super) fn place(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Logarithmic => value.log10(),
            Self::SymmetricLog { exponent } => {
                let decades = value.abs().log10() - exponent;
                if decades > 0.0 { 1.0 + decades } else { 10.0_f64.powf(decades) }.copysign(value)
            }
        }
    }
}

/// The least and the greatest of the finite `values`.
fn extent(name: &str, values: impl Iterator<Item = f64>) -> Result<(f64, f64)> {
    let finite = values.filter(|value| value.is_finite());
    let (low, high) = finite.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), at| (low.min(at), high.max(at)));
    require!(low <= high, "there is no finite {name} to draw");
    require!(
        low.abs().max(high.abs()) < MAGNITUDES.end,
        "{name} runs from {low:e} to {high:e}, which is too far to draw"
    );
    Ok((low, high))
}

impl Axis {
    fn new(name: &'static str, low: f64, high: f64, least_step: f64) -> Self {
        let rough = ((high - low) / TICKS).max(least_step);
        let decade = 10.0_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * decade >= rough).unwrap_or(10.0) * decade;
        Self { name, low, high, step, scale: Scale::Linear }
    }

    /// Covers `values`, and `margin` times their span on each side.
    pub(super) fn around(name: &'static str, values: impl Iterator<Item = f64>, margin: f64) -> Result<Self> {
        let (low, high) = extent(name, values)?;
        let magnitude = low.abs().max(high.abs());
        let room = if magnitude < MAGNITUDES.start {
            1.0
        } else if high - low < FLAT * magnitude {
            magnitude / 2.0
        } else {
            margin * (high - low)
        };
        Ok(Self::new(name, low - room, high + room, 0.0))
    }

    /// Covers `values` with ticks on whole numbers.
    pub(super) fn counting(name: &'static str, values: impl Iterator<Item = f64>) -> Result<Self> {
        let (low, high) = extent(name, values)?;
        let low = low.floor();
        Ok(Self::new(name, low, high.ceil().max(low + 1.0).max(low + FLAT * low), 1.0))
    }

    /// Covers the `places` that `scale` gave. A linear axis has a `margin`, and the others end on whole decades.
    pub(super) fn on(scale: Scale, name: &'static str, places: impl Iterator<Item = f64>, margin: f64) -> Result<Self> {
        match scale {
            Scale::Linear => Self::around(name, places, margin),
            _ => Ok(Self { scale, ..Self::counting(name, places)? }),
        }
    }

    /// `count` evenly spaced values, both ends included.
    pub(super) fn samples(self, count: usize) -> impl Iterator<Item = f64> {
        (0..count).map(move |i| self.low + (self.high - self.low) * (i as f64 / (count - 1) as f64))
    }

    /// How far along the axis `value` is, from 0 to 1.
    pub(super) fn share(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        first + (self.share(*value) * f64::from(last - first)).round() as i32
    }

    fn key_points<H: KeyPointHint>(&self, _: H) -> Vec<f64> {
        let ticks = (self.low / self.step).ceil() as i64..=(self.high / self.step).floor() as i64;
        ticks.map(|tick| tick as f64 * self.step).collect()
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

/// Each label has just the digits that tell it from its neighbours.
impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, &value: &f64) -> String {
        // The nudge keeps a step of 0.1 from counting as 0.0999.
        let decade = |value: f64| (value.abs().log10() + 1e-9).floor();
        if let Scale::Logarithmic = self.scale {
            format!("1e{value:.0}")
        } else if value == 0.0 {
            "0".into()
        } else if let Scale::SymmetricLog { exponent } = self.scale {
            format!("{}e{:.0}", value.signum(), exponent + value.abs() - 1.0)
        } else if (1e-3..1e6).contains(&self.low.abs().max(self.high.abs())) {
            format!("{value:.*}", -decade(self.step) as usize)
        } else {
            format!("{value:.*e}", (decade(value) - decade(self.step)) as usize)
        }
    }
}
