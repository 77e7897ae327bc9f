"""The command as a whole process, against short scripts that read the file and do the same."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.peers import Race
from benchmarks.samples import draw

READERS = {
    ".csv": "import pandas; x = pandas.read_csv(sys.argv[1]).to_numpy()",
    ".npy": "x = np.load(sys.argv[1])",
}
ENTROPY = {
    "infomeasure": "import infomeasure; print(infomeasure.entropy(x, approach='metric'))",
    "SciPy": """
from scipy.spatial import cKDTree
from scipy.special import digamma
radii = cKDTree(x, balanced_tree=False).query(x, [5], p=np.inf, workers=-1)[0]
print(digamma(len(x)) - digamma(4) + x.shape[1] * np.log(2 * radii).mean())
""",
}
INFORMATION = {
    "infomeasure": "import infomeasure\n"
    "print(infomeasure.mutual_information(x[:, 0], x[:, 1], approach='ksg'))"
}
# What the `fastknn` script on the path runs.
COMMAND = "import fastknn_command; fastknn_command.script()"


def python(code, *arguments):
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True)


def races():
    with tempfile.TemporaryDirectory() as folder:
        for n in 1000, 1_000_000:
            x, stem = draw("gaussian", n, 3), Path(folder, "sample")
            np.save(stem, x)
            np.savetxt(f"{stem}.csv", x, "%.17g", ",", header="a,b,c", comments="")
            for suffix, reader in READERS.items():
                file, (a, b) = f"{stem}{suffix}", "ab" if suffix == ".csv" else "01"
                for name, arguments, scripts in [
                    ("entropy, kl", ["entropy", file, "--method", "kl"], ENTROPY),
                    ("entropy, default", ["entropy", file], ENTROPY),
                    ("mi, default", ["mi", file, "--x", a, "--y", b], INFORMATION),
                ]:
                    peers = {
                        peer: partial(python, f"import sys, numpy as np\n{reader}\n{script}", file)
                        for peer, script in scripts.items()
                    }
                    ours = partial(python, COMMAND, *arguments)
                    yield Race(f"{name}, {suffix}, n={n}", ours, peers, 1)
