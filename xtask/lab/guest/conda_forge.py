"""Installs packages of the conda-forge channel: conda_forge.py FOLDER SPEC..."""

import asyncio
import sys
import tempfile
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(folder: Path, specs: list[str]) -> None:
    # Beside the target, so that files are linked and not copied, and nothing else stays behind.
    with tempfile.TemporaryDirectory(dir=folder.parent) as cache:
        records = await solve(
            ["conda-forge"],
            specs,
            gateway=Gateway(cache_dir=Path(cache, "index")),
            virtual_packages=VirtualPackage.detect(),
        )
        await install(records, folder, cache_dir=Path(cache, "packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2:]))
