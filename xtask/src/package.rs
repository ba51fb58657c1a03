//! Tests the packaged crates as a downstream user would, outside the checkout.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::shell::{Result, build_command, get_target_path, get_workspace_root, run_command};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Packages every published crate. Then installs the command from the packages and from the repository's git URL,
/// runs each on real data, and builds the README's example in a new project.
pub fn check_packages() -> Result {
    let temporary_directory = std::env::temp_dir().join("tissuegraph-packages");
    fs::remove_dir_all(&temporary_directory)
        .or_else(|error| if temporary_directory.exists() { Err(error) } else { Ok(()) })?;
    fs::create_dir_all(temporary_directory.join(".cargo"))?;
    // Each package is built below, so Cargo's verification build is redundant.
    let names = list_published_packages()?;
    run_command(
        build_command("cargo", "package --no-verify --allow-dirty")
            .args(names.iter().flat_map(|name| ["--package", name])),
    )?;

    let mut patches = String::from("[patch.crates-io]\n");
    for name in &names {
        run_command(
            build_command("tar", "xf")
                .arg(get_target_path(&format!("package/{name}-{VERSION}.crate")))
                .current_dir(&temporary_directory),
        )?;
        writeln!(patches, "{name} = {{ path = \"{name}-{VERSION}\" }}")?;
    }
    fs::write(temporary_directory.join(".cargo/config.toml"), patches)?;

    let run_cargo = |arguments: &str, directory: &Path| {
        run_command(
            build_command("cargo", arguments)
                .current_dir(directory)
                .env("CARGO_TARGET_DIR", get_target_path("")),
        )
    };
    let sources = [
        format!("--path tissuegraph-cli-{VERSION}"),
        format!("--locked --git file://{} tissuegraph-cli", get_workspace_root().display()),
    ];
    for source in sources {
        run_cargo(&format!("install --force --root . {source}"), &temporary_directory)?;
        let installed = temporary_directory.join("bin/tissuegraph");
        run_command(build_command(&installed, "demo").current_dir(&temporary_directory))?;
        run_command(
            build_command(&installed, "domains --force -o section.h5ad")
                .arg(get_workspace_root().join("crates/cli/sample/dlpfc_151673.h5ad"))
                .current_dir(&temporary_directory),
        )?;
    }

    let readme = fs::read_to_string(get_workspace_root().join("README.md"))?;
    let example = readme
        .split("```rust")
        .nth(1)
        .and_then(|remainder| remainder.split_once('\n')?.1.split("```").next());
    run_cargo("new --vcs none downstream", &temporary_directory)?;
    let project = temporary_directory.join("downstream");
    fs::write(project.join("src/main.rs"), example.ok_or("the README has no Rust example")?)?;
    let manifest = project.join("Cargo.toml");
    fs::write(
        &manifest,
        format!("{}tissuegraph = \"{VERSION}\"\n", fs::read_to_string(&manifest)?),
    )?;
    run_cargo("build --release", &project)
}

/// The names of the packages in `crates/`, except those with `publish = false`.
fn list_published_packages() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(get_workspace_root().join("crates"))? {
        let manifest_path = entry?.path().join("Cargo.toml");
        let manifest = fs::read_to_string(&manifest_path)?;
        if get_package_field(&manifest, "publish") != Some("false") {
            let name = get_package_field(&manifest, "name")
                .ok_or_else(|| format!("{} has no package.name", manifest_path.display()))?;
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

/// The value of `key` in the `[package]` table of a manifest, without quotes.
fn get_package_field<'a>(manifest: &'a str, key: &str) -> Option<&'a str> {
    let lines = manifest.lines().skip_while(|line| line.trim() != "[package]").skip(1);
    lines.take_while(|line| !line.starts_with('[')).find_map(|line| {
        let (name, value) = line.split('#').next()?.split_once('=')?;
        (name.trim() == key).then(|| value.trim().trim_matches('"'))
    })
}

#[cfg(test)]
mod tests {
    use super::get_package_field;

    #[test]
    fn fields_are_read_from_the_package_table_only() {
        let manifest =
            "[package]\nname = \"a\"\npublish = false # A wheel.\n\n[lib]\npath = \"b\"\n";
        let values = ["name", "publish", "path"].map(|key| get_package_field(manifest, key));
        assert_eq!(values, [Some("a"), Some("false"), None]);
    }
}
