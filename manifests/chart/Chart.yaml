apiVersion: v2
name: gangway
description: A second scheduler with all-or-nothing gangs and device packing, made of the stock kube-scheduler and an extender
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [scheduler, gang, gpu]
