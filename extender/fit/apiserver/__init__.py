"""What kube-apiserver adds to a new pod or claim, and what it refuses, with the plugins that are on by default.

`server` runs the steps in the API server's order. Webhooks and admission policies are not modelled.
"""
