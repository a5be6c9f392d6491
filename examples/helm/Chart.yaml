apiVersion: v2
name: web-gate
description: A gate that holds "helm upgrade --install --wait" until an image runs across the fleet.
version: 0.1.0
