from collections.abc import Callable
from os import PathLike
from typing import Any, final

__version__: str

@final
class Figure:
    def to_png(self) -> bytes: ...
    def to_svg(self) -> str: ...
    def save(self, path: str | PathLike[str], overwrite: bool) -> None: ...

def get_demo_section() -> bytes: ...
def run_command(arguments: list[str]) -> int: ...
def run_request(
    request: str,
    trees: list[dict[str, Any]],
    report_progress: Callable[[str, int, int], None],
    notes: list[str],
) -> Any: ...
