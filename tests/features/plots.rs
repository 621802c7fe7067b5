#![cfg(feature = "plot")]

use crate::problems::{assert_refused, halving, line, parabola};
use downhill::plot::{self, Against, Measure};
use downhill::prelude::*;

type Flat = fn(&Vec<f64>, &mut Vec<f64>) -> f64;
const BOWL: Flat = |x, gradient| {
    gradient.clone_from(x);
    x.iter().map(|entry| entry * entry / 2.0).sum()
};

fn halved(steps: usize) -> History<f64> {
    let mut history = History::new().with_points();
    halving(steps).minimize_observed(&parabola(), 1.0, &mut history as &mut dyn Observer<f64>).unwrap();
    history
}

/// A history of these very points.
fn through(points: &[&[f64]]) -> History<Vec<f64>> {
    let (snapshot, mut history) = (halved(0).snapshots()[0], History::new().with_points());
    assert!(points.iter().all(|point| history.observe(&point.to_vec(), &snapshot).is_continue()));
    history
}

/// The vertices of each line with this stroke colour.
fn lines(svg: &str, colour: &str) -> Vec<Vec<[f64; 2]>> {
    let vertex = |pair: &str| <[&str; 2]>::from(pair.split_once(',').unwrap()).map(|word| word.parse().unwrap());
    let tags = svg.lines().filter(|tag| tag.starts_with("<polyline") && tag.contains(colour));
    tags.map(|tag| tag.split('"').nth_back(1).unwrap().split_whitespace().map(vertex).collect()).collect()
}

const FIRST_RUN: &str = "#0072B2";
const SECOND_RUN: &str = "#D55E00";
const BACKDROP: &str = "#8C949E";

#[test]
fn linear_convergence_is_a_straight_falling_line() {
    for measure in [Measure::Value, Measure::Gap(0.0), Measure::GradientNorm] {
        let svg = plot::convergence("", measure, &[("halving", &halved(20))]).unwrap();
        let curve = &lines(&svg, FIRST_RUN)[0];
        let drop = (curve[20][1] - curve[0][1]) / 20.0;
        assert!(drop > 10.0 && curve.windows(2).all(|pair| (pair[1][1] - pair[0][1] - drop).abs() <= 1.0), "{curve:?}");
    }
}

#[test]
fn the_contours_of_a_bowl_are_ellipses_around_its_minimum() {
    let corners = through(&[&[-1.0, -1.0], &[1.0, 1.0]]);
    let svg = plot::paths("", &from_fn(BOWL), &[("", &corners)]).unwrap();
    let path = &lines(&svg, FIRST_RUN)[0];
    let place =
        |pixel: &[f64; 2], axis: usize| 2.0 * (pixel[axis] - path[0][axis]) / (path[1][axis] - path[0][axis]) - 1.0;
    let contours = lines(&svg, BACKDROP);
    assert!(contours.len() >= 12);
    for contour in contours {
        let radii: Vec<f64> = contour.iter().map(|pixel| place(pixel, 0).hypot(place(pixel, 1))).collect();
        assert!(radii.iter().all(|radius| (radius - radii[0]).abs() < 0.005), "{radii:?}");
    }
}

#[test]
fn a_path_in_one_variable_lies_on_the_curve() {
    let svg = plot::paths("", &parabola(), &[("", &halved(4))]).unwrap();
    let curve = &lines(&svg, BACKDROP)[0];
    for [x, y] in &lines(&svg, FIRST_RUN)[0] {
        assert!(curve.iter().any(|near| (near[0] - x).hypot(near[1] - y) < 8.0));
    }
}

#[test]
fn the_last_fitted_line_passes_through_exact_data() {
    let svg = plot::fitted_lines("", &[0.0, 1.0], &[1.0, 3.0], &through(&[&[0.0, 0.0], &[1.0, 2.0]])).unwrap();
    let [[x0, y0], [x1, y1]] = lines(&svg, SECOND_RUN)[0][..] else { panic!("a line has two ends") };
    let dots: Vec<Vec<&str>> =
        svg.lines().filter(|tag| tag.starts_with("<circle")).map(|tag| tag.split('"').collect()).collect();
    assert_eq!(dots.len(), 2);
    for [x, y] in dots.iter().map(|dot| [dot[1], dot[3]].map(|word| word.parse::<f64>().unwrap())) {
        assert!((y0 + (y1 - y0) * (x - x0) / (x1 - x0) - y).abs() <= 2.0);
    }
}

#[test]
fn labels_cannot_break_the_xml() {
    let label = "a<b & \"c\"\0\u{1b}\u{FFFF}</svg>";
    let svg = plot::convergence(label, Measure::Value, &[(label, &halved(3))]).unwrap();
    assert_eq!(svg.matches("a&lt;b &amp; &quot;c&quot;   &lt;/svg&gt;").count(), 2);
}

