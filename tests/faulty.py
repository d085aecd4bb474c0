"""Backends with one planted fault each, for proving that the harness catches them."""

import os
import sys
import time

import numpy as np
from linbench.backends.numpy.arrays import NumPyBackend

from linbench import Registration
from linbench.solvers.sgd.runners import VectorizedRunner


class Sound(NumPyBackend):
    step_flops = 0

    def runner(self, style, training):
        runner = VectorizedRunner(training)
        run = runner.run
        runner.run = lambda batches, rate: self.steps(run, batches, rate)
        return runner

    def steps(self, run, batches, rate):
        run(batches, rate)


class DoubledRate(Sound):
    def steps(self, run, batches, rate):
        run(batches, 2 * rate)


class DroppedBatch(Sound):
    def steps(self, run, batches, rate):
        if len(batches) > 1:
            run(batches, rate)


class Narrowed(Sound):
    def array(self, values):
        return values.astype("float32").astype(float) if values.dtype == float else values


class NotANumber(Sound):
    def steps(self, run, batches, rate):
        run(batches, np.nan)


class Crashing(Sound):
    def steps(self, run, batches, rate):
        print("last words", file=sys.stderr, flush=True)
        os._exit(7)


class Hanging(Sound):
    def steps(self, run, batches, rate):
        time.sleep(600)


class Slow(Sound):
    def steps(self, run, batches, rate):
        time.sleep(0.01)
        run(batches, rate)


class Hungry(Sound):
    def steps(self, run, batches, rate):
        np.ones(50_000_000, np.uint8)
        run(batches, rate)


def register(name):
    return Registration(f"faulty:{name}", ("faulty",), ("tuned",))


sound = register("Sound")
doubled_rate = register("DoubledRate")
dropped_batch = register("DroppedBatch")
narrowed = register("Narrowed")
not_a_number = register("NotANumber")
crashing = register("Crashing")
hanging = register("Hanging")
slow = register("Slow")
hungry = register("Hungry")
