import pytest
import torch

from surgest.training import muon


@pytest.mark.parametrize("shape", [(2, 16, 48), (2, 48, 16)])
def test_an_orthogonalised_matrix_keeps_its_directions_and_weighs_them_nearly_alike(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.tensor([1e-3, 50])[:, None, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    inner = left.mT @ muon.orthogonalised(matrices, torch.float32) @ right.mT
    values = inner.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(inner, values.diag_embed(), atol=1e-4, rtol=0)
    assert 0.6 < values.min() < values.max() < 1.3


@pytest.mark.parametrize("shape", [(16, 24), (24, 16), (16, 6, 2, 2)])
def test_its_steps_are_those_of_pytorchs_muon_and_the_other_weights_take_adamws(shape, monkeypatch):
    monkeypatch.setattr(muon, "half_type", lambda: None)
    torch.manual_seed(0)
    matrix, bias = torch.randn(shape) / 10, torch.randn(5)
    ours = muon.with_muon(torch.optim.AdamW([matrix, bias], 0.006, weight_decay=0.5), [matrix])
    their_matrix, their_bias = matrix.flatten(1).clone(), bias.clone()
    theirs = (
        torch.optim.Muon([their_matrix], 0.02, weight_decay=0.5, momentum=muon.MOMENTUM, ns_steps=muon.STEPS),
        torch.optim.AdamW([their_bias], 0.006, weight_decay=0.5),
    )
    for _ in range(3):
        matrix.grad, bias.grad = torch.randn(shape), torch.randn(5)
        their_matrix.grad, their_bias.grad = matrix.grad.flatten(1).clone(), bias.grad.clone()
        for optimiser in (ours, *theirs):
            optimiser.step()
    # PyTorch's computes in bfloat16. A weight moves by about 0.01.
    torch.testing.assert_close(matrix.flatten(1), their_matrix, atol=1e-3, rtol=0)
    torch.testing.assert_close(bias, their_bias)
