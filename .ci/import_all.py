"""Import every module of the checkout in argument 1, from a path that holds argument 2."""

import ast
import importlib
import sys
from pathlib import Path

checkout, expected = Path(sys.argv[1]), sys.argv[2]
for folder, package in (("ntsumm", ()), ("configs", ("ntsumm",))):
    for path in checkout.glob(f"{folder}/**/*.py"):
        parts = (*package, *path.relative_to(checkout).with_suffix("").parts)
        # A document's reader needs its own library, which training does not.
        if expected == str(checkout) and path.parent.name == "documents":
            ast.parse(path.read_bytes())
            continue
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        assert expected in module.__file__, module
