"""One adapter per framework, and the peers. Installs as linbench.backends."""
