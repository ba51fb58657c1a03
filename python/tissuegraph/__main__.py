"""The `tissuegraph` command."""

import sys

from ._native import run_command


def main() -> None:
    """Runs the command with the process's arguments, and exits with its status."""
    sys.exit(run_command(["tissuegraph", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
