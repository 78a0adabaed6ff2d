"""Gather the public repositories and documents of the `looking` chores. For Debian or Ubuntu.

python bench/look_data.py FOLDER

It needs pip, pandoc, and the packages base-files, shared-mime-info and bzip2-doc, whose documents it copies.
"""

import argparse
import gzip
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASES = {"cachetools": "5.5.0", "schedule": "1.2.2", "tomli": "2.0.1"}
LICENCES = {  # under names that do not give away which is which
    "terms-a.docx": "GPL-3",
    "terms-b.odt": "MPL-2.0",
    "terms-c.epub": "GFDL-1.3",
    "terms-d.html": "Apache-2.0",
    "terms-e.docx": "BSD",
}
MANUALS = {
    "spec.pdf": "/usr/share/doc/shared-mime-info/shared-mime-info-spec.pdf",
    "manual.pdf": "/usr/share/doc/bzip2/manual.pdf.gz",
}


def fetch_release(name: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        options = ["-q", "--no-deps", "--no-binary", name, "-d", scratch]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, f"{name}=={RELEASES[name]}"], check=True)
        shutil.unpack_archive(next(Path(scratch).iterdir()), scratch)
        shutil.copytree(Path(scratch, f"{name}-{RELEASES[name]}"), folder / name, dirs_exist_ok=True)


def gather_documents(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, licence in LICENCES.items():
        lines = [line.strip() for line in Path("/usr/share/common-licenses", licence).read_text("utf-8").splitlines()]
        command = ["pandoc", "-s", "-f", "commonmark", "--metadata", "title=Terms", "-o", str(folder / name)]
        subprocess.run(command, input="\n".join(lines), text=True, check=True)
    for name, source in MANUALS.items():
        data = Path(source).read_bytes()
        (folder / name).write_bytes(gzip.decompress(data) if source.endswith(".gz") else data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    target = parser.parse_args().folder
    gather_documents(target / "documents")
    for release in RELEASES:
        fetch_release(release, target)
