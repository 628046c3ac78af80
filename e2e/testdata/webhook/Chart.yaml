apiVersion: v2
name: webhook
version: 1.0.0
description: A custom kind with a webhook that starts late, and that has a new certificate in each revision
