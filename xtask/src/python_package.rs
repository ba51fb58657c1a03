//! Installs and uses the Python package outside the checkout, as a user would.

use std::fs;

use crate::shell::{Result, build_command, get_target_path, get_workspace_root, run_command};

/// Installs a new wheel, and then the repository's git URL at `HEAD`, each into a new environment. In each, it runs the
/// command's demo and the tutorial notebook, which covers domains, deconvolution, the report, and scanpy's and squidpy's
/// plots.
pub fn check_installations() -> Result {
    let (root, directory) = (get_workspace_root(), std::env::temp_dir().join("tissuegraph-python"));
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    fs::create_dir_all(&directory)?;
    fs::copy(root.join("docs/tutorial.ipynb"), directory.join("tutorial.ipynb"))?;
    let python = format!("python{}", fs::read_to_string(root.join(".python-version"))?.trim());
    let run = |program: &str, arguments: &str, paths: &[&str]| {
        let mut command = build_command(program, arguments);
        // Sharing the target directory spares compiling the dependencies again.
        run_command(
            command
                .args(paths)
                .current_dir(&directory)
                .env("CARGO_TARGET_DIR", get_target_path("")),
        )
    };

    let root = root.to_str().ok_or("the repository's path is not UTF-8")?;
    run(&python, "-m pip wheel --quiet --no-deps --wheel-dir wheels", &[root])?;
    let wheel = fs::read_dir(directory.join("wheels"))?.next().ok_or("pip built no wheel")??.path();
    for (name, source) in
        [("from-wheel", wheel.display().to_string()), ("from-git", format!("git+file://{root}"))]
    {
        run(&python, "-m venv", &[name])?;
        let get_program =
            |program: &str| directory.join(name).join("bin").join(program).display().to_string();
        run(
            &get_program("pip"),
            "install --quiet --no-compile ipykernel nbclient scanpy squidpy",
            &[&source],
        )?;
        run(&get_program("tissuegraph"), "demo", &[])?;
        run(&get_program("jupyter-execute"), "tutorial.ipynb", &[])?;
    }
    Ok(())
}