#[test]
fn any_scale_and_any_objective_give_a_picture_inside_the_frame() {
    let objectives: [Flat; 4] = [BOWL, |_, _| 7.0, |x, _| x[0].ln(), |x, _| 1e-40 * x[0]];
    let spans = [[0.0, 0.0], [5e-324, 1e-320], [-1e-200, 1e-200], [1e8, 1e8 + 1e-7], [-1e100, 1e100], [1.0, f64::NAN]];
    for (objective, [a, b]) in objectives.into_iter().flat_map(|objective| spans.map(|span| (objective, span))) {
        let history = through(&[&[a, a], &[b, b]]);
        let paths = plot::paths("", &from_fn(objective), &[("", &history)]);
        for svg in [paths, plot::fitted_lines("", &[a, b], &[b, 1.0], &history)].map(Result::unwrap) {
            let is_inside = |[x, y]: &[f64; 2]| (0.0..=2880.0).contains(x) && (0.0..=1920.0).contains(y);
            assert!(lines(&svg, "#").concat().iter().all(is_inside) && !svg.contains("NaN"), "{a} to {b}");
        }
    }
}

#[test]
fn what_cannot_be_drawn_is_refused() {
    let paths = |history| plot::paths("", &from_fn(BOWL), &[("", &history)]);
    assert_refused(plot::paths("", &from_fn(BOWL), &[]), "no runs");
    assert_refused(paths(History::new()), "with_points");
    assert_refused(paths(through(&[&[0.0; 3]])), "1 entry");
    assert_refused(paths(through(&[&[f64::NAN; 2]])), "no finite x[0]");
    assert_refused(paths(through(&[&[f64::MAX; 2], &[f64::MIN; 2]])), "too far");
    assert_refused(plot::convergence::<f64>("", Measure::Value, &[]), "no run has a positive");
    assert_refused(plot::convergence("", Measure::Gap(0.5), &[("", &halved(0))]), "no run has a positive");
    assert_refused(plot::fitted_lines("", &[1.0], &[], &halved(1)), "y has 0");
    assert_refused(plot::fitted_lines("", &[], &[], &halved(1)), "no finite x");
    assert_refused(plot::fitted_lines("", &[1.0], &[1.0], &through(&[&[0.0; 3]])), "intercept and a slope");
}

/// The plot of these values, one an iteration, and the height of each in it.
fn plotted(values: &[f64]) -> (String, Vec<f64>) {
    let (mut snapshot, mut history) = (halved(0).snapshots()[0], History::new());
    for (iterations, &value) in values.iter().enumerate() {
        (snapshot.iterations, snapshot.value) = (iterations, value);
        assert!(history.observe(&0.0, &snapshot).is_continue());
    }
    let svg = plot::convergence("", Measure::Value, &[("", &history)]).unwrap();
    let heights = lines(&svg, FIRST_RUN)[0].iter().map(|vertex| -vertex[1]).collect();
    (svg, heights)
}

#[test]
fn a_loss_that_turns_negative_stays_visible() {
    // Each list is evenly spaced on its scale: linear for a narrow range, and by decades for a wide one.
    let lists: [&[f64]; 5] = [
        &[2.0, 1.0, 0.0, -1.0],
        &[0.7, 0.6, 0.5, 0.4],
        &[1e3, 1e2, 10.0, 1.0, 0.0, -1.0],
        &[-1e-9, -1e-6, -1e-3, -1.0],
        &[1e-20, 1e-21, 1e-22, 0.0],
    ];
    for values in lists {
        let heights = plotted(values).1;
        let fall = (heights[0] - heights[values.len() - 1]) / (values.len() - 1) as f64;
        assert!(fall > 200.0 && heights.windows(2).all(|pair| (pair[0] - pair[1] - fall).abs() <= 1.0), "{values:?}");
    }
    let svg = plotted(&[50.0, -0.1]).0;
    let labels: Vec<&str> = svg.lines().filter(|text| text.contains('e') && text.parse::<f64>().is_ok()).collect();
    assert_eq!(labels, ["-1e-1", "1e-1", "1e0", "1e1", "1e2"]);
    assert_eq!(plotted(&[f64::MAX, 5e-324, f64::MIN]).1.len(), 3);
}

#[test]
fn training_and_validation_losses_share_an_axis_of_epochs_or_evaluations() {
    let (f, mut training) = (line(10), History::new());
    let mut early = EarlyStopping::new(9, |w| f.value(w));
    let sgd = |steps| GradientDescent::sgd(0.1).batch(MiniBatch::new(3)).stop(MaxIterations(steps));
    sgd(12).minimize_observed(&f, vec![0.0; 2], &mut (&mut training, &mut early) as &mut dyn Observer<_>).unwrap();
    for against in [Against::Epochs, Against::Evaluations] {
        let svg = plot::curves("", Measure::Value, against, &[("", &training), ("", early.history())]).unwrap();
        let across = |colour| Vec::from_iter(lines(&svg, colour)[0].iter().map(|vertex| vertex[0]));
        let (steps, epochs) = (across(FIRST_RUN), across(SECOND_RUN));
        assert!(steps.len() == 13 && steps.is_sorted(), "{steps:?}");
        assert_eq!(Vec::from_iter(steps.iter().copied().step_by(4)), epochs);
        if against == Against::Epochs {
            assert!(steps.windows(2).all(|pair| (pair[1] - pair[0] - (steps[12] - steps[0]) / 12.0).abs() <= 1.0));
        }
    }
    sgd(2).minimize_observed(&f, vec![0.0; 2], &mut training as &mut dyn Observer<_>).unwrap();
    assert_refused(plot::curves("", Measure::Value, Against::Epochs, &[("", &training)]), "no end of an epoch");
}
