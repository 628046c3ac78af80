apiVersion: v2
name: greeting
description: One ConfigMap, so that the examples need no nodes and no registry
version: 0.1.0
