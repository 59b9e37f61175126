"""Trains a small transformer on the CPU until it is killed, beside as many idle threads as its argument says.

With a second argument, it pauses for so many seconds inside the model, and prints the time at which each step ends.
"""

import itertools
import sys
import threading
import time

import torch

torch.set_num_threads(1)
for _ in range(int(sys.argv[1])):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
model = torch.nn.Transformer(d_model=64, nhead=4, num_encoder_layers=2, num_decoder_layers=2, batch_first=True)
optimizer = torch.optim.AdamW(model.parameters())
pause = float(sys.argv[2]) if len(sys.argv) > 2 else None
if pause:
    model.decoder.layers[0].linear1.register_forward_hook(lambda *_: time.sleep(pause))
print("ready", flush=True)
for step in itertools.count(1):
    batch = torch.randn(4, 16, 64)
    model(batch, batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if pause is not None:
        print("step", step, time.time(), flush=True)
