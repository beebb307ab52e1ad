//! Sets `cfg(vectors)` on the targets that have a vector back end, and `cfg(x86_vectors)` if that is x86,
//! of 32 bits or 64.

fn main() {
    let cfg = |name: &str| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    let has = |feature: &str| cfg("FEATURE").split(',').any(|other| other == feature);
    let vectors = match cfg("ARCH").as_str() {
        // Kernels and firmware are built without vector registers.
        "x86" | "x86_64" => has("sse2"),
        "aarch64" => has("neon") && cfg("ENDIAN") == "little",
        "wasm32" => has("simd128"),
        _ => false,
    };
    println!("cargo::rerun-if-changed=build.rs\ncargo::rustc-check-cfg=cfg(vectors, x86_vectors)");
    if vectors {
        println!("cargo::rustc-cfg=vectors");
    }
    if vectors && cfg("ARCH").starts_with("x86") {
        println!("cargo::rustc-cfg=x86_vectors");
    }
}
