"""Score the search for anomalies, with no training.

python -m benchmarks.anomalies DATA_FOLDER
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks import saved
from benchmarks.anomalies import nab, planted
from cvaformer.data.reading import read_table
from cvaformer.model.anomalies.search import anomalies_untrained
from cvaformer.model.arguments import Asked

FIRST_FAULT, MOST_ROWS = 600, 9000
# None of these had a part in developing the detector.
TABLES = {
    "Tetouan": ("tetouan_hourly.csv", slice(-3, None)),
    "victoria": ("tasks/victoria.csv.gz", slice(2)),
    "gefcom14": ("tasks/gefcom14.csv.gz", slice(2)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for name, (file, columns) in TABLES.items():
        table = read_table(data / file)
        clean = pd.DataFrame(table.values, table.times, table.variables).iloc[:MOST_ROWS, columns]
        found = planted.measure(
            clean, FIRST_FAULT, lambda frame: anomalies_untrained(frame, Asked.of(None, {})).frame
        )
        saved.save("planted", name, found)
    saved.save("anomalies", "nab", nab.measure(data))


if __name__ == "__main__":
    main()
