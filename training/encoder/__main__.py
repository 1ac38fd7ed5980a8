"""Tune the default encoder: python -m training.encoder DATA"""

import argparse
import hashlib
import json
import random
import time
from pathlib import Path

import numpy as np
import torch

from toolpickr_integrations.models.minilm import WEIGHTS, hub_file
from toolpickr_integrations.models.tuning import CHANGE
from training.encoder.batches import Batch, Batches
from training.encoder.export import MAX_BYTES, packed_change, tuned_model
from training.encoder.network import Network
from training.sets import read_sets

# By source, its share of the toolkits in a batch. "remarks" are the agent's words in the written tasks.
SHARES = {
    "mcp_requests": 5,
    "written": 5,
    "remarks": 1,
    "callnavi": 0.3,
    "clinc150": 0.3,
    "thingpedia": 0.3,
    "acebench": 2,
    "apibank": 1,
}
LAYERS = 6  # Of the base model.
SCALE = 20  # On the scores, before the softmax.
WITHOUT_NAMESPACE = 0.4  # The share of batches whose tools are embedded without theirs.


def loss_of(network: Network, batch: Batch) -> torch.Tensor:
    """Each needed tool against its rivals. A text with several counts a little more."""
    cosines = network.cosines(batch.texts, batch.tools)
    needed, rivals = (torch.from_numpy(each).to(cosines.device) for each in batch[2:])
    logits = SCALE * cosines
    against = logits.masked_fill(~rivals, -1e4).logsumexp(1, keepdim=True)
    return ((torch.nn.functional.softplus(against - logits) * needed).sum(1) / needed.sum(1).sqrt()).mean()


def train(network: Network, batches: Batches, options: argparse.Namespace) -> None:
    optimiser = torch.optim.AdamW(
        network.model.encoder.parameters(), options.rate, weight_decay=0, fused=True
    )
    chance, losses, start = random.Random(options.seed), [], time.monotonic()
    for step in range(1, options.steps + 1):
        optimiser.param_groups[0]["lr"] = options.rate * min(step / 15, 1 - (step - 1) / options.steps)
        batch = batches.draw()
        if chance.random() < WITHOUT_NAMESPACE:
            batch = batch._replace(
                tools=[tool.model_copy(update={"namespace": None}) for tool in batch.tools]
            )
        loss = loss_of(network, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        if step % 10 == 0:
            print(
                f"step {step}: loss {np.mean(losses[-10:]):.3f}, {time.monotonic() - start:.0f} s", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public training sets")
    parser.add_argument("--out", type=Path, default=CHANGE, help="where to write the change")
    parser.add_argument("--weights", type=Path, help="also save the weights in full precision, as .npz")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--rate", type=float, default=1.2e-4)
    parser.add_argument("--mined", type=float, default=0.3, help="the share of toolkits drawn as hard rivals")
    parser.add_argument("--kept", type=float, default=0.7, help="the share of the change that is kept")
    parser.add_argument("--shares", type=json.loads, default=SHARES, help="as JSON; see SHARES")
    parser.add_argument(
        "--layers", type=int, default=LAYERS, help="train only the lowest; a trial that needs --weights"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    is_trial = options.layers < LAYERS
    if is_trial and not options.weights:
        parser.error("Fewer layers cannot be shipped as a change. Give --weights to keep the result.")
    torch.manual_seed(options.seed)
    network = Network("cuda" if torch.cuda.is_available() else "cpu")
    before = {name: value.cpu().numpy().copy() for name, value in network.model.state_dict().items()}
    network.model.encoder.layer = network.model.encoder.layer[: options.layers]
    train(network, Batches(*read_sets(options.data), options.shares, options.mined, options.seed), options)
    after = before | {name: value.cpu().numpy() for name, value in network.model.state_dict().items()}
    if options.weights:
        np.savez(options.weights, **after)
    if is_trial:
        return
    base = hub_file(WEIGHTS).read_bytes()
    tuned = tuned_model(
        base, {name: old + options.kept * (after[name] - old) for name, old in before.items()}
    )
    change = packed_change(base, tuned)
    if len(change) > MAX_BYTES:
        raise SystemExit(
            f"The change has {len(change):,} bytes, over the {MAX_BYTES:,} to ship. Lower --kept."
        )
    size = options.out.write_bytes(change)
    print(
        f"Wrote {size:,} bytes. Set TUNED_SHA256 in models/tuning.py to {hashlib.sha256(tuned).hexdigest()}."
    )


if __name__ == "__main__":
    main()
