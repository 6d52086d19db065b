#[path = "enzympy/include/enzyme.rs"]
mod enzyme;

fn rosenbrock(x: &[f64], steepness: f64) -> f64 {
    steepness * x[0] * x[0]
}

fn main() {
    let (x, steepness) = ([3.0], 2.0);
    @sample enzyme::gradient(
    assert_eq!((value, gradient), (18.0, vec![12.0]));
}
