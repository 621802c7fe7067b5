//! Finds joint angles that put a robot arm's hand at a pose, within the joints' limits, with no hand-written derivative.
//!
//! `cargo run --example inverse_kinematics --features autodiff`

use downhill::nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector3};
use downhill::prelude::*;

/// The length in metres of the link after each joint. The joints turn about z and y by turns.
const LINKS: [f64; 7] = [0.34, 0.2, 0.2, 0.2, 0.2, 0.08, 0.05];

/// Each joint turns this far either way, in radians.
const LIMITS: [f64; 7] = [2.9, 2.0, 2.9, 2.0, 2.9, 2.0, 3.0];

/// The pose of the hand. The same code serves `f64` and the numbers of automatic differentiation.
fn hand<T: Real>(angles: &[T; 7]) -> Isometry3<T> {
    (0..7).fold(Isometry3::identity(), |pose, joint| {
        let axis = if joint % 2 == 0 { Vector3::z_axis() } else { Vector3::y_axis() };
        let link = Translation3::new(0.0, 0.0, LINKS[joint]).cast::<T>();
        pose * UnitQuaternion::from_axis_angle(&axis, angles[joint]) * link
    })
}

fn main() -> Result<(), downhill::Error> {
    let target = Isometry3::new(Vector3::new(0.45, 0.25, 0.5), Vector3::new(0.3, 2.0, 0.0));

    let miss = autodiff_forward(|angles| {
        let error = target.cast::<Dual<7>>().inverse() * hand(angles);
        // A quaternion's vector part has the length sin(θ/2), for a turn by θ.
        error.translation.vector.norm_squared() + error.rotation.imag().norm_squared()
    });
    let solution =
        GradientDescent::quasi_newton().bounds(LIMITS.map(|limit| -limit), LIMITS).minimize(&miss, [0.1; 7])?;

    let reached = hand(&solution.x);
    let distance = (reached.translation.vector - target.translation.vector).norm();
    println!("angles {:.3?}, after {} evaluations", solution.x, solution.evaluations);
    println!("the hand is off by {distance:.1e} m and {:.1e} rad", reached.rotation.angle_to(&target.rotation));
    assert!(distance < 1e-6, "the target is within reach");
    Ok(())
}
