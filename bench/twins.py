"""Environments that differ from this one only in their path."""

import site
import sysconfig
import venv
from pathlib import Path


def twin_environment(folder):
    venv.create(folder, symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": folder})
    Path(packages, "shared.pth").write_text("\n".join(site.getsitepackages()))
    return folder
