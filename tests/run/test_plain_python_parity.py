from textwrap import dedent

import pytest

pytestmark = pytest.mark.slow

LANGUAGE_SCRIPT = '''
"""The docstring."""
import asyncio, dataclasses, marshal, pickle, sys, types, warnings, weakref
import numpy as np

print(__name__, __doc__, sys.argv, __file__, sys.path[0], list(globals()))

@dataclasses.dataclass
class Base:
    size: int = 1 + 1
    def twice(self):
        "Its docstring."
        self.__hidden = self.size * 2
        return self.__hidden

class Child(Base):
    sizes = [n * 2 for n in range(3)]
    def twice(self):
        return super().twice() + 1, locals(), eval("self.size"), sys._getframe(1).f_code.co_name

print(pickle.loads(pickle.dumps(Child(4))).twice(), Base.twice.__doc__, Child.sizes)

def counter():
    total = 0
    def add(step):
        for _ in range(step):
            nonlocal total
            global last
            total += 1
            last = total
        return total
    return add
print(counter()(200), last)

def trace(value):
    print("evaluated", value)
    return value
table = {1: [0]}
trace(table)[trace(1)][trace(0)] += trace(5)
trace(table)[trace(2)] = trace(3)
print(table, 1 < trace(2) < 3, [y for x in range(99) if (y := x * x) > 9000], f"{-last:>{2 + 3}}")

def numbers():
    for n in range(100):
        got = yield n * 2
    else:
        return "done"
print(sum(numbers()), next(iter(()), "empty"))
try:
    next(iter(np.zeros(0)))
except StopIteration:
    print("stopped")

async def later(n):
    return [await asyncio.sleep(0, n + k) for k in range(2)]
print(asyncio.run(later(1)))

match {"a": [1, -2]}:
    case {"a": [first, -2]}:
        print("matched", first)

def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)
print(depth(995), sys.getrecursionlimit())
sys.setrecursionlimit(3000)
print(depth(2995), sys.getrecursionlimit())
sys.setrecursionlimit(10**6)
print(depth(100_000))

def warn():
    warnings.warn("careful", stacklevel=2)
warn()
print(np.ones(3) / np.zeros(3))

array = np.arange(40.0).reshape(20, 2) * 2
gone = weakref.ref(array)
part = array[np.arange(5)].mean()
del array
print(gone() is None)
def grow():
    grown = np.zeros(4)
    grown.resize(8)
    return len(grown)
print(grow())

square = lambda x: x * x
print(types.FunctionType(marshal.loads(marshal.dumps(square.__code__)), {})(7))
'''

LIBRARY_SCRIPT = """
import multiprocessing, random
import cloudpickle, joblib, numpy as np, pandas as pd, polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.utils import shuffle

class Centre(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self
    def transform(self, X):
        return X - self.mean_

def total(values):
    return sum(value * 2 for value in values)

if __name__ == "__main__":
    np.random.seed(0), random.seed(0), pl.set_random_seed(0)
    X = np.random.normal(size=(120, 3))
    y = X[:, 0] + np.random.normal(size=120) > 0
    np.random.shuffle(order := np.arange(120))
    X, y = shuffle(X[order], y[order])
    parts = train_test_split(X, y)
    model = make_pipeline(Centre(), LogisticRegression())
    print(len(parts), cross_val_score(model, X, y, cv=KFold(3, shuffle=True), n_jobs=2))
    grid = {"logisticregression__C": [0.1, 1]}
    print(GridSearchCV(model, grid, n_jobs=2).fit(parts[0], parts[2]).score(parts[1], parts[3]))
    print(joblib.Parallel(2)(joblib.delayed(total)(range(n)) for n in (3, 4)))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(total, [[1, 2]]))
    print(b"heldout" in cloudpickle.dumps(Centre()).replace(__file__.encode(), b""))

    frame = pd.DataFrame({"a": [1.0, None, 3.0], "b": [1, 2, 3]})
    def above(limit):
        return frame.query("b > @limit").b.tolist()
    frame["a"][0] = 5
    frame["a"].fillna(frame["a"].mean(), inplace=True)
    print(above(1), frame.a.tolist(), pl.DataFrame({"a": range(9)}).sample(3)["a"].to_list())
    print(np.random.random(), random.random())
"""


def run_plain_and_traced(process, tmp_path, code, *args):
    (tmp_path / "train.py").write_text(dedent(code))
    plain = process("train.py", *args)
    traced = process("-m", "heldout", "run", "--output", "report.txt", "train.py", *args)
    assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)
    return plain, traced


@pytest.mark.parametrize("code", [LANGUAGE_SCRIPT, LIBRARY_SCRIPT], ids=["language", "libraries"])
def test_output_matches_plain_python(process, tmp_path, code):
    plain, _ = run_plain_and_traced(process, tmp_path, code, "--output", "-h", "x y")
    assert plain.returncode == 0, plain.stderr
    assert "could not be followed" not in (tmp_path / "report.txt").read_text()


