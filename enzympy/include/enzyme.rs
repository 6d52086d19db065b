//! Derivatives of Rust functions and closures. Add this file as a module, emit LLVM IR, and pass
//! that through `enzympy -enzyme`.
#![allow(dead_code)]

use std::slice;

/// The entry points and markers, for signatures that the functions below do not cover.
pub mod raw {
    unsafe extern "C" {
        pub fn __enzyme_autodiff(function: *const (), ...);
        pub fn __enzyme_fwddiff(function: *const (), ...);
        pub safe static enzyme_const: i32;
        pub safe static enzyme_dup: i32;
        pub safe static enzyme_out: i32;
    }
}

extern "C-unwind" fn call<T, F: Fn(&[T], &mut [T])>(f: &F, x: *const T, n: usize, y: *mut T, m: usize) {
    // SAFETY: `differentiate!` takes these from slices that outlive the call.
    unsafe { f(slice::from_raw_parts(x, n), slice::from_raw_parts_mut(y, m)) }
}

macro_rules! differentiate {
    ($entry:ident, $f:ident, $x:ident, $dx:expr, $y:ident, $dy:expr) => {
        // SAFETY: each shadow is as long as its slice, and the operands match `call`.
        unsafe {
            raw::$entry(
                call::<T, F> as *const (),
                raw::enzyme_const, &$f,
                raw::enzyme_dup, $x.as_ptr(), $dx,
                raw::enzyme_const, $x.len(),
                raw::enzyme_dup, $y.as_mut_ptr(), $dy,
                raw::enzyme_const, $y.len(),
            )
        }
    };
}

/// Forward mode: runs `f(x, y)`, and sets `dy` to the change of `y` along `dx`.
pub fn forward<T, F: Fn(&[T], &mut [T])>(f: F, x: &[T], dx: &[T], y: &mut [T], dy: &mut [T])
where
    T: Float,
{
    assert!(dx.len() == x.len() && dy.len() == y.len(), "a shadow must be as long as its slice");
    differentiate!(__enzyme_fwddiff, f, x, dx.as_ptr(), y, dy.as_mut_ptr())
}

/// Reverse mode: runs `f(x, y)`, and adds the gradient of `y` weighted by `dy` to `dx`. Uses up `dy`.
pub fn reverse<T, F: Fn(&[T], &mut [T])>(f: F, x: &[T], dx: &mut [T], y: &mut [T], dy: &mut [T])
where
    T: Float,
{
    assert!(dx.len() == x.len() && dy.len() == y.len(), "a shadow must be as long as its slice");
    differentiate!(__enzyme_autodiff, f, x, dx.as_mut_ptr(), y, dy.as_mut_ptr())
}

/// The value of `f` at `x`, and its gradient.
pub fn gradient<T: Float>(f: impl Fn(&[T]) -> T, x: &[T]) -> (T, Vec<T>) {
    let (mut dx, mut y) = (vec![T::from(0); x.len()], [T::from(0)]);
    reverse(move |x, y| y[0] = f(x), x, &mut dx, &mut y, &mut [T::from(1)]);
    (y[0], dx)
}

/// The value of `f` at `x`, and its derivative along `dx`.
pub fn derivative<T: Float>(f: impl Fn(&[T]) -> T, x: &[T], dx: &[T]) -> (T, T) {
    let (mut y, mut dy) = ([T::from(0)], [T::from(0)]);
    forward(move |x, y| y[0] = f(x), x, dx, &mut y, &mut dy);
    (y[0], dy[0])
}

pub trait Float: Copy + From<u8> {}
impl Float for f32 {}
impl Float for f64 {}
