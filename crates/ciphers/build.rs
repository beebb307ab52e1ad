//! Sets `cfg(vectors)` on the targets that have a vector back end.

fn main() {
    let cfg = |name: &str| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    let has = |feature: &str| cfg("FEATURE").split(',').any(|other| other == feature);
    let vectors = match cfg("ARCH").as_str() {
        // Kernels and firmware are built without vector registers.
        "x86_64" => has("sse2"),
        "aarch64" => has("neon") && cfg("ENDIAN") == "little",
        "wasm32" => has("simd128"),
        _ => false,
    };
    println!("cargo::rerun-if-changed=build.rs\ncargo::rustc-check-cfg=cfg(vectors)");
    if vectors {
        println!("cargo::rustc-cfg=vectors");
    }
}
