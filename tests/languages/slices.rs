// Slices, iterators and bounds checks, with captured constants.
mod check;
use check::{check, enzyme};

fn indexed(x: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in 1..x.len() {
        total += x[i - 1].tanh() * x[i].abs().powf(1.5) + x[i].atan2(x[0]).max(0.1) + x[i].hypot(x[0]).ln_1p();
    }
    total
}

fn main() {
    check("indexed", indexed);
    let weights = vec![2.0, -1.0, 0.5, 3.0];
    check("captures", |x| x.iter().zip(&weights).map(|(x, w)| (x * w).sin()).sum());
    check("adapters", |x| {
        let peak = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let pairs: f64 = x.chunks(2).rev().enumerate().map(|(i, c)| c[0] * c[1].powi(i as i32 + 1)).product();
        peak * pairs + x.iter().filter(|x| **x > 0.5).map(|x| x.sin_cos().1).sum::<f64>()
    });
    assert_eq!(enzyme::gradient(|x: &[f32]| x[0] * x[1], &[2.0, 3.0]), (6.0, vec![3.0, 2.0]));
}
