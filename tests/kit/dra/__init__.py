"""Dynamic Resource Allocation as the scheduler and the claim controller do it, sharing no code with Gangway's count.

| module     | gives                                                                        |
|------------|------------------------------------------------------------------------------|
| objects    | builders of slices, classes, claims and templates, valid for a real server   |
| world      | `DeviceWorld`: where pods with claims could go                               |
| costs      | what a claim counts for in a quota                                           |
| controller | what kube-controller-manager does to claims                                  |
"""
