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

/// Lengths and floats share the nodes of the map, and the lock's slow paths are out of line.
fn grouped_under_a_lock(x: &[f64]) -> f64 {
    let groups = std::sync::Mutex::new(std::collections::BTreeMap::<u8, Vec<f64>>::new());
    for i in 0..8 {
        groups.lock().unwrap().entry(i % 3).or_default().push(x[i as usize % 4]);
    }
    // Sorting passes a length to a function of `core` that has no body here.
    let weighted = |mut group: Vec<f64>| {
        group.sort_by(|a, b| a.partial_cmp(b).unwrap());
        group[0] * group.iter().product::<f64>()
    };
    groups.into_inner().unwrap().into_values().map(weighted).sum()
}

fn main() {
    check("grouped_under_a_lock", grouped_under_a_lock);
    check("grown", grown);
    check("nested", nested);
}