@pytest.mark.parametrize(
    "code",
    [
        "import numpy\ndef f(x):\n  return (x\n    .copy()\n    .reshape(7))[0]\nf(numpy.ones(3))",
        "import numpy as np\ntry:\n    np.ones(3)[5] += 1\nexcept IndexError:\n    {}['a'] + 1",
        "def broken(:\n    pass",
        "import broken",
        "import failing",
        "import sys\nsys.exit('no data')",
        "raise SystemExit(3)",
    ],
)
def test_error_output_matches_and_exit_status_is_2(process, tmp_path, code):
    (tmp_path / "broken.py").write_text("x = = 1\n")
    (tmp_path / "failing.py").write_text("x = len(1)\n")
    plain, traced = run_plain_and_traced(process, tmp_path, code)
    assert plain.returncode != 0
    assert traced.returncode == 2
    assert "so the rest of it was not seen" in " ".join(
        (tmp_path / "report.txt").read_text().split()
    )


@pytest.mark.parametrize(
    "ending", ["", "class Last:\n    def __del__(self): print(gzip.__name__)\nlast = Last()"]
)
def test_files_left_open_are_closed_at_the_exit(process, tmp_path, ending):
    code = """
import atexit, gc, gzip
import numpy
def keeps_the_globals_in_a_cycle(): pass
log = open("log.txt", "w")
atexit.register(lambda: log.write("at exit"))
log.write(f"{gc.isenabled()} ")
"""
    run_plain_and_traced(process, tmp_path, code + ending)
    assert (tmp_path / "log.txt").read_text() == "True at exit"


def test_user_modules_write_no_bytecode(process, tmp_path):
    (tmp_path / "own.py").write_text("def f():\n    return len('ab')\n")
    (tmp_path / "train.py").write_text("import own\nprint(own.f())\n")
    assert process("-m", "heldout", "run", "train.py").stdout.startswith("2\n")
    assert not (tmp_path / "__pycache__").exists()


def test_the_program_is_the_first_to_import_numpy(process, tmp_path):
    plain, _ = run_plain_and_traced(process, tmp_path, "import sys\nprint('numpy' in sys.modules)")
    assert plain.stdout == "False\n"


def test_output_path_is_independent_of_chdir_and_stdout(process, tmp_path):
    (tmp_path / "away").mkdir()
    code = "import io, os, sys\nos.chdir('away')\nsys.stdout = io.StringIO()\nsys.exit(0)"
    assert run_plain_and_traced(process, tmp_path, code)[1].returncode == 0
    assert (tmp_path / "report.txt").exists()


@pytest.mark.parametrize("ending", ["", "sys.exit(0)"])
def test_threads_and_exit_handlers_keep_the_program_state(process, tmp_path, ending):
    (tmp_path / "results").mkdir()
    (tmp_path / "late.py").write_text("SUFFIX = '.txt'")
    code = """
import os, sys, threading
from atexit import register
from concurrent.futures import ThreadPoolExecutor
from time import sleep
import numpy as np
X = np.ones((60_000, 2))
def save(name, delay=0):
    sleep(delay)
    with open(name + __import__("late").SUFFIX, "w") as file:
        file.write(str(X.sum()))
os.chdir("results")
threading.Timer(0.1, save, ["timer"]).start()
ThreadPoolExecutor().submit(save, "executor", 0.3)
register(save, "exit")
"""
    (tmp_path / "train.py").write_text(code + ending)
    assert process("-m", "heldout", "run", "train.py").stderr == ""
    contents = {path.name: path.read_text() for path in (tmp_path / "results").iterdir()}
    assert contents == dict.fromkeys(["timer.txt", "executor.txt", "exit.txt"], "120000.0")


def test_the_garbage_collector_is_unchanged(process, tmp_path):
    run_plain_and_traced(
        process, tmp_path, "import gc, numpy\nprint(gc.get_freeze_count(), gc.isenabled())"
    )


def test_local_modules_take_precedence_for_the_program_only(process, tmp_path):
    names = ["click", "tomllib", "uuid", "rich", "duckdb"]
    for name in names:
        (tmp_path / f"{name}.py").write_text(f"NAME = 'local {name}'")
    code = f"""
import atexit, numpy as np
class Model:
    def fit(self, X, y): return self
    def predict(self, X): return X[:, 0]
X = np.random.default_rng(0).normal(size=(100, 2))
X = X - X.mean(axis=0)
Model().fit(X[:80], np.arange(80) % 2).predict(X[80:])
def print_names():
    print([__import__(name).NAME for name in {names}])
print_names()
atexit.register(print_names)
"""
    plain, _ = run_plain_and_traced(process, tmp_path, code)
    assert plain.stdout.count("local click") == 2
    assert "LEAK fit-before-split" in (tmp_path / "report.txt").read_text()


def test_recursion_with_data_and_keywords_reaches_the_plain_depth(process, tmp_path):
    code = """
import numpy as np
def descend(X, depth):
    return descend(X[::-1], depth=depth - 1) if depth else len(X)
print(descend(np.ones((40, 2)), 995))
try:
    descend(np.ones((40, 2)), 1500)
except RecursionError:
    print("too deep")
"""
    assert run_plain_and_traced(process, tmp_path, code)[0].stdout == "40\ntoo deep\n"


def test_keyboard_interrupt_exits_with_130(process, tmp_path):
    assert run_plain_and_traced(process, tmp_path, "raise KeyboardInterrupt")[1].returncode == 130
