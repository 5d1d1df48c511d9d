apiVersion: batch/v1
kind: CronJob
metadata:
  name: cvaformer-retrain
spec:
  schedule: "30 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 21600
      backoffLimit: 2 # a training that was killed resumes
      podFailurePolicy:
        rules:
          # Bad input, and a version that was not promoted: a retry would end the same way.
          - action: FailJob
            onExitCodes: { containerName: train, operator: In, values: [2, 3] }
      template:
        metadata:
          labels: { app.kubernetes.io/name: cvaformer-retrain }
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: train
              image: cvaformer-train
              command: [sh, -c]
              # Pruning runs however training ends, so a full volume can recover.
              args:
                - |
                  if [ ! -w "$CVAFORMER_MODELS" ]; then
                    echo "User 10001 cannot write to the models volume: fsGroup is not applied to NFS." \
                      "On the file server, run chown -R 10001:10001 on the exported folder." >&2
                    exit 2
                  fi
                  cvaformer train "$TABLE" --name "$MODEL" $TRAIN_FLAGS
                  trained=$?
                  cvaformer models prune "$MODEL" --keep "$KEEP"
                  pruned=$?
                  [ $trained -eq 0 ] || exit $trained
                  exit $pruned
              envFrom:
                - configMapRef: { name: cvaformer-retrain }
              env:
                - { name: HF_HOME, value: /models/.hub } # download the backbone once, not nightly
                - { name: CVAFORMER_CACHE, value: /models/.cache }
                # With no CPU limit to follow, torch would take all the node's cores.
                - name: OMP_NUM_THREADS
                  valueFrom: { resourceFieldRef: { resource: requests.cpu } }
              resources:
                requests: { cpu: "2", memory: 4Gi }
                limits: { memory: 8Gi }
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: models, mountPath: /models }
                - { name: data, mountPath: /data, readOnly: true }
          volumes:
            - name: models
              persistentVolumeClaim: { claimName: cvaformer-models }
            - name: data
              persistentVolumeClaim: { claimName: cvaformer-data }
