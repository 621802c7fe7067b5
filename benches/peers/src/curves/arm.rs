//! Inverse kinematics: seven joints, and six residuals for the pose of the hand.

use super::contenders::{Outcome, Peer, jacobian, time_ours, time_peer};
use downhill::prelude::{Dual, autodiff_residuals};
use num_dual::{DualNum, DualSVec64};
use std::array::from_fn;

/// The length in metres of the link after each joint. The joints turn about z and y by turns.
const LINKS: [f64; 7] = [0.34, 0.2, 0.2, 0.2, 0.2, 0.08, 0.05];
const START: [f64; 7] = [0.3; 7];

/// A position, and a rotation as a quaternion with its scalar first.
type Pose<T> = ([T; 3], [T; 4]);

/// Defines the hand's pose, and its miss of a target, for one number type.
macro_rules! kinematics {
    ($hand:ident, $miss:ident, $type:ty) => {
        fn $hand(angles: &[$type; 7]) -> Pose<$type> {
            let (mut at, [mut w, mut x, mut y, mut z]) =
                ([0.0; 3].map(<$type>::from), [1.0, 0.0, 0.0, 0.0].map(<$type>::from));
            for (joint, (&angle, link)) in angles.iter().zip(LINKS).enumerate() {
                let (s, c) = (angle * 0.5).sin_cos();
                [w, x, y, z] = match joint % 2 {
                    0 => [w * c - z * s, x * c + y * s, y * c - x * s, z * c + w * s],
                    _ => [w * c - y * s, x * c - z * s, y * c + w * s, z * c + x * s],
                };
                let along = [x * z + w * y, y * z - w * x, w * w + z * z - 0.5];
                at = from_fn(|k| at[k] + along[k] * (2.0 * link));
            }
            (at, [w, x, y, z])
        }

        fn $miss(angles: &[$type; 7], &(goal, [a, b, c, d]): &Pose<f64>) -> [$type; 6] {
            let (at, [w, x, y, z]) = $hand(angles);
            let turn = [x * a - w * b - z * c + y * d, y * a - w * c - x * d + z * b, z * a - w * d - y * b + x * c];
            from_fn(|k| if k < 3 { at[k] - goal[k] } else { turn[k - 3] })
        }
    };
}
kinematics!(hand, miss, f64);
kinematics!(our_hand, our_miss, Dual<7>);
kinematics!(their_hand, their_miss, DualSVec64<7>);

/// Times downhill and the peer, each on its own autodiff, on the way to the pose that has these `angles`.
pub fn reach(angles: [f64; 7], seconds: f64) -> [Outcome; 2] {
    let target = hand(&angles);
    let ours = autodiff_residuals(6, |angles, residuals| residuals.copy_from_slice(&our_miss(angles, &target)));
    let residuals = &|angles: &[f64; 7]| miss(angles, &target).to_vec().into();
    let jacobian = &|angles: &[f64; 7]| {
        let rows = their_miss(&from_fn(|j| DualSVec64::from_re(angles[j]).derivative(j)), &target);
        jacobian(6, |i| rows[i].eps.unwrap_generic(downhill::nalgebra::U7, downhill::nalgebra::U1).into())
    };
    [time_ours(seconds, &ours, START), time_peer(seconds, Peer { parameters: START, residuals, jacobian })]
}
