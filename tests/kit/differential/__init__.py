"""Random clusters before a real kube-scheduler, for tests/e2e/test_differential.py and bench/differential.py.

| module       | gives                                                                        |
|--------------|------------------------------------------------------------------------------|
| plane        | a control plane with the feature gates that the generated objects need       |
| loading      | puts generated objects on an API server, and takes them off again            |
| probe        | the nodes that the real scheduler finds feasible for each pod                |
| gangway_side | the nodes that Gangway finds feasible                                        |
| in_memory    | compares those, and plans for random gangs, with the reference alone         |
| pods         | compares those and the reference, and shrinks a disagreement                 |
| provisioner  | binds claims, as the volume controller and the drivers would                 |
| gangs        | tries a gang on the bare scheduler and then behind Gangway                   |
"""
