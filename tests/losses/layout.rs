use crate::gradient_at;
use downhill::layout::{Layout, Matrix, Number, Vector};
use downhill::nalgebra::{Matrix2, Matrix2x3, Vector2};
use downhill::{Error, prelude::*};

downhill::layout! {
    /// Attributes and visibility pass through.
    #[derive(Clone, Copy, Debug)]
    pub struct Layer { pub weights: Matrix, bias: Vector }

    struct Network {
        layers: Vec<Layer>,
        scales: [Number; 2],
    }
}

fn layer(inputs: usize, outputs: usize) -> Layer {
    Layer { weights: Matrix(outputs, inputs), bias: Vector(outputs) }
}

#[test]
fn parts_lie_in_order_and_matrices_by_column() {
    let network = Network { layers: vec![layer(3, 2), layer(2, 0), layer(0, 1)], scales: [Number; 2] };
    let entries: Vec<i32> = (0..11).collect();
    let view = network.view(&entries);
    assert_eq!(view.layers[0].weights, Matrix2x3::new(0, 2, 4, 1, 3, 5));
    assert_eq!(view.layers[0].bias, Vector2::new(6, 7));
    assert_eq!([1, 2].map(|k| view.layers[k].weights.shape()), [(0, 2), (1, 0)]);
    assert_eq!((view.layers[2].bias[0], view.scales), (8, [9, 10]));

    let mut x = network.zeros::<f32>();
    let mut view = network.view_mut(&mut x);
    (view.layers[0].weights[(1, 2)], view.layers[2].bias[0], *view.scales[1]) = (1.0, 2.0, 3.0);
    assert_eq!(x, [0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 2.0, 0.0, 3.0]);
}

#[test]
fn one_layout_serves_the_point_its_gradient_and_its_bounds() {
    let (layer, target) = (layer(2, 2), Matrix2::new(1.0, -2.0, 3.0, 4.0));
    let f = from_fn(|x: &Vec<f64>, gradient| {
        let (x, mut gradient) = (layer.view(x), layer.view_mut(gradient));
        gradient.weights.copy_from(&(x.weights - target));
        gradient.bias.copy_from(&x.bias.add_scalar(1.0));
        (gradient.weights.norm_squared() + gradient.bias.norm_squared()) / 2.0
    });
    assert_eq!(gradient_at(&f, &layer.zeros()), [-1.0, -3.0, 2.0, -4.0, 1.0, 1.0]);
    let mut lower = layer.zeros();
    layer.view_mut(&mut lower).bias.fill(f64::NEG_INFINITY);
    let x = GradientDescent::lbfgs().bounds(lower, vec![9.0; 6]).minimize(&f, layer.zeros()).unwrap().x;
    approx::assert_abs_diff_eq!(x[..], [1.0, 3.0, 0.0, 4.0, -1.0, -1.0][..], epsilon = 1e-9);
}

#[cfg(feature = "autodiff")]
#[test]
fn the_variables_of_autodiff_have_the_same_views() {
    let layer = layer(2, 1);
    let f = autodiff(|x| {
        let x = layer.view(x);
        x.weights[(0, 1)] * x.bias[0]
    });
    assert_eq!(gradient_at(&f, &vec![2.0_f64, 3.0, 5.0]), [0.0, 5.0, 3.0]);
}

#[test]
fn another_length_is_refused() {
    assert!(layer(2, 1).check(&[0.0; 3]).is_ok());
    for layer in [layer(1, 1), layer(3, 1), layer(usize::MAX, 2)] {
        assert!(matches!(layer.check(&[0.0; 3]), Err(Error::InvalidInput(_))));
    }
}

#[test]
#[should_panic = "the layout has 3 entries, but the slice has 4"]
fn a_longer_slice_is_not_viewed_in_part() {
    layer(2, 1).view(&[0.0; 4]);
}
