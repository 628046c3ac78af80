apiVersion: v2
name: operator
description: Stands in for an operator's chart. It installs one CRD, and needs no nodes
version: 0.1.0
