"""Sentence embeddings from an ONNX model, in a directory or on the Hugging Face hub."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.tables.engines.base import Array

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

# In order of preference. The quantised model is smaller and faster.
_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MAX_TOKENS = 256


class SentenceEncoder:
    """Mean-pooled embeddings of unit length. `model` is a directory, or a name on the hub."""

    def __init__(self, model: str | None) -> None:
        model = model or DEFAULT_MODEL
        try:
            import onnxruntime
            from tokenizers import Tokenizer
        except ImportError as error:
            raise HeldoutError(
                "--semantic needs the semantic extra: pip install 'heldout[semantic]'."
            ) from error
        report_progress(f"Loading the model {model}")
        tokenizer_path = _find_model_file(model, ["tokenizer.json"])
        model_path = _find_model_file(model, _MODEL_FILES)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            tokenizer: Any = Tokenizer.from_file(tokenizer_path)
            # tokenizers 1.0 needs this step, but transformers still requires an earlier version.
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
            self._session = onnxruntime.InferenceSession(
                model_path, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # Both libraries raise direct subclasses of Exception.
            raise HeldoutError(f"The model {model} could not be loaded: {error}") from error

    def embed_texts(self, texts: Sequence[str]) -> Array:
        """Embed one text at a time: dynamic quantisation makes a result depend on its batch."""
        input_names = [item.name for item in self._session.get_inputs()]
        vectors = []
        for index, text in enumerate(texts):
            report_progress(f"Embedding candidate paraphrases: {index:,} of {len(texts):,}")
            encoding = self._tokenizer.encode(text)
            *leading, separator = compress(encoding.ids, encoding.attention_mask)
            ids = np.array([[*leading[: _MAX_TOKENS - 1], separator]], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            output = self._session.run(None, {name: inputs[name] for name in input_names})[0]
            vectors.append(output.reshape(-1, output.shape[-1]).mean(axis=0))
        return np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True)


def _find_model_file(model: str, names: Sequence[str]) -> str:
    """Return the first of the files `names` that `model` has. A cached file needs no network."""
    if Path(model).is_dir():
        for name in names:
            if (path := Path(model, name)).is_file():
                return str(path)
        raise HeldoutError(f"The model directory {model} has no {' or '.join(names)}.")
    from huggingface_hub import hf_hub_download

    errors = []
    for local_files_only in (True, False):
        for name in names:
            try:
                return str(hf_hub_download(model, name, local_files_only=local_files_only))
            except Exception as error:  # Its HTTP client's errors have no common base class.
                errors.append(error)
    cause = str(errors[-len(names)]).partition("\n")[0]
    raise HeldoutError(
        f"--semantic-model {model} is not a directory, and its {names[0]} could not be downloaded "
        f"from the Hugging Face hub: {cause}"
    )
