"""Vowpal Wabbit's --bootstrap on the one-hot rows of sparse_rows_peer.c, read from a cache file.

    vw_onehot_peer.py SECONDS
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

from vowpalwabbit import Workspace

PATHS, FACTORS, LEVELS = 256, 10, 2000
FLAGS = "--quiet --noconstant -b 23 --sgd --power_t 0.51 --loss_function logistic -l 0.5".split()


def line(r: random.Random) -> str:
    columns = (factor * LEVELS + int((LEVELS + 1) ** r.random()) - 1 for factor in range(FACTORS))
    return f"{1 if r.random() < 0.3 else -1} | {' '.join(map(str, columns))}\n"


def seconds_for(rows: int) -> float:
    r = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "rows.txt")
        text.write_text("".join(line(r) for _ in range(rows)))
        flags = [*FLAGS, "--cache_file", str(Path(folder, "cache")), "-d", str(text)]
        Workspace(arg_list=flags).finish()
        text.write_text("")  # from here on, rows can only come from the cache
        start = time.process_time()
        vw = Workspace(arg_list=[*flags, "--bootstrap", str(PATHS)])
        elapsed = time.process_time() - start
        assert vw.get_weighted_examples() == rows
        vw.finish()
        return elapsed


def main() -> None:
    # A short run measures the cost of starting, which is left out.
    few = 2000
    start = seconds_for(few)
    more = max(10 * few, round(few * float(sys.argv[1]) / start))
    print(json.dumps({"peer": "vw", "updates_per_second": round(more * PATHS / (seconds_for(few + more) - start))}))


if __name__ == "__main__":
    main()
