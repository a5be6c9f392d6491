# Code generated from config/rbac/users.yaml by make generate. DO NOT EDIT.
# Roles for people. Neither may write rolloutgates/status: whoever can do that can forge a pass.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rolloutgate-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [rolloutgate.dev]
  resources: [rolloutgates]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rolloutgate-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [rolloutgate.dev]
  resources: [rolloutgates]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Bind this to whatever scrapes the controller.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rolloutgate-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
