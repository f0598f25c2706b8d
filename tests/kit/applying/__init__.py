"""Puts a random manifest to `fit`, then applies it to a real control plane, then asks `why` about its pods.

| module    | gives                                                                         |
|-----------|-------------------------------------------------------------------------------|
| manifests | random workloads, and the objects that admission reads                        |
| asking    | runs `fit` and `why`                                                          |
| outcome   | what the real API server, controllers and scheduler make of a workload        |
| trials    | compares that with what `fit` foretold and with what `why` says               |
"""
