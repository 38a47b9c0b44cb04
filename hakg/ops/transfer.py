"""Moving a batch's arrays to the device."""

import numpy as np
import torch
from torch import Tensor


def on_device(array: np.ndarray, device: torch.device | str) -> Tensor:
    """A copy from pinned memory is queued, where an ordinary one waits until the GPU has done all its work."""
    tensor = torch.as_tensor(array)
    if torch.device(device).type != "cuda" or tensor.is_cuda:
        return tensor
    return tensor.contiguous().pin_memory().to(device, non_blocking=True)
