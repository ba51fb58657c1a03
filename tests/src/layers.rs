//! Dependencies point one way, as `docs/architecture.md` says.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

#[test]
fn a_crate_uses_only_lower_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let parse_row = |line: &str| {
        let mut cells = line.split('|').skip(1).map(|cell| cell.trim().trim_matches('`'));
        let layer: u32 = cells.next()?.parse().ok()?;
        Some((cells.next()?.to_owned(), layer))
    };
    let layers: HashMap<_, _> = page.lines().filter_map(parse_row).collect();

    for directory in fs::read_dir(root.join("crates")).unwrap().map(Result::unwrap) {
        let name = directory.file_name().into_string().unwrap();
        let manifest = fs::read_to_string(directory.path().join("Cargo.toml")).unwrap();
        let dependencies = manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1);
        let packages = dependencies
            .take_while(|line| !line.starts_with('['))
            .filter_map(|line| line.split(['.', ' ']).next());
        for package in packages.filter(|package| package.starts_with("tissuegraph")) {
            assert!(
                layers[package.trim_start_matches("tissuegraph-")] < layers[&name],
                "{name} uses {package}"
            );
        }
    }
}
