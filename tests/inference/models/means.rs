#![crate_type = "lib"]

extern "C" {
    fn __enzyme_sample(sampler: *const (), logpdf: *const (), address: *const u8, ...) -> f64;
    fn __enzyme_observe(value: f64, logpdf: *const (), address: *const u8, ...) -> f64;
    fn __enzyme_address(name: *const u8, ...) -> *const u8;
    fn enzympy_random_normal() -> f64;
    static y: [[f64; 2]; 2];
}

extern "C" fn normal(mean: f64) -> f64 {
    mean + unsafe { enzympy_random_normal() }
}

extern "C" fn logpdf(mean: f64, x: f64) -> f64 {
    -0.5 * (x - mean).powi(2)
}

#[no_mangle]
pub unsafe fn model() {
    let draw = |i: i32| __enzyme_sample(normal as _, logpdf as _, __enzyme_address(b"mean\0".as_ptr(), i), 0.0);
    let means: Vec<f64> = (0..2).map(draw).collect();
    for (row, mean) in y.iter().zip(means) {
        for &value in row {
            __enzyme_observe(value, logpdf as _, b"y\0".as_ptr(), mean);
        }
    }
}
