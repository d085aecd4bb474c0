"""Two LSTM layers, with the batch first."""

import torch
from options import OUTPUTS, load, o

X, y = map(torch.from_numpy, load())
lstm, head = torch.nn.LSTM(3, 5, 2, batch_first=True), torch.nn.Linear(5, OUTPUTS)
optimizer = torch.optim.Adam([*lstm.parameters(), *head.parameters()], 0.01)
for inputs, targets in list(zip(X.split(o.batch), y.split(o.batch), strict=True)) * o.epochs:
    optimizer.zero_grad()
    outputs = head(lstm(inputs.reshape(-1, 4, 3))[0][:, -1])
    torch.nn.functional.cross_entropy(outputs, targets).backward()
    optimizer.step()
