//! Declares the module `enzyme`, whose source is installed with enzympy.

use std::{env, fs, path::Path, process::Command};

fn main() {
    let answer = Command::new("enzympy").arg("-include-dir").output().expect("enzympy is not on the PATH");
    let module = Path::new(String::from_utf8(answer.stdout).unwrap().trim_end()).join("enzyme.rs");
    let declaration = Path::new(&env::var_os("OUT_DIR").unwrap()).join("enzyme.rs");
    fs::write(declaration, format!("#[path = {module:?}] mod enzyme;")).unwrap();
    println!("cargo:rerun-if-changed={}", module.display());
}
