"""An LSTM is never given more steps at once than cuDNN takes, and gives what it would of them all."""

import pytest
import torch

from surgest.recognition.segmenter.network import Recurrence

CUDNN_STEPS = 65_535


@pytest.mark.parametrize("causal", [False, True])
def test_four_hours_go_through_in_parts_with_the_same_result(causal):
    torch.manual_seed(0)
    block, inputs, lengths = Recurrence(4, causal), torch.randn(72_000, 4), []
    with torch.inference_mode():
        whole = inputs + block.lstm(inputs)[0]
        block.lstm.register_forward_pre_hook(lambda _, given: lengths.append(len(given[0])))
        torch.testing.assert_close(block(inputs), whole)
    assert max(lengths) <= CUDNN_STEPS
