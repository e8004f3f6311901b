//! Gives the main thread on Windows the 8 MB of stack that it has on Linux and macOS, and not 1 MB.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        let is_msvc = env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|it| it == "msvc");
        let flag = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={flag}{}", 8 << 20);
    }
}
