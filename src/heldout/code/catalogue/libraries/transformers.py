"""Hugging Face Transformers, and the libraries that extend its models and `Trainer`."""

from heldout.code.catalogue.binding import UNKNOWN
from heldout.code.catalogue.entries import Library, When, declare
from heldout.code.catalogue.libraries.torch import ACCELERATOR_METHODS, NETWORK_METHODS

TRAINING_LOADER_METHOD = "get_train_dataloader"
_TRAINER_METHODS = [
    declare("train", "fit-method"),
    declare("hyperparameter_search", "fit-method", traits="early-stopping"),
    declare("evaluate", "score-method", "eval_dataset", features="eval_dataset"),
    declare(
        "predict",
        "predict-method",
        "test_dataset",
        traits="computes-metrics",
        features="test_dataset",
    ),
    declare(TRAINING_LOADER_METHOD, "identity-method", traits="features"),
    declare("get_eval_dataloader get_test_dataloader", "identity-method", traits="eval_set"),
    declare("save_model", "save-method", "output_dir", path="output_dir"),
]
_MODEL_METHODS = [
    *NETWORK_METHODS,
    declare("push_to_hub", "save-method", "repo_id", path="repo_id"),
    declare("prepare_tf_dataset", "identity-method", traits="returns-first-argument"),
]
_MODEL_CLASSES = ("*Model*", "*For*")

LIBRARY = Library(
    ("transformers", "trl", "peft", "accelerate", "setfit", "optimum", "adapters"),
    entries=[
        declare(
            "Trainer *Trainer",
            "trainer",
            "model, args, data_collator, train_dataset, eval_dataset",
            model="model",
            options="args",
            features="train_dataset",
            eval_set="eval_dataset",
            callbacks="callbacks",
            methods=_TRAINER_METHODS,
        ),
        declare(
            "TrainingArguments *TrainingArguments SFTConfig DPOConfig",
            "trainer-options",
            "output_dir, *, eval_strategy='no', load_best_model_at_end=False",
            path="output_dir",
            legacy="evaluation_strategy",
            when=[
                When(
                    "eval_strategy evaluation_strategy",
                    ("epoch", "steps", UNKNOWN),
                    traits="validates",
                ),
                When("load_best_model_at_end", traits="validates early-stopping"),
            ],
        ),
        declare(
            "PeftModel.from_pretrained",
            "network",
            traits="pretrained loads-trained-weights",
            methods=_MODEL_METHODS,
        ),
        declare(
            "AutoModel.from_pretrained",
            "network",
            "pretrained_model_name_or_path",
            traits="pretrained extracts-features",
            path="pretrained_model_name_or_path",
            methods=_MODEL_METHODS,
        ),
        declare("EarlyStoppingCallback", "early-stopping"),
        declare(
            """*Tokenizer*.from_pretrained *Processor*.from_pretrained *Extractor.from_pretrained
            DataCollator*""",
            "row-function",
        ),
        declare(
            " ".join(f"{name}.from_pretrained {name}.from_config" for name in _MODEL_CLASSES),
            "network",
            "pretrained_model_name_or_path",
            traits="pretrained",
            path="pretrained_model_name_or_path",
            methods=_MODEL_METHODS,
        ),
        declare("*For* *Model PreTrainedModel", "network", methods=_MODEL_METHODS),
        declare("get_peft_model prepare_model_for_kbit_training", "wrapper"),
        declare("Accelerator", "accelerator", methods=ACCELERATOR_METHODS),
        declare("set_seed", "seed", "seed", seed="seed"),
    ],
)
