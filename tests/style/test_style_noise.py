import pytest
import torch

from surgest.style.noise import Noise

TOKENS, STEPS = 4, 10
MASK = TOKENS


def generator():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize("kind", ["mask", "uniform"])
def test_the_marginals_are_the_products_of_the_steps_and_end_with_nothing_of_the_truth(kind):
    noise, product = Noise.of(kind, TOKENS, STEPS), torch.eye(TOKENS + 1, dtype=torch.float64)
    for time in range(1, STEPS + 1):
        product = product @ noise.transitions[time]
        assert product.numpy() == pytest.approx(noise.marginals[time].numpy())
    end = [0, 0, 0, 0, 1] if kind == "mask" else [0.25, 0.25, 0.25, 0.25, 0]
    assert product[:TOKENS].flatten().tolist() == pytest.approx(end * TOKENS)


def test_the_papers_matrices_have_its_diagonal_which_ends_at_zero():
    marginals = Noise.of("paper", 15, STEPS).marginals
    for t in range(STEPS):
        diagonal = 1 - (t + 1) / STEPS
        assert marginals[t + 1, 3].tolist() == pytest.approx(
            [diagonal if j == 3 else (1 - diagonal) / 15 for j in range(16)]
        )


@pytest.mark.parametrize("time", [1, 4, STEPS])
def test_the_posteriors_match_their_closed_forms(time):
    clean, mask = torch.tensor(1), torch.tensor(MASK)
    masking = Noise.of("mask", TOKENS, STEPS)
    assert masking.posterior(mask, clean, time).tolist() == pytest.approx([0, 1 / time, 0, 0, 1 - 1 / time])
    assert time == STEPS or masking.posterior(clean, clean, time).tolist() == [0, 1, 0, 0, 0]

    # Hoogeboom et al.'s multinomial diffusion, with x[t] = 2 and x[0] = 1.
    before, step = 1 - (time - 1) / STEPS, (STEPS - time) / (STEPS - time + 1)
    theta = [(step * (j == 2) + (1 - step) / 4) * (before * (j == 1) + (1 - before) / 4) for j in range(4)]
    found = Noise.of("uniform", TOKENS, STEPS).posterior(torch.tensor(2), clean, time)
    assert found.tolist() == pytest.approx([each / sum(theta) for each in (*theta, 0)])


@pytest.mark.parametrize("kind", ["mask", "uniform", "paper"])
def test_corrupting_and_stepping_back_both_follow_the_marginals(kind):
    noise, clean, lots = Noise.of(kind, TOKENS, STEPS), torch.ones(4000, 5, dtype=torch.long), generator()
    tokens = noise.corrupt(clean, torch.full((4000,), 7), lots)
    sure = torch.eye(TOKENS)[clean]
    for time in range(7, 0, -1):
        shares = tokens.flatten().bincount(minlength=TOKENS + 1) / tokens.numel()
        assert shares.tolist() == pytest.approx(noise.marginals[time, 1].tolist(), abs=0.015)
        tokens = noise.step_back(tokens, sure, time, lots)
    assert tokens.equal(clean)
