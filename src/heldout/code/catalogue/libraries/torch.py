"""PyTorch."""

from heldout.code.catalogue.entries import Library, When, declare

# The methods of `torch.nn.Module`, and of the networks that other libraries derive from it.
NETWORK_METHODS = [
    declare("__call__ forward generate", "forward-method", training="training", legacy="training"),
    declare("train", "mode-method", "mode=True", training="mode"),
    declare("eval freeze", "mode-method"),
    declare("to cuda cpu float double half bfloat16 type requires_grad_", "identity-method"),
    declare("merge_and_unload", "identity-method"),
    declare("parameters named_parameters state_dict zero_grad", "parameter-method"),
    declare("load_state_dict load_weights set_weights", "weight-load-method"),
    declare("reset_parameters reset_weights apply", "weight-reset-method"),
    declare("save_pretrained", "save-method", "save_directory", path="save_directory"),
]
# The methods of a loss, a gradient tape or an accelerator that fit the networks behind a loss.
BACKWARD_METHODS = declare("backward manual_backward gradient minimize", "backward-method")
GENERATOR_SEED_METHOD = "manual_seed"
ACCELERATOR_METHODS = [
    BACKWARD_METHODS,
    declare(
        """prepare prepare_model prepare_data_loader unwrap_model gather gather_for_metrics setup
        setup_module setup_dataloaders to_device all_gather""",
        "identity-method",
    ),
    declare(
        "pad_across_processes skip_first_batches",
        "identity-method",
        traits="returns-first-argument",
    ),
    declare("seed_everything", "seed", "seed", seed="seed"),
]

LIBRARY = Library(
    ("torch",),
    modules="utils.data nn nn.parallel nn.functional",
    traits="elementwise losses",
    entries=[
        declare(
            "random_split",
            "dataset-split",
            "dataset, lengths, generator",
            traits="shuffles",
            features="dataset",
            weights="lengths",
            generator="generator",
        ),
        declare("TensorDataset", "dataset"),
        declare(
            "DataLoader",
            "loader",
            "dataset, batch_size, shuffle, sampler, batch_sampler",
            features="dataset",
            sampler="sampler batch_sampler",
        ),
        declare("Subset", "subset", "dataset, indices", features="dataset", indices="indices"),
        declare("SubsetRandomSampler", "sampler", "indices", indices="indices"),
        declare("BatchSampler", "sampler", "sampler", indices="sampler"),
        declare(
            "RandomSampler SequentialSampler WeightedRandomSampler DistributedSampler", "sampler"
        ),
        declare("Dataset IterableDataset", "dataset-class"),
        declare("ConcatDataset", "dataset-stack", "datasets", features="datasets"),
        declare("cat", "stack"),
        declare("randperm", "permutation"),
        declare("torch.rand torch.randn torch.randint torch.randn_like torch.normal", "noise"),
        declare("manual_seed", "seed", "seed", seed="seed"),
        declare(
            "Module nn.Sequential nn.Linear nn.LSTM nn.GRU nn.RNN nn.Transformer hub.load",
            "network",
            methods=NETWORK_METHODS,
        ),
        declare("DataParallel DistributedDataParallel torch.compile jit.script", "wrapper"),
        declare("no_grad inference_mode", "no-gradient"),
        declare(
            "set_grad_enabled", "wrapper", "mode", when=[When("mode", (False,), "no-gradient")]
        ),
    ],
)
