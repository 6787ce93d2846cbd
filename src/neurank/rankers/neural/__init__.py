"""Neural rankers: any scorer with any loss, trained by one LightningModule.

To follow a step of training, read `module`, `network`, `scorers` and `losses`, in that order.
`ranker` holds the settings and puts the parts together.
"""
