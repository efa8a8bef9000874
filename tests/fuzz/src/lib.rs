//! What each fuzz target does with its input. Any outcome but a panic, a hang or a blow-up is right.

mod java;
mod recording;
mod text;
mod unwinding;

pub use java::{descriptor, dex};
pub use recording::recording;
pub use text::{markers, page, syntax, tracepoint};
pub use unwinding::{binary, exidx, name};

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn no_seed_breaks_its_target() {
        let mut replayed = 0;
        for folder in Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").read_dir().unwrap().flatten() {
            let target = match folder.file_name().to_str().unwrap() {
                "recording" => super::recording,
                "tracepoint" => super::tracepoint,
                "syntax" => super::syntax,
                "page" => super::page,
                "markers" => super::markers,
                "exidx" => super::exidx,
                "binary" => super::binary,
                "name" => super::name,
                "descriptor" => super::descriptor,
                "dex" => super::dex,
                other => panic!("there is no target {other}"),
            };
            for input in folder.path().read_dir().unwrap().flatten() {
                println!("{}", input.path().display());
                target(&std::fs::read(input.path()).unwrap());
                replayed += 1;
            }
        }
        assert!(replayed > 0);
    }
}
