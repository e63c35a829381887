//! Builds the C part of `librucx.so.0`, sets how that is linked, and turns the layout table into unit tests.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librucx.so.0");
    // The async thread may still be running our code when a client closes its handle.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // One export calls another directly, and so a tool that wraps both sees only the client's call.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
    // The unwinder serves only panics. Loading it as libgcc_s would cost every process about 100 µs and 100 KiB.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    println!("cargo::rerun-if-changed=src/ucs/log.c");
    cc::Build::new().file("src/ucs/log.c").compile("variadics");
    write_layout_checks();
}

fn write_layout_checks() {
    println!("cargo::rerun-if-changed=layout.tsv");
    let mut checks = String::new();
    for row in fs::read_to_string("layout.tsv").expect("layout.tsv is readable").lines() {
        if let [kind @ ("type" | "enum" | "field" | "constant"), name, _, numbers] =
            row.split('\t').collect::<Vec<_>>()[..]
        {
            writeln!(checks, "check!({kind} {name}, {numbers});").expect("a string can grow");
        }
    }
    let path = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("layout_checks.rs");
    fs::write(path, format!("{{\n{checks}}}\n")).expect("OUT_DIR is writable");
}
