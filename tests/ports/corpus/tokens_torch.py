"""A token and numeric columns in, the next token out, through an embedding that is tied."""

import torch
from options import load, o
from torch import nn
from torch.nn import functional as F

X, y = map(torch.from_numpy, load())
tokens = torch.arange(len(y)) % 3


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.mix = nn.Embedding(3, 5), nn.Linear(5 + X.shape[1], 5)

    def forward(self, tokens, columns):
        hidden = self.mix(torch.cat([self.table(tokens), columns], 1))
        hidden = F.gelu(hidden, approximate="tanh" if o.quirk == "tanh" else "none")
        return F.linear(hidden, self.table.weight)


net = Net()
optimizer = torch.optim.SGD(net.parameters(), o.lr)
for _ in range(o.epochs):
    for rows in torch.randperm(len(y)).split(o.batch):
        optimizer.zero_grad()
        for half in rows.chunk(2):
            if o.quirk == "zeroed":
                optimizer.zero_grad()
            ignored = 0 if o.quirk == "ignores" else -100
            F.cross_entropy(net(tokens[half], X[half]), y[half], ignore_index=ignored).backward()
        optimizer.step()
if o.quirk == "traced":
    torch.jit.trace(net, (tokens, X))
