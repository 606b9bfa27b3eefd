//! With the `bindgen` feature, generates the driver bindings from `vendor-headers/`.

fn main() {
    println!("cargo::rerun-if-changed=vendor-headers");
    #[cfg(feature = "bindgen")]
    generate().expect("cannot generate the CUDA bindings");
}

#[cfg(feature = "bindgen")]
fn generate() -> Result<(), Box<dyn std::error::Error>> {
    let bindings = bindgen::builder()
        .headers(["vendor-headers/cuda_types.h", "vendor-headers/cuda_calls.h"])
        .allowlist_item("(cu|CU).*")
        .default_enum_style(bindgen::EnumVariation::NewType {
            is_bitfield: false,
            is_global: false,
        })
        .ctypes_prefix("::core::ffi")
        .derive_default(true)
        .layout_tests(false)
        .merge_extern_blocks(true)
        .disable_header_comment()
        .formatter(bindgen::Formatter::Prettyplease)
        .generate()?;
    // Nothing is linked: the prototypes go to a macro that builds a table of optional pointers.
    let text = bindings.to_string().replace("unsafe extern \"C\" {", "driver_api! {");
    let path = std::path::Path::new(&std::env::var("OUT_DIR")?).join("bindings.rs");
    let notice = "// Generated from vendor-headers/ by build.rs. Do not edit.";
    Ok(std::fs::write(path, format!("{notice}\n{text}"))?)
}
