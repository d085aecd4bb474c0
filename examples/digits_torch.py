"""digits_gluon.py in PyTorch, line for line. It still trains differently; with --fixed it does not.

linbench diff examples/digits_gluon.py examples/digits_torch.py
linbench diff examples/digits_gluon.py examples/digits_torch.py --new-args=--fixed
"""

import sys

import numpy as np
import torch
from torch import nn

random = np.random.default_rng(0)
labels = random.integers(10, size=640)
images = random.normal(size=(10, 64))[labels] + 3 * random.normal(size=(640, 64))
data = torch.utils.data.TensorDataset(torch.tensor(images).float(), torch.tensor(labels))
loader = torch.utils.data.DataLoader(data, batch_size=32, shuffle=True)

net = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, 10))
for layer in net[0], net[3]:
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(net.parameters(), lr=0.02, momentum=0.9)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=1, gamma=0.5)

for epoch in range(3):
    for inputs, targets in loader:
        optimizer.zero_grad()
        loss = criterion(net(inputs), targets)
        loss.backward()
        optimizer.step()
    scheduler.step()
    if "--fixed" in sys.argv:
        for state in optimizer.state.values():
            state["momentum_buffer"] *= 2
    print(f"epoch {epoch + 1}: loss {loss.item():.3f}")
    torch.save(net.state_dict(), "digits.pt")
