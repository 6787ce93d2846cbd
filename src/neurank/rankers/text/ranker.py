"""What the fine-tuned rankers share: training a pretrained model, keeping it, and scoring."""

import logging
from abc import abstractmethod
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from neurank.component import Safetensors
from neurank.data.ranking_set import RankingSet
from neurank.data.text.collection import TextCollection
from neurank.errors import NeurankError, UnsupportedError, import_extra
from neurank.evaluation.kernels import Ints
from neurank.features.embeddings.encoders.pretrained import Pretrained
from neurank.progress import track
from neurank.rankers.neural.batches import ListBatches, SampledListBatches
from neurank.rankers.neural.column_statistics import preprocess_fold
from neurank.rankers.neural.lightning_ranker import Dropout, LightningRanker, seeded_on_cpu
from neurank.rankers.neural.preprocess import ColumnStatistics, Preprocess
from neurank.rankers.neural.query_weights import loss_weights
from neurank.rankers.text.inputs import Strings, TextInputs, collection_of, distinct_texts
from neurank.rankers.text.layers import (
    freeze_lower_layers,
    layers_of,
    set_dropout,
    skip_unread_tokens,
)
from neurank.rankers.text.networks import ColumnHead, TextNetwork
from neurank.rankers.text.stored import model_files, unpacked
from neurank.settings import Amount, Count, InputFile, Whole
from neurank.threads import torch_threads

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class TextRanker(LightningRanker):
    """Fine-tunes a pretrained model on the texts of the training queries and their candidates.

    The model as downloaded is validated first, and competes with the epochs as epoch 0. The word
    embeddings stay fixed. A fitted ranker holds the model's files, and never asks the hub again.

    Args:
        model: A name on the Hugging Face hub, or a folder.
        revision: The branch, tag or commit of a model on the hub.
        max_tokens: The model's input is cut here, or at its own limit if that is lower.
        use_columns: Whether a weighted sum of the standardised columns is added to the score. Its
            weights start at zero, and are learned with the model.
        frozen_layers: How many of the lowest layers stay fixed. Each then costs a third as much.
            Unset: half of a cross-encoder's, and none of a bi-encoder's.
        dropout: The chance that a unit of the model is dropped in training.
        list_size: The most candidates of a query in one step. Of a longer list each epoch draws
            a sample, up to half of it from the candidates above the list's lowest label. Unset:
            8, or whole lists if the documents' vectors are fixed.
        batch_size: The most queries in a step.
        epochs: The most passes over the training queries. With 0, the model stays as downloaded.
            Unset: 1 for a cross-encoder, and 8 for a bi-encoder.
        threads: The most threads to use. Their number may change how sums are rounded.

    Attributes:
        best_epoch_: The epoch that validation chose, where 0 is the model as downloaded.
        identity_: The model's commit on the hub, or a digest of its folder.
    """

    library_class: ClassVar[str]
    """The class of sentence-transformers that loads the model."""
    default_epochs: ClassVar[int]
    default_frozen_share: ClassVar[float]

    model: InputFile
    revision: str | None = None
    max_tokens: Count = 256
    use_columns: bool = False
    frozen_layers: Whole | None = None
    dropout: Dropout = 0.0
    list_size: Count | None = None
    learning_rate: Amount = 1e-4
    batch_size: Count = 8
    epochs: Whole | None = None
    patience: Count = 2

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        """Without `valid`, the last weights are kept."""
        from neurank.rankers.neural.callbacks import BestEpoch
        from neurank.rankers.neural.data import RankingData, Split
        from neurank.training import seeded

        epochs = self.default_epochs if self.epochs is None else self.epochs
        arguments = self._trainer_arguments(epochs, validates=bool(valid))
        list_size = self.list_size or self._default_list_size()
        self.recipe_ = {"epochs": arguments["max_epochs"], "list_size": list_size}
        self._take_model(collection_of(train))
        checked = valid or train.take([0])
        self.statistics_ = None
        if self.use_columns:
            self.statistics_ = asdict(preprocess_fold(train, train, "asinh", False)[0])
        weights = loss_weights(train, np.zeros((1, len(train)), bool))
        watched = np.ones((1, len(checked)), bool)
        studied = np.flatnonzero(weights[0])
        lists = SampledListBatches(train, studied, self.batch_size, list_size, self.seed)
        with seeded(self.seed), torch_threads(self.threads):
            inputs = self._inputs(train)
            validation = Split(checked, self._inputs(checked), watched)
            data = RankingData(Split(train, inputs, weights), validation, lists)
            network = self._untrained(inputs.columns.shape[1])
            set_dropout(network.train(), self.dropout)
            patience = self.patience if valid else None
            best = BestEpoch(network.ensemble, checked, watched, self.metric, patience)
            self._train(network, data, best, arguments, self.learning_rate, from_epoch_0=True)

        trained = [name for name, tensor in network.named_parameters() if tensor.requires_grad]
        safetensors = import_extra("safetensors.numpy", "embeddings")
        self.weights_ = Safetensors(safetensors.save({n: best.weights[0][n] for n in trained}))
        self.best_epoch_ = int(best.epochs[0]) + 1
        if valid:
            self._record_choices(valid, best)
            if not self.best_epoch_ and self.curves_["validation"]:
                log.info("No epoch validated better than the model as downloaded, which is kept.")
        return self

    def predict(self, data: RankingSet) -> NDArray[np.float64]:
        """The model's score of each row's texts, and what the columns add."""
        # Permutation importance changes only the columns, so the texts are read once for it.
        # A key with the weights themselves would keep those of every tuning trial in memory.
        done, key = collection_of(data).derived, (repr(self), hash(self.weights_))
        with torch.no_grad(), torch_threads(self.threads):
            if key not in done:
                done[key] = self._read_texts(data)
            scores, head = done[key]
            return np.asarray((scores + head(self._columns(data))).numpy(), np.float64)

    def fine_tuned(self) -> Any:
        """A copy of the fine-tuned model, as the object of sentence-transformers."""
        model = self._downloaded()
        model.load_state_dict(self._trained().scorer.model.state_dict())  # type: ignore[union-attr]
        return model

    def fingerprint(self) -> str:
        with seeded_on_cpu(0):  # It may load the model, as `_take_model` does.
            return self._source().identity(None)

    def chosen_settings(self) -> dict[str, Any]:
        return self.recipe_

    def refit_settings(self) -> dict[str, Any] | None:
        # A schedule would be squeezed into the fewer epochs.
        if self.scheduler or "max_epochs" in (self.trainer or {}) or self._follows_validation():
            return None
        return {"epochs": self.best_epoch_}

    def idle_settings(self) -> list[str]:
        return [] if self.use_columns else ["ranks"]

    @abstractmethod
    def _scorer(self, model: Any) -> nn.Module:
        """The module that scores queries and documents with `model`."""

    def _documents(self, collection: TextCollection) -> tuple[Strings | Tensor, Ints]:
        """What the scorer gets of the documents, and each candidate's place among them."""
        return distinct_texts(collection.texts.text(), collection.document_rows)

    def _default_list_size(self) -> int:
        return 8

    def _take_model(self, collection: TextCollection) -> None:
        """Download the model if need be, and keep its files."""
        self.identity_ = self.fingerprint()
        with seeded_on_cpu(0):  # A model that lacks a scoring layer gets the same one in each fit.
            self.files_ = model_files(self._source(), self.identity_)

    def _source(self) -> Pretrained:
        name = str(self.model)
        return Pretrained(
            self.library_class, "ranker", name, self.revision, "cpu", trust_remote_code=None
        )

    def _downloaded(self) -> Any:
        """A copy of the model as it was downloaded, from the ranker's own files."""
        own = replace(self._source(), name=unpacked(self.files_))
        return deepcopy(own.load(self.identity_, self.max_tokens)).float()

    def _untrained(self, columns: int) -> TextNetwork:
        model = self._downloaded()
        if model.transformers_model is None:
            raise UnsupportedError(
                f"'{self.model}' is no transformer. Choose another ranker.model."
            )
        frozen = self.frozen_layers
        if frozen is None:
            frozen = int(self.default_frozen_share * len(layers_of(model.transformers_model)))
        freeze_lower_layers(model.transformers_model, frozen)
        skip_unread_tokens(model.transformers_model)
        return TextNetwork(self._scorer(model), columns)

    def _trained(self) -> TextNetwork:
        weights = import_extra("safetensors.torch", "embeddings").load(self.weights_)
        network = self._untrained(len(weights.get("head.weights", ())))
        if network.load_state_dict(weights, strict=False).unexpected_keys:
            raise NeurankError(
                "The fine-tuned weights do not fit the model as this version of transformers "
                "builds it. Install the version that trained it, or train again."
            )
        return network.eval()

    def _read_texts(self, data: RankingSet) -> tuple[Tensor, ColumnHead]:
        """The model's score of each row, and the head that adds the columns to it."""
        network, inputs = self._trained(), self._inputs(data)
        has_gpu = self.accelerator != "cpu" and torch.accelerator.is_available()
        device = torch.accelerator.current_accelerator() if has_gpu else "cpu"
        scorer, scores = network.scorer.to(device), torch.empty(len(data.labels))
        for lists in track(list(ListBatches(data.offsets)), "Scoring"):
            queries, documents, _ = inputs.take(lists.rows)
            scores[lists.rows[lists.mask]] = scorer(queries, documents).cpu()[lists.mask]
        return scores, network.head

    def _inputs(self, data: RankingSet) -> TextInputs:
        collection = collection_of(data)
        queries = distinct_texts(collection.texts.queries["text"], collection.query_rows)
        return TextInputs(*queries, *self._documents(collection), self._columns(data))

    def _columns(self, data: RankingSet) -> Tensor:
        """The standardised columns and the flags of their gaps, or none without `use_columns`."""
        if self.statistics_ is None:
            return torch.zeros(len(data.labels), 0)
        preprocess = Preprocess(ColumnStatistics(**self.statistics_))
        columns = torch.tensor(data.matrix).unsqueeze(1)  # Each row as a list of its own.
        values: Tensor = preprocess(columns, torch.ones(len(columns), 1, dtype=torch.bool)).values
        return values.squeeze(1)
