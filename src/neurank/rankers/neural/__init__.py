"""Neural rankers: any scorer with any loss, trained by one LightningModule.

To follow a step of training, read `module`, `network`, `scorers` and `losses`, in that order.
`ranker` holds the settings and puts the parts together, and `recipe` has the defaults.

- `preprocess`, `column_statistics` and `bins` make the inputs.
- `data` has the `LightningDataModule`, and `batches` chooses each batch's lists.
- `click_model` can take the loss's place in a click log, and `swaps` has LambdaRank's weights.
- `callbacks` has the L1 penalty, the average of the weights and the best epoch.
- `member_weights` says how much each member of an ensemble counts.
- `trainer` and `devices` set up Lightning and DDP.
- `lightning_ranker` is shared with the fine-tuned rankers.
"""
