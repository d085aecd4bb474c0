"""A worker's entry point: `python boot.py MODULE LINBENCH_DIR [IMPORT_PATH ...]`.

It registers only linbench, as the folder around it may hold packages for another interpreter.
A worker on its parent's interpreter is given the parent's import path.
"""

import importlib
import importlib.util
import os
import sys

if __name__ == "__main__":
    sys.path[:] = sys.argv[3:] or sys.path
    spec = importlib.util.spec_from_file_location(
        "linbench", os.path.join(sys.argv[2], "__init__.py")
    )
    assert spec and spec.loader
    sys.modules["linbench"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["linbench"])
    importlib.import_module(sys.argv[1]).serve()
