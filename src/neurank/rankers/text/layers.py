"""Changes to a pretrained transformer that make a training step cheaper."""

from typing import Any

from torch import Tensor, nn

from neurank.errors import NeurankError

READ_FIRST_TOKEN = {
    f"{family}ForSequenceClassification" for family in ("Bert", "Electra", "Roberta", "XLMRoberta")
}
"""The models that have BERT's layers, and whose score depends on the first token's state alone."""


def freeze_lower_layers(transformer: nn.Module, count: int) -> None:
    """Fix the embeddings and the lowest layers. No gradient is then computed for them."""
    layers = layers_of(transformer)
    if count >= len(layers):
        raise NeurankError(
            f"ranker.frozen_layers={count} leaves nothing to train, as the model has "
            f"{len(layers)} layers. Give fewer."
        )
    lowest_trained = next(layers[count].parameters())
    for weights in transformer.parameters():
        if weights is lowest_trained:
            break
        weights.requires_grad_(False)


def set_dropout(model: nn.Module, chance: float) -> None:
    """Without dropout, attention runs in PyTorch's fused kernel on a CPU too."""
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = chance


def skip_unread_tokens(transformer: Any) -> None:
    """After the last attention, go on with the first token alone. It changes no score."""
    if type(transformer).__name__ in READ_FIRST_TOKEN:
        last: Any = layers_of(transformer)[-1]
        last.attention.output.register_forward_pre_hook(_first_token)


def _first_token(module: nn.Module, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(state[:, :1] for state in states)


def layers_of(transformer: nn.Module) -> nn.ModuleList:
    """The transformer's layers, lowest first."""
    return next(part for part in transformer.modules() if isinstance(part, nn.ModuleList))
