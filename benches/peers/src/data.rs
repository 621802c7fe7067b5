//! The regression rows' data, in each layout and in a file for the Python peers.

use downhill::nalgebra::{DMatrix, DVector};
use downhill::nalgebra_sparse::CsrMatrix;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;
use std::io::Write;
use tempfile::NamedTempFile;

/// The correlation of neighbouring columns.
const CORRELATION: f64 = 0.7;
/// The words that a document draws, as a news story might.
const WORDS: usize = 90;

pub struct Data {
    pub row_major: Vec<f64>,
    pub column_major: DMatrix<f64>,
    pub targets: DVector<f64>,
    /// 0 or 1, drawn from a logistic model, so that the classes overlap.
    pub labels: DVector<f64>,
    /// The rows, the targets and the labels, as raw floats.
    pub file: NamedTempFile,
}

impl Data {
    /// Every column whose index is a multiple of `stride` has an effect.
    pub fn new(rows: usize, columns: usize, stride: usize) -> std::io::Result<Self> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut row_major: Vec<f64> = (0..rows * columns).map(|_| normal(&mut random)).collect();
        for row in row_major.chunks_mut(columns) {
            for j in 1..columns {
                row[j] = CORRELATION * row[j - 1] + (1.0 - CORRELATION * CORRELATION).sqrt() * row[j];
            }
        }
        let column_major = DMatrix::from_row_slice(rows, columns, &row_major);
        let signal = &column_major * effects(columns, stride, &mut random) / ((columns / stride) as f64).sqrt();
        let (targets, labels) = responses(&signal, &mut random);
        let file = write(&[&row_major, targets.as_slice(), labels.as_slice()])?;
        Ok(Self { row_major, column_major, targets, labels, file })
    }
}

/// Rows like the tf-idf vectors of documents: of length 1, with words whose frequencies follow Zipf's law.
pub struct Documents {
    pub matrix: CsrMatrix<f64>,
    pub targets: DVector<f64>,
    pub labels: DVector<f64>,
    /// The rows' starts, the entries' columns and values, the targets and the labels, as raw floats.
    pub file: NamedTempFile,
}

impl Documents {
    pub fn new(rows: usize, columns: usize, stride: usize) -> std::io::Result<Self> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for _ in 0..rows {
            // The twenty commonest words are left out, as stop words are.
            let mut word = || (20.0 * (1.0 + columns as f64 / 20.0).powf(random.random()) - 20.0) as usize;
            let words: std::collections::BTreeSet<usize> = (0..WORDS).map(|_| word()).collect();
            let weight = |&word: &usize| (word as f64 + 3.0).ln() * random.random_range(1.0..2.0);
            values.extend(DVector::from_iterator(words.len(), words.iter().map(weight)).normalize().iter());
            indices.extend(words);
            starts.push(indices.len());
        }
        let floats = |numbers: &[usize]| numbers.iter().map(|&number| number as f64).collect::<Vec<f64>>();
        let matrix = CsrMatrix::try_from_csr_data(rows, columns, starts, indices, values).expect("words are in order");
        let signal = &matrix * effects(columns, stride, &mut random) * (stride as f64).sqrt();
        let (targets, labels) = responses(&signal, &mut random);
        let (starts, indices, values) = matrix.csr_data();
        let file = write(&[&floats(starts), &floats(indices), values, targets.as_slice(), labels.as_slice()])?;
        Ok(Self { matrix, targets, labels, file })
    }
}

fn normal(random: &mut Xoshiro256PlusPlus) -> f64 {
    random.sample(StandardNormal)
}

fn effects(columns: usize, stride: usize, random: &mut Xoshiro256PlusPlus) -> DVector<f64> {
    DVector::from_fn(columns, |j, _| if j % stride == 0 { normal(random) } else { 0.0 })
}

/// Noisy targets and labels.
fn responses(signal: &DVector<f64>, random: &mut Xoshiro256PlusPlus) -> (DVector<f64>, DVector<f64>) {
    let targets = signal.map(|signal| 1.0 + signal + 0.5 * normal(random));
    (targets, signal.map(|signal| f64::from(random.random_bool(1.0 / (1.0 + (-0.5 - signal).exp())))))
}

fn write(parts: &[&[f64]]) -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    parts.iter().try_for_each(|part| file.write_all(bytemuck::cast_slice(part)))?;
    Ok(file)
}
