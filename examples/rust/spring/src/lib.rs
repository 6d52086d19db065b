//! An ordinary crate, which knows nothing of derivatives.

/// The positions of a unit mass that is let go at 1, every tenth of a second.
pub fn motion(stiffness: f64, damping: f64, steps: usize) -> Vec<f64> {
    let (mut position, mut velocity) = (1.0, 0.0);
    (0..steps)
        .map(|_| {
            velocity -= 0.1 * (stiffness * position + damping * velocity);
            position += 0.1 * velocity;
            position
        })
        .collect()
}
