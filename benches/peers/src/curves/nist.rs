//! NIST's nonlinear regressions, from the Statistical Reference Datasets' own files.

use super::contenders::Data;
use std::{fs, io, path::Path};

/// The lines of a file's table of parameters, after which come its data.
const TABLE: std::ops::Range<usize> = 40..60;

pub struct Dataset {
    pub name: String,
    pub data: Data,
    pub starts: [Vec<f64>; 2],
    certified: Vec<f64>,
    sum_of_squares: f64,
}

impl Dataset {
    pub fn read_all(folder: &Path) -> io::Result<Vec<Self>> {
        let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "dat"));
        paths.sort();
        let read = |path: &Path| {
            Ok(Self::parse(&path.file_stem().unwrap_or_default().to_string_lossy(), &fs::read_to_string(path)?))
        };
        paths.iter().map(|path| read(path)).collect()
    }

    fn parse(name: &str, text: &str) -> Self {
        let numbers = |line: &&str| -> Vec<f64> { line.split_whitespace().flat_map(str::parse).collect() };
        let lines: Vec<&str> = text.lines().collect();
        let table =
            |word: &str| -> Vec<_> { lines[TABLE].iter().filter(|line| line.contains(word)).map(numbers).collect() };
        let column = |k: usize| table("=").iter().map(|row| row[k]).collect();
        let rows: Vec<_> = lines[TABLE.end..].iter().map(numbers).filter(|row| !row.is_empty()).collect();
        let data = Data {
            inputs: rows.iter().map(|row| [row[1], row[row.len() - 1]]).collect(),
            targets: rows.iter().map(|row| if name == "Nelson" { row[0].ln() } else { row[0] }).collect(),
        };
        let sum_of_squares = table("Sum of Squares")[0][0];
        Self { name: name.into(), data, starts: [column(0), column(1)], certified: column(2), sum_of_squares }
    }

    /// Whether an answer has every parameter to 4 digits, or the sum of squares to 6.
    pub fn is_solved(&self, answer: &[f64]) -> bool {
        answer.split_last().is_some_and(|(sum, parameters)| {
            parameters.iter().zip(&self.certified).all(|(found, certified)| (found / certified - 1.0).abs() <= 1e-4)
                || (sum / self.sum_of_squares - 1.0).abs() <= 1e-6
        })
    }
}
