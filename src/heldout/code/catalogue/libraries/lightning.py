"""Lightning, including Fabric."""

from heldout.code.catalogue.entries import Library, When, declare
from heldout.code.catalogue.libraries.torch import ACCELERATOR_METHODS, NETWORK_METHODS

# The hooks that `Trainer` calls on a data module, or on a module that has its own data.
SETUP_HOOKS = ("prepare_data", "setup")
LOADER_HOOKS = {
    "fit": "train_dataloader",
    "validate": "val_dataloader",
    "test": "test_dataloader",
    "predict": "predict_dataloader",
}
VALIDATION_HOOK = "validation_step"
# The hooks that `Trainer.fit` calls on a callback after training, with the trainer and the module.
FIT_END_HOOKS = ("on_train_end", "on_fit_end")
# This method stores the constructor's arguments in this attribute.
HYPERPARAMETER_METHOD, HYPERPARAMETER_ATTRIBUTE = "save_hyperparameters", "hparams"

_TRAINER_METHODS = [
    declare(
        "fit",
        "fit-method",
        "model, train_dataloaders, val_dataloaders, datamodule",
        model="model",
        features="train_dataloaders train_dataloader",
        eval_set="val_dataloaders",
        data_module="datamodule",
        legacy="train_dataloader",
    ),
    *(
        declare(
            name,
            "score-method",
            "model, dataloaders, ckpt_path, verbose, datamodule",
            traits=f"{role}-rows",
            legacy=legacy,
            model="model",
            features=f"dataloaders {legacy}",
            data_module="datamodule",
        )
        for name, role, legacy in (
            ("validate", "validation", "val_dataloaders"),
            ("test", "test", "test_dataloaders"),
        )
    ),
    declare(
        "predict",
        "predict-method",
        "model, dataloaders, datamodule",
        model="model",
        features="dataloaders",
        data_module="datamodule",
    ),
]

LIBRARY = Library(
    ("lightning", "pytorch_lightning", "lightning_fabric"),
    modules="pytorch pytorch.callbacks pytorch.cli",
    entries=[
        declare(
            "Trainer",
            "trainer",
            traits="calls-hooks",
            callbacks="callbacks checkpoint_callback early_stop_callback",
            legacy="checkpoint_callback early_stop_callback",
            methods=_TRAINER_METHODS,
        ),
        declare(
            "LightningCLI",
            "trainer-cli",
            "model_class, datamodule_class, *, run=True",
            model="model_class",
            data_module="datamodule_class",
            settings="trainer_defaults",
            run="run",
        ),
        declare(
            "LightningModule",
            "network",
            methods=[*NETWORK_METHODS, declare("load_from_checkpoint", "weight-load-method")],
        ),
        declare("EarlyStopping", "early-stopping", "monitor", monitor="monitor"),
        declare(
            "ModelCheckpoint",
            "stateless",
            "dirpath=None, filename=None, monitor=None",
            monitor="monitor",
            when=[When("monitor", role="early-stopping")],
        ),
        declare("Fabric", "accelerator", methods=ACCELERATOR_METHODS),
        declare("seed_everything", "seed", "seed", seed="seed"),
    ],
)
