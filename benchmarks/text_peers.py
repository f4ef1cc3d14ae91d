"""One peer on a corpus: `python text_peers.py PEER DIRECTORY` writes the flagged test indices."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path


def iter_texts(path: Path) -> Iterator[str]:
    with path.open() as file:
        yield from (json.loads(line)["text"] for line in file)


def run_rensa(train: Iterator[str], test: list[str]) -> set[int]:
    """MinHash of word trigrams, with 128 permutations and a Jaccard threshold of 0.5."""
    from rensa import RMinHash, RMinHashLSH

    def compute_minhash(text: str) -> RMinHash:
        words, minhash = text.lower().split(), RMinHash(num_perm=128, seed=0)
        minhash.update(list(map(" ".join, zip(words, words[1:], words[2:], strict=False))))
        return minhash

    index, flagged = RMinHashLSH(threshold=0.5, num_perm=128, num_bands=32), set()
    minhashes = list(map(compute_minhash, test))
    for row, minhash in enumerate(minhashes):
        index.insert(row, minhash)
    for minhash in map(compute_minhash, train):
        flagged.update(r for r in index.query(minhash) if minhashes[r].jaccard(minhash) >= 0.5)
    return flagged


def run_lm_eval(train: Iterator[str], test: list[str]) -> set[int]:
    """Any shared 13-gram, with lm-eval's own normalisation and n-gram generator."""
    # The import prints a traceback without the optional C++ module.
    with redirect_stderr(io.StringIO()):
        from lm_eval.decontamination.janitor import Janitor, word_ngrams

    normalize, flagged = Janitor().normalize_string, set()
    rows_by_ngram: dict[str, list[int]] = {}
    for row, text in enumerate(test):
        for ngram in word_ngrams(normalize(text), 13):
            rows_by_ngram.setdefault(ngram, []).append(row)
    for text in train:
        for ngram in word_ngrams(normalize(text), 13):
            if ngram in rows_by_ngram:
                flagged.update(rows_by_ngram[ngram])
    return flagged


def run_semhash(train: Iterator[str], test: list[str]) -> set[int]:
    """Its default model and threshold."""
    from semhash import SemHash

    selected = set(SemHash.from_records(list(train)).deduplicate(test).selected)
    return {row for row, text in enumerate(test) if text not in selected}


if __name__ == "__main__":
    peer, directory = sys.argv[1], Path(sys.argv[2])
    run_peer = {"rensa": run_rensa, "lm_eval": run_lm_eval, "semhash": run_semhash}[peer]
    rows = run_peer(iter_texts(directory / "train.jsonl"), [*iter_texts(directory / "test.jsonl")])
    (directory / f"{peer}.json").write_text(json.dumps(sorted(rows)))
