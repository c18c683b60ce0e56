"""`generate.py FOLDER` writes the synchronous client there, from the asynchronous one."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).parent / "src/onehost/_async"
HEADER = "# Generated from _async by `sdk/python/check --update`.\n"
REWRITES = {
    r"\b(async|await) ": "",
    r"Awaitable\[(\w+)\]": r"\1",
    r" Awaitable,": "",
    r"\bAsync(?=[A-Z])": "",
    r"\ba(close|closing|read|iter_bytes)\b": r"\1",
    r"__a(enter|exit)__": r"__\1__",
    "asynccontextmanager": "contextmanager",
}


def main(folder: Path) -> None:
    for file in SOURCE.glob("*.py"):
        if file.stem not in ("__init__", "runtime"):
            text = file.read_text(encoding="utf-8")
            for pattern, replacement in REWRITES.items():
                text = re.sub(pattern, replacement, text)
            (folder / file.name).write_text(HEADER + text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
