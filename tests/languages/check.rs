//! Checks a function in both modes against central differences.

#[path = "../../enzympy/include/enzyme.rs"]
pub mod enzyme;

pub fn check(name: &str, f: impl Fn(&[f64]) -> f64 + Copy) {
    let x = [0.3, -0.8, 1.1, 0.6];
    let (value, gradient) = enzyme::gradient(f, &x);
    assert!((value - f(&x)).abs() < 1e-12, "{name}: the value is {value}");
    assert!(gradient.iter().any(|slope| slope.abs() > 1e-3), "{name} is flat");
    for i in 0..x.len() {
        let (mut up, mut down, mut unit) = (x, x, [0.0; 4]);
        (up[i], down[i], unit[i]) = (x[i] + 1e-6, x[i] - 1e-6, 1.0);
        let want = (f(&up) - f(&down)) / 2e-6;
        for (mode, got) in [("reverse", gradient[i]), ("forward", enzyme::derivative(f, &x, &unit).1)] {
            assert!((got - want).abs() < 1e-6 * (1.0 + want.abs()), "{name}: {mode} {i} is {got}, not {want}");
        }
    }
}
