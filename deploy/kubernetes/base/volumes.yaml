# Both need a storage class that several nodes can mount. For models it must have file locks
# and atomic renames, as NFSv4 and CephFS do and mounted buckets do not.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cvaformer-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 20Gi }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cvaformer-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 5Gi }
