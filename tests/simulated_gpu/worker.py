"""Starts a worker as linbench/workers/boot.py does, but with a simulated card."""

import sys

if __name__ == "__main__":
    sys.path[:] = sys.argv[3:]
    import simulated_gpu
    from linbench.workers import server

    real_open = server.Server.open

    def open_simulated(self, backend, device):
        if device == "cuda":
            simulated_gpu.install(backend)
        return real_open(self, backend, device)

    server.Server.open = open_simulated
    server.serve()
