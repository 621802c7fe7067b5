//! Turns axes and series into SVG, through plotters.

use super::axis::Axis;
use crate::error::{Error, Result};
use alloc::{format, string::String, vec, vec::Vec};
use plotters::{coord::Shift, prelude::*};

pub(super) type Xy = (f64, f64);

/// The picture's size in pixels.
const SIZE: (u32, u32) = (720, 480);
/// plotters rounds to whole units, which makes curves wobble. So it draws this many to a pixel.
const UNITS: u32 = 4;
/// Points nearer than this share of the axes look like one.
const RESOLUTION: f64 = 1.0 / 800.0;
/// Beyond these counts, dots hide each other and only swell the file.
const MOST_STEP_DOTS: usize = 60;
const MOST_DATA_DOTS: usize = 2000;
/// Longer titles and labels are cut, so that they stay inside the picture.
const MOST_CHARACTERS: usize = 64;

/// Okabe and Ito's colours, which stay distinct under colour blindness.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    Curve,
    Hairline,
    /// A curve with a ring at its start, and a dot at its end and, if they are few, at each step.
    Path,
    Dots,
    /// The area inside an outline.
    Band,
}

pub(super) struct Series {
    pub(super) label: Option<String>,
    pub(super) mark: Mark,
    pub(super) colour: RGBAColor,
    /// A point that is not finite breaks the line.
    pub(super) points: Vec<Xy>,
}

pub(super) fn colour(index: usize, opacity: f64) -> RGBAColor {
    PALETTE[index % PALETTE.len()].mix(opacity)
}

impl Series {
    /// What the runs are drawn over.
    pub(super) fn backdrop(mark: Mark, points: Vec<Xy>) -> Self {
        Self { label: None, mark, colour: RGBAColor(140, 148, 158, 1.0), points }
    }

    fn stroke(&self) -> ShapeStyle {
        self.colour.stroke_width(match self.mark {
            Mark::Hairline => UNITS,
            Mark::Band => 10 * UNITS,
            _ => 2 * UNITS,
        })
    }

    /// The unbroken stretches, without points that add nothing to the picture.
    fn stretches(&self, x: Axis, y: Axis) -> Vec<Vec<Xy>> {
        let thin = |stretch: &[Xy]| {
            let mut kept = stretch.to_vec();
            kept.dedup_by(|a, b| (x.share(a.0) - x.share(b.0)).hypot(y.share(a.1) - y.share(b.1)) < RESOLUTION);
            kept
        };
        self.points
            .split(|(x, y)| !(x.is_finite() && y.is_finite()))
            .filter(|part| !part.is_empty())
            .map(thin)
            .collect()
    }

    fn dots(&self, stretches: &[Vec<Xy>]) -> Vec<Circle<Xy, u32>> {
        let dot = |at: &Xy, pixels: u32| Circle::new(*at, pixels * UNITS, self.colour.filled());
        let points = stretches.concat();
        match (self.mark, &points[..]) {
            (Mark::Dots, _) => points.iter().step_by(points.len() / MOST_DATA_DOTS + 1).map(|at| dot(at, 3)).collect(),
            (Mark::Path, [first, .., last] | [first @ last]) => {
                let steps = points.iter().filter(|_| points.len() <= MOST_STEP_DOTS).map(|at| dot(at, 3));
                steps.chain([Circle::new(*first, 6 * UNITS, self.stroke()), dot(last, 4)]).collect()
            }
            // A line through one point would not show.
            _ => stretches
                .iter()
                .filter(|part| part.len() == 1 && self.mark == Mark::Curve)
                .map(|part| dot(&part[0], 2))
                .collect(),
        }
    }
}

/// plotters escapes markup, but not the characters that XML forbids outright.
fn printable(text: &str) -> String {
    let is_forbidden = |character: char| character.is_control() || matches!(character, '\u{FFFE}' | '\u{FFFF}');
    let mut characters = text.chars().map(|character| if is_forbidden(character) { ' ' } else { character });
    let kept: String = characters.by_ref().take(MOST_CHARACTERS).collect();
    if characters.next().is_some() { kept + "…" } else { kept }
}

