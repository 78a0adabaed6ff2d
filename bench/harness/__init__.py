"""What the benchmarks of whole agents share: the counting proxy, confinement and the agents' adapters."""
