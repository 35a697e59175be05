"""mammolab beside its peers, as Markdown tables. Run it on a quiet machine.

make benchmark                           # installs the peers, and runs every part
make benchmark PARTS="prepare predict"
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from bench import Bench

PARTS = ["lesion_cnn", "architectures", "fine_tuning", "pretraining", "prepare", "predict", "bootstrap", "scale", "gpu"]
ROOT = Path(__file__).resolve().parents[2]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data", help="the real mammograms")
parser.add_argument("--scratch", type=Path, default=ROOT / "runs/benchmark", help="its inputs are kept for next time")
parser.add_argument("--peer-python", default=sys.executable)
options = parser.parse_args()

for part in options.parts or PARTS:
    print(f"\n## {part}\n")
    with Bench(options.data.resolve(), options.scratch.resolve(), options.peer_python) as bench:
        for number, row in enumerate(import_module(part).rows(bench)):
            if not number:
                print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
            print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