pub(super) fn draw(title: &str, x: Axis, y: Axis, series: &[Series]) -> Result<String> {
    let (mut svg, units) = (String::new(), (SIZE.0 * UNITS, SIZE.1 * UNITS));
    let area = SVGBackend::with_string(&mut svg, units).into_drawing_area();
    paint(area, title, x, y, series).map_err(|error| Error::invalid_input(format!("cannot draw: {error}")))?;
    // The view box keeps the units, so this shrinks the picture to its size in pixels.
    let [from, to] = [units, SIZE].map(|(width, height)| format!(r#"width="{width}" height="{height}""#));
    Ok(svg.replacen(&from, &to, 1))
}

fn paint(
    area: DrawingArea<SVGBackend<'_>, Shift>,
    title: &str,
    x: Axis,
    y: Axis,
    all: &[Series],
) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
    let font = |pixels: u32| ("sans-serif", pixels * UNITS);
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(printable(title), font(21))
        .margin(12 * UNITS)
        .margin_right(28 * UNITS)
        .x_label_area_size(42 * UNITS)
        .y_label_area_size(68 * UNITS)
        .build_cartesian_2d(x, y)?;
    let mut mesh = chart.configure_mesh();
    mesh.x_desc(x.name)
        .y_desc(y.name)
        .label_style(font(15))
        .axis_desc_style(font(17))
        .set_all_tick_mark_size(4 * UNITS);
    mesh.axis_style(BLACK.stroke_width(UNITS)).bold_line_style(BLACK.mix(0.06).stroke_width(UNITS));
    mesh.light_line_style(TRANSPARENT).draw()?;
    for series in all {
        let (stretches, stroke) = (series.stretches(x, y), series.stroke());
        let areas = stretches.iter().filter(|_| series.mark == Mark::Band);
        chart.draw_series(areas.map(|outline| Polygon::new(&outline[..], series.colour.filled())))?;
        let lines = stretches.iter().filter(|_| !matches!(series.mark, Mark::Dots | Mark::Band));
        chart.draw_series(lines.map(|stretch| PathElement::new(&stretch[..], stroke)))?;
        let drawn = chart.draw_series(series.dots(&stretches))?;
        if let Some(label) = &series.label {
            let swatch = move |(x, y): (i32, i32)| PathElement::new(vec![(x, y), (x + 20 * UNITS as i32, y)], stroke);
            drawn.label(printable(label)).legend(swatch);
        }
    }
    let mut legend = chart.configure_series_labels();
    legend.position(emptiest_corner(x, y, all)).margin(8 * UNITS).legend_area_size(26 * UNITS).label_font(font(15));
    legend.background_style(WHITE.mix(0.9)).border_style(BLACK.mix(0.2).stroke_width(UNITS)).draw()?;
    area.present()
}

/// Where the legend hides the least of the runs and the data.
fn emptiest_corner(x: Axis, y: Axis, all: &[Series]) -> SeriesLabelPosition {
    use SeriesLabelPosition::{LowerLeft, LowerRight, UpperLeft, UpperRight};
    let points = || all.iter().filter(|series| series.mark != Mark::Hairline).flat_map(|series| &series.points);
    let crowd = |right: f64, top: f64| {
        points().filter(|at| (x.share(at.0) - right).abs() < 0.35 && (y.share(at.1) - top).abs() < 0.3).count()
    };
    let corners = [(UpperRight, 1.0, 1.0), (UpperLeft, 0.0, 1.0), (LowerRight, 1.0, 0.0), (LowerLeft, 0.0, 0.0)];
    corners.into_iter().min_by_key(|&(_, right, top)| crowd(right, top)).map_or(UpperRight, |(corner, ..)| corner)
}
