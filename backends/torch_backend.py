"""PyTorch, on the CPU or CUDA."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from linbench.solvers.backend import Array, Backend, Host, Kernel, Unavailable
from linbench.solvers.columns import column_sums, shifted
from linbench.solvers.gram import gram_sums
from linbench.solvers.rules import MOMENTUM, Rule, clipped
from linbench.solvers.runners import Runner, Runners, SteppedRunner, Training
from linbench.solvers.tuned import GatheredRunner, keep_freed_tiles

from .blas import for_factoring
from .torch_precision import FULL_PRECISION

STRIP_COLUMNS = 192


class TorchBackend(Backend):
    step_flops = 1.5e5
    host_factoring = staticmethod(for_factoring)

    def __init__(self, device: str, dtype: str) -> None:
        super().__init__(device, dtype)
        keep_freed_tiles()
        self.full_precision = FULL_PRECISION[device]
        if device == "cuda" and not torch.cuda.is_available():
            raise Unavailable("torch sees no CUDA GPU; it needs one, and a CUDA build of torch")

    def array(self, values: Host) -> Array:
        if any(stride < 0 or stride % values.itemsize for stride in values.strides):
            values = values.copy()
        if values.flags.writeable:
            return torch.from_numpy(values).to(self.device)
        with warnings.catch_warnings():  # that it must not be written to, which it will not be
            warnings.simplefilter("ignore", UserWarning)
            return torch.from_numpy(values).to(self.device)

    def numpy(self, array: Array) -> Host:
        values: Host = array.numpy(force=True)
        return values

    def cast(self, array: Array, dtype: str) -> Array:
        return array.detach().to(getattr(torch, dtype))

    def take(self, array: Array, rows: Array) -> Array:
        return array.index_select(0, rows)

    def join(self, matrices: Sequence[Array]) -> Array:
        return torch.cat(list(matrices), dim=1)

    def at_least(self, array: Array, floor: float) -> Array:
        return array.clamp(min=floor)

    def qr(self, matrix: Array) -> tuple[Array, Array]:
        orthogonal, triangle = torch.linalg.qr(matrix)
        return orthogonal, triangle

    @contextmanager
    def settings(self) -> Iterator[None]:
        """Full precision and working gradients, whatever the caller has switched on or off."""
        with (
            self.full_precision.held(),
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(self.device, enabled=False),
        ):
            yield

    def wait(self, array: Array) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def owns(self, values: Any) -> bool:
        on_device = isinstance(values, torch.Tensor) and values.device.type == self.device
        return on_device and not values.is_complex() and not values.is_sparse

    def describe(self) -> dict[str, Any]:
        card = {"card": torch.cuda.get_device_name()} if self.device == "cuda" else {}
        return {"threads": torch.get_num_threads(), **card}

    def device_peak_bytes(self) -> int | None:
        if self.device != "cuda":
            return None
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        return peak

    def row_major(self, matrix: Array) -> Array:
        return matrix.contiguous()

    def compile(self, kernel: Kernel) -> Kernel:
        own: dict[Kernel, Kernel] = {gram_sums: _gram_sums, column_sums: _column_sums}
        return own.get(kernel, kernel)

    def runner(self, style: str, training: Training) -> Runner | None:
        runners: Runners = {
            "autograd": AutogradRunner,
            "module": ModuleRunner,
            "tuned": FusedRunner,
        }
        return runners[style](training) if style in runners else None


def _column_sums(X: Array, y: Array, shift: Array | None, y_shift: Array) -> Any:
    """`sum` adds in a cascade; a matrix-vector product would drift on repeated values."""
    Z, target = shifted(X, shift), y - y_shift
    return (Z * Z).sum(0), target @ Z, Z.sum(0), target @ target, target.sum()


def _gram_sums(X: Array, y: Array, shift: Array | None, y_shift: Array) -> Any:
    Z = shifted(X, shift)
    target = y - y_shift
    sides = torch.stack([target, torch.ones_like(target)]) @ Z
    return _gram(Z), sides[0], sides[1], target @ target, target.sum()


def _gram(Z: Array) -> Array:
    rows, features = Z.shape
    if features >= 256:  # torch has no symmetric product, so skip half by hand
        gram = Z.new_empty(features, features)
        width = STRIP_COLUMNS if Z.is_cpu else 2 * STRIP_COLUMNS
        for start in range(0, features, width):
            strip = Z[:, start:].T @ Z[:, start : start + width]
            gram[start : start + width, start:] = strip.T
            gram[start:, start : start + width] = strip
        return gram
    # A product with a small result keeps one core busy; a batch of them keeps all busy.
    count = rows // (1024 if Z.is_cpu else 8192)
    if count < 2:
        return Z.T @ Z
    whole = rows - rows % count
    blocks, rest = Z[:whole].unflatten(0, (count, -1)), Z[whole:]
    return (blocks.mT @ blocks).sum(0) + rest.T @ rest


class AutogradRunner(SteppedRunner):
    def gradients(self, X: Array, y: Array) -> list[Array]:
        weights = [part.detach().requires_grad_() for part in self.weights]
        prediction = X @ weights[0] + weights[1] if len(weights) == 2 else X @ weights[0]
        loss = (prediction - y).square().mean() / 2
        return list(torch.autograd.grad(loss, weights))


class ModuleRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        # Built without values, so that the caller's random generator is left alone.
        self.model = torch.nn.Linear(self.X.shape[1], 1, bias=training.intercept, device="meta")
        self.model.weight = torch.nn.Parameter(self.weights[0][None])
        if training.intercept:
            self.model.bias = torch.nn.Parameter(self.weights[1])
        self.weights = list(self.model.parameters())
        optimizers = {
            Rule.sgd: torch.optim.SGD,
            Rule.momentum: lambda weights: torch.optim.SGD(weights, momentum=MOMENTUM),
            Rule.adagrad: torch.optim.Adagrad,
            Rule.rmsprop: torch.optim.RMSprop,
            Rule.adam: torch.optim.Adam,
        }
        self.optimizer = optimizers[training.rule](self.weights)  # type: ignore[operator]

    def run(self, batches: Host, rate: float) -> None:
        self.optimizer.param_groups[0]["lr"] = rate
        for rows in self.ops.array(batches):
            self.optimizer.zero_grad()
            prediction = self.model(self.X[rows]).squeeze(1)
            loss: Array = torch.nn.functional.mse_loss(prediction, self.y[rows]) / 2
            loss.backward()
            if self.training.clip:  # clip_grad_norm_ would add 1e-6 to the norm
                gradients = [weight.grad for weight in self.weights]
                shortened = clipped(self.ops, gradients, self.training.clip)
                for weight, gradient in zip(self.weights, shortened, strict=True):
                    weight.grad = gradient
            self.optimizer.step()


class FusedRunner(GatheredRunner):
    """Fuses each product with its update, and skips autograd's bookkeeping."""

    def run(self, batches: Host, rate: float) -> None:
        with torch.inference_mode():
            super().run(batches, rate)

    def descend_plainly(self, X: Array, y: Array, scale: float) -> None:
        coef, *intercept = self.weights
        ones = y.new_ones(1, y.shape[1])
        for batch, transposed, targets in zip(X, X.mT, y, strict=True):
            residuals = torch.addmv(targets, batch, coef, beta=-1)
            if intercept:
                residuals += intercept[0]
                intercept[0].addmv_(ones, residuals, alpha=-scale)
            coef.addmv_(transposed, residuals, alpha=-scale)
