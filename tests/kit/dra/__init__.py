"""Dynamic Resource Allocation as the scheduler and the claim controller do it, sharing no code with Gangway's count.

| module     | gives                                                                        |
|------------|------------------------------------------------------------------------------|
| objects    | builders of slices, classes, claims and templates, valid for a real server   |
| allocator  | which devices the scheduler gives to a pod's claims on one node              |
| world      | `DeviceWorld`: where pods with claims could go                               |
| controller | what kube-controller-manager does to claims                                  |
"""
