apiVersion: v1
kind: Service
metadata:
  name: cvaformer
spec:
  selector: { app.kubernetes.io/name: cvaformer }
  ports:
    - { name: http, port: 8000, targetPort: http }
