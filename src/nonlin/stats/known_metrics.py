"""The metrics whose names say which way is better."""

import math
import re
from dataclasses import replace
from typing import cast

from nonlin.errors import NonlinError, suggest
from nonlin.stats.metrics import Direction, Metric


def _share(name: str, title: str, better: Direction = "higher") -> Metric:
    return Metric(
        name, title, better, "%", margin=0.005, factor=100, decimals=2, lowest=0, highest=1
    )


def _error(name: str, title: str) -> Metric:
    return Metric(name, title, "lower", lowest=0)


def _ratio(name: str, title: str, margin_percent: float) -> Metric:
    return Metric(name, title, "lower", scale="log", margin=math.log1p(margin_percent / 100))


def _agreement(name: str, title: str) -> Metric:
    return Metric(name, title, "higher", margin=0.005, decimals=4, highest=1)


# Each metric's other spellings, in lower case and without punctuation.
_SPELLINGS = {
    _share("accuracy", "Accuracy"): "acc top1 top1acc top1accuracy acc1 acctop1 accuracytop1 "
    "categoricalaccuracy sparsecategoricalaccuracy binaryaccuracy",
    _share("top5", "Top-5 accuracy"): "top5acc top5accuracy acc5 acctop5 accuracytop5",
    _share("balanced_accuracy", "Balanced accuracy"): "balancedacc",
    _share("error_rate", "Error rate", "lower"): "top1error top1err classificationerror "
    "misclassificationrate",
    _share("f1", "F1"): "macrof1 microf1 weightedf1 f1macro f1micro f1weighted",
    _share("precision", "Precision"): "",
    _share("recall", "Recall"): "",
    _share("auc", "AUC"): "auroc rocauc aucroc",
    _share("map", "mAP"): "averageprecision map50 map5095 auprc prauc",
    _share("iou", "IoU"): "miou jaccard",
    _share("dice", "Dice"): "",
    _share("exact_match", "Exact match"): "",
    _share("bleu", "BLEU"): "sacrebleu bleu4",
    _share("rouge", "ROUGE"): "rouge1 rouge2 rougel",
    replace(_share("wer", "Word error rate", "lower"), highest=None): "worderrorrate",
    replace(_share("cer", "Character error rate", "lower"), highest=None): "charactererrorrate",
    Metric("loss", "Loss", "lower"): "nll logloss crossentropy crossentropyloss celoss "
    "negativeloglikelihood",
    _error("bpc", "Bits a character"): "bitspercharacter bitsperchar",
    _error("bpb", "Bits a byte"): "bitsperbyte",
    _ratio("perplexity", "Perplexity", 1): "ppl",
    _error("error", "Error"): "err",
    _error("rmse", "RMSE"): "rootmeansquarederror rootmeansquareerror",
    _ratio("mse", "MSE", 2): "meansquarederror meansquareerror squarederror mseloss",
    _error("mae", "MAE"): "meanabsoluteerror absoluteerror l1loss",
    _error("mape", "MAPE"): "meanabsolutepercentageerror",
    _ratio("relative_error", "Relative error", 10): "relerror relerr rell2 relativel2 l2error "
    "relativel2error l2relativeerror rell2error",
    _error("fid", "FID"): "",
    _error("lpips", "LPIPS"): "",
    _agreement("r2", "R²"): "r² rsquared",
    _agreement("ssim", "SSIM"): "msssim",
    _agreement("mcc", "MCC"): "matthewscorrelation matthewscorrcoef",
    Metric("psnr", "PSNR", "higher", "dB", margin=0.1, decimals=2): "",
    Metric("reward", "Reward", "higher"): "return episodereward episodereturn episodicreturn",
}
_BY_SPELLING = {
    spelling: metric
    for metric, others in _SPELLINGS.items()
    for spelling in (metric.name.replace("_", ""), *others.split())
}

# Words around a metric's name that leave its direction as it is. "neg" is not one of them.
_QUALIFIERS = (
    "test|testing|validation|valid|val|dev|evaluation|eval|training|train|"
    "best|final|last|mean|average|avg|metrics|metric|summary|score|percent|pct|db|nats"
)


def known_metric(name: str) -> Metric | None:
    """Find the metric that a name such as "Test acc (%)" or "eval/loss" stands for."""
    if name.lstrip().startswith(("-", "−")):
        return None
    spelling = "".join(filter(str.isalnum, name.casefold()))
    spelling = re.sub(f"(?:{_QUALIFIERS}){{1,4}}$", "", spelling[:100])
    # One word at a time, since "mean" begins "meansquarederror" too.
    while spelling not in _BY_SPELLING and (word := re.match(_QUALIFIERS, spelling)):
        spelling = spelling[word.end() :]
    return _BY_SPELLING.get(spelling)


def metric_named(name: str | None, better: str | None = None) -> Metric:
    """Return a known metric, or one of the user's own, which needs `better`."""
    if not isinstance(name, str | None):
        raise NonlinError(f'metric must be a name, such as "loss", not {name!r}.')
    direction = None if better is None else str(better).strip().casefold()
    if direction not in (None, "higher", "lower"):
        raise NonlinError(f'better must be "higher" or "lower", not {better!r}.')
    name = (name or "").strip()
    if known := known_metric(name):
        if direction not in (None, known.better):
            raise NonlinError(
                f"For {name!r}, {known.better} is better, not {direction}. Leave out better, "
                "or give the metric another name if it is something else."
            )
        return known
    if direction is not None:
        title = name[:1].upper() + name[1:]
        return Metric(name or "score", title or "Score", cast(Direction, direction))
    say_which = 'better="higher" or better="lower" (--better on the command line)'
    if name:
        hint = suggest(name.casefold(), (metric.name for metric in _SPELLINGS))
        raise NonlinError(f"The metric {name!r} is not a known one, so add {say_which}.{hint}")
    raise NonlinError(
        'Say what the scores are: add metric="accuracy", "loss", "rmse" or another known name '
        f"(--metric on the command line). For any other score, add {say_which}."
    )
