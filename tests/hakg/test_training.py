from dataclasses import replace

import numpy as np
import pytest
import torch

from baselines.bprmf import BPRMF
from hakg import HAKG, HakgError, SplitSettings, Train, fit, make_split
from hakg.support.arrays import binary_matrix
from hakg.training.loop import Loop
from hakg.training.torch_models import prefetched


def scripted(planted, curve, **settings):
    """Fit against a given validation curve, noting the scores that each epoch gave."""
    model, seen, values = BPRMF(**settings), [], iter(curve)

    def validate(score, users=None):
        seen.append(score(np.arange(20), np.arange(20)))
        return next(values)

    model.fit(Train(planted.train, planted.dataset.knowledge, validate))
    return model, seen


def test_early_stopping_restores_the_best_epoch(planted):
    model, seen = scripted(planted, [0.1, 0.3, 0.2, 0.3, 0.25, 0.9], patience=3)
    assert (len(model.log.epochs), model.log.best_epoch, model.log.converged) == (5, 2, True)
    assert (model.score(np.arange(20), np.arange(20)) == seen[1]).all() and (seen[1] != seen[4]).all()


def test_a_run_that_hits_its_cap_has_not_converged(planted):
    assert not scripted(planted, [0.1, 0.3, 0.2], patience=3, max_epochs=3)[0].log.converged


def test_examples_are_each_positive_then_unseen_items(planted):
    model, _ = scripted(planted, [0], max_epochs=1, negatives=3, batch_size=30)
    loop = Loop(model, model.train)
    users, items, size, share = loop.examples(1)
    labels = planted.train.toarray()[users, items].reshape(-1, 4)
    assert (labels == [1, 0, 0, 0]).all() and (size, share) == (40, 1)
    assert len(set(zip(users[::4], items[::4], strict=True))) == planted.train.nnz
    assert (loop.examples(2)[1] != items).any()


def test_a_cap_on_steps_is_reported_as_a_share(planted):
    (epoch,) = scripted(planted, [0], max_epochs=1, batch_size=96, epoch_steps=3)[0].log.epochs
    assert (epoch.pairs, epoch.share) == (2 * 288, 288 / planted.train.nnz)


def test_when_everyone_has_seen_everything_it_says_so(planted):
    full = binary_matrix(*np.nonzero(np.ones(planted.train.shape)), planted.train.shape)
    with pytest.raises(HakgError, match="every user has interacted with every item"):
        fit(BPRMF(), replace(planted, train=full))


def test_a_warm_start_is_the_truncated_svd(planted):
    model = BPRMF(embedding_size=12, warm_start=True)
    Loop(model, Train(planted.train, planted.dataset.knowledge, None))
    users, items = (table.detach().numpy() for table in model.factors())
    left, strengths, right = np.linalg.svd(planted.train.toarray())
    trained = planted.train.getnnz(axis=0) > 0
    expected = (left[:, :12] * strengths[:12] @ right[:12])[:, trained]
    assert np.corrcoef((users @ items[trained].T).ravel(), expected.ravel())[0, 1] > 0.999


def test_streaming_paths_in_windows_changes_nothing(planted, monkeypatch):
    def scores():
        model = HAKG(entity_size=8, attention_size=8, paths=3, max_epochs=1, validation_users=3)
        fit(model, planted)
        return model.score(*np.divmod(np.arange(1500), 100))

    whole = scores()
    monkeypatch.setattr("hakg.training.path_models.WINDOW_BYTES", 1)
    assert (scores() == whole).all()


def test_prefetching_keeps_the_order_and_passes_errors_on():
    def batches():
        yield from map(torch.tensor, range(3))
        raise ValueError("in the thread")

    coming = prefetched(batches())
    assert [next(coming).item() for _ in range(3)] == [0, 1, 2]
    with pytest.raises(ValueError, match="in the thread"):
        next(coming)


@pytest.mark.parametrize("change", ["split", "settings", "seed"])
def test_checkpoints_serve_their_own_training_only(planted, tmp_path, change):
    def scores(split=planted, settings=0.01, seed=0, checkpoints=tmp_path):
        model = BPRMF(max_epochs=2, l2=settings)
        fit(model, split, seed, checkpoints=checkpoints)
        return model.score(np.arange(20), np.arange(20)).tolist()

    other = {
        change: {"split": make_split(planted.dataset, SplitSettings(method="ratio")), "settings": 1, "seed": 1}[change]
    }
    assert scores() != scores(**other) == scores(**other, checkpoints=None)
