"""The benchmarks, which a wheel installs as linbench.bench."""
