"""Records an unmodified JAX script, with jit off, at `jax.grad` and at each primitive."""

from __future__ import annotations

from functools import partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from linbench.backends.jax.draws import share_draws

from linbench.arrays import Host
from linbench.ports.recording.patching import wrap
from linbench.ports.recording.recorder import Gradient, Listener, Recorder
from linbench.ports.recording.tape import Op


class JaxRecorder(Recorder):
    ops = {
        "dot_general": Op.PRODUCT,
        "conv_general_dilated": Op.CONVOLUTION,
        "gather": Op.LOOKUP,
        "mul": Op.MULTIPLICATION,
        "add": Op.ADDITION,
        "transpose": Op.TRANSPOSITION,
    }
    adds_up_gradients = False

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self.is_differentiating = self.is_inside = False
        self.names: dict[int, str] = {}
        self.successors = _Successors()
        self.value_and_grad = jax.value_and_grad
        jax.config.update("jax_disable_jit", True)
        wrap(jax, "grad", partial(self._transform, False))
        wrap(jax, "value_and_grad", partial(self._transform, True))
        wrap(Primitive, "bind", self._bind)
        share_draws(self.stream)

    def to_host(self, array: Any) -> Host:
        if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
            array = jax.random.key_data(array)
        return np.asarray(array, "float32" if array.dtype == jnp.bfloat16 else None)

    def write(self, parameter: Any, values: Host) -> None:
        """JAX offers no way to, so it only follows another JAX script."""
        if isinstance(parameter, np.ndarray):
            parameter[...] = values
        elif hasattr(parameter, "_replace_with"):
            parameter._replace_with(jnp.asarray(values, parameter.dtype))

    def is_parameter(self, array: Any) -> bool:
        return False  # they are noted as they are passed to the loss

    def name_of(self, parameter: Any) -> str:
        return self.names.get(id(parameter), "")

    def updated(self, parameter: Any, stays: bool) -> Any:
        return self.successors.of(parameter)

    def _transform(
        self,
        with_value: bool,
        original: Any,
        fun: Any,
        argnums: Any = 0,
        has_aux: bool = False,
        *more: Any,
        **options: Any,
    ) -> Any:
        plain = original(fun, argnums, has_aux, *more, **options)

        @wraps(fun)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            is_traced = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((args, kwargs)))
            if self.is_differentiating or is_traced:
                return plain(*args, **kwargs)
            differentiate = partial(
                self.value_and_grad, argnums=argnums, has_aux=has_aux, **options
            )
            value, gradients = self._pass(differentiate, fun, argnums, args, kwargs)
            if with_value:
                return value, gradients
            return (gradients, value[1]) if has_aux else gradients

        return recorded

    def _pass(self, differentiate: Any, fun: Any, argnums: Any, args: Any, kwargs: Any) -> Any:
        positions = [argnums] if isinstance(argnums, int) else list(argnums)
        named, structure = jax.tree_util.tree_flatten_with_path([args[i] for i in positions])
        leaves = _distinct([leaf for _, leaf in named])
        self.successors.check(leaves)
        self.names = {id(leaf): _name(path) for leaf, (path, _) in zip(leaves, named, strict=True)}
        nodes = [self.listener.meet(self, leaf) for leaf in leaves]
        given = dict(
            zip(positions, jax.tree.unflatten(structure, map(jnp.asarray, leaves)), strict=True)
        )
        losses = []

        def taped(*traced: Any, **named: Any) -> Any:
            tracers = jax.tree.leaves([traced[i] for i in positions])
            for tracer, node in zip(tracers, nodes, strict=True):
                self.keep(_concrete(tracer), node)
            result = fun(*traced, **named)
            losses.append(_concrete(result[0] if isinstance(result, tuple | list) else result))
            return result

        self.is_differentiating = True
        try:
            arguments = [given.get(i, each) for i, each in enumerate(args)]
            value, tree = differentiate(taped)(*arguments, **kwargs)
        finally:
            self.is_differentiating = False
        found, structure = jax.tree.flatten(tree)
        if any(isinstance(each, jax.core.Tracer) for each in found):  # a closure was being traced
            return value, tree
        gradients = dict(zip(map(id, leaves), found, strict=True))

        def run(parameters: list[Any]) -> list[Gradient]:
            return [Gradient(gradients.get(id(each))) for each in parameters]

        for leaf, values in self.listener.backward(self, losses, run):
            gradients[id(leaf)] = jnp.asarray(values, gradients[id(leaf)].dtype)
        self.successors.watch(leaves)
        return value, jax.tree.unflatten(structure, gradients.values())

    def _bind(self, bind: Any, primitive: Any, *args: Any, **params: Any) -> Any:
        if not self.is_differentiating:
            result = bind(primitive, *args, **params)
            self.successors.note(primitive.name, args, result)
            return result
        operands = [] if self.is_inside else [_concrete(each) for each in args]
        # Under vmap, the primitive is bound again with whole arrays.
        if any(isinstance(x, jax.core.Tracer) for x in operands) or not self.is_taped(operands):
            return bind(primitive, *args, **params)
        self.is_inside = True
        try:
            result = bind(primitive, *args, **params)
        finally:
            self.is_inside = False
        results = [_concrete(each) for each in (result if primitive.multiple_results else [result])]
        if not any(isinstance(each, jax.core.Tracer) for each in results):
            parents = self.parents([each for each in operands if hasattr(each, "shape")])
            # A result may be its operand, as from stop_gradient.
            new = [each for each in results if id(each) not in self.nodes]
            self.note(primitive.name, parents, new, **_layout(primitive.name, params))
        return result


