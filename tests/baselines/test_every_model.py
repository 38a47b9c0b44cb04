"""What every model must do. A file saved in baselines/ is tested here with no other edit."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

from hakg import Range, SplitSettings, TorchRecommender, Train, evaluate, fit, make_split
from hakg.data.planted import communities, private_directors
from hakg.protocol.checks import check_adapter
from hakg.training.loop import Loop
from reproduce.adapter_files import BASELINES, HAKG_FILE, load_class, location
from reproduce.profile import load_profile

FILES = [HAKG_FILE, *(file for file in sorted(BASELINES.glob("*.py")) if not file.name.startswith("_"))]
MODELS = {model.name: model for model in (load_class(location(file)) for file in FILES)}
NEURAL = [name for name, model in MODELS.items() if issubclass(model, TorchRecommender)]
SMALL = load_profile("smoke").settings
PAIRS = np.divmod(np.arange(0, 144 * 146, 37), 146)


def small(name, **settings):
    budget = {"max_epochs": 3, "epoch_steps": 3, "batch_size": 128, "validation_users": 10} if name in NEURAL else {}
    return MODELS[name](**SMALL.get(name, {}) | budget | settings)


def trained_scores(name, split, **options):
    model = small(name)
    fit(model, split, **options)
    return model.score(*PAIRS)


@pytest.mark.parametrize("name", MODELS)
def test_it_passes_hakg_check(name):
    """Which includes learning a planted pattern."""
    assert [finding for finding in check_adapter(MODELS[name], SMALL.get(name, {})) if finding.problem] == []


@pytest.mark.parametrize("name", MODELS)
def test_changing_only_the_test_items_changes_no_score(name, planted):
    dataset, items = communities(), planted.dataset.items.copy()
    items[dataset.times == dataset.times.max()] = dataset.n_items - 1 - np.arange(dataset.n_users) % 2
    order = np.lexsort((items, dataset.users))
    other = make_split(replace(dataset, items=items[order], times=dataset.times[order]))
    assert (other.test != planted.test).nnz == 2 * dataset.n_users
    assert (trained_scores(name, other) == trained_scores(name, planted)).all()


@pytest.mark.parametrize("name", NEURAL)
def test_an_interrupted_run_resumes_to_the_same_result(name, planted, tmp_path):
    stages = []

    def interrupt(stage, done, total):
        if stage == "epoch 3" and done == 2 * total // 3 + 1:  # after its first step
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(small(name), planted, checkpoints=tmp_path, progress=interrupt)
    resumed, whole = small(name), small(name)
    fit(resumed, planted, checkpoints=tmp_path, progress=lambda stage, *_: stages.append(stage))
    fit(whole, planted)
    assert set(stages) == {"epoch 3"}
    assert [epoch.loss for epoch in resumed.log.epochs] == [epoch.loss for epoch in whole.log.epochs]
    assert (resumed.score(*PAIRS) == whole.score(*PAIRS)).all()

    stages.clear()
    reloaded = trained_scores(name, planted, checkpoints=tmp_path, progress=lambda stage, *_: stages.append(stage))
    assert not stages and (reloaded == whole.score(*PAIRS)).all()
    assert (trained_scores(name, planted, seed=1) != reloaded).any()


@pytest.mark.parametrize("name", MODELS)
def test_a_user_who_has_seen_every_item_hangs_nothing(name, random_dataset):
    dataset = random_dataset(0)
    others = dataset.users > 0
    users, items = np.append(np.zeros(9, int), dataset.users[others]), np.append(np.arange(9), dataset.items[others])
    split = make_split(replace(dataset, users=users, items=items, times=None), SplitSettings(negatives=100))
    model = small(name)
    fit(model, replace(split, train=split.seen["test"]))
    ranks = evaluate(model, split)
    assert (ranks.users[0], ranks.competitors[0], ranks.per_user("hit@1")[0]) == (0, 0, 1)


@pytest.mark.parametrize(
    ("name", "changes", "solves"),
    [
        ("hakg", {}, True),
        ("hakg", {"subgraph": False}, False),
        ("mcrec", {}, True),
        ("rkge", {}, True),
        ("kprn", {}, True),
    ],
)
def test_data_that_only_the_graph_can_solve(name, changes, solves):
    split, model = make_split(private_directors()), small(name, epoch_steps=None, learning_rate=0.005, **changes)
    fit(model, split)
    hit = evaluate(model, split).mean("hit@10")
    assert hit > 0.95 if solves else hit < 0.2


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.grid and model.role != "added"])
def test_every_grid_has_room_for_as_many_valid_trials_as_hakgs(name):
    declared = MODELS[name].grid
    grid = {key: [each.low, each.high] if isinstance(each, Range) else each for key, each in declared.items()}
    assert grid != declared or np.prod([len(values) for values in grid.values()]) >= 16
    for key, values in grid.items():
        assert [MODELS[name](**{key: value}).settings.model_dump(mode="json")[key] for value in values] == values


@pytest.mark.parametrize("name", NEURAL)
def test_the_code_that_a_gpu_runs_trains_to_the_same_scores(name, planted, monkeypatch):
    """On the CPU: torch's operations in place of the fused kernels, and batches from another thread."""
    expected = trained_scores(name, planted)
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda self: False))
    np.testing.assert_allclose(trained_scores(name, planted, device="cpu:0"), expected, atol=0.02 * expected.std())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", NEURAL)
def test_cuda_agrees_with_the_cpu(name, planted, tmp_path):
    on_gpu = trained_scores(name, planted, device="cuda", checkpoints=tmp_path)
    on_cpu = trained_scores(name, planted, checkpoints=tmp_path)  # the same weights
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=1e-3, atol=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", NEURAL)
def test_cuda_has_the_cpus_gradients(name, planted, monkeypatch):
    shuffle = torch.randperm  # both devices get the CPU's draws
    monkeypatch.setattr(torch, "randperm", lambda count, device=None: shuffle(count).to(device))
    monkeypatch.setattr(torch, "rand_like", lambda like: torch.rand(like.shape).to(like.device))
    gradients = []
    for device in ("cpu", "cuda"):
        model = small(name)
        loop = Loop(model, Train(planted.train, planted.dataset.knowledge, None, device=device))
        model.network.eval()  # the two devices draw different dropout masks
        users, items, size, _ = loop.examples(1)
        loss = model.loss(next(model.batches(users, items, size, 1)))
        loss = loss + sum(islice(model.extra_losses(np.random.default_rng(0), 1.0), 1))
        parts = torch.autograd.grad(loss, list(model.network.parameters()), materialize_grads=True)
        gradients.append(torch.cat([part.flatten().cpu() for part in parts]))
    assert (gradients[1] - gradients[0]).norm() < 1e-3 * gradients[0].norm()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", [name for name in NEURAL if MODELS[name].fixed_shapes])
def test_a_cuda_graph_trains_as_its_kernels_do_one_by_one(name, planted):
    found = []
    for replayed in (True, False):
        fit(trained := small(name, epoch_steps=None, max_epochs=2, cuda_graphs=replayed), planted, device="cuda")
        found.append(trained.score(*PAIRS))
    np.testing.assert_allclose(*found, atol=0.02 * found[1].std())
