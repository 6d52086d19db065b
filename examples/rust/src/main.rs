//! Recovers the stiffness and damping of a spring from its motion.

include!(concat!(env!("OUT_DIR"), "/enzyme.rs"));

fn main() {
    let observed = spring::motion(2.0, 0.3, 40);
    let misfit = |p: &[f64]| -> f64 {
        let predicted = spring::motion(p[0], p[1], observed.len());
        predicted.iter().zip(&observed).map(|(a, b)| (a - b).powi(2)).sum()
    };
    let mut p = [1.5, 0.5];
    for _ in 0..2000 {
        let (_, slopes) = enzyme::gradient(misfit, &p);
        p = [p[0] - 0.01 * slopes[0], p[1] - 0.01 * slopes[1]];
    }
    println!("stiffness {:.3}, damping {:.3}", p[0], p[1]);
}
