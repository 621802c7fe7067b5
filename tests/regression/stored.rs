//! Serialized fits, of this release and of 0.1.

#![cfg(feature = "serde")]

use crate::support::*;
use downhill::prelude::*;
use downhill::regression::{Logistic, Poisson, Squared};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::fmt::Debug;

/// What release 0.1 stored for these data: a name, the JSON, and the bytes of postcard.
const OLD: &str = include_str!("fits-0.1.tsv");
const GROUPS: [f64; 8] = [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0];
const LABELS: [f64; 8] = [0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0];

macro_rules! squared_loss {
    ($($name:ident),+) => {$(
        impl Loss for $name {
            fn value(&self, score: f64, target: f64) -> f64 { Squared.value(score, target) }
            fn derivative(&self, score: f64, target: f64) -> f64 { Squared.derivative(score, target) }
        }
    )+};
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct WithField {
    width: f64,
}
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Unit;
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Braces {}
squared_loss!(WithField, Unit, Braces);

fn old<F: DeserializeOwned + PartialEq + Debug>(name: &str) -> F {
    let fields: Vec<&str> =
        OLD.lines().map(|line| line.split('\t').collect::<Vec<_>>()).find(|fields| fields[0] == name).unwrap();
    let fit: F = serde_json::from_str(fields[1]).unwrap();
    assert_eq!(fit, postcard::from_bytes(&serde_json::from_str::<Vec<u8>>(fields[2]).unwrap()).unwrap());
    fit
}

#[test]
fn fits_of_the_first_release_open_whole() {
    let x = RowMajor::new(&[0.0, 1.0], 1);
    for predicted in [
        old::<Fit>("squared").predict(&x),
        old::<Fit<f64, Logistic>>("logistic").predict(&x),
        old::<Fit<f64, Poisson>>("poisson").predict(&x),
        old::<Fit<f64, Huber>>("huber").predict(&x),
    ] {
        assert_close(predicted.unwrap().as_slice(), &[0.25, 0.75], 1e-15);
    }
    let (plain, ridge) = (old::<Fit>("squared"), old::<Fit>("ridge"));
    assert_eq!((plain.rank(), plain.value, plain.iterations, plain.evaluations), (Some(1), 0.1875, 1, 2));
    assert_eq!((ridge.rank(), line(&ridge), ridge.termination), (None, vec![0.375, 0.25], Termination::PrecisionFloor));
    assert_eq!(old::<Fit<f64, Huber>>("huber").loss, Huber(2.0));
    assert_eq!(old::<Fit<f64, WithField>>("custom").loss, WithField { width: 1.0 });
    assert_eq!(old::<Fit>("infinite").value, f64::INFINITY);
    let single = old::<Fit<f32, Logistic>>("single");
    assert_eq!(single.coefficients[0], 9f32.ln());
    assert!(serde_json::to_string(&single).unwrap().contains("2.1972245773362196"));
}

/// The fit through JSON, TOML and postcard, each loaded as a `G`.
fn reload<F: Serialize, G: DeserializeOwned>(fit: &F) -> [Result<G, String>; 3] {
    [
        serde_json::from_str(&serde_json::to_string(fit).unwrap()).map_err(|error| error.to_string()),
        toml::from_str(&toml::to_string(fit).unwrap()).map_err(|error| error.to_string()),
        postcard::from_bytes(&postcard::to_allocvec(fit).unwrap()).map_err(|error| error.to_string()),
    ]
}

fn assert_round_trips<F: Serialize + DeserializeOwned + PartialEq + Debug>(fit: F) {
    reload::<F, F>(&fit).into_iter().for_each(|loaded| assert_eq!(loaded.unwrap(), fit));
}

fn fit<L: Loss + Clone>(loss: L) -> Fit<f64, L> {
    LinearModel::with_loss(&RowMajor::new(&GROUPS, 1), &LABELS, loss).unwrap().ridge(0.1).fit().unwrap()
}

#[test]
fn every_fit_survives_json_toml_and_a_compact_format() {
    assert_round_trips(fit(Squared));
    assert_round_trips(fit(Logistic));
    assert_round_trips(fit(Poisson));
    assert_round_trips(fit(Huber(0.5)));
    assert_round_trips(fit(WithField { width: 2.0 }));
    assert_round_trips(fit(Unit));
    assert_round_trips(fit(Braces {}));
    let (x, y) = (GROUPS.map(|x| x as f32), LABELS.map(|y| y as f32));
    assert_round_trips(LogisticRegression::from_rows(&x, 1, &y).unwrap().fit().unwrap());
    let huge = LinearRegression::from_rows(&GROUPS, 1, &LABELS.map(|y| y * 1e200)).unwrap().fit().unwrap();
    assert_eq!(huge.value, f64::INFINITY);
    assert_round_trips(huge);
}

#[test]
fn a_fit_does_not_load_as_that_of_another_loss() {
    let loaded = reload::<_, Fit>(&fit(Logistic));
    assert!(loaded[0].as_ref().unwrap_err().contains("logistic loss, not of a squared one"));
    assert!(loaded.iter().all(Result::is_err));
    assert!(reload::<_, Fit<f64, Logistic>>(&fit(Poisson)).iter().all(Result::is_err));
    assert!(reload::<_, Fit<f64, Huber>>(&fit(Squared)).iter().all(Result::is_err));
    assert!(reload::<_, Fit>(&fit(Unit)).iter().all(Result::is_err));
}
