// Vectors that grow, nest, clone and sort.
mod check;
use check::check;

fn grown(x: &[f64]) -> f64 {
    let mut v = Vec::new();
    for i in 0..20 {
        v.push(x[i % 4] * v.last().copied().unwrap_or(1.0f64).cos());
    }
    v.remove(3);
    v.extend_from_slice(x);
    v.iter().sum::<f64>() * v.pop().unwrap()
}

fn nested(x: &[f64]) -> f64 {
    let mut matrix = vec![vec![0.0; x.len()]; 3];
    for (i, row) in matrix.iter_mut().enumerate() {
        row.copy_from_slice(x);
        row[i] *= x[3];
    }
    let mut norms: Vec<f64> = matrix.clone().into_iter().map(|row| row.iter().map(|v| v * v).sum()).collect();
    norms.sort_by(|a, b| a.partial_cmp(b).unwrap());
    norms[0] - norms[2].sqrt()
}

fn main() {
    check("grown", grown);
    check("nested", nested);
}
