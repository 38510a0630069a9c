"""The torchmetrics Metric, by itself, in Lightning, and in two processes."""

import math
import multiprocessing
import os

import pytest

import logloss

torch, torchmetrics = pytest.importorskip("torch"), pytest.importorskip("torchmetrics")

GENERATOR = torch.Generator().manual_seed(0)
LOGITS = torch.randn(11, 6, 5, generator=GENERATOR, dtype=torch.float64)
LABELS = torch.randint(5, (11, 6), generator=GENERATOR).masked_fill(torch.ones(11, 6).tril(-4).bool(), -100)
LABELS[9:] = 2
OPTIONS = {"logits": True, "ignore": -100}


def loss_of(rows=slice(None)):
    return pytest.approx(torch.nn.functional.cross_entropy(LOGITS[rows].mT, LABELS[rows]).item(), rel=1e-12)


def test_a_step_gives_its_own_loss_and_the_epoch_all_of_them():
    metric = logloss.LogLossMetric(**OPTIONS)
    for rows in (slice(0, 3), slice(3, None)):
        assert metric(LOGITS[rows].clone().requires_grad_(), LABELS[rows]).item() == loss_of(rows)
    assert metric(LOGITS, LABELS, mask=False).isnan()
    with pytest.raises(logloss.InputError, match="label 7"):
        metric(LOGITS, torch.full_like(LABELS, 7))
    assert (metric.compute().item(), metric.clone().half().to("cpu").compute().item()) == (loss_of(), loss_of())
    metric.reset()
    metric.update(LOGITS[:2], LABELS[:2])
    assert metric.compute().item() == loss_of(slice(2))


def test_a_collection_of_figures():
    figures = {name: logloss.LogLossMetric(name, logits=True) for name in ("log_loss", "perplexity", "bits", "skill")}
    metrics = torchmetrics.MetricCollection(figures)
    for rows in (slice(0, 3), slice(3, 5), slice(5, None)):
        metrics.update(LOGITS[rows], LABELS[rows], mask=LABELS[rows] >= 0, unrelated=1)
    summary = logloss.evaluate(LABELS, LOGITS, **OPTIONS)
    assert {name: value.item() for name, value in metrics.compute().items()} == pytest.approx(
        {name: getattr(summary, name) for name in figures}, rel=1e-12
    )
    assert [metric.higher_is_better for metric in figures.values()] == [False, False, False, True]


@pytest.mark.filterwarnings("ignore")
def test_lightning_logs_it_and_keeps_it_in_a_checkpoint(tmp_path):
    lightning = pytest.importorskip("lightning")

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.bias = torch.nn.Parameter(torch.zeros(1))
            self.train_loss, self.perplexity, self.seen = (
                logloss.LogLossMetric(figure, **OPTIONS) for figure in ("log_loss", "perplexity", "log_loss")
            )
            self.seen.persistent(True)

        def training_step(self, batch):
            self.train_loss(*batch)
            self.log("loss", self.train_loss, on_step=True, on_epoch=True)
            self.seen.update(*batch)
            return self.bias.sum()

        def validation_step(self, batch):
            self.perplexity.update(*batch)
            self.log("perplexity", self.perplexity)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(LOGITS, LABELS), batch_size=4)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(max_epochs=2, accelerator="cpu", default_root_dir=tmp_path, **quiet)
    trainer.fit(Model(), batches, batches)
    logged, summary = trainer.callback_metrics, logloss.evaluate(LABELS, LOGITS, **OPTIONS)
    assert (logged["loss_step"].item(), logged["loss_epoch"].item()) == (loss_of(slice(8, None)), loss_of())
    assert logged["perplexity"].item() == pytest.approx(math.exp(summary.log_loss), rel=1e-12)
    restored = Model.load_from_checkpoint(trainer.checkpoint_callback.best_model_path, weights_only=True)
    assert restored.seen.summary().rows == 2 * summary.rows


def in_process(rank, store, results):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if os.uname().sysname == "Darwin" else "lo"
    torch.distributed.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=2)
    both, one = logloss.LogLossMetric(**OPTIONS), logloss.LogLossMetric(**OPTIONS)
    rows = slice(3, None) if rank else slice(0, 3)
    both.update(LOGITS[rows], LABELS[rows])
    if rank:  # The other process has no rows at all.
        one.update(LOGITS, LABELS)
    results.put((both.compute().item(), one.compute().item(), both.summary().stderr, both.summary().rows))
    torch.distributed.destroy_process_group()


@pytest.mark.filterwarnings("ignore")
def test_two_processes_add_their_rows(tmp_path):
    summary, context = logloss.evaluate(LABELS, LOGITS, **OPTIONS), multiprocessing.get_context("fork")
    results = context.Queue()
    processes = [context.Process(target=in_process, args=(rank, tmp_path / "store", results)) for rank in range(2)]
    for process in processes:
        process.start()
    try:
        found = [results.get(timeout=60) for _ in processes]
    finally:
        for process in processes:
            process.kill()
            process.join()
    assert found == [(loss_of(), loss_of(), pytest.approx(summary.stderr, rel=1e-10), summary.rows)] * 2


def test_a_step_without_weight_is_nan_and_is_kept():
    metric, truth = logloss.LogLossMetric(), torch.tensor([1, 0])
    metric(torch.tensor([0.5, 0.5]), truth)
    assert metric(torch.tensor([0.5, 0.25]), truth, sample_weight=torch.tensor([1.0, -1.0])).isnan()
    assert metric.compute().item() == pytest.approx((3 * math.log(2) + math.log(0.75)) / 2)


def test_a_step_is_read_as_earlier_ones_were_and_is_not_judged_alone():
    metric = logloss.LogLossMetric(logits=True)
    metric(torch.zeros(2, 5, 3), torch.zeros(2, 5, dtype=int))
    assert metric(torch.zeros(2, 3, 3), torch.zeros(2, 3, dtype=int)).item() == pytest.approx(math.log(3))
    certain = logloss.LogLossMetric(eps=0.5)(torch.tensor([1.0, 0.0]), torch.tensor([0.5, 0.0]))
    assert certain.item() == pytest.approx(math.log(2))


def test_a_checkpoint_with_other_options_is_refused():
    shifted, plain = logloss.LogLossMetric(logits=True, shift=True), logloss.LogLossMetric(logits=True)
    shifted.persistent(True)
    with pytest.raises(logloss.InputError, match="shift"):
        plain.load_state_dict(shifted.state_dict())


@pytest.mark.parametrize(("keyword", "ours"), [("weight", "class_weight="), ("ignore_index", "ignore=")])
def test_pytorchs_keywords_point_to_ours(keyword, ours):
    with pytest.raises(TypeError, match=ours):
        logloss.LogLossMetric(**{keyword: 1})
