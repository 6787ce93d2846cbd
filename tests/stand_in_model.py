"""What every sentence-transformers model has, for tests that put their own in its place."""

import torch


def stand_in_model(**attributes):
    model = torch.nn.Sequential(torch.nn.Identity())
    vars(model).update(device=torch.device("cpu"), preprocess=lambda inputs, task: {}, **attributes)
    return model
