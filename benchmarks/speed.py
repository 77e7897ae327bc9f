"""ASV: time and memory of the search and the entropies, against sample size and dimension."""

from itertools import product

import fastknn
from benchmarks.samples import SHAPES, draw

METHODS = ["auto", "fast", "clipped", "kl"]

# For all the benchmarks here. Each round starts a process for every cell; the first ones compile.
rounds, repeat, timeout = 1, (3, 10, 1.0), 300


class _Entropy:
    def prepare(self, method, shape, n, d):
        self.x, self.method = draw(shape, n, d), method
        self.call()

    def call(self):
        fastknn.entropy(self.x, method=self.method)


class AgainstSize(_Entropy):
    params = [METHODS, [100, 1000, 10**4, 10**5, 10**6]]
    param_names = ["method", "n"]

    def setup(self, method, n):
        self.prepare(method, "gaussian", n, 3)

    def time_entropy(self, *_):
        self.call()


class AgainstDimension(_Entropy):
    params = [METHODS, [1, 2, 3, 5, 8, 12, 20]]
    param_names = ["method", "d"]

    def setup(self, method, d):
        self.prepare(method, "gaussian", 20_000, d)

    def time_entropy(self, *_):
        self.call()


class AgainstShape(_Entropy):
    params = [list(SHAPES), [3, 8]]
    param_names = ["shape", "d"]

    def setup(self, shape, d):
        self.prepare("clipped", shape, 20_000, d)

    def time_entropy(self, *_):
        self.call()


class Memory(_Entropy):
    """The whole process, with the sample and about 200 MB for Python and Numba."""

    params = [[10**5, 10**6, 10**7], [1, 3, 5]]
    param_names = ["n", "d"]

    def setup_cache(self):
        """Compile in another process, or the compiler's memory would count."""
        for n, d in product(*self.params):
            self.setup(n, d)
            self.call()

    def setup(self, n, d):
        self.x, self.method = draw("gaussian", n, d), "clipped"

    def peakmem_entropy(self, *_):
        self.call()


class Search:
    params = [[10**3, 10**5], [1, 3, 8]]
    param_names = ["n", "d"]

    def setup(self, n, d):
        self.x = draw("gaussian", n, d)
        self.radii = fastknn.neighbor_distances(self.x)
        self.time_nearest_neighbors()
        self.time_count_within()

    def time_neighbor_distances(self, *_):
        fastknn.neighbor_distances(self.x)

    def time_nearest_neighbors(self, *_):
        fastknn.nearest_neighbors(self.x)

    def time_count_within(self, *_):
        fastknn.count_within(self.x, self.radii)


class KeptIndex:
    params = [[1, 1000], [3, 8]]
    param_names = ["queries", "d"]

    def setup(self, m, d):
        self.index, self.queries = fastknn.Index(draw("gaussian", 10**5, d)), draw("gaussian", m, d)
        self.time_nearest_neighbors()

    def time_nearest_neighbors(self, *_):
        self.index.nearest_neighbors(self.queries)


class Start:
    """A new process, from the import to its first result."""

    params = [["auto", "clipped"], ["warm", "cold"]]
    param_names = ["method", "cache"]
    repeat, warmup_time = 1, 0

    def timeraw_first_result(self, method, cache):
        code = f"""
        import fastknn, numpy
        fastknn.entropy(numpy.random.default_rng(0).random((20_000, 3)), method={method!r})
        """
        empty_cache = """
        import os, tempfile
        folder = tempfile.TemporaryDirectory()
        os.environ["NUMBA_CACHE_DIR"] = folder.name
        """
        return code, empty_cache if cache == "cold" else ""
