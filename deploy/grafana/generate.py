"""Writes the dashboards' JSON: into the folder that is named, or else into dashboards/ beside this file."""

import sys
from pathlib import Path

from generator import board, cluster, cost, jobs, node, serving


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("dashboards")
    for name, module in {"cluster": cluster, "node": node, "jobs": jobs, "cost": cost, "serving": serving}.items():
        (folder / f"{name}.json").write_text(board.to_json(module.build()), encoding="utf-8")


if __name__ == "__main__":
    main()
