"""The recipes of docs/tensors.md, on tiny random models. With --download, the first two also run on the real one."""

import math
import re
from pathlib import Path

import pytest

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
functional = torch.nn.functional

PAGE = (Path(__file__).parents[2] / "docs" / "tensors.md").read_text(encoding="utf-8")
RECIPES = re.findall(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", PAGE, re.DOTALL)


def tiny_tokenizer(name, **keywords):
    """One token for each byte, but for a few that the second model merges."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    merges = [] if "gpt2" in name else [("h", "e"), ("i", "n")]
    pieces = ["<s>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="<s>", **keywords
    )


def tiny_model(name):
    torch.manual_seed(len(name))
    sizes = {"vocab_size": 259, "n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 80}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, initializer_range=0.3)
    return transformers.GPT2LMHeadModel(config).eval()


def check_the_first_two(names):
    """Against the models' own losses, which are in float32."""
    batch, labels = names["batch"], names["tokens"].masked_fill(names["mask"] == 0, -100)
    full, rough = (names[model](**batch, labels=labels) for model in ("model", "quantised"))
    kept = labels[:, 1:] != -100
    assert names["per_token"].perplexity == pytest.approx(math.exp(full.loss), rel=1e-5)
    bits = full.loss.item() * kept.sum().item() / sum(names["sizes"]) / math.log(2)
    assert names["per_byte"].bits == pytest.approx(bits, rel=1e-5)
    (quantised,) = (model for model in names["comparison"].models if model.name == "quantised")
    assert quantised.difference == pytest.approx((rough.loss - full.loss).item(), abs=1e-5)
    logs = [output.logits[:, :-1][kept].double().log_softmax(-1) for output in (rough, full)]
    divergence = functional.kl_div(*logs, log_target=True, reduction="batchmean").item()
    assert quantised.divergence == pytest.approx(divergence, rel=1e-4)


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_every_recipe_on_tiny_models(tmp_path, monkeypatch):
    pytest.importorskip("accelerate"), pytest.importorskip("torchmetrics")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", tiny_tokenizer)
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", tiny_model)
    names = {}
    for code, _ in RECIPES:
        exec(code, names)
    check_the_first_two(names)
    per_token, losses = names["per_token"], {model.name: model.log_loss for model in names["across"].models}
    assert losses["gpt2"] == pytest.approx(names["per_byte"].log_loss, rel=1e-12)
    segmented = functional.cross_entropy(names["scores"].double(), names["pixels"], ignore_index=255)
    assert names["summary"].log_loss == pytest.approx(segmented.item(), rel=1e-12)
    assert names["metrics"]["eval_log_loss"] == pytest.approx(per_token.log_loss, rel=1e-6)
    assert names["metrics"]["eval_loss"] != pytest.approx(per_token.log_loss, rel=1e-6)
    assert names["of_all_batches"].item() == pytest.approx(per_token.perplexity, rel=1e-12)


@pytest.mark.download
def test_the_first_two_on_the_real_model(capsys):
    names = {}
    for code, shown in RECIPES[:2]:
        exec(code, names)
        pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("...")))
        assert re.fullmatch(pattern, " ".join(capsys.readouterr().out.split()))
    check_the_first_two(names)
