//! Minimises Rosenbrock's function by gradient descent. docs/supported.md shows how to build it.

#[path = "../enzympy/include/enzyme.rs"]
mod enzyme;

fn rosenbrock(x: &[f64], steepness: f64) -> f64 {
    x.windows(2).map(|w| steepness * (w[1] - w[0] * w[0]).powi(2) + (1.0 - w[0]).powi(2)).sum()
}

fn main() {
    let steepness = 10.0;
    let mut x = vec![-0.5, 0.8, 0.3];
    for _ in 0..20_000 {
        let (_, gradient) = enzyme::gradient(|x| rosenbrock(x, steepness), &x);
        for (x, slope) in x.iter_mut().zip(gradient) {
            *x -= 0.005 * slope;
        }
    }
    println!("minimum at {x:.4?}");
}