class _Successors:
    """Follows each parameter to its updated value, as a script's last is never passed to grad."""

    def __init__(self) -> None:
        self.origins: dict[int, tuple[Any, int]] = {}  # an array, and the parameter it comes from
        self.latest: dict[int, Any] = {}
        self.was_right = True

    def watch(self, leaves: list[Any]) -> None:
        self.origins, self.latest = {id(leaf): (leaf, id(leaf)) for leaf in leaves}, {}

    def note(self, name: str, args: Any, result: Any) -> None:
        for source in args[: {"add": 1, "sub": 1, "mul": 2}.get(name, 0)]:
            if id(source) in self.origins and source.shape == result.shape:
                origin = self.origins[id(source)][1]
                self.origins[id(result)] = result, origin
                if name != "mul":
                    self.latest[origin] = result

    def check(self, leaves: list[Any]) -> None:
        self.was_right = set(map(id, self.latest.values())) <= set(map(id, leaves))

    def of(self, parameter: Any) -> Any:
        return self.latest.get(id(parameter)) if self.was_right else None


def _concrete(value: Any) -> Any:
    while hasattr(type(value), "primal") or "primal" in getattr(value, "__dict__", ()):
        value = value.primal
    return value


def _distinct(leaves: list[Any]) -> list[Any]:
    """As arrays, no two of them the same object: a script may start several from one zero."""
    seen: dict[int, Any] = {}
    for leaf in leaves:
        if id(leaf) in seen or not isinstance(leaf, jax.Array | np.ndarray):
            leaf = jnp.array(leaf)
        seen[id(leaf)] = leaf
    return list(seen.values())


def _name(path: Any) -> str:
    keys = [jax.tree_util.keystr((key,)).strip("[].'") for key in path[1:]]
    keys = keys[2:] if keys[:1] == ["states"] else keys  # how Flax's nnx wraps a model
    words = [key for key in keys if key not in ("params", "value", "raw_value")]
    return ".".join(words) if not all(map(str.isdigit, words)) else f"params[{']['.join(words)}]"


def _layout(name: str, params: dict[str, Any]) -> dict[str, Any]:
    if name != "conv_general_dilated":
        return {}
    numbers = params["dimension_numbers"]
    return {"channels_last": numbers.lhs_spec[1] != 1, "weight_axes": list(numbers.rhs_spec)}
