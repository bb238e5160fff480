"""Print pip constraints that hold each dependency at the oldest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["dask"], *extras["notify"]):
    ((name, version),) = re.findall(r"^([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)
    print(f"{name}=={version}")
