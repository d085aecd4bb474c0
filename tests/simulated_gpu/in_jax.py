"""JAX's cards are further CPU devices, and nothing may stray between devices unasked."""

import jax
import numpy as np
from jax._src.array import ArrayImpl

from simulated_gpu import count_fetch


def install():
    jax.config.update("jax_num_cpu_devices", 3)
    jax.config.update("jax_transfer_guard_device_to_device", "disallow")
    real_devices = jax.devices
    cards = real_devices("cpu")[1:]
    jax.devices = lambda backend=None: cards if backend == "cuda" else real_devices(backend)

    def counting(read):
        def counted(array, *arguments, **options):
            if isinstance(array, ArrayImpl) and array.devices() <= set(cards):
                count_fetch(array.size)
            return read(array, *arguments, **options)

        return counted

    # JAX's guard lets the host read a CPU device freely, so those reads are counted here.
    np.asarray, np.array = counting(np.asarray), counting(np.array)
    ArrayImpl._value = property(counting(ArrayImpl._value.fget))
